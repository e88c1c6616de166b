"""Doing a plan: in this process, which may be one of several ranks, or on a cluster's workers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tqdm import tqdm

from ..cluster import Workers
from ..errors import InputError
from ..inference.census import Summary
from ..inference.file_report import outputs_of
from ..outputs import Guard
from ..ranks import Place
from ..urls import Location
from .job import Jobs, TileJob, label_tile, surveyor_for
from .measure import Measurement, Surveyor
from .plan import Plan, Settings, Tile

_HERE = Workers()


@dataclass(frozen=True)
class Outcome:
    tile: Tile
    summary: Summary | None = None  # None if it failed.
    was_skipped: bool = False
    fault: str | None = None


def run_share(
    plan: Plan, settings: Settings, place: Place, scratch: Location, workers: Workers = _HERE
) -> Iterator[Outcome]:
    """Label this rank's tiles. A bad one fails alone. All ranks need the same `scratch` folder."""
    # The machine that plans for a cluster need not have its workers' device.
    planning = replace(settings, device='cpu') if workers.are_elsewhere else settings
    surveyor = surveyor_for(planning, plan.folder, scratch)
    measurements, faults = _measure_all(plan.tiles, surveyor, place, workers)
    jobs = Jobs(settings, surveyor, measurements)
    share = plan.tiles[place.rank :: place.size]
    yield from (Outcome(tile, fault=faults[tile]) for tile in share if tile in faults)

    # Jobs are made as they are needed, since each holds a list of its neighbours.
    sound = (replace(jobs.of(tile), vicinity=None) for tile in share if tile not in faults)
    stale = []
    for job, earlier in workers.map(TileJob.earlier_result, sound):
        if isinstance(earlier, InputError):
            yield Outcome(job.tile, fault=str(earlier))
        elif earlier:
            yield Outcome(job.tile, earlier, was_skipped=True)
        else:
            stale.append(job.tile)
    outputs = (path for tile in stale for path in outputs_of(tile.output, settings.request))
    if isinstance(plan.folder, Path):  # Write protection counts only now, and a store has none.
        Guard(overwrite=settings.overwrite).check(outputs)
    yield from label_all(map(jobs.of, stale), settings, workers)


def label_all(
    jobs: Iterable[TileJob], settings: Settings, workers: Workers = _HERE
) -> Iterator[Outcome]:
    label = partial(_label, workers.carried(settings.model), not workers.are_elsewhere)
    for job, result in workers.map(label, jobs):
        if isinstance(result, InputError):
            yield Outcome(job.tile, fault=str(result))
        else:
            yield Outcome(job.tile, result)


def _label(model: Path, progress: bool, job: TileJob) -> Summary:
    try:
        return label_tile(replace(job, settings=replace(job.settings, model=model)), progress)
    except OSError as error:
        raise InputError(f'{job.tile.output}: not written: {error.strerror or error}') from None


def _measure_all(
    tiles: list[Tile], surveyor: Surveyor, place: Place, workers: Workers
) -> tuple[list[Measurement], dict[Tile, str]]:
    faults = {tile: tile.fault for tile in tiles if tile.fault}
    if len(tiles) == 1:
        return [], faults
    # Its own share first, by which time the other ranks have measured theirs.
    order = sorted(range(len(tiles)), key=lambda index: (index - place.rank) % place.size)
    sources = [tiles[index].source for index in order if not tiles[index].fault]
    results = workers.map(surveyor.measure, sources)
    found = dict(tqdm(results, 'measuring', len(sources), leave=False, unit='file', disable=None))
    measurements = []
    for tile in tiles:
        result = found.get(tile.source)
        if isinstance(result, InputError):
            faults[tile] = str(result)
        elif result:
            measurements.append(result)
    return measurements, faults
