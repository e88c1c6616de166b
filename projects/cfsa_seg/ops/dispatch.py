"""The choice between an operator's PyTorch definition and its fused kernel."""

import functools
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.torch_version import TorchVersion

from .cpu import functions

_HOST_DEVICE, _TRITON_DEVICE = 'cpu', 'cuda'
_MIN_TRITON = '3.3'  # Earlier releases cannot compile the kernels that index tuples.
_MIN_CAPABILITY = 80  # Ampere, the oldest NVIDIA GPU that Triton supports.

# An entry for each open `plain_pytorch` block. All threads share it, since CUDA's backward pass has
# a thread of its own, and what that recomputes for a checkpoint must take the forward pass's path.
_plain_blocks: list[None] = []
_is_compiling = getattr(torch.compiler, 'is_compiling', lambda: False)  # Since torch 2.3.


@contextmanager
def plain_pytorch() -> Iterator[None]:
    """Run every operator by its definition, for second derivatives or comparison.

    Like `torch.use_deterministic_algorithms`, this holds for the whole process.
    """
    _plain_blocks.append(None)
    try:
        yield
    finally:
        _plain_blocks.pop()


def tracing() -> bool:
    """Whether `jit.trace`, `torch.export` or `torch.compile` records, so no size may be tested."""
    return torch.jit.is_tracing() or _is_compiling()


def kernels_enabled() -> bool:
    """Tracers, and dispatch modes such as torch's FLOP counter, cannot see into the kernels."""
    return not (_plain_blocks or tracing() or torch._C._len_torch_dispatch_stack())


def uses_triton(tensor: Tensor) -> bool:
    """Whether work on `tensor` goes to the Triton kernels. CFSA_SEG_TRITON=1 turns them on."""
    return (
        tensor.device.type == _TRITON_DEVICE
        and os.environ.get('CFSA_SEG_TRITON') == '1'
        and kernels_enabled()
        and not torch.are_deterministic_algorithms_enabled()  # Gradients are added atomically.
        and triton_runs_on(tensor.device)
    )


def searches_on_host(tensor: Tensor) -> bool:
    """Whether numba searches these points. Elsewhere, reading a value makes the host wait."""
    return tensor.device.type == _HOST_DEVICE and not uses_triton(tensor)


@functools.cache
def triton_runs_on(device: torch.device) -> bool:
    """Whether a Triton that can build our kernels for this GPU is installed."""
    try:
        import triton
    except ImportError:
        return False
    if TorchVersion(triton.__version__) < _MIN_TRITON:
        return False
    try:
        with torch.cuda.device(device):
            target = triton.runtime.driver.active.get_current_target()
    except Exception as error:  # Starting needs a C compiler, Python's headers and a cache folder.
        warnings.warn(f'Triton cannot start, so the GPU runs plain PyTorch: {error}', stacklevel=1)
        return False
    return target.backend == 'cuda' and target.arch >= _MIN_CAPABILITY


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
