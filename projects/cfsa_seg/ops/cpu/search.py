"""Exact neighbour search on the CPU, in passes over ever coarser cells."""

import numpy as np
import torch

from ..adjacency import adjacent_cells
from .cell_trees import CellTrees, Grid, bounds, build_trees, join_roots
from .scan import Found
from .select import Queries, Surroundings, select_neighbours
from .threads import run_each, spans

# The grid has at most one cell for this many points, however far apart they lie.
_POINTS_PER_CELL = 96
_POINTS_PER_NEIGHBOUR = 4  # For a large k, cells grow so that one pass still proves most queries.
_ONE_CELL_POINTS = 4096  # Up to here one tree is quicker than a rulebook.
_COARSENING = 4  # Each pass's cells are this many times as wide as the last one's.
_REACH = 0.999  # Of a cell's edge, with a margin for points that rounding put in the next cell.
_MIN_EXTENT = 1e-30  # A smaller cloud is as good as one point.
_EDGE_STEP, _EDGE_STEPS = 1.1, 150  # The edges tried go down to a millionth of the cloud's extent.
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

    found = Found(np.empty((len(query), k), np.int64), np.empty((len(query), k), query.dtype))
    proved = np.zeros(len(query), np.bool_)
    free_node = 2 * len(support)  # The cells' own trees lie below this.
    while True:
        all_adjacent = shape.max() <= 2
        around = Surroundings(
            roots=np.append(roots, -1)[_adjacent(cells, shape)],
            reach=np.inf if all_adjacent else _REACH * edge,
        )
        queries = Queries(asked.xyz, asked.order, leaves, proved)
        jobs = spans(len(leaves), grain=16, per_thread=8)  # Many, as leaves differ in cost.
        run_each(select_neighbours, jobs, queries, around, trees, found)
        if proved.all():
            return found
        shape, edge = -(-shape // _COARSENING), edge * _COARSENING
        keys = np.ravel_multi_index(tuple(cells.T // _COARSENING), tuple(shape))
        occupied, parents = np.unique(keys, return_inverse=True)
        cells = np.stack(np.unravel_index(occupied, tuple(shape)), 1)
        roots, free_node = join_roots(roots, parents, trees.nodes, trees.boxes, free_node)
        unproved = np.flatnonzero(~proved)
        leaves = leaves[np.unique(np.searchsorted(leaves[:, 1], unproved, 'right'))]
        leaves[:, 2] = parents[leaves[:, 2]]


def _adjacent(cells: np.ndarray, shape: np.ndarray) -> np.ndarray:
    of_one_sample = torch.from_numpy(np.insert(cells, 0, 0, axis=1))
    return adjacent_cells(of_one_sample, [1, *shape.tolist()]).numpy()


def check_magnitude(largest: float) -> None:
    if not largest < _MAX_COORDINATE:
        raise ValueError(f'knn needs finite coordinates below {_MAX_COORDINATE:g}')


def _fit_grid(support: np.ndarray, query: np.ndarray, k: int) -> Grid:
    corners = bounds(support) if query is support else np.vstack([bounds(support), bounds(query)])
    check_magnitude(np.abs(corners).max())
    origin = corners.min(0)
    extent = corners.max(0) - origin
    longest = extent.max()
    if len(support) <= _ONE_CELL_POINTS or longest < _MIN_EXTENT:
        return Grid(origin, 2 * longest + 1, np.ones(3, np.int64))
    points_per_cell = max(_POINTS_PER_CELL, _POINTS_PER_NEIGHBOUR * k)
    budget = max(len(support) // points_per_cell, 1)
    edges = longest * _EDGE_STEP ** -np.arange(-1, _EDGE_STEPS)
    shapes = (extent // edges[:, None]) + 1
    finest = np.flatnonzero(shapes.prod(1) <= budget)[-1]
    return Grid(origin, edges[finest], shapes[finest].astype(np.int64))


def _leaves(trees: CellTrees, occupied: np.ndarray) -> np.ndarray:
    """(L, 3) start, stop and occupied cell of each leaf."""
    starts = np.flatnonzero(trees.opens_leaf)
    cells = np.searchsorted(trees.cell_starts[occupied + 1], starts, 'right')
    return np.stack([starts, np.append(starts[1:], len(trees.order)), cells], 1)
