"""The ground between its points: a TIN, without the triangles that span too far."""

import functools
from contextlib import suppress

import numpy as np
from scipy.spatial import Delaunay, KDTree, QhullError

REACH = 64.0  # Metres: the largest triangle's radius, and the farthest ground that counts.


class Surface:
    """Through (N, 3) `corners` that lie near the origin."""

    def __init__(self, corners: np.ndarray) -> None:
        self._corners, self._mesh = corners, None
        with suppress(QhullError):  # Points in a row have no triangles.
            self._mesh = Delaunay(corners[:, :2]) if len(corners) >= 3 else None

    def elevations(self, plan: np.ndarray) -> np.ndarray:
        """At (M, 2) places: that of its triangle, or else of the nearest corner, or NaN."""
        z = self._on_triangles(self._mesh, plan) if self._mesh else np.full(len(plan), np.nan)
        outside = np.flatnonzero(np.isnan(z))
        if len(outside) and len(self._corners):
            distances, nearest = self._tree.query(plan[outside])
            z[outside] = np.where(distances <= REACH, self._corners[nearest, 2], np.nan)
        return z

    @functools.cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._corners[:, :2], balanced_tree=False)

    @functools.cached_property
    def _slopes(self) -> np.ndarray:
        """(triangles, 2). NaN for those too large, as the slivers along a file's edge are."""
        assert self._mesh
        a, b, c = self._corners[self._mesh.simplices.T]
        normals = np.cross(b - a, c - a)  # Their z is twice the area in plan.
        sides = np.prod([np.hypot(*side[:, :2].T) for side in (a - b, b - c, c - a)], axis=0)
        is_small = sides < REACH * 2 * np.abs(normals[:, 2])  # The radius is abc / 4A.
        return -normals[:, :2] / np.where(is_small, normals[:, 2], np.nan)[:, None]

    def _on_triangles(self, mesh: Delaunay, plan: np.ndarray) -> np.ndarray:
        # The search walks from each place's triangle to the next's, so it is quick along rows.
        order = np.argsort(np.floor(plan[:, 1]) * np.ptp(plan[:, 0]) + plan[:, 0], kind='stable')
        found = np.empty(len(plan), int)
        found[order] = mesh.find_simplex(plan[order])
        corner = self._corners[mesh.simplices[found, 0]]
        z = corner[:, 2] + ((plan - corner[:, :2]) * self._slopes[found]).sum(axis=1)
        return np.where(found >= 0, z, np.nan)
