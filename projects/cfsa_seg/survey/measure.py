"""A tile's first reading: where it lies, the scale of its fields, and what others need of it.

The measurement is kept for reruns. The rim is scratch, and is cut again if it is missing.
"""

import io
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, dataclass
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock

from ..errors import faults_of
from ..fields import MEASURES, FieldSet, Statistics
from ..files import atomic_path, remove_orphans, scratch_place, short_hash
from ..io import CHUNK, FIELDS, Cloud, ReadOptions, open_staged
from ..records import fingerprint, private_folder
from ..scenes import Subsampled
from ..staging import Staging
from ..table import Table
from ..urls import Location, Url
from .neighbours import Outline

FORMAT_VERSION = 1
_MARGIN_CELLS = 96
_RIM_MARGINS = 2  # One margin of context, behind up to one of overlap.
_TRIM = 0.001  # The share of points on each side that may be strays.
_STRAY_GAP = 0.05  # Points beyond the others by this share of the tile's width are strays.
_SAMPLE_PER_CHUNK = 5000

# A small tile is in view of hundreds of others, so a process keeps its overview, by version.
_small_overviews: dict[str, np.ndarray] = {}
_KEPT_OVERVIEWS, _SMALL_OVERVIEW = 4096, 500  # Tiles, and points of each: up to 50 MB.


@dataclass(frozen=True)
class Measurement:
    source: Location
    version: str  # Changes with the file's contents, and with how it is read.
    crs: str | None
    outline: Outline
    statistics: Statistics

    @property
    def is_empty(self) -> bool:
        return not self.statistics.count


@dataclass(frozen=True)
class Surveyor:
    """Measures tiles for one model. Processes with the same folders do not repeat each other."""

    options: ReadOptions
    fields: FieldSet
    grid: float
    folder: Location  # The output folder, which keeps the measurements.
    scratch: Location  # An existing folder for rims, which its owner removes.
    with_labels: bool = False  # Whether rims have their points' classes.

    @property
    def margin(self) -> float:
        """The metres of context that a tile gets."""
        return _MARGIN_CELLS * self.grid

    def measure(self, source: Location) -> Measurement:
        with self._lock(source), Staging() as staging:
            settings = (FORMAT_VERSION, self.options, self.fields, self.grid, self.with_labels)
            version = fingerprint([source], *settings, folder=self.folder, staging=staging)
            return self._stored(source, version) or self._read(source, version, staging)

    def rim(self, measured: Measurement) -> Iterator[Cloud]:
        """The tile's points near its edge."""
        path = self._rim_path(measured.version)
        with self._lock(measured.source), Staging() as staging:
            if not path.exists():
                self._read(measured.source, measured.version, staging)
        with Staging() as staging, staging.local(path).open('rb') as file:
            for rim in _clouds(Table(self._row_type('f4'), file=file)):
                rim.xyz = rim.xyz + _origin(measured)
                yield rim

    def overview(self, measured: Measurement) -> np.ndarray:
        """The tile's `Terrain.overview`."""
        overview = _small_overviews.get(measured.version)
        if overview is None:
            with self._load(measured.source) as stored:
                overview = stored['overview']
            if len(_small_overviews) >= _KEPT_OVERVIEWS:
                _small_overviews.clear()
            if len(overview) <= _SMALL_OVERVIEW:
                _small_overviews[measured.version] = overview
        return overview

    def _read(self, source: Location, version: str, staging: Staging) -> Measurement:
        file = open_staged(source, self.options, staging)
        # Where the edge is shows only at the end, so the points wait in nameless scratch.
        points = Table(self._row_type('f8'), scratch_place(self.scratch))
        observer, samples = self.fields.observer(), []
        with faults_of(source):
            for chunk in self.fields.chunks_of(file):
                usable = chunk.rows(chunk.usable)
                observer.observe(self.fields.read(usable))
                points.append(_rows(points, usable))
                if count := len(usable.xyz):
                    samples.append(usable.xyz[:: 1 + count // _SAMPLE_PER_CHUNK, :2].copy())
            self.fields.refuse_blank(observer.statistics())
            overview = self._overview_of(points)
        outline = Outline.around(_without_strays(points, samples))
        measured = Measurement(source, version, file.crs, outline, observer.statistics())
        self._save_rim(measured, points)
        self._save(measured, overview)
        return measured

    def _overview_of(self, points: Table) -> np.ndarray:
        if not self.fields.looks_far:
            return np.empty((0, 3))
        heights = FieldSet(derived=[name for name in self.fields.derived if name in MEASURES])
        cloud = Subsampled(_clouds(points), self.grid, heights, scratch=scratch_place(self.scratch))
        return cloud.terrain.overview()

    def _save_rim(self, measured: Measurement, points: Table) -> None:
        path = self._rim_path(measured.version)
        with atomic_path(path) as draft, draft.open('wb') as file:
            rim = Table(self._row_type('f4'), file=file)
            for cloud in _clouds(points):
                distance = measured.outline.distance(cloud.xyz)
                near = cloud.rows(np.abs(distance) < _RIM_MARGINS * self.margin)
                near.xyz = near.xyz - _origin(measured)
                rim.append(_rows(rim, near))

    def _save(self, measured: Measurement, overview: np.ndarray) -> None:
        facts = {
            'version': measured.version,
            'crs': measured.crs,
            'statistics': asdict(measured.statistics),
        }
        with atomic_path(self._path(measured.source)) as draft:
            limits = measured.outline.limits
            np.savez(draft, facts=json.dumps(facts), outline=limits, overview=overview)

    def _stored(self, source: Location, version: str) -> Measurement | None:
        remove_orphans(scratch_place(self._path(source).parent))
        missing_or_damaged = (OSError, ValueError, KeyError, EOFError, BadZipFile)
        with suppress(*missing_or_damaged), self._load(source) as stored:
            facts = json.loads(str(stored['facts']))
            if facts['version'] == version:
                outline = Outline(stored['outline'])
                statistics = Statistics(**facts['statistics'])
                return Measurement(source, version, facts['crs'], outline, statistics)
        return None

    def _load(self, source: Location) -> np.lib.npyio.NpzFile:
        return np.load(io.BytesIO(self._path(source).read_bytes()))

    def _row_type(self, precision: str) -> np.dtype:
        fields = [(name, 'f4' if name in FIELDS else 'f8') for name in self.fields.columns]
        labels = [('label', 'i4')] if self.with_labels else []
        return np.dtype([('xyz', precision, (3,)), ('fields', fields), *labels])

    def _path(self, source: Location) -> Location:
        name = short_hash(str(source.resolve()))
        return private_folder(self.folder) / 'measurements' / f'{name}.npz'

    def _rim_path(self, version: str) -> Location:
        return self.scratch / f'{version}.rim'

    def _lock(self, source: Location) -> AbstractContextManager:
        if isinstance(self.scratch, Url):  # A store has none. They only save repeated work.
            return nullcontext()
        return FileLock(self.scratch / f'{self._path(source).stem}.lock')


def _origin(measured: Measurement) -> np.ndarray:
    """A rim is stored from its tile's corner, where float32 is exact enough."""
    return np.append(measured.outline.box[0], 0)


def _rows(table: Table, cloud: Cloud) -> np.ndarray:
    """A field that the cloud lacks is left zero, as it would be in a LAS file."""
    rows = np.zeros(len(cloud.xyz), table.dtype)
    rows['xyz'] = cloud.xyz
    if 'label' in (rows.dtype.names or ()):
        rows['label'] = cloud.truth(zero_is_class=True)
    for name, values in cloud.fields.items():
        rows['fields'][name] = values
    return rows


def _clouds(table: Table) -> Iterator[Cloud]:
    for start in range(0, len(table), CHUNK):
        rows = table[start : start + CHUNK]
        fields = {name: rows['fields'][name] for name in rows['fields'].dtype.names or ()}
        labels = rows['label'] if 'label' in (rows.dtype.names or ()) else None
        yield Cloud(rows['xyz'], fields, labels)


def _without_strays(points: Table, samples: list[np.ndarray]) -> Iterator[np.ndarray]:
    if not samples:
        return
    low, high = np.quantile(np.concatenate(samples), [_TRIM, 1 - _TRIM], axis=0, method='nearest')
    gap = _STRAY_GAP * (high - low)
    for cloud in _clouds(points):
        plan = cloud.xyz[:, :2]
        yield plan[((plan >= low - gap) & (plan <= high + gap)).all(axis=1)]
