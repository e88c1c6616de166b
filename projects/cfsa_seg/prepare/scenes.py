"""Converting scenes to points/ and semantic_mask/, in parallel and only once."""

import functools
import multiprocessing
import signal
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from tqdm import tqdm

from ..errors import InputError
from ..io.cloud import naming
from ..outputs import Guard
from ..records import fingerprint, finished
from .infos import Entry, Report, info_entry

FORMAT_VERSION = 1
ROWS_AT_ONCE = 200_000

Facts = dict[str, Any]  # What a conversion learnt about its scene, as plain JSON data.


@dataclass(frozen=True)
class RawScan(ABC):
    """A scene as its data set publishes it."""

    name: str
    sources: tuple[Path, ...]
    labelled: bool
    width: ClassVar[int]

    @abstractmethod
    def convert(self, points: BinaryIO, mask: BinaryIO | None) -> Facts:
        """Write rows of float32 to `points`, and an int64 for each to `mask`."""

    def outputs(self, out_dir: Path) -> list[Path]:
        folders = ['points', 'semantic_mask'] if self.labelled else ['points']
        return [out_dir / folder / f'{self.name}.bin' for folder in folders]

    def entry(self) -> Entry:
        file = f'{self.name}.bin'
        return info_entry(file, self.width, file if self.labelled else None)


def convert_scenes(
    scenes: Sequence[RawScan], out_dir: Path, workers: int, guard: Guard, report: Report
) -> dict[str, Facts]:
    """Return the facts of each scene that is now converted. The others go into `report`."""
    outputs = (path for scene in scenes for path in scene.outputs(out_dir))
    guard.check(outputs, may_be_skipped=True)
    largest_first = sorted(scenes, key=lambda scene: -sum(map(_size, scene.sources)))
    outcomes = _outcomes(largest_first, out_dir, min(workers, len(scenes)), guard.overwrite)
    converted = {}
    for name, outcome in tqdm(outcomes, total=len(scenes), unit='scene', disable=None):
        if isinstance(outcome, InputError):
            report.failed.append(str(outcome))
        else:
            converted[name] = outcome
    return converted


def _outcomes(
    scenes: Sequence[RawScan], out_dir: Path, workers: int, overwrite: bool
) -> Iterator[tuple[str, Facts | InputError]]:
    attempt = functools.partial(_attempt, out_dir, overwrite)
    if workers <= 1:
        yield from map(attempt, scenes)
        return
    # Ctrl-C is left to the parent, which ends the workers as it leaves the pool.
    with multiprocessing.Pool(workers, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from pool.imap_unordered(attempt, scenes)


def _attempt(out_dir: Path, overwrite: bool, scene: RawScan) -> tuple[str, Facts | InputError]:
    try:
        return scene.name, _convert_once(scene, out_dir, Guard(scene.sources, overwrite))
    except InputError as error:
        return scene.name, error


def _convert_once(scene: RawScan, out_dir: Path, guard: Guard) -> Facts:
    """Convert a scene, unless the records show that its outputs came from these very sources."""
    outputs, names = scene.outputs(out_dir), [source.name for source in scene.sources]
    with naming(scene.sources[0]):
        job = fingerprint(scene.sources, FORMAT_VERSION, names, folder=out_dir)
    records = [finished(output, job) for output in outputs]
    if records[0] and all(records):
        return records[0].facts
    # Removed first, so that no stop can leave old labels beside new points.
    guard.check(outputs)
    for stale in outputs:
        guard.remove(stale)
    facts: Facts = {}
    with ExitStack() as stack:
        files = []
        for output in outputs:
            draft = stack.enter_context(guard.writing(output, job=job, facts=facts))
            files.append(stack.enter_context(draft.open('wb')))
        facts.update(scene.convert(files[0], files[1] if scene.labelled else None))
    return facts


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
