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

from ...compiling import kernel as kernel

inlined = numba.njit(inline='always', error_model='numpy')
# For a kernel's helper that allocates nothing. numba would otherwise count references to every
# array in its tuples on each call, which slows the search markedly.
borrowing = numba.njit(_nrt=False, error_model='numpy')  # type: ignore[call-overload]

# What OpenMP runs on each thread: a C function of one pointer, which here is to a Python object.
_Task = ctypes.CFUNCTYPE(None, ctypes.py_object)
_CALL_NEXT = _Task(next)


@functools.cache
def _openmp_region() -> Callable | None:
    """The entry to a parallel region of the OpenMP runtime that torch is linked against."""
    library = Path(torch.__file__).parent / 'lib' / 'libtorch_cpu.so'
    if not library.exists():
        return None
    region = getattr(ctypes.CDLL(os.fspath(library)), 'GOMP_parallel', None)
    if region is not None:
        # The task, its argument, the number of threads, and flags.
        region.argtypes = [_Task, ctypes.py_object, ctypes.c_uint, ctypes.c_uint]
        region.restype = None
    return region


def spans(count: int, grain: int, per_thread: int = 1) -> list[tuple[int, int]]:
    """Split range(count) into at most `per_thread` spans a thread, of at least `grain` each."""
    threads = torch.get_num_threads()
    most = threads * per_thread if threads > 1 else 1
    parts = max(1, min(count // max(grain, 1), most))
    return [(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


def run_each(function: Callable, jobs: list[tuple[int, int]], *args: Any) -> list[Any]:
    """Return `function(start, stop, *args)` for each job. Threads take jobs as they come free."""
    region = _openmp_region()
    if len(jobs) == 1 or region is None:
        return [function(*job, *args) for job in jobs]
    results: list[Any] = [None] * len(jobs)
    errors: list[BaseException] = []
    queue = iter(list(enumerate(jobs)))

    # ctypes drops whatever a callback raises, and Ctrl-C can strike a function on entry, before its
    # `try`. So a worker is a generator, which can wait inside the `try` for its thread.
    def worker() -> Iterator[None]:
        try:
            yield  # Ready.
            for position, job in queue:
                results[position] = function(*job, *args)
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            errors.append(error)
        yield  # Done. Returning would raise StopIteration in the callback.

    workers = [worker() for _ in range(torch.get_num_threads())]
    for waiting in workers:
        next(waiting)
    # Each thread calls `next(turns)` once, which takes a worker and resumes it. `next` and `map`
    # are written in C, so no Python code runs outside a `try`.
    turns = map(next, workers)
    region(_CALL_NEXT, turns, len(workers), 0)
    if errors:
        raise errors[0]
    return results
