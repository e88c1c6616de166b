"""Settings for a process that is ours alone: a command, a script or a Runner, never the library."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    """Call it before torch is imported."""
    # OpenMP's threads spin for milliseconds by default. When another process takes a core, they
    # spin away the time of the very thread that they wait for.
    os.environ.setdefault('GOMP_SPINCOUNT', '2000')
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Otherwise each step returns its tensors to the kernel, and the next faults them in again."""
    if platform.libc_ver()[0] == 'glibc':
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)
