"""Unpacking a LAZ on the other cores, while a command spends its first seconds on imports.

It takes a process, since lazrs holds the interpreter's lock. If that fails in any way, the file is
unpacked again as usual, which names the cause.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from ..files import file_stamp

# In bytes. A smaller file does not repay a process, and a larger one is done sooner on all cores.
_SIZES = range(2 << 20, 48 << 20)
_PROGRAM = (
    'import pathlib, sys; from cfsa_seg.io import ReadOptions, las;'
    'las.LasFile(pathlib.Path(sys.argv[1]), ReadOptions()).unpack(sys.stdout.buffer)'
)
_started: dict[str, tuple[subprocess.Popen, IO[bytes]]] = {}  # By the stamp of its file.


@contextmanager
def unpacking_ahead(path: Path, scratch: Path) -> Iterator[None]:
    """If `path` is a LAZ, start to unpack it to a nameless file in the folder `scratch`."""
    spare_cores = (os.cpu_count() or 1) - 1
    with ExitStack() as stack:
        with suppress(OSError):
            if spare_cores and path.suffix.lower() == '.laz' and path.stat().st_size in _SIZES:
                stamp = file_stamp([path])
                spool = stack.enter_context(tempfile.TemporaryFile(dir=scratch))
                child = subprocess.Popen(
                    [sys.executable, '-c', _PROGRAM, path.resolve()],
                    cwd=Path(__file__).parents[2],  # So that it imports this very package.
                    env={'RAYON_NUM_THREADS': str(spare_cores), **os.environ},
                    stdout=spool,
                    stderr=subprocess.DEVNULL,
                )
                stack.enter_context(child)
                stack.callback(child.kill)
                _started[stamp] = child, spool
                stack.callback(_started.pop, stamp, None)
        yield


def unpacked_ahead(path: Path, size: int) -> IO[bytes] | None:
    """The `size` bytes of its raw records, if their unpacking was started and it is unchanged."""
    if not _started or (stamp := file_stamp([path])) not in _started:
        return None
    child, spool = _started.pop(stamp)
    # Anything else that the child printed, as a site's start-up file may, would shift every record.
    return spool if child.wait() == 0 and spool.seek(0, os.SEEK_END) == size else None
