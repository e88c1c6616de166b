"""A tile's first reading: where it lies, the scale of its fields, and the rim that others need.

The measurement is kept for reruns. The rim is scratch, and is cut again if it is missing.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock

from ..files import atomic_path, remove_orphans
from ..io import ReadOptions, open_cloud
from ..records import fingerprint, private_folder
from ..scenes import FieldScaler, Points, Table, points_of
from ..scenes.points import CHUNK
from .neighbours import Footprint

FORMAT_VERSION = 1
_RIM_MARGINS = 2  # One margin of context, behind up to one of overlap.
_TRIM = 0.001  # The share of points on each side that may be strays.
_STRAY_GAP = 0.05  # Points beyond the others by this share of the tile's width are strays.
_SAMPLE_PER_CHUNK = 5000


@dataclass(frozen=True)
class Measurement:
    source: Path
    version: str  # Changes with the file's contents, and with how it is read.
    crs: str | None
    bounds: np.ndarray  # (2, 3), strays included. Infinite if it has no usable point.
    footprint: Footprint
    scaler: FieldScaler

    @property
    def is_empty(self) -> bool:
        return not np.isfinite(self.bounds).all()


@dataclass(frozen=True)
class Surveyor:
    """Measures tiles for one model. Processes with the same folders do not repeat each other."""

    options: ReadOptions
    fields: tuple[str, ...]
    margin: float  # The metres of context that a tile gets.
    folder: Path  # The output folder, which keeps the measurements.
    scratch: Path  # An existing folder for rims, which its owner removes.

    def measure(self, source: Path) -> Measurement:
        with self._lock(source):
            settings = (FORMAT_VERSION, self.options, self.fields, self.margin)
            version = fingerprint([source], *settings, folder=self.folder)
            return self._stored(source, version) or self._read(source, version)

    def rim(self, measured: Measurement) -> Iterator[Points]:
        """The tile's points near its edge, with their fields scaled."""
        path = self._rim_path(measured.version)
        with self._lock(measured.source):
            if not path.exists():
                self._read(measured.source, measured.version)
        with path.open('rb') as file:
            for rows in _pieces(Table(self._row_type('f4'), file=file)):
                yield Points(rows['xyz'] + _origin(measured), rows['features'])

    def _read(self, source: Path, version: str) -> Measurement:
        file = open_cloud(source, self.options)
        # Where the edge is shows only at the end, so the points wait in nameless scratch.
        points = Table(self._row_type('f8'), self.scratch)
        scaler, samples = FieldScaler(list(self.fields)), []
        low, high = np.full(3, np.inf), np.full(3, -np.inf)
        for chunk in points_of(file, self.fields):
            scaler.observe(chunk.features)
            usable = np.isfinite(chunk.xyz).all(axis=1)
            xyz = chunk.xyz[usable]
            points.append(_rows(points, xyz, chunk.features[usable]))
            if len(xyz):
                low, high = np.minimum(low, xyz.min(axis=0)), np.maximum(high, xyz.max(axis=0))
                samples.append(xyz[:: 1 + len(xyz) // _SAMPLE_PER_CHUNK, :2].copy())
        scaler.settled().check(source)
        footprint = Footprint.around(_without_strays(points, samples))
        measured = Measurement(source, version, file.crs, np.stack([low, high]), footprint, scaler)
        self._save_rim(measured, points)
        self._save(measured)
        return measured

    def _save_rim(self, measured: Measurement, points: Table) -> None:
        path = self._rim_path(measured.version)
        with atomic_path(path) as draft, draft.open('wb') as file:
            rim = Table(self._row_type('f4'), file=file)
            for rows in _pieces(points):
                distance = measured.footprint.distance(rows['xyz'])
                near = rows[np.abs(distance) < _RIM_MARGINS * self.margin]
                xyz = near['xyz'] - _origin(measured)
                rim.append(_rows(rim, xyz, measured.scaler(near['features'])))

    def _save(self, measured: Measurement) -> None:
        facts = {
            'version': measured.version,
            'crs': measured.crs,
            'scaler': asdict(measured.scaler),
        }
        with atomic_path(self._path(measured.source)) as draft:
            np.savez(
                draft,
                facts=json.dumps(facts),
                bounds=measured.bounds,
                footprint=measured.footprint.limits,
            )

    def _stored(self, source: Path, version: str) -> Measurement | None:
        remove_orphans(self._path(source).parent)
        missing_or_damaged = (OSError, ValueError, KeyError, EOFError, BadZipFile)
        with suppress(*missing_or_damaged), np.load(self._path(source)) as stored:
            facts = json.loads(str(stored['facts']))
            if facts['version'] == version:
                footprint, scaler = Footprint(stored['footprint']), FieldScaler(**facts['scaler'])
                return Measurement(
                    source, version, facts['crs'], stored['bounds'], footprint, scaler
                )
        return None

    def _row_type(self, precision: str) -> np.dtype:
        return np.dtype([('xyz', precision, (3,)), ('features', 'f4', (len(self.fields),))])

    def _path(self, source: Path) -> Path:
        return private_folder(self.folder) / 'measurements' / f'{_name_of(source)}.npz'

    def _rim_path(self, version: str) -> Path:
        return self.scratch / f'{version}.rim'

    def _lock(self, source: Path) -> FileLock:
        return FileLock(self.scratch / f'{_name_of(source)}.lock')


def _name_of(source: Path) -> str:
    return fingerprint([], source.resolve())


def _origin(measured: Measurement) -> np.ndarray:
    """A rim is stored from its tile's corner, where float32 is exact enough."""
    return np.append(measured.footprint.box[0], 0)


def _rows(table: Table, xyz: np.ndarray, features: np.ndarray) -> np.ndarray:
    rows = np.empty(len(xyz), table.dtype)
    rows['xyz'], rows['features'] = xyz, features
    return rows


def _pieces(table: Table) -> Iterator[np.ndarray]:
    return (table[start : start + CHUNK] for start in range(0, len(table), CHUNK))


def _without_strays(points: Table, samples: list[np.ndarray]) -> Iterator[np.ndarray]:
    if not samples:
        return
    low, high = np.quantile(np.concatenate(samples), [_TRIM, 1 - _TRIM], axis=0, method='nearest')
    gap = _STRAY_GAP * (high - low)
    for rows in _pieces(points):
        plan = rows['xyz'][:, :2]
        yield plan[((plan >= low - gap) & (plan <= high + gap)).all(axis=1)]
