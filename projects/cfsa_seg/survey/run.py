"""Doing a plan in this process, which may be one of several ranks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from ..errors import InputError
from ..inference.census import Summary
from ..inference.file_report import outputs_of
from ..outputs import Guard
from ..ranks import Place
from .job import Jobs, TileJob, label_tile, surveyor_for
from .measure import Measurement, Surveyor
from .plan import Plan, Settings, Tile


@dataclass(frozen=True)
class Outcome:
    tile: Tile
    summary: Summary | None = None  # None if it failed.
    was_skipped: bool = False
    fault: str | None = None


def run_share(plan: Plan, settings: Settings, place: Place, scratch: Path) -> Iterator[Outcome]:
    """Label this rank's tiles. A bad one fails alone. All ranks need the same `scratch` folder."""
    surveyor = surveyor_for(settings, plan.folder, scratch)
    measurements, faults = _measure_all(plan.tiles, surveyor, place)
    jobs = Jobs(settings, surveyor, measurements)
    stale = []
    for tile in plan.tiles[place.rank :: place.size]:
        if tile in faults:
            yield Outcome(tile, fault=faults[tile])
            continue
        job = jobs.of(tile)
        if summary := job.earlier_result():
            yield Outcome(tile, summary, was_skipped=True)
        else:
            stale.append(job)
    outputs = (path for job in stale for path in outputs_of(job.tile.output, settings.request))
    Guard(overwrite=settings.overwrite).check(outputs)
    yield from map(attempt, stale)


def _measure_all(
    tiles: list[Tile], surveyor: Surveyor, place: Place
) -> tuple[list[Measurement], dict[Tile, str]]:
    faults = {tile: tile.fault for tile in tiles if tile.fault}
    if len(tiles) == 1:
        return [], faults
    # Its own share first, by which time the other ranks have measured theirs.
    order = sorted(range(len(tiles)), key=lambda index: (index - place.rank) % place.size)
    measured = {}
    for index in tqdm(order, 'measuring', unit='file', leave=False, disable=None):
        if tiles[index] not in faults:
            try:
                measured[index] = surveyor.measure(tiles[index].source)
            except InputError as error:
                faults[tiles[index]] = str(error)
    return [measured[index] for index in sorted(measured)], faults


def attempt(job: TileJob) -> Outcome:
    """Label a tile, or say why that failed."""
    try:
        return Outcome(job.tile, label_tile(job, progress=True))
    except InputError as error:
        return Outcome(job.tile, fault=str(error))
    except OSError as error:
        return Outcome(job.tile, fault=f'{job.tile.output}: not written: {error.strerror or error}')
