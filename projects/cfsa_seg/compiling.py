"""Compiling loops with numba."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable) -> Any:
    """Compile `function` on its first call, and keep the code on disk if there is a place to."""
    compiled = numba.njit(nogil=True, error_model='numpy')(function)
    with contextlib.suppress(RuntimeError):  # numba found no folder that it may write in.
        compiled.enable_caching()
    return compiled
