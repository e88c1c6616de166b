"""Several jobs at once, each on one thread.

PyTorch's sums and the search's ties depend on how their work is split, so a job that was given more
threads could give other results. Its operators are also too short to keep many cores busy.
"""

import contextvars
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

MAX_WORKERS = 8  # Each holds a job's arrays, and past this they queue for the interpreter.


def in_order(
    function: Callable, jobs: Iterable[tuple], most_workers: int = MAX_WORKERS
) -> Generator[Any, None, None]:
    """Yield `function(*job)` for each. Jobs are drawn in this thread, a few ahead.

    Only this thread may touch a `Table`. With no workers, it also does the jobs, on all threads.
    """
    threads = torch.get_num_threads()
    if threads == 1 or not most_workers:
        yield from (function(*job) for job in jobs)
        return
    workers = min(threads, most_workers)
    pending: deque[Future] = deque()
    pool = ThreadPoolExecutor(workers, initializer=_use_one_thread)
    try:
        for job in jobs:
            pending.append(pool.submit(contextvars.copy_context().run, function, *job))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # It is also the default of threads started later.


def _use_one_thread() -> None:
    torch.get_num_threads()  # A thread's first call resets its count, so it must come first.
    torch.set_num_threads(1)
