"""The same tests run on a GPU where there is one, and in Triton's interpreter elsewhere."""

import os

import pytest
import torch

from cfsa_seg.ops import dispatch

# Deterministic mode needs this before cuBLAS first runs, in whichever test that is.
os.environ.setdefault('CUBLAS_WORKSPACE_CONFIG', ':4096:8')


@pytest.fixture
def device():
    return torch.device('cuda' if torch.cuda.is_available() else 'cpu')


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """Let the CPU too search as a GPU does without Triton."""
    monkeypatch.setattr(dispatch, '_HOST_DEVICE', None)
    monkeypatch.setenv('CFSA_SEG_TRITON', '0')


@pytest.fixture
def launches(monkeypatch, device):
    """Turn the Triton path on for `device`, and list the names of the kernels that it runs."""
    triton = pytest.importorskip('triton')
    monkeypatch.setenv('CFSA_SEG_TRITON', '1')
    monkeypatch.setattr(dispatch, '_TRITON_DEVICE', device.type)
    if device.type == 'cpu':
        monkeypatch.setattr(dispatch, 'triton_runs_on', lambda device: True)
        interpret(monkeypatch)
    names, run = [], triton.JITFunction.run

    def listed_run(kernel, *arguments, **options):
        names.append(kernel.__name__)
        return run(kernel, *arguments, **options)

    monkeypatch.setattr(triton.JITFunction, 'run', listed_run)
    return names


def interpret(monkeypatch):
    # TRITON_INTERPRET counts only if it is set before Triton's import, which torch's optimisers
    # trigger, and then holds for the whole process. This holds for one test, in any order.
    import triton
    from triton.runtime.interpreter import InterpretedFunction, _patch_lang

    def run(kernel, *arguments, **options):
        core = _patch_lang(triton.language.sum.fn)  # What Triton's own functions are written in.
        try:
            InterpretedFunction(kernel.fn).run(*arguments, **options)
        finally:
            core.restore()

    def call(function, *arguments, **options):
        return InterpretedFunction(function.fn).rewrite()(*arguments, **options)

    monkeypatch.setattr(triton.JITFunction, 'run', run)
    monkeypatch.setattr(triton.JITFunction, '__call__', call)


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)
