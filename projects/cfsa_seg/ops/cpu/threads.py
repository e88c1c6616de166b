"""Compile serial kernels, and spread them over PyTorch's own threads.

numba's parallel layers do not suit us: the OpenMP one kills forked loader workers and resets
torch's thread count, and any second pool fights torch's spinning threads for the cores.
"""

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import torch

kernel = numba.njit(nogil=True, cache=True, error_model='numpy')
inlined = numba.njit(inline='always', error_model='numpy')

_TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@functools.cache
def _openmp_region() -> Callable | None:
    """The entry to a parallel region of the OpenMP runtime that torch is linked against."""
    library = Path(torch.__file__).parent / 'lib' / 'libtorch_cpu.so'
    region = (
        getattr(ctypes.CDLL(os.fspath(library)), 'GOMP_parallel', None)
        if library.exists()
        else None
    )
    if region is not None:
        region.argtypes = [_TASK, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
        region.restype = None
    return region


def spans(count: int, grain: int, per_thread: int = 1) -> list[tuple[int, int]]:
    """Split range(count) into at most `per_thread` spans a thread, of at least `grain` each."""
    threads = torch.get_num_threads()
    parts = max(1, min(count // max(grain, 1), threads * per_thread if threads > 1 else 1))
    return [(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


def run_each(function: Callable, jobs: list[tuple[int, int]], *args: Any) -> list[Any]:
    """Return `function(start, stop, *args)` for each job. Threads take jobs as they come free."""
    region = _openmp_region()
    if len(jobs) == 1 or region is None:
        return [function(*job, *args) for job in jobs]
    results: list[Any] = [None] * len(jobs)
    errors: list[BaseException] = []
    queue = iter(list(enumerate(jobs)))

    def work(_: int) -> None:
        try:
            for position, job in queue:
                results[position] = function(*job, *args)
        except BaseException as error:  # ctypes would swallow it, Ctrl-C included.
            errors.append(error)

    region(_TASK(work), None, torch.get_num_threads(), 0)
    if errors:
        raise errors[0]
    if len(list(queue)):  # Ctrl-C can strike before `work` has entered its try block.
        raise KeyboardInterrupt
    return results
