"""Each point's height above the ground, square by square, so that memory does not grow."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

from ..io import CHUNK, Cloud
from ..table import Table
from .ground_surface import REACH, Surface

Square = tuple[int, int]

_SIDE = 2 * REACH  # So that all the corners of a point's triangle are in the nine squares around.
_FINE_CELL = 0.5  # Metres. The ground in each cell is averaged into one corner of the TIN.
_FINE_MARGIN, _COARSE_CELL = 8.0, 4.0  # Farther from a square, ground only serves to span gaps.
_SQUARES_KEPT = 16  # Up to 2 MB each.


class Heights:
    """Notes where the points are as they are read, and is told later which of them are ground."""

    def __init__(self, scratch: Path | None) -> None:
        self._scratch = scratch
        self._xyz = Table(('f8', (3,)), scratch)  # NaN for a point that takes no part.
        self._ground = _Squares(scratch)  # The rows of `_cell_means`.

    def noting(self, chunks: Iterable[Cloud]) -> Iterator[Cloud]:
        """Pass the chunks on."""
        for cloud in chunks:
            self._xyz.append(np.where(cloud.usable[:, None], cloud.xyz, np.nan))
            yield cloud

    def add_ground(self, xyz: np.ndarray) -> None:
        self._ground.add(_cell_means(np.c_[xyz, np.ones(len(xyz))], _FINE_CELL))

    @property
    def has_ground(self) -> bool:
        return bool(self._ground.runs)

    def measure(self, ground: Iterable[np.ndarray]) -> Table:
        """Metres for each point, or NaN. `ground` masks them in pieces of `CHUNK` points."""
        others, counts = _Squares(self._scratch), []  # Their fourth number is the row in the piece.
        heights = Table('f4', self._scratch)
        for is_ground in ground:
            xyz = self._xyz[len(heights) : len(heights) + CHUNK]
            usable = ~np.isnan(xyz[:, 0])
            self.add_ground(xyz[usable & is_ground])
            rows = np.flatnonzero(usable & ~is_ground)
            others.add(np.c_[xyz[rows], rows])
            counts.append(len(rows))
            heights.append(np.where(usable, 0, np.nan))
        self._subtract_ground(others)
        first = 0
        for start, count in zip(range(0, len(heights), CHUNK), counts):
            piece, points = heights[start : start + CHUNK], others.table[first : first + count]
            piece[points[:, 3].astype(int)] = points[:, 2]
            heights.write([(start, start + len(piece))], piece)
            first += count
        return heights

    def _subtract_ground(self, others: '_Squares') -> None:
        ground_in = functools.lru_cache(_SQUARES_KEPT)(self._ground_in)
        for (x, y), runs in sorted(others.runs.items()):
            centre = np.array([x + 0.5, y + 0.5, 0, 0]) * _SIDE
            around = product((x - 1, x, x + 1), (y - 1, y, y + 1))
            ground = np.concatenate([ground_in(square) for square in around]) - centre
            is_near = np.abs(ground[:, :2]).max(axis=1) < _SIDE / 2 + _FINE_MARGIN
            corners = np.concatenate([ground[is_near], _cell_means(ground[~is_near], _COARSE_CELL)])
            surface = Surface(corners[:, :3])
            for run in runs:
                points = others.table.read([run])
                points[:, 2] -= surface.elevations(points[:, :2] - centre[:2])
                others.table.write([run], points)

    def _ground_in(self, square: Square) -> np.ndarray:
        return _cell_means(self._ground.table.read(self._ground.runs.get(square, [])), _FINE_CELL)


class _Squares:
    """Rows of x, y and two more numbers. Each batch is stored in one run for each square."""

    def __init__(self, scratch: Path | None) -> None:
        self.table = Table(('f8', (4,)), scratch)
        self.runs: dict[Square, list[tuple[int, int]]] = defaultdict(list)

    def add(self, rows: np.ndarray) -> None:
        rows, starts = _grouped(rows, _SIDE)
        edges = (len(self.table) + np.append(starts, len(rows))).tolist()
        squares = np.floor(rows[starts, :2] / _SIDE).astype(int).tolist()
        for (x, y), start, stop in zip(squares, edges, edges[1:]):
            self.runs[x, y].append((start, stop))
        self.table.append(rows)


def _grouped(rows: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the order of their cells in plan, and where each cell's start."""
    x, y = np.floor(rows[:, :2] / cell).astype(np.int64).T
    keys = (x << 32) + y
    order = np.argsort(keys, kind='stable')
    keys = keys[order]
    return rows.take(order, 0), np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))


def _cell_means(rows: np.ndarray, cell: float) -> np.ndarray:
    """Merge rows of x, y, z and the number of points that each stands for."""
    rows, starts = _grouped(rows, cell)
    firsts = rows[starts, :3]
    # As offsets, or rounding could move the mean of points on a cell's edge into the next.
    offsets = rows[:, :3] - firsts.repeat(np.diff(starts, append=len(rows)), axis=0)
    counts = np.add.reduceat(rows[:, 3:], starts)
    return np.hstack([firsts + np.add.reduceat(offsets * rows[:, 3:], starts) / counts, counts])
