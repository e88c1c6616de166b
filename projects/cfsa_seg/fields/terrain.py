"""A cloud's floor, which the terrain's fields are made of. No point need be known to be ground.

The floor is the lowest point of each small cell in plan, isolated points aside, since noise lies
under the ground. Lengths are in voxels, so that rooms and landscapes are treated alike.
"""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ..ops import knn
from ..ops.cpu import surfaces
from ..ops.cpu.voxels import CUBE_CELLS
from ..table import Table
from .measures import FLOOR_CELL, OVERVIEW_CELL, Measure

ColumnPlace = tuple[int, int]  # In plan, of a stack of cubes, counted from the world's origin.

_OVERVIEW_COLUMNS = 3  # To each side.
OVERVIEW_REACH = (_OVERVIEW_COLUMNS + 1) * CUBE_CELLS  # The farthest that a point's fields see.

# A voxel is isolated if its fourth neighbour is this many times farther than is usual in its
# column. Heights count triple, because a surface's neighbours lie beside it and noise's do not.
_ISOLATION = 2.8
_SUPPORTERS = 4
_STRETCH = np.array([1, 1, 3], np.float32)

_CACHED_COLUMNS = 128  # About 0.25 MB each.
_NO_POINTS = np.empty((0, 3))


class Surfaces(NamedTuple):
    """What the fields in one column are read from."""

    measures: list[Measure]
    rasters: list[np.ndarray]

    def fields(self, xyz: np.ndarray) -> np.ndarray:
        """(N, len(measures)) for points of the column."""
        fields = np.empty((len(self.measures), len(xyz)), np.float32)
        for row, measure, raster in zip(fields, self.measures, self.rasters):
            row[:] = measure.field(raster, xyz)
        return fields.T


def floor_of(lowest: np.ndarray) -> np.ndarray:
    """Of a column, given the (V, 3) lowest points of all its voxels."""
    return _thinned(lowest[_is_supported(lowest)], FLOOR_CELL)


class Terrain:
    """The floor of a cloud, column by column. Positions are in voxels, with x and y counted from
    their column's corner. Only the coarse overview stays in memory."""

    def __init__(self, measures: list[Measure], scratch: Path | None) -> None:
        self.measures = measures
        self._floors = Table(('f8', (3,)), scratch)
        self._spans: dict[ColumnPlace, slice] = {}
        self._overview: dict[ColumnPlace, np.ndarray] = {}
        self._surfaces: dict[ColumnPlace, Surfaces] = {}

    def add_column(self, column: ColumnPlace, floor: np.ndarray) -> None:
        self._spans[column] = slice(len(self._floors), len(self._floors) + len(floor))
        self._floors.append(floor)
        self._extend_overview(column, floor)

    def overview(self) -> np.ndarray:
        """(M, 3) in voxels from the world's origin: what other files need of this terrain."""
        parts = [points + _corner(column) for column, points in self._overview.items()]
        return np.concatenate([_NO_POINTS, *parts])

    def add_overview(self, points: np.ndarray) -> None:
        if not len(points):
            return
        columns = (points[:, :2] // CUBE_CELLS).astype(np.int64)
        order = np.lexsort(columns.T)
        for rows in np.split(order, np.flatnonzero(np.diff(columns[order], axis=0).any(1)) + 1):
            x, y = columns[rows[0]].tolist()
            self._extend_overview((x, y), points[rows] - _corner((x, y)))

    def _extend_overview(self, column: ColumnPlace, points: np.ndarray) -> None:
        known = self._overview_of(column)
        self._overview[column] = _thinned(np.concatenate([known, points]), OVERVIEW_CELL)

    def surfaces(self, column: ColumnPlace) -> Surfaces:
        if column not in self._surfaces:
            if len(self._surfaces) == _CACHED_COLUMNS:
                del self._surfaces[next(iter(self._surfaces))]
            self._surfaces[column] = self._make_surfaces(column)
        return self._surfaces[column]

    def _make_surfaces(self, column: ColumnPlace) -> Surfaces:
        floor = _gathered(column, 1, self._floor_of)
        overview = _gathered(column, _OVERVIEW_COLUMNS, self._overview_of)
        made = []
        for measure in self.measures:
            points = overview if measure.cell >= OVERVIEW_CELL else floor
            made.append(measure.surface(_raster(points, measure.cell, measure.margin)))
        return Surfaces(self.measures, made)

    def _floor_of(self, column: ColumnPlace) -> np.ndarray:
        return self._floors[self._spans[column]] if column in self._spans else _NO_POINTS

    def _overview_of(self, column: ColumnPlace) -> np.ndarray:
        return self._overview.get(column, _NO_POINTS)


def _gathered(
    column: ColumnPlace, reach: int, points_of: Callable[[ColumnPlace], np.ndarray]
) -> np.ndarray:
    """The points of all columns within `reach` of one, counted from that one's corner."""
    steps = product(range(-reach, reach + 1), repeat=2)
    parts = (((x, y), points_of((column[0] + x, column[1] + y))) for x, y in steps)
    shifted = [points + _corner(step) for step, points in parts if len(points)]
    return np.concatenate([_NO_POINTS, *shifted])


def _corner(column: ColumnPlace) -> np.ndarray:
    return np.array([*column, 0.0]) * CUBE_CELLS


def _raster(points: np.ndarray, cell: int, margin: int) -> np.ndarray:
    """(n, n, 3): each cell's lowest point, over a column and its margin. Infinite where none is."""
    return surfaces.lowest_points(points, float(cell), margin, CUBE_CELLS // cell + 2 * margin)


def _thinned(points: np.ndarray, cell: int) -> np.ndarray:
    lowest = _raster(points, cell, 0).reshape(-1, 3)
    return lowest[np.isfinite(lowest[:, 2])]


def _is_supported(points: np.ndarray) -> np.ndarray:
    stretched = torch.from_numpy((points - points[0]).astype(np.float32) * _STRETCH)
    distances = knn(stretched, stretched, 1 + _SUPPORTERS)[1][:, -1].numpy()
    return distances <= _ISOLATION * np.median(distances)
