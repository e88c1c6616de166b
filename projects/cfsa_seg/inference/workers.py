"""Several crops at once, each on a share of the threads.

One crop's operators are too short to keep many cores busy, and all wait for the slowest thread.
"""

import contextvars
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

_MAX_WORKERS = 6  # Each holds a crop's tensors, and past this they queue for the interpreter.


def run_crops(
    function: Callable, jobs: Iterable[tuple], count: int, parallel: bool
) -> Generator[Any, None, None]:
    """Yield `function(*job)` in order. Jobs are drawn in this thread, a few ahead."""
    threads = torch.get_num_threads()
    workers = min(threads, count // 2, _MAX_WORKERS)
    if workers < 2 or not parallel:
        yield from (function(*job) for job in jobs)
        return

    def take_share() -> None:
        torch.get_num_threads()  # A thread's first call resets its count, so it must come first.
        torch.set_num_threads(threads // workers)

    pending: deque[Future] = deque()
    pool = ThreadPoolExecutor(workers, initializer=take_share)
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
