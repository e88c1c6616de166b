"""Points regrouped into cubes of space, whatever their order and however many they are."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..errors import UnnamedFault
from ..fields import FieldSet, Statistics
from ..io import CHUNK, UNLABELLED, Cloud
from ..ops.cpu.cell_trees import bounds
from ..ops.cpu.voxels import CUBE_BITS, CUBE_CELLS, locate
from ..table import Ranges, Table
from .context import Surroundings
from .workers import in_order

# Each cube costs time of its own, so a cloud may have only so many nearly empty ones.
_FREE_CUBES = 5000
_POINTS_PER_CUBE = 20
_SHIFTS = np.array([CUBE_BITS[1] + CUBE_BITS[2], CUBE_BITS[2], 0])
_KEY_REACH = 2.0 ** (np.array(CUBE_BITS) - 1)  # In cubes, from the first point.
_SORTERS = 1  # Reading a chunk takes as long as sorting it.


class _Points(NamedTuple):
    """A chunk's usable points."""

    rows: np.ndarray
    xyz: np.ndarray
    table: np.ndarray  # Their fields.
    labels: np.ndarray | None


class Cubes:
    """Each chunk's usable points, sorted by cube into one table, and where each cube's runs are.

    Cubes are numbered in the order of x, y and z. The cloud's own points come first in the table.
    """

    def __init__(
        self,
        chunks: Iterable[Cloud],
        surroundings: Iterable[Surroundings],
        grid: float,
        fields: FieldSet,
        scratch: Path | None,
    ) -> None:
        self.grid, self.fields = grid, fields
        values = ('values', 'f4', (3 + len(fields.carried),))
        self.points = Table([values, ('cell', 'i4'), ('label', 'i4')], scratch)
        self.rows = Table('i4', scratch)  # Each stored point's row in its chunk.
        self.chunk_sizes: list[tuple[int, int]] = []  # Of the own chunks: all points, and usable.
        self.keys = np.empty(0, np.int64)
        self.bounds = np.array([[np.inf] * 3, [-np.inf] * 3])  # Of the own points.
        self._anchor: np.ndarray | None = None  # The cube whose key is 0.
        self._stored = [np.empty((0, 3), np.int64)]  # Each run's key, start and stop.

        observer = fields.observer()

        def own(chunk: Cloud) -> _Points:
            points = self._usable(chunk)
            observer.observe(points.table)
            if len(points.xyz):
                low, high = bounds(points.xyz)
                self.bounds[0] = np.minimum(self.bounds[0], low)
                self.bounds[1] = np.maximum(self.bounds[1], high)
            self.chunk_sizes.append((len(chunk.xyz), len(points.rows)))
            return points

        def around(chunk: Cloud, statistics: Statistics) -> _Points:
            points = self._usable(chunk)
            fields.scale(points.table, statistics)
            return points

        self._store(map(own, chunks))
        self.statistics, self.own_points = observer.statistics(), len(self.points)
        fields.refuse_blank(self.statistics)
        self._store(around(*part) for part in surroundings)

        runs = np.concatenate(self._stored)
        runs = runs[np.argsort(runs[:, 0], kind='stable')]
        self._runs = runs[:, 1:]
        self._first_runs = np.append(np.searchsorted(runs[:, 0], self.keys), len(runs))

    def _usable(self, chunk: Cloud) -> _Points:
        rows = np.arange(len(chunk.xyz), dtype=np.int32)
        if not (usable := chunk.usable).all():
            rows, chunk = rows[usable], chunk.rows(usable)
        xyz = np.ascontiguousarray(chunk.xyz, np.float64)
        if len(xyz) and self._anchor is None:
            self._anchor = xyz[0] // (CUBE_CELLS * self.grid) - _KEY_REACH
        return _Points(rows, xyz, self.fields.read(chunk), chunk.labels)

    def _store(self, chunks: Iterable[_Points]) -> None:
        jobs = (chunk for chunk in chunks if len(chunk.rows))
        for keys, edges, points, rows in in_order(self._sorted, jobs, _SORTERS):
            edges = edges + len(self.points)
            self._stored.append(np.stack([keys, edges[:-1], edges[1:]], 1))
            self.points.append(points)
            self.rows.append(rows)
            self.keys = np.union1d(self.keys, keys)
            if len(self.keys) > _FREE_CUBES + len(self.points) // _POINTS_PER_CUBE:
                raise UnnamedFault(
                    f'its points are too far apart for a {self.grid:g} m grid; '
                    'if it is not in metres, set --units'
                )

    def _sorted(
        self, rows: np.ndarray, xyz: np.ndarray, table: np.ndarray, labels: np.ndarray | None
    ) -> tuple[np.ndarray, ...]:
        """The keys of a chunk's cubes, the edges of their runs, and its points and rows by cube."""
        keys, points = np.empty(len(rows), np.int64), np.empty(len(rows), self.points.dtype)
        if not locate(xyz, self.grid, self._anchor, keys, points['cell'], points['values']):
            across, _, up = _KEY_REACH * CUBE_CELLS * self.grid / 1000
            raise UnnamedFault(f'has points over {across:,.0f} km apart, or {up:,.0f} km in height')
        for column, values in enumerate(table.T, 3):
            points['values'][:, column] = values
        points['label'] = UNLABELLED if labels is None else labels
        order = np.argsort(keys, kind='stable')
        keys = keys.take(order)
        starts = np.append(0, np.flatnonzero(keys[1:] != keys[:-1]) + 1)
        return keys[starts], np.append(starts, len(rows)), points.take(order), rows.take(order)

    def __len__(self) -> int:
        return len(self.keys)

    def place(self, cube: int) -> np.ndarray:
        """(3,): how many cubes it lies from the world's origin."""
        return (self.keys[cube] >> _SHIFTS) % (1 << np.array(CUBE_BITS)) + self._anchor

    def column(self, cube: int) -> tuple[int, int]:
        x, y, _ = self.place(cube)
        return int(x), int(y)

    def sizes(self) -> np.ndarray:
        """The number of points in each cube."""
        total = np.append(0, np.cumsum(self._runs[:, 1] - self._runs[:, 0]))
        return np.diff(total[self._first_runs])

    def pieces(self, cube: int, own: bool) -> Iterator[tuple[Ranges, np.ndarray]]:
        """The runs and rows of the cube's own points, or of its surroundings, with scaled fields.

        They come about a chunk's worth at a time, since one cube can hold most of a scan.
        """
        runs = self._runs[self._first_runs[cube] : self._first_runs[cube + 1]]
        is_own = runs[:, 0] < self.own_points
        runs = runs[is_own] if own else runs[~is_own]
        starts, stops = runs.T
        piece_of_run = np.cumsum(stops - starts) // CHUNK
        for piece in np.unique(piece_of_run):
            ranges = runs[piece_of_run == piece].tolist()
            points = self.points.read(ranges)
            if own:  # The surroundings were scaled as they came, by their own files' statistics.
                self.fields.scale(points['values'][:, 3:], self.statistics)
            yield ranges, points

    def islands(self) -> np.ndarray:
        """A number for each cube, shared by cubes that touch, directly or through others."""
        if not len(self):
            return np.empty(0, np.int64)
        steps = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ (1 << _SHIFTS)
        wanted = self.keys[:, None] + steps[steps < 0]  # The others are the same pairs reversed.
        found = np.searchsorted(self.keys, wanted).clip(max=len(self) - 1)
        cubes, sides = np.nonzero(self.keys[found] == wanted)
        links = coo_array((np.ones(len(cubes)), (cubes, found[cubes, sides])), (len(self),) * 2)
        return connected_components(links, directed=False)[1]
