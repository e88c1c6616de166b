"""Converting scenes to points/ and semantic_mask/, in parallel and only once."""

import functools
import json
import multiprocessing
import signal
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from tqdm import tqdm

from cfsa_seg.errors import InputError
from cfsa_seg.files import atomic_path
from cfsa_seg.io.cloud import naming

from .infos import Entry, Report, info_entry

ROWS_AT_ONCE = 200_000

Facts = dict[str, Any]  # What a conversion learnt about its scene, as plain JSON data.


@dataclass(frozen=True)
class Scene(ABC):
    name: str
    sources: tuple[Path, ...]
    labelled: bool
    width: ClassVar[int]

    @abstractmethod
    def convert(self, points: BinaryIO, mask: BinaryIO | None) -> Facts:
        """Write rows of float32 to `points`, and an int64 for each to `mask`."""

    def entry(self) -> Entry:
        file = f'{self.name}.bin'
        return info_entry(file, self.width, file if self.labelled else None)


def convert_scenes(
    scenes: Sequence[Scene], out_dir: Path, workers: int, report: Report
) -> dict[str, Facts]:
    """Return the facts of each scene that is now converted. The others go into `report`."""
    largest_first = sorted(scenes, key=lambda scene: -sum(map(_size, scene.sources)))
    outcomes = _outcomes(largest_first, out_dir, min(workers, len(scenes)))
    converted = {}
    for name, outcome in tqdm(outcomes, total=len(scenes), unit='scene', disable=None):
        if isinstance(outcome, InputError):
            report.failed.append(str(outcome))
        else:
            converted[name] = outcome
    return converted


def _outcomes(
    scenes: Sequence[Scene], out_dir: Path, workers: int
) -> Iterator[tuple[str, Facts | InputError]]:
    attempt = functools.partial(_attempt, out_dir)
    if workers <= 1:
        yield from map(attempt, scenes)
        return
    # Ctrl-C is left to the parent, which ends the workers as it leaves the pool.
    with multiprocessing.Pool(workers, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from pool.imap_unordered(attempt, scenes)


def _attempt(out_dir: Path, scene: Scene) -> tuple[str, Facts | InputError]:
    try:
        return scene.name, _convert_once(scene, out_dir)
    except InputError as error:
        return scene.name, error


def _convert_once(scene: Scene, out_dir: Path) -> Facts:
    """Convert a scene, unless a receipt shows that its outputs came from these very sources."""
    outputs = [out_dir / folder / f'{scene.name}.bin' for folder in ('points', 'semantic_mask')]
    receipt_path = out_dir / '.receipts' / f'{scene.name}.json'
    with naming(scene.sources[0]):
        sources = [[s.name, s.stat().st_size, s.stat().st_mtime_ns] for s in scene.sources]
    with suppress(FileNotFoundError, ValueError, KeyError):
        receipt = json.loads(receipt_path.read_text())
        if receipt['sources'] == sources and receipt['sizes'] == list(map(_size, outputs)):
            return receipt['facts']
    # Removed first, so that no stop can leave old labels beside new points.
    for stale in (receipt_path, *outputs):
        stale.unlink(missing_ok=True)
    with ExitStack() as stack:
        drafts = [stack.enter_context(atomic_path(path)) for path in outputs[: 1 + scene.labelled]]
        files = [stack.enter_context(draft.open('wb')) for draft in drafts]
        facts = scene.convert(files[0], files[1] if scene.labelled else None)
    receipt = {'sources': sources, 'sizes': list(map(_size, outputs)), 'facts': facts}
    with atomic_path(receipt_path) as draft:
        draft.write_text(json.dumps(receipt))
    return facts


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
