"""Points sorted into grid cells, with a small tree of boxes inside each cell.

The trees let one cell size serve a cloud whose density varies a thousandfold.
"""

from typing import NamedTuple

import numpy as np

from .simd import (
    LANES,
    first_lanes,
    full,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    store,
    total,
    where,
)
from .threads import kernel, run_each, spans

LEAF_POINTS = 32  # The most in a leaf, unless they are all equal.
_XYZ_LANES = LANES // 3 * 3  # Whole points in a vector keep each lane on one axis.
_JOIN_RANKS = 8  # Enough to join 255 cells into one parent.


class Grid(NamedTuple):
    origin: np.ndarray  # (3,) float64
    edge: float
    shape: np.ndarray  # (3,) int64


class CellTrees(NamedTuple):
    xyz: np.ndarray  # (3, N), sorted by cell and then by leaf
    order: np.ndarray  # (N,) the row that each sorted point came from
    nodes: np.ndarray  # (M, 2) a leaf's start and stop, or the bitwise NOT of two children
    boxes: np.ndarray  # (M, 6) lower and upper corner
    opens_leaf: np.ndarray  # (N,) whether a sorted point is the first of its leaf
    cell_starts: np.ndarray  # (cells + 1,)
    roots: np.ndarray  # (cells,) node of each cell of the grid, -1 where empty


@kernel
def bounds(points: np.ndarray) -> np.ndarray:
    """(2, 3) lower and upper corner; NaN if any coordinate is not finite."""
    low, high, check = full(points, np.inf), full(points, -np.inf), full(points, 0)
    for offset in range(0, points.size, _XYZ_LANES):
        count = min(_XYZ_LANES, points.size - offset)
        values = load(points, offset, count)
        low = minimum(low, where(first_lanes(count), values, np.inf))
        high = maximum(high, where(first_lanes(count), values, -np.inf))
        check += values * 0
    lanes = np.empty((2, LANES), points.dtype)
    store(lanes, 0, LANES, low)
    store(lanes, LANES, LANES, high)
    corners = np.full((2, 3), np.nan)
    if total(check) == 0:
        for axis in range(3):
            corners[0, axis], corners[1, axis] = np.inf, -np.inf
            for lane in range(axis, _XYZ_LANES, 3):
                corners[0, axis] = min(corners[0, axis], lanes[0, lane])
                corners[1, axis] = max(corners[1, axis], lanes[1, lane])
    return corners


def build_trees(points: np.ndarray, grid: Grid) -> CellTrees:
    count, cells = len(points), int(grid.shape.prod())
    # A tree has under two nodes a point, and joining cells adds under one a cell.
    capacity = 2 * count + cells
    trees = CellTrees(
        np.empty((3, count), points.dtype),
        np.empty(count, np.int32),
        np.empty((capacity, 2), np.int32),
        np.empty((capacity, 6), points.dtype),
        np.zeros(count, np.bool_),
        np.zeros(cells + 1, np.int64),
        np.full(cells, -1, np.int64),
    )
    _sort_into_cells(points, grid, trees.order, trees.cell_starts)
    run_each(_split_cells, spans(count, grain=2048, per_thread=4), points, trees)
    return trees


@kernel
def _sort_into_cells(points: np.ndarray, grid: Grid, order: np.ndarray, starts: np.ndarray) -> None:
    """A counting sort, which fills `order` and the zeroed `starts`."""
    origin, edge, shape = grid
    cells = np.empty(len(points), np.uint32)
    scale = 1 / edge
    for i in range(len(points)):
        cell = 0
        for axis in range(3):
            step = int((points[i, axis] - origin[axis]) * scale)
            cell = cell * shape[axis] + min(step, shape[axis] - 1)
        cells[i] = cell
    for cell in cells:
        starts[cell] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for i in range(len(points) - 1, -1, -1):
        starts[cells[i]] -= 1
        order[starts[cells[i]]] = i


@kernel
def _split_cells(first: int, last: int, points: np.ndarray, trees: CellTrees) -> None:
    """Grow a tree in each cell that starts among the sorted points first to last."""
    xyz, order, nodes, boxes, opens_leaf, cell_starts, roots = trees
    # Two nodes a point are set aside, so each span has nodes of its own.
    free = 2 * cell_starts[np.searchsorted(cell_starts, first)]
    for cell in range(len(roots)):
        begin, end = cell_starts[cell], cell_starts[cell + 1]
        if begin == end or not first <= begin < last:
            continue
        for i in range(begin, end):
            for axis in range(3):
                xyz[axis, i] = points[order[i], axis]
        node = free
        roots[cell], free = node, node + 1
        nodes[node, 0], nodes[node, 1] = begin, end
        while node < free:
            start, stop = np.int64(nodes[node, 0]), np.int64(nodes[node, 1])
            widest, width = 0, 0.0
            for axis in range(3):
                low, high = full(xyz, np.inf), full(xyz, -np.inf)
                for i in range(start, stop, LANES):
                    values = load(xyz, axis * len(order) + i, stop - i)
                    low = minimum(low, where(first_lanes(stop - i), values, np.inf))
                    high = maximum(high, where(first_lanes(stop - i), values, -np.inf))
                boxes[node, axis], boxes[node, 3 + axis] = smallest(low), largest(high)
                if boxes[node, 3 + axis] - boxes[node, axis] > width:
                    widest, width = axis, boxes[node, 3 + axis] - boxes[node, axis]
            if stop - start <= LEAF_POINTS or width == 0:  # Equal points cannot be split.
                for i in range(start, stop, LEAF_POINTS):
                    opens_leaf[i] = True
            else:
                pivot = boxes[node, widest] + width / 2
                if pivot >= boxes[node, 3 + widest]:
                    pivot = boxes[node, widest]
                middle = np.uint64(start)
                for j in range(np.uint64(start), np.uint64(stop)):  # A partition with no branch.
                    goes_left = xyz[widest, j] <= pivot
                    for axis in range(3):
                        xyz[axis, j], xyz[axis, middle] = xyz[axis, middle], xyz[axis, j]
                    order[j], order[middle] = order[middle], order[j]
                    middle += np.uint64(goes_left)
                nodes[node, 0], nodes[node, 1] = ~free, ~(free + 1)
                nodes[free, 0], nodes[free, 1] = start, middle
                nodes[free + 1, 0], nodes[free + 1, 1] = middle, stop
                free += 2
            node += 1


@kernel
def join_roots(
    roots: np.ndarray, parents: np.ndarray, nodes: np.ndarray, boxes: np.ndarray, free: int
) -> tuple[np.ndarray, int]:
    """One balanced tree for each parent cell, over its cells' trees, and the next free node."""
    # Like a binary counter: slot r of a parent holds a tree of 2^r cells, and equal trees carry.
    waiting = np.full((parents.max() + 1, _JOIN_RANKS), -1, np.int64)
    joined = np.full(len(waiting), -1, np.int64)
    for cell in range(len(roots)):
        node, rank = roots[cell], 0
        if node >= 0:
            while waiting[parents[cell], rank] >= 0:
                _join(waiting[parents[cell], rank], node, nodes, boxes, free)
                waiting[parents[cell], rank] = -1
                node, free, rank = free, free + 1, rank + 1
            waiting[parents[cell], rank] = node
    for parent in range(len(waiting)):
        for node in waiting[parent]:
            if node >= 0 and joined[parent] >= 0:
                _join(joined[parent], node, nodes, boxes, free)
                joined[parent], free = free, free + 1
            elif node >= 0:
                joined[parent] = node
    return joined, free


@kernel
def _join(left: int, right: int, nodes: np.ndarray, boxes: np.ndarray, node: int) -> None:
    nodes[node, 0], nodes[node, 1] = ~left, ~right
    for axis in range(3):
        boxes[node, axis] = min(boxes[left, axis], boxes[right, axis])
        boxes[node, 3 + axis] = max(boxes[left, 3 + axis], boxes[right, 3 + axis])
