"""What we know of the files that we wrote: one small record each, in a hidden folder beside them.

A file is known by its contents, so `chmod`, `touch` and moving its folder change nothing. Having a
record each, rather than an index, lets any number of processes write into one folder.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .files import file_stamp, short_hash

FORMAT_VERSION = 1
_BLOCK_BYTES = 1 << 20  # Reading a file of one block is as quick as looking its digest up.


@dataclass(frozen=True)
class Record:
    """One version of an output."""

    digest: str
    job: str | None = None  # A `fingerprint` of all that it was made from.
    facts: dict[str, Any] = field(default_factory=dict)  # JSON data for a rerun that skips it.
    copy_of: str | None = None  # The input that it is a labelled copy of, relative to its folder.
    is_result: bool = True  # False for data that is meant to be read as input.


def private_folder(folder: Path) -> Path:
    """Our own place in an output folder, for records and caches. No search for clouds enters it."""
    return folder / '.cfsa-seg'


def record_path(output: Path) -> Path:
    # Hashed, since the output's own name may already be as long as a name can be.
    return private_folder(output.parent) / f'{short_hash(output.name)}.json'


def read_records(output: Path) -> list[Record]:
    """The versions that we last wrote there, newest first. A damaged record proves nothing."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        stored = json.loads(record_path(output).read_bytes())
        if stored['format'] == FORMAT_VERSION:
            return [Record(**version) for version in stored['versions']]
    return []


def records_text(output: Path, records: Iterable[Record]) -> str:
    versions = [vars(record) for record in records]
    return json.dumps({'format': FORMAT_VERSION, 'name': output.name, 'versions': versions})


def matching_record(output: Path) -> Record | None:
    """The record of the file as it is now, if we wrote it and nobody has changed it."""
    if not record_path(output).exists() or output.is_symlink() or not output.is_file():
        return None
    # The file first: if another rank replaces it meanwhile, the record lists both versions.
    found = digest(output, output.parent)
    return next((record for record in read_records(output) if record.digest == found), None)


def finished(output: Path, job: str) -> Record | None:
    """The output's record, if this very job made it and nobody has changed it."""
    record = matching_record(output)
    return record if record and record.job == job else None


def fingerprint(paths: Iterable[Path | None], *settings: object, folder: Path | None = None) -> str:
    """A name that changes with the files' contents or the `repr` of a setting, and nothing else.

    Given an output `folder`, a large file is read only once for as long as nobody touches it.
    """
    return short_hash(repr(([digest(path, folder) for path in paths if path], settings)))


def digest(path: Path, folder: Path | None = None) -> str:
    """The SHA-256 of a file, which is remembered in `folder` if one is given."""
    status = path.stat()
    if folder is None or status.st_size <= _BLOCK_BYTES:
        return _sha256(path)
    memo, stamp = _memo_path(path, folder), file_stamp([path])
    with suppress(OSError, ValueError):
        stored_stamp, remembered = memo.read_text().splitlines()
        # An edit in the clock tick in which the file was written would leave the same stamp.
        if stored_stamp == stamp and memo.stat().st_mtime_ns > status.st_mtime_ns:
            return remembered
    value = _sha256(path)
    _write_memo(memo, stamp, value)
    return value


def remember_digest(output: Path, value: str) -> None:
    """For an output that was written just now."""
    if output.stat().st_size > _BLOCK_BYTES:
        _write_memo(_memo_path(output, output.parent), file_stamp([output]), value)


def _write_memo(memo: Path, stamp: str, value: str) -> None:
    with suppress(OSError):  # It only saves time.
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(f'{stamp}\n{value}')


def _memo_path(path: Path, folder: Path) -> Path:
    return private_folder(folder) / f'{short_hash(os.path.realpath(path))}.digest'


def _sha256(path: Path) -> str:
    hasher = hashlib.sha256()
    with path.open('rb') as file:
        while block := file.read(_BLOCK_BYTES):
            hasher.update(block)
    return hasher.hexdigest()
