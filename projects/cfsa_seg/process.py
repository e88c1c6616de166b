"""Settings for a process that is ours alone: a command, a script or a Runner, never the library."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Call it before torch is imported."""
    # OpenMP's threads spin for milliseconds by default. When another process takes a core, they
    # spin away the time of the very thread that they wait for.
    os.environ.setdefault('GOMP_SPINCOUNT', '2000')
    keep_freed_memory()


@contextmanager
def importing() -> Iterator[None]:
    """Modules are never garbage, yet searching torch's for it takes a tenth of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_freed_memory() -> None:
    """Otherwise each step returns its tensors to the kernel, and the next faults them in again."""
    if platform.libc_ver()[0] == 'glibc':
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)
