"""Heights over a file's own ground, and its density."""

import numpy as np
from scipy.interpolate import LinearNDInterpolator, NearestNDInterpolator

_NODE_SPACING = 0.7  # Closer ground points slow the triangulation, and add only their noise.


def cell_keys(xyz: np.ndarray, cell: float) -> np.ndarray:
    """One integer for each square cell in plan. Neighbours along y have neighbouring keys."""
    column, row = ((xyz[:, :2] - xyz[:, :2].min(axis=0)) / cell).astype(np.int64).T
    return column * (row.max() + 1) + row


def density_of(xyz: np.ndarray) -> float:
    """Points a square metre, over the 10 m cells that have any."""
    return float(np.median(np.unique(cell_keys(xyz, 10), return_counts=True)[1])) / 100


def height_over(ground: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Heights over the triangulated `ground` points; beyond their hull, over the nearest one."""
    nodes = ground[np.unique(cell_keys(ground, _NODE_SPACING), return_index=True)[1]]
    origin = nodes[:, :2].mean(axis=0)  # Qhull loses precision far from zero.
    plan, xy = nodes[:, :2] - origin, xyz[:, :2] - origin
    order = np.argsort(cell_keys(xyz, 5))  # Each search walks on from the last one's triangle.
    surface = np.empty(len(xyz))
    surface[order] = LinearNDInterpolator(plan, nodes[:, 2])(xy[order])
    outside = np.isnan(surface)
    surface[outside] = NearestNDInterpolator(plan, nodes[:, 2])(xy[outside])
    return xyz[:, 2] - surface
