"""What we know of the files that we wrote: one small record each, in a hidden folder beside them.

A file is known by its contents, so `chmod`, `touch` and moving its folder change nothing. Having a
record each, rather than an index, lets any number of processes write into one folder.
"""

import hashlib
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import file_stamp, short_hash
from .staging import Staging
from .urls import Location, StoreError, Url, Where

FORMAT_VERSION = 1
_BLOCK_BYTES = 1 << 20  # Reading a file of one block is as quick as looking its digest up.
_TICK_SECONDS = 2  # Of the coarsest file system's clock.


@dataclass(frozen=True)
class Record:
    """One version of an output."""

    digest: str
    job: str | None = None  # A `fingerprint` of all that it was made from.
    facts: dict[str, Any] = field(default_factory=dict)  # JSON data for a rerun that skips it.
    copy_of: str | None = None  # The input that it is a labelled copy of, relative to its folder.
    is_result: bool = True  # False for data that is meant to be read as input.


def private_folder(folder: Where) -> Where:
    """Our own place in an output folder, for records and caches. No search for clouds enters it."""
    return folder / '.cfsa-seg'


def record_path(output: Where) -> Where:
    # Hashed, since the output's own name may already be as long as a name can be.
    return private_folder(output.parent) / f'{short_hash(output.name)}.json'


def read_records(output: Location) -> list[Record]:
    """The versions that we last wrote there, newest first. A damaged record proves nothing."""
    try:
        text = record_path(output).read_bytes()
    except OSError:
        return []
    with suppress(ValueError, TypeError, KeyError):
        stored = json.loads(text)
        if stored['format'] == FORMAT_VERSION:
            return [Record(**version) for version in stored['versions']]
    return []


def records_text(output: Location, records: Iterable[Record]) -> str:
    versions = [vars(record) for record in records]
    return json.dumps({'format': FORMAT_VERSION, 'name': output.name, 'versions': versions})


def matching_record(output: Location) -> Record | None:
    """The record of the file as it is now, if we wrote it and nobody has changed it."""
    is_link = isinstance(output, Path) and output.is_symlink()
    if is_link or not record_path(output).exists() or not output.is_file():
        return None
    # The file first: if another rank replaces it meanwhile, the record lists both versions.
    found = digest(output, output.parent)
    return next((record for record in read_records(output) if record.digest == found), None)


def finished(output: Location, job: str) -> Record | None:
    """The output's record, if this very job made it and nobody has changed it."""
    record = matching_record(output)
    return record if record and record.job == job else None


def fingerprint(
    paths: Iterable[Location | None],
    *settings: object,
    folder: Location | None = None,
    staging: Staging | None = None,
) -> str:
    """A name that changes with the files' contents or the `repr` of a setting, and nothing else.

    Given an output `folder`, a large file is read only once for as long as nobody touches it.
    A remote file that must be read is left in the `staging`, if there is one.
    """
    try:
        digests = [digest(path, folder, staging) for path in paths if path]
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f'{error.filename}: {error.strerror}') from None
    return short_hash(repr((digests, settings)))


def digest(path: Location, folder: Location | None = None, staging: Staging | None = None) -> str:
    """The SHA-256 of a file, which is remembered in `folder` if one is given."""
    if folder is None or not (stamp := _stamp(path)):
        return _sha256(path, staging)
    memo = _memo_path(path, folder)
    with suppress(OSError, ValueError):
        stored_stamp, remembered = memo.read_bytes().decode().splitlines()
        if stored_stamp == stamp and _is_later(memo, path):
            return remembered
    # A store's clock says nothing of ours, so a fresh file cannot be remembered there.
    is_fresh = isinstance(path, Path) and abs(time.time() - path.stat().st_mtime) < _TICK_SECONDS
    value = _sha256(path, staging)
    if not (is_fresh and isinstance(memo, Url)):
        _write_memo(memo, stamp, value)
    return value


def remember_digest(output: Location, value: str) -> None:
    """For an output that was written just now."""
    if stamp := _stamp(output):
        _write_memo(_memo_path(output, output.parent), stamp, value)


def _stamp(path: Location) -> str | None:
    """What changes with the file. None if its digest cannot be remembered, or is not worth it."""
    if isinstance(path, Url):
        return path.stamp()
    return file_stamp([path]) if path.stat().st_size > _BLOCK_BYTES else None


def _is_later(memo: Location, path: Location) -> bool:
    """An edit in the clock tick in which a local file was written would leave the same stamp."""
    if isinstance(memo, Url) or isinstance(path, Url):
        return True
    return memo.stat().st_mtime_ns > path.stat().st_mtime_ns


def _write_memo(memo: Location, stamp: str, value: str) -> None:
    with suppress(OSError, StoreError):  # It only saves time.
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_bytes(f'{stamp}\n{value}'.encode())


def _memo_path(path: Location, folder: Location) -> Location:
    return private_folder(folder) / f'{short_hash(str(path.resolve()))}.digest'


def _sha256(path: Location, staging: Staging | None) -> str:
    hasher = hashlib.sha256()
    with Staging() as own, (staging or own).local(path).open('rb') as file:
        while block := file.read(_BLOCK_BYTES):
            hasher.update(block)
    return hasher.hexdigest()
