"""The guard on all that we write: we replace or delete only what we made and nobody has changed.

guard = Guard(inputs, overwrite)
guard.check(outputs)  # Before the work starts.
with guard.writing(output) as draft:
    draft.write_bytes(...)
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import records
from .errors import InputError
from .files import flush, remove_orphans, scratch_folder


class Guard:
    """`overwrite` lets it replace any file but one of the `inputs`."""

    def __init__(self, inputs: Iterable[Path | None] = (), overwrite: bool = False) -> None:
        self.overwrite = overwrite
        self._inputs = {_identity(path): path for path in inputs if path and path.exists()}

    def check(self, outputs: Iterable[Path], may_be_skipped: bool = False) -> None:
        """Raise InputError unless every one of `outputs` may be written.

        If they `may_be_skipped` as up to date, write protection is no fault yet: check again those
        that turn out to be stale.
        """
        refusals = []
        for output in outputs:
            self._check_place(output)
            remove_orphans(output.parent)
            if not self.overwrite and (cause := _reason_to_keep(output, may_be_skipped)):
                refusals.append(f'{output}: {cause}')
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
        output: Path,
        *,
        job: str | None = None,
        facts: dict[str, Any] | None = None,
        copy_of: Path | None = None,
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
            source = None
            if copy_of is not None:
                source = os.path.relpath(copy_of.resolve(), output.parent.resolve())
            new = records.Record(records.digest(draft), job, facts or {}, source, is_result)
            self.check([output])  # Someone may have changed it while we worked.

            # The record goes first and lists both versions, so a kill leaves either one known.
            old = records.matching_record(output)
            record_path = records.record_path(output)
            record_draft = folder / record_path.name
            record_draft.write_text(records.records_text(output, [new, old] if old else [new]))
            flush(record_draft)
            record_path.parent.mkdir(exist_ok=True)
            record_draft.replace(record_path)
            draft.replace(output)
            records.remember_digest(output, new.digest)

    def remove(self, output: Path) -> None:
        """Delete an output if it is there, under the same rule."""
        self.check([output])
        output.unlink(missing_ok=True)
        records.record_path(output).unlink(missing_ok=True)

    def _check_place(self, output: Path) -> None:
        target = output.resolve()  # Sees through '..' after a folder that is yet to be made.
        if not target.exists():
            return
        if source := self._inputs.get(_identity(target)):
            raise InputError(f'the output {output} would overwrite the input {source}')
        if not target.is_file():
            raise InputError(f'the output {output} is a folder or a device, not a file')


def _reason_to_keep(output: Path, may_be_skipped: bool) -> str | None:
    output = output.parent.resolve() / output.name
    if not os.path.lexists(output):
        return None
    if not records.read_records(output):
        return 'exists, and cfsa-seg has no record of writing it'
    if not records.matching_record(output):
        return 'was changed after cfsa-seg wrote it'
    # The mode is asked too, since root has access to everything.
    is_writable = output.stat().st_mode & stat.S_IWUSR and os.access(output, os.W_OK)
    return None if is_writable or may_be_skipped else 'is write-protected'


def _identity(path: Path) -> tuple[int, int]:
    """The same for a file under any of its names."""
    status = path.stat()
    return status.st_dev, status.st_ino
