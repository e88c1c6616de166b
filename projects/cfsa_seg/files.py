"""Scratch folders that do not pile up, and files that appear whole or not at all."""

import functools
import hashlib
import os
import secrets
import shutil
import socket
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from .urls import Location, StoreError, Url, ask_each

# The @ keeps the folders of a host 'node' apart from those of 'node-17' on a shared disk.
_PREFIX = f'.cfsa-seg-{socket.gethostname()}@'
# Private, but not exactly 0o700: for that, Windows sets rights that an output would carry out of
# the folder, so that nobody else could open it.
_SCRATCH_MODE = stat.S_IRWXU | stat.S_ISVTX


@functools.cache  # Once a folder: listing it for each of 20,000 outputs would be quadratic.
def remove_orphans(parent: Path) -> None:
    """Remove the scratch folders that killed processes left in `parent`."""
    for folder in parent.glob(f'{_PREFIX}*'):
        owner = folder.name.removeprefix(_PREFIX).split('-')[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(folder, ignore_errors=True)


def scratch_place(folder: Location) -> Path:
    """Where the work on a folder's files is done. The system's own place may be in memory."""
    return Path(tempfile.gettempdir()) if isinstance(folder, Url) else folder


@contextmanager
def scratch_folder(place: Location) -> Iterator[Path]:
    """Yield a hidden folder in `place`, removed on exit or, after a kill, by the next run."""
    parent = scratch_place(place)
    parent.mkdir(parents=True, exist_ok=True)
    remove_orphans(parent)
    folder = parent / f'{_PREFIX}{os.getpid()}-{secrets.token_hex(4)}'
    folder.mkdir(_SCRATCH_MODE)
    try:
        yield folder
    finally:  # On Windows and NFS, a file that is still open stays. The next run removes it.
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic_path(path: Location) -> Iterator[Path]:
    """Yield a path of the same name to write a file to. It replaces `path` only on success."""
    with scratch_folder(path.parent) as folder:
        draft = folder / path.name
        yield draft
        flush(draft)
        publish(draft, path)


def publish(draft: Path, path: Location) -> None:
    """Put a finished draft in its place. An object store, like a disk, shows it whole or not."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(path, Url):
        path.upload(draft)
    else:
        draft.replace(path)


def remove_folder(folder: Location) -> None:
    """Remove a scratch folder as far as we can. One in a store has no folders inside."""
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
        return
    with suppress(FileNotFoundError, StoreError):
        list(ask_each(Url.unlink, folder.iterdir(), is_remote=True))


def flush(path: Path) -> None:
    """Put a file on the disk, so that a power cut after its renaming cannot leave it empty."""
    with path.open('r+b') as written:
        os.fsync(written.fileno())


def file_stamp(paths: Iterable[str | Path | None], *settings: object) -> str:
    """A name for a cache, which changes when a file is touched or the `repr` of a setting differs.

    Unlike `records.fingerprint`, it reads no file.
    """
    stats = [(os.path.realpath(path), os.stat(path)) for path in paths if path]
    # A program can put back the mtime of a file that it edits, but not the ctime.
    versions = [(path, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stats]
    return short_hash(repr((versions, settings)))


def short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
