"""The choice between an operator's PyTorch definition and its fused kernel."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from .cpu import functions

TRITON_BY_DEFAULT = False  # To be set once `tools/check_gpu.sh` has passed on a real GPU.

_TRITON_DEVICE = 'cuda'
_plain = ContextVar('plain', default=False)


@contextmanager
def plain_pytorch() -> Iterator[None]:
    """Run every operator by its definition, for tracing, second derivatives or comparison."""
    token = _plain.set(True)
    try:
        yield
    finally:
        _plain.reset(token)


def kernels_enabled() -> bool:
    return not _plain.get()


def uses_triton(tensor: Tensor) -> bool:
    """Whether work on `tensor` goes to the Triton kernels. CFSA_SEG_TRITON=1 or 0 decides."""
    return (
        tensor.device.type == _TRITON_DEVICE
        and os.environ.get('CFSA_SEG_TRITON', '1' if TRITON_BY_DEFAULT else '0') == '1'
        and kernels_enabled()
        and not torch.are_deterministic_algorithms_enabled()  # Gradients are added atomically.
    )


@functools.cache
def _triton_kernel(name: str) -> Callable[..., Any] | None:
    from .cuda import functions  # Late, so that no other path needs Triton.

    return getattr(functions, name, None)


def autocasting() -> bool:
    # The one spelling that torch 2.1 and current releases share without a warning.
    return torch._C._is_any_autocast_enabled()


def full_precision(device: torch.device) -> Any:
    """A context that suspends autocast."""
    return torch.autocast(device.type, enabled=False) if autocasting() else nullcontext()


def _prepared(argument: Any) -> Any:
    if not isinstance(argument, Tensor):
        return argument
    is_half = argument.dtype in (torch.float16, torch.bfloat16)
    return (argument.float() if is_half else argument).contiguous()


def fused(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Make an operator of its definition and the kernels of the same name.

    Operators sum in at least float32, whatever autocast says. Kernels do not check their indices.
    """
    kernel = getattr(functions, definition.__name__)

    @functools.wraps(definition)
    def operator(*arguments: Any) -> Any:
        arguments = tuple(map(_prepared, arguments))
        if uses_triton(arguments[0]) and (triton_kernel := _triton_kernel(definition.__name__)):
            return triton_kernel(*arguments)
        if arguments[0].is_cpu and kernels_enabled():
            return kernel(*arguments)
        with full_precision(arguments[0].device):
            return definition(*arguments)

    return operator
