"""Compile serial kernels, and spread them over PyTorch's own threads.

numba's parallel layers do not suit us: the OpenMP one kills forked loader workers and resets
torch's thread count, and any second pool fights torch's spinning threads for the cores.
"""

import ctypes
import functools
import os
from collections.abc import Callable, Iterator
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

    def work() -> Iterator[None]:
        try:
            yield
            for position, job in queue:
                results[position] = function(*job, *args)
        except (Exception, KeyboardInterrupt) as error:  # ctypes would swallow it.
            errors.append(error)
        yield

    # Each thread resumes a generator that is already inside its try block. A plain function could
    # be interrupted on entry, and that Ctrl-C would be lost.
    workers = [work() for _ in range(torch.get_num_threads())]
    for worker in workers:
        next(worker)
    region(_TASK(functools.partial(next, map(next, workers))), None, len(workers), 0)
    if errors:
        raise errors[0]
    return results
