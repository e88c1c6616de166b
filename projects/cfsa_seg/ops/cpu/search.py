"""Exact neighbour search on the CPU, in passes over ever coarser cells of spconv's rulebook."""

import sys

import numpy as np
import torch

from ...extras import require
from .cell_trees import CellTrees, Grid, bounds, build_trees, join_roots
from .select import select_neighbours
from .threads import run_each, spans

# The grid has at most one cell for this many points, however far apart they lie. That also keeps
# its volume below 2^31, past which spconv silently joins distant cells.
_POINTS_PER_CELL = 96
_ONE_CELL_POINTS = 4096  # Up to here one tree is quicker than a rulebook.
_COARSENING = 4
_MAX_COORDINATE = 1e18  # Squared distances must fit float32.


def search(support: np.ndarray, query: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and distances of each query's k nearest, for 1 <= k <= len(support)."""
    grid = _fit_grid(support, query, k)
    trees = build_trees(support, grid)
    asked = trees if query is support else build_trees(query, grid)
    occupied = np.flatnonzero(np.maximum(trees.roots, asked.roots) >= 0)
    roots, shape, edge = trees.roots[occupied], grid.shape, grid.edge
    cells = np.stack(np.unravel_index(occupied, tuple(shape)), 1)
    leaves = _leaves(asked, occupied)

    indices = np.empty((len(query), k), np.int64)
    distances = np.empty((len(query), k), query.dtype)
    proved = np.zeros(len(query), np.bool_)
    free_node = 2 * len(support)
    while True:
        reach = 0.999 * edge if shape.max() > 2 else np.inf
        adjacent_roots = np.append(roots, -1)[adjacent_cells(cells, shape)]
        run_each(
            select_neighbours, spans(len(leaves), 16, 8), leaves, asked.xyz, asked.order,
            adjacent_roots, reach, *trees[:4], proved, indices, distances,
        )  # fmt: skip
        if proved.all():
            return indices, distances
        shape, edge = -(-shape // _COARSENING), edge * _COARSENING
        keys = np.ravel_multi_index(tuple(cells.T // _COARSENING), tuple(shape))
        occupied, parents = np.unique(keys, return_inverse=True)
        cells = np.stack(np.unravel_index(occupied, tuple(shape)), 1)
        roots, free_node = join_roots(roots, parents, trees.nodes, trees.boxes, free_node)
        unproved = np.flatnonzero(~proved)
        leaves = leaves[np.unique(np.searchsorted(leaves[:, 1], unproved, 'right'))]
        leaves[:, 2] = parents[leaves[:, 2]]


def adjacent_cells(cells: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """(M, 27) the rows of the cells around each of (M, 3) distinct cells; -1 where none is."""
    table = np.full((len(cells), 27), -1)
    table[:, 13] = np.arange(len(cells))
    if len(cells) == 1:
        return table
    if 'spconv' not in sys.modules:  # Imported late: small inputs never need it.
        require('spconv')
    from spconv.core import ConvAlgo
    from spconv.pytorch.ops import get_indice_pairs

    batched = np.zeros((len(cells), 4), np.int32)
    batched[:, 1:] = cells
    _, pairs, _ = get_indice_pairs(
        torch.from_numpy(batched), 1, shape.tolist(), ConvAlgo.Native, ksize=[3] * 3,
        stride=[1] * 3, padding=[1] * 3, dilation=[1] * 3, out_padding=[0] * 3, subm=True,
    )  # fmt: skip
    # spconv counts pairs for half of the offsets only, so go by the padding.
    sources, targets = pairs.numpy()
    offsets, slots = np.nonzero(targets >= 0)
    table[targets[offsets, slots], offsets] = sources[offsets, slots]
    return table


def _fit_grid(support: np.ndarray, query: np.ndarray, k: int) -> Grid:
    corners = bounds(support) if query is support else np.vstack([bounds(support), bounds(query)])
    if not np.abs(corners).max() < _MAX_COORDINATE:
        raise ValueError(f'knn needs finite coordinates below {_MAX_COORDINATE:g}')
    origin = corners.min(0)
    extent = corners.max(0) - origin
    longest = extent.max()
    if len(support) <= _ONE_CELL_POINTS or longest < 1e-30:
        return Grid(origin, 2 * longest + 1, np.ones(3, np.int64))
    budget = max(len(support) // max(_POINTS_PER_CELL, 4 * k), 1)
    edges = longest * 1.1 ** -np.arange(-1, 150)
    shapes = (extent // edges[:, None]) + 1
    finest = np.flatnonzero(shapes.prod(1) <= budget)[-1]
    return Grid(origin, edges[finest], shapes[finest].astype(np.int64))


def _leaves(trees: CellTrees, occupied: np.ndarray) -> np.ndarray:
    """(L, 3) start, stop and occupied cell of each leaf."""
    starts = np.flatnonzero(trees.opens_leaf)
    cells = np.searchsorted(trees.cell_starts[occupied + 1], starts, 'right')
    return np.stack([starts, np.append(starts[1:], len(trees.order)), cells], 1)
