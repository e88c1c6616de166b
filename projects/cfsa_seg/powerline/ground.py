"""The height of the ground."""

import functools

import numpy as np
from scipy.spatial import KDTree

from .clusters import thinned
from .grid import CELL, Cell, Grid, by_cell, corner_of

REACH = 30.0  # Farther than this from a ground point, the height is unknown.
_SPACING = 0.5  # Of the ground points used.
_NEIGHBOURS = 7
_OUTLIER = 3.0
_CELLS_KEPT = 32


class Ground:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._surface = functools.lru_cache(_CELLS_KEPT)(self._load)

    def elevation(self, xyz: np.ndarray) -> np.ndarray:
        """The ground's z under each point, or NaN: a plane through the nearest ground points."""
        z = np.full(len(xyz), np.nan)
        for cell, members in by_cell(xyz):
            offsets = self._nearest_points(cell, xyz[members] * (1, 1, 0))
            if offsets is not None:
                z[members] = _plane_height(offsets)
        return z

    def _nearest_points(self, cell: Cell, places: np.ndarray) -> np.ndarray | None:
        """The offsets (N, neighbours, 3) from places in a cell to the ground points near each."""
        found = self._candidates(cell, places)
        nearest = np.hypot(found[..., 0], found[..., 1]).max(axis=1, initial=0)
        reach = np.minimum(nearest, REACH) if found.size else np.full(len(places), REACH)
        for other in [(cell[0] + x, cell[1] + y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]:
            outside = np.abs(places - corner_of(other) - CELL / 2)[:, :2] - CELL / 2
            if (outside.max(axis=1) < reach).any():
                found = np.hstack([found, self._candidates(other, places)])
        order = np.argsort(np.hypot(found[..., 0], found[..., 1]), axis=1)[:, :_NEIGHBOURS]
        return np.take_along_axis(found, order[..., None], axis=1) if found.size else None

    def _candidates(self, cell: Cell, places: np.ndarray) -> np.ndarray:
        if cell not in self.grid.cells:
            return np.empty((len(places), 0, 3))
        tree, xyz = self._surface(cell)
        _, nearest = tree.query(places[:, :2], range(1, min(_NEIGHBOURS, len(xyz)) + 1))
        return xyz[nearest] - places[:, None]

    def _load(self, cell: Cell) -> tuple[KDTree, np.ndarray]:
        xyz = self.grid.load(cell).xyz
        xyz = xyz[thinned(xyz[:, :2], _SPACING)]
        return KDTree(xyz[:, :2], balanced_tree=False), xyz


def _plane_height(offsets: np.ndarray) -> np.ndarray:
    """The height at the origin of a plane through each row of points, within their own heights."""
    # A point of a wire or a tree may be labelled ground.
    usual = np.median(offsets[..., 2], axis=1, keepdims=True)
    offsets[..., 2] = np.where(offsets[..., 2] > usual + _OUTLIER, usual, offsets[..., 2])
    centre = offsets.mean(axis=1)
    plan, rise = np.split(offsets - centre[:, None], [2], axis=2)
    transposed = plan.transpose(0, 2, 1)
    # The added term keeps the plane level across points that lie in a row.
    slope = np.linalg.solve(transposed @ plan + 0.05 * np.eye(2), transposed @ rise)[..., 0]
    z = centre[:, 2] - (slope * centre[:, :2]).sum(axis=1)
    z = z.clip(offsets[..., 2].min(axis=1), offsets[..., 2].max(axis=1))
    return np.where(np.hypot(*offsets[:, 0, :2].T) <= REACH, z, np.nan)
