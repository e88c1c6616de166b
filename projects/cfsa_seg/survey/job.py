"""Labelling one tile, given its neighbours: a plain function of a small job that pickles."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..fields import OVERVIEW_REACH
from ..files import file_stamp, short_hash
from ..inference.census import Summary
from ..inference.file_report import outputs_of
from ..inference.model import Model
from ..io import open_staged
from ..outputs import Guard
from ..records import fingerprint, finished
from ..scenes import Context, Surroundings
from ..staging import Staging
from ..urls import Location, Url, ask_each
from ..user_parts import import_parts
from .measure import Measurement, Surveyor
from .neighbours import Neighbours
from .plan import Settings, Tile

_TOUCHING = 0.001  # Metres. A point this near an outline is on it: rims are rounded.


@dataclass(frozen=True)
class Vicinity:
    surveyor: Surveyor
    own: Measurement
    neighbours: tuple[Measurement, ...]  # Those that give points.
    in_view: tuple[Measurement, ...]  # Those, near or far, that give their terrain.

    def context(self) -> Context:
        is_remote = isinstance(self.surveyor.folder, Url)
        overviews = ask_each(self.surveyor.overview, self.in_view, is_remote)
        overview = np.concatenate([np.empty((0, 3)), *overviews])
        distance = self.own.outline.distance(overview * self.surveyor.grid)
        is_needed = (distance > _TOUCHING) & (distance < OVERVIEW_REACH * self.surveyor.grid)
        return Context(self._surroundings(), overview[is_needed], self._surroundings())

    def _surroundings(self) -> Iterator[Surroundings]:
        """The neighbours' points around the tile. Where files overlap, only one counts."""
        for order, neighbour in enumerate(self.neighbours):
            for rim in self.surveyor.rim(neighbour):
                distance = self.own.outline.distance(rim.xyz)
                rows = np.flatnonzero((distance > _TOUCHING) & (distance < self.surveyor.margin))
                for earlier in self.neighbours[:order]:
                    rows = rows[earlier.outline.distance(rim.xyz[rows]) > _TOUCHING]
                yield Surroundings(rim.rows(rows), neighbour.statistics)


@dataclass(frozen=True)
class TileJob:
    tile: Tile
    settings: Settings
    vicinity: Vicinity | None = None  # None for a tile with no neighbours.
    premises: str | None = None  # A fingerprint of the model, the options and the neighbours.
    folder: Location | None = None  # The output folder, which remembers the files' digests.

    def __str__(self) -> str:
        return str(self.tile.source)

    def version(self, staging: Staging | None = None) -> str | None:
        """A fingerprint of all that decides the output, for reruns. It may read the tile."""
        files = [self.tile.source, self.tile.sidecar]
        return self.premises and fingerprint(
            files, self.premises, folder=self.folder, staging=staging
        )

    def earlier_result(self) -> Summary | None:
        """The summary of the output, if this very job made it and nobody has changed it."""
        if not self.tile.output.exists() or (version := self.version()) is None:
            return None
        outputs = outputs_of(self.tile.output, self.settings.request)
        copy, *others = (finished(output, version) for output in outputs)
        return Summary.from_facts(copy.facts) if copy and all(others) else None


def label_tile(job: TileJob, progress: bool = False) -> Summary:
    """Write the tile's labelled copy, and its record."""
    tile, settings = job.tile, job.settings
    with Staging() as staging:
        version = job.version(staging)  # First, so that a file that is replaced now looks stale.
        return open_model(settings).write(
            open_staged(tile.source, settings.options, staging),
            tile.output,
            Guard([tile.source, tile.sidecar, settings.model], settings.overwrite),
            settings.request,
            context=job.vicinity.context() if job.vicinity else None,
            job=version,
            progress=progress,
        )


def open_model(settings: Settings) -> Model:
    """A process loads the model once, however many jobs it is given."""
    import_parts(settings.imports)
    stamp = file_stamp([settings.model]) if settings.model.exists() else None
    return _cached_model(settings.model, settings.device, stamp)


@functools.lru_cache(maxsize=1)
def _cached_model(path: Path, device: str | None, stamp: str | None) -> Model:
    return Model(path, device)


def surveyor_for(settings: Settings, folder: Location, scratch: Location) -> Surveyor:
    model, request = open_model(settings), settings.request
    model.controls(request)  # A request that does not suit it fails here once, not for each tile.
    fields, grid = model.spec.field_set, model.spec.grid
    with_labels = request.trust_ground or (request.height_above_ground and request.needs_classes)
    return Surveyor(settings.options, fields, grid, folder, scratch, with_labels)


class Jobs:
    """Makes the job of any tile, from the measurements of all."""

    def __init__(
        self, settings: Settings, surveyor: Surveyor, measurements: Sequence[Measurement]
    ) -> None:
        self._settings, self._surveyor = settings, surveyor
        self._version = fingerprint([settings.model], settings.choices)
        self._placed = [measured for measured in measurements if not measured.is_empty]
        self._indices = {measured.source: index for index, measured in enumerate(self._placed)}
        self._neighbours = Neighbours([measured.outline for measured in self._placed])

    def of(self, tile: Tile) -> TileJob:
        surveyor, vicinity, versions = self._surveyor, None, [self._version]
        neighbours = self._near(tile, surveyor.margin)
        view = OVERVIEW_REACH * surveyor.grid
        in_view = self._near(tile, view) if surveyor.fields.looks_far else ()
        if neighbours or in_view:
            own = self._placed[self._indices[tile.source]]
            vicinity = Vicinity(surveyor, own, neighbours, in_view)
            # Its own too, in case it is replaced between its measuring and its labelling.
            versions += [measured.version for measured in (own, *(in_view or neighbours))]
        premises = short_hash(repr(versions))
        return TileJob(tile, self._settings, vicinity, premises, surveyor.folder)

    def _near(self, tile: Tile, reach: float) -> tuple[Measurement, ...]:
        if tile.source not in self._indices:
            return ()
        index = self._indices[tile.source]
        others = (self._placed[other] for other in self._neighbours.within(index, reach))
        return tuple(other for other in others if other.crs == self._placed[index].crs)
