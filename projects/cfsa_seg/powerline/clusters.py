"""Thinning and clustering of points."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree


def voxel_keys(positions: np.ndarray, size: float) -> np.ndarray:
    """A number for each point (N, 2 or 3), shared by those of one cube."""
    if not len(positions):
        return np.empty(0, np.int64)
    cubes = [np.floor(axis / size).astype(np.int64) for axis in positions.T]
    cubes = [axis - axis.min() for axis in cubes]
    return np.ravel_multi_index(cubes, [axis.max() + 1 for axis in cubes])


def thinned(positions: np.ndarray, size: float) -> np.ndarray:
    """The index of the first point in each cube."""
    return np.unique(voxel_keys(positions, size), return_index=True)[1]


def components(count: int, pairs: np.ndarray) -> np.ndarray:
    """The number of each item's group, where `pairs` (P, 2) of items belong together."""
    first, second = np.asarray(pairs, int).reshape(-1, 2).T
    links = sparse.coo_matrix((np.ones(len(first)), (first, second)), (count, count))
    return sparse.csgraph.connected_components(links, directed=False)[1]


def close_pairs(positions: np.ndarray, distance: float) -> np.ndarray:
    return KDTree(positions, balanced_tree=False).query_pairs(distance, output_type='ndarray')


def linked(positions: np.ndarray, link: float) -> np.ndarray:
    """The number of each point's cluster, where points about `link` apart are joined."""
    # Thinned, so that the number of pairs does not grow with the square of the density.
    keys = voxel_keys(positions, link / 4)
    _, kept, cube = np.unique(keys, return_index=True, return_inverse=True)
    return components(len(kept), close_pairs(positions[kept], link))[cube]
