"""The run folder: what in it is ours, and what an earlier run has left to go on from."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from .. import records
from ..errors import InputError
from ..outputs import Guard


class RunFolder:
    """Its checkpoints and model are recorded with the `options` that asked for them.

    The same options on changed data replace them. Other options are more likely a slip than a wish
    to lose hours of training, so they are refused.
    """

    def __init__(self, path: Path, options: str, guard: Guard) -> None:
        self.path = path.resolve()
        self.guard = guard
        self.facts = {'options': options}
        self.model = self.path / 'model.safetensors'
        self.config = self.path / 'config.json'
        self.scores = self.path / 'scores.json'
        self.cache = records.private_folder(self.path) / 'cache'
        self._pointer = self.path / 'last_checkpoint'  # mmengine's, for `tools/train.py --resume`.

    def check(self, with_scores: bool) -> None:
        """Raise InputError unless a run may use this folder."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f'{self.path}: is a file, but a run needs a folder')
        if self._holds_a_run_without_records():
            raise InputError(
                f'{self.path}: holds a run of cfsa-seg 0.1; choose another folder, or finish it '
                f'with `python tools/train.py {self.config} --resume` and `cfsa-seg export`'
            )
        weights = [self.model, *self._checkpoints()]
        outputs = [self.config, *weights, self.scores] if with_scores else [self.config, *weights]
        self.guard.check(outputs, may_be_skipped=True)
        for record in map(records.matching_record, weights):
            is_other = record and record.facts.get('options') != self.facts['options']
            if is_other and not self.guard.overwrite:
                raise InputError(
                    f'{self.path}: holds a run with other options; '
                    'choose another folder, or replace it with --overwrite'
                )

    def earlier_fields(self) -> list[str] | None:
        """Those of the run that is to go on here, if there is one."""
        has_weights = self.model.exists() or self._checkpoints()
        if self.guard.overwrite or not (has_weights and records.matching_record(self.config)):
            return None
        return json.loads(self.config.read_text())['model']['test_cfg']['fields']

    def latest_checkpoint(self, job: str) -> Path | None:
        own = [path for path in self._checkpoints() if records.finished(path, job)]
        return max(own, key=lambda path: int(path.stem.removeprefix('epoch_')), default=None)

    def outdated(self, job: str) -> list[Path]:
        """What another job left, and `job` must remove. The model stays until it is replaced."""
        made = [path for path in self._checkpoints() if records.matching_record(path)]
        stale = [path for path in made if not records.finished(path, job)]
        return [*stale, self.scores] if records.matching_record(self.scores) else stale

    def remove(self, paths: list[Path]) -> None:
        if self._pointer.is_file() and self._pointer.read_bytes() in map(bytes, paths):
            self._pointer.unlink()
        for path in paths:
            self.guard.remove(path)

    def remove_cache(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)

    def _checkpoints(self) -> list[Path]:
        return sorted(self.path.glob('epoch_[0-9]*.pth'))

    def _holds_a_run_without_records(self) -> bool:
        if self._checkpoints() and not records.read_records(self.config):
            with suppress(OSError, ValueError, TypeError):
                return 'data_version' in json.loads(self.config.read_bytes())
        return False
