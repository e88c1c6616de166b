"""The height of the ground."""

import functools

import numpy as np
from scipy.spatial import KDTree

from .clusters import voxel_keys
from .grid import CELL, Block, Cell, Grid, by_cell, corner_of

REACH = 30.0  # Farther than this from a ground point, the height is unknown.
_SPACING = 0.5  # Of the ground points used.
_NEIGHBOURS = 7
_RIM = 4.0
_MOST_FAR = 500
_OUTLIER = 3.0
_CELLS_KEPT = 12


class Ground:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._points = functools.lru_cache(_CELLS_KEPT)(self._load_points)
        self._surface = functools.lru_cache(_CELLS_KEPT)(self._load_surface)

    def elevation(self, xyz: np.ndarray) -> np.ndarray:
        """The ground's z under each point, or NaN: a plane through the nearest ground points."""
        z = np.full(len(xyz), np.nan)
        for cell, members in by_cell(xyz):
            tree, points = self._surface(cell)
            if len(points):
                places = xyz[members] * (1, 1, 0)
                _, nearest = tree.query(places[:, :2], range(1, min(_NEIGHBOURS, len(points)) + 1))
                z[members] = _plane_height(points[nearest] - places[:, None])
        return z

    def _load_surface(self, cell: Cell) -> tuple[KDTree, np.ndarray]:
        """A cell's points, and those round it: all that are near, and a few of the others."""
        parts = []
        for other in Block(cell, side=1).cells(margin=1):
            xyz = self._points(other)
            x, y, _ = xyz.T - (corner_of(cell) + CELL / 2)[:, None]
            outside = np.maximum(np.abs(x), np.abs(y)) - CELL / 2
            far = xyz[(outside >= _RIM) & (outside < REACH)]
            parts += [xyz[outside < _RIM], far[:: 1 + len(far) // _MOST_FAR]]
        xyz = np.concatenate(parts)
        return KDTree(xyz[:, :2], leafsize=32, compact_nodes=False, balanced_tree=False), xyz

    def _load_points(self, cell: Cell) -> np.ndarray:
        xyz = self.grid.load(cell).xyz
        squares = voxel_keys(xyz[:, :2], _SPACING).astype(np.uint16)  # Which sort in linear time.
        return xyz.take(np.unique(squares, return_index=True)[1], axis=0)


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
