"""Two descents of the cells' trees: to fill a pool of candidates, and to answer one query."""

from typing import Any, NamedTuple

import numpy as np

from .cell_trees import LEAF_POINTS, CellTrees
from .scan import Found, Pool
from .simd import (
    LANES,
    bits,
    count_bits,
    first_lanes,
    full,
    load,
    maximum,
    store,
    store_selected,
    total,
    where,
)
from .threads import borrowing, inlined

_MAX_DEPTH = 8192  # Each split halves a box, so no tree of float64 boxes is this deep.


class Stack(NamedTuple):
    nodes: np.ndarray  # The first `depth` are still to be visited.
    depth: int


@inlined
def new_stack() -> np.ndarray:
    return np.empty(_MAX_DEPTH, np.int64)


@borrowing
def gather(
    box: np.ndarray, limit: float, k: int, start: Stack, trees: CellTrees, pool: Pool
) -> int:
    """Copy the points near `box` into the pool and count them, stopping once it overflows."""
    stack, depth = start
    xyz, order, nodes, boxes = trees.xyz, trees.order, trees.nodes, trees.boxes
    size = 0
    while depth:
        depth -= 1
        node = stack[depth]
        if _gap(box, boxes, node) > limit:
            continue
        if nodes[node, 0] < 0:
            stack[depth], stack[depth + 1] = ~nodes[node, 0], ~nodes[node, 1]
            depth += 2
            continue
        stop = _leaf_stop(nodes, node, k)
        for first in range(nodes[node, 0], stop, LANES):
            near = _gaps_to_points(box, xyz, first, stop - first) <= limit
            for axis in range(3):
                values = load(xyz, axis * xyz.shape[1] + first, stop - first)
                store_selected(pool.xyz, axis * pool.xyz.shape[1] + size, near, values)
            store_selected(pool.rows, size, near, load(order, first, stop - first))
            size += count_bits(bits(near))
            if size > pool.capacity:
                return size
    store(pool.xyz, size, LANES, full(xyz, np.nan))  # No comparison with NaN holds.
    return size


@borrowing
def walk(
    point: np.ndarray, limit: float, start: Stack, trees: CellTrees, found: Found, row: int
) -> bool:
    """Write the k nearest, visiting nearer children first. False if fewer are within `limit`.

    `point` is a box of no size, and `limit` a squared distance.
    """
    (stack, depth), (indices, distances) = start, found
    xyz, order, nodes, boxes = trees.xyz, trees.order, trees.nodes, trees.boxes
    k, count = indices.shape[1], 0
    while depth:
        depth -= 1
        node = stack[depth]
        if _gap(point, boxes, node) >= limit:
            continue
        if nodes[node, 0] < 0:
            near, far = ~nodes[node, 0], ~nodes[node, 1]
            if _gap(point, boxes, far) < _gap(point, boxes, near):
                near, far = far, near
            stack[depth], stack[depth + 1] = far, near
            depth += 2
            continue
        for i in range(nodes[node, 0], _leaf_stop(nodes, node, k)):
            dx, dy, dz = xyz[0, i] - point[0], xyz[1, i] - point[1], xyz[2, i] - point[2]
            square = dx * dx + dy * dy + dz * dz
            if square < limit:  # One step of an insertion sort.
                place = min(count, k - 1)
                while place and distances[row, place - 1] > square:
                    distances[row, place] = distances[row, place - 1]
                    indices[row, place] = indices[row, place - 1]
                    place -= 1
                distances[row, place], indices[row, place] = square, order[i]
                count += 1
                if count >= k:
                    limit = distances[row, k - 1]
    if count < k:
        return False
    for place in range(k):
        distances[row, place] = np.sqrt(distances[row, place])
    return True


@inlined
def _gap(box: np.ndarray, boxes: np.ndarray, node: int) -> float:
    """The squared distance between two boxes."""
    below = load(boxes, 6 * node, 3) - load(box, 3, 3)
    gap = maximum(maximum(below, load(box, 0, 3) - load(boxes, 6 * node + 3, 3)), 0)
    return total(gap * gap)


@inlined
def _leaf_stop(nodes: np.ndarray, node: int, k: int) -> int:
    # Only a pile of equal points outgrows a leaf, and k of them are as good as all.
    return min(nodes[node, 1], nodes[node, 0] + max(k, LEAF_POINTS))


@inlined
def _gaps_to_points(box: np.ndarray, xyz: np.ndarray, start: int, count: int) -> Any:
    squares = full(xyz, 0)
    for axis in range(3):
        values = load(xyz, axis * xyz.shape[1] + start, count)
        gap = maximum(maximum(values - box[3 + axis], box[axis] - values), 0)
        squares += gap * gap
    return where(first_lanes(count), squares, np.nan)
