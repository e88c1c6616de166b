"""Run a command, and print its seconds, peak memory and peak scratch disk. Linux only.

It is a small process of its own, since a child starts with its parent's peak memory.
"""

import json
import os
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress

_SECONDS_BETWEEN_LOOKS = 0.1
_BLOCK_BYTES = 512


def nameless_bytes(pid: int) -> int:
    """The disk that a process's open files without a name take."""
    sizes = {}
    with suppress(OSError):  # A file was closed meanwhile, or the process ended.
        for entry in os.scandir(f'/proc/{pid}/fd'):
            if not (status := entry.stat()).st_nlink:
                sizes[status.st_ino] = status.st_blocks * _BLOCK_BYTES
    return sum(sizes.values())


def main() -> None:
    start, scratch = time.perf_counter(), [0]
    child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)

    def look() -> None:
        while True:
            scratch.append(nameless_bytes(child.pid))
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    threading.Thread(target=look, daemon=True).start()
    if child.wait():
        sys.exit(f'failed: {sys.argv[1:]}')
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        json.dumps([seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, max(scratch)])
    )


if __name__ == '__main__':
    main()
