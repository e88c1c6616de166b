"""The guard on all that we write: we replace or delete only what we made and nobody has changed.

guard = Guard(inputs, overwrite)
guard.check(outputs)  # Before the work starts.
with guard.writing(output) as draft:
    draft.write_bytes(...)
"""

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from . import records
from .errors import InputError
from .files import flush, publish, remove_orphans, scratch_folder
from .urls import Location, Url, ask_each

_WORTH_A_LISTING = 8  # Outputs. For fewer, a full folder would take longer to list.


class Guard:
    """`overwrite` lets it replace any file but one of the `inputs`."""

    def __init__(self, inputs: Iterable[Location | None] = (), overwrite: bool = False) -> None:
        self.overwrite = overwrite
        self._inputs = {
            _identity(path): path
            for path in inputs
            if path and (isinstance(path, Url) or path.exists())
        }

    def check(self, outputs: Iterable[Location], may_be_skipped: bool = False) -> None:
        """Raise InputError unless every one of `outputs` may be written.

        If they `may_be_skipped` as up to date, write protection is no fault yet: check again those
        that turn out to be stale.
        """
        outputs = _less_absent(list(outputs))
        is_remote = len(outputs) > 1 and isinstance(outputs[0], Url)
        answers = ask_each(lambda output: self._refusal(output, may_be_skipped), outputs, is_remote)
        refusals = list(filter(None, answers))
        if len(refusals) == 1:
            raise InputError(f'{refusals[0]}; move it away, or replace it with --overwrite')
        if refusals:
            raise InputError(
                f'{refusals[0]}; move it and {len(refusals) - 1:,} more away, '
                'or replace them all with --overwrite'
            )

    @contextmanager
    def writing(
        self,
        output: Location,
        *,
        job: str | None = None,
        facts: dict[str, Any] | None = None,
        copy_of: Location | None = None,
        is_result: bool = True,
    ) -> Iterator[Path]:
        """Yield a path of the same name to write to. On success it becomes `output`, recorded.

        The options are those of a `Record`. `facts` may be filled in until the block ends.
        """
        self.check([output])
        with scratch_folder(output.parent) as folder:
            draft = folder / output.name
            yield draft
            flush(draft)
            source = None if copy_of is None else _seen_from(output.parent, copy_of)
            new = records.Record(records.digest(draft), job, facts or {}, source, is_result)
            self.check([output])  # Someone may have changed it while we worked.

            # The record goes first and lists both versions, so a kill leaves either one known.
            old = records.matching_record(output)
            record_path = records.record_path(output)
            record_draft = folder / record_path.name
            record_draft.write_text(records.records_text(output, [new, old] if old else [new]))
            flush(record_draft)
            publish(record_draft, record_path)
            publish(draft, output)
            records.remember_digest(output, new.digest)

    def remove(self, output: Location) -> None:
        """Delete an output if it is there, under the same rule."""
        self.check([output])
        output.unlink(missing_ok=True)
        records.record_path(output).unlink(missing_ok=True)

    def _refusal(self, output: Location, may_be_skipped: bool) -> str | None:
        if isinstance(output, Path):
            remove_orphans(output.parent)
        elif not output.exists():
            return None
        self._check_place(output)
        cause = None if self.overwrite else _reason_to_keep(output, may_be_skipped)
        return cause and f'{output}: {cause}'

    def _check_place(self, output: Location) -> None:
        target = output.resolve()  # Sees through '..' after a folder that is yet to be made.
        if isinstance(target, Path) and not target.exists():
            return
        if source := self._inputs.get(_identity(target)):
            raise InputError(f'the output {output} would overwrite the input {source}')
        if not target.is_file():
            raise InputError(f'the output {output} is a folder or a device, not a file')


def _less_absent(outputs: list[Location]) -> list[Location]:
    """Leave out what a store's listing lacks: that takes a request for a thousand files."""
    urls = [output for output in outputs if isinstance(output, Url)]
    if len(urls) < _WORTH_A_LISTING:
        return outputs
    listed: set[Location] = set()
    for folder in {url.parent for url in urls}:
        with suppress(FileNotFoundError):
            listed.update(folder.iterdir())
    return [output for output in outputs if isinstance(output, Path) or output in listed]


def _seen_from(folder: Location, file: Location) -> str:
    """A relative path where there is one, so that the two can be moved together."""
    if isinstance(folder, Path) and isinstance(file, Path):
        return os.path.relpath(file.resolve(), folder.resolve())
    if isinstance(folder, Url) and isinstance(file, Url) and folder / '/' == file / '/':
        return posixpath.relpath(file.key, folder.key)
    return str(file.resolve())


def _reason_to_keep(output: Location, may_be_skipped: bool) -> str | None:
    output = output.parent.resolve() / output.name
    if isinstance(output, Path) and not os.path.lexists(output):
        return None
    if not records.read_records(output):
        return 'exists, and cfsa-seg has no record of writing it'
    if not records.matching_record(output):
        return 'was changed after cfsa-seg wrote it'
    if isinstance(output, Url):
        return None
    # The mode is asked too, since root has access to everything.
    is_writable = output.stat().st_mode & stat.S_IWUSR and os.access(output, os.W_OK)
    return None if is_writable or may_be_skipped else 'is write-protected'


def _identity(path: Location) -> tuple[int, int] | Url:
    """The same for a file under any of its names."""
    if isinstance(path, Url):
        return path
    status = path.stat()
    return status.st_dev, status.st_ino
