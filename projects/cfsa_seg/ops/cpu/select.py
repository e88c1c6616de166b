"""One pass of the neighbour search: the k nearest among the points of the 27 adjacent cells.

The queries of a leaf share one list of candidates, which each of them scans in vectors. A query
that its leaf's list does not settle walks the trees alone.
"""

from typing import Any

import numpy as np

from .cell_trees import LEAF_POINTS
from .simd import (
    LANES,
    bits,
    count_bits,
    first_lanes,
    full,
    load,
    maximum,
    sqrt,
    store,
    store_selected,
    total,
    where,
)
from .threads import inlined, kernel

_PADDING = 4 * LANES  # Whole vectors are read and written past the last candidate.
_ATTEMPTS = 4
_STACK = 8192  # Each split halves a box, so no tree of float64 boxes is this deep.


@kernel
def select_neighbours(
    first: int,
    last: int,
    leaves: np.ndarray,  # (L, 3) start, stop and cell of each leaf of queries
    queries: np.ndarray,
    query_rows: np.ndarray,
    adjacent_roots: np.ndarray,  # (cells, 27), -1 where empty
    reach: float,  # No point outside the adjacent cells is nearer than this.
    xyz: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    proved: np.ndarray,
    indices: np.ndarray,
    distances: np.ndarray,
) -> None:
    k = indices.shape[1]
    capacity = 512 + 32 * k
    pool = np.empty((3, capacity + _PADDING), xyz.dtype)
    pool_rows = np.empty(pool.shape[1], np.int32)
    scratch = np.empty((3, pool.shape[1]), xyz.dtype)
    slots = np.empty((3, pool.shape[1]), np.int32)
    stack = np.empty(_STACK, np.int64)
    box = np.empty(6, xyz.dtype)
    todo = np.empty(LEAF_POINTS, np.int64)
    typical = 0.0  # The square of a recent k-th distance.
    for leaf in range(first, last):
        cell, pending = leaves[leaf, 2], 0
        for query in range(leaves[leaf, 0], leaves[leaf, 1]):
            todo[pending] = query
            pending += not proved[query]
        limit = 1.7 * typical
        for _ in range(_ATTEMPTS):
            limit = min(limit, reach * reach)
            if pending < 2 or limit == 0:
                break
            for axis in range(3):
                box[axis], box[3 + axis] = np.inf, -np.inf
                for i in range(pending):
                    box[axis] = min(box[axis], queries[axis, todo[i]])
                    box[3 + axis] = max(box[3 + axis], queries[axis, todo[i]])
            depth = _push_roots(adjacent_roots, cell, stack)
            # A little slack, lest rounding drop a point that a query measures as just inside.
            size = _gather(
                box, limit * 1.0001, k, stack, depth, xyz, order, nodes, boxes, pool, pool_rows
            )
            if size > capacity:
                limit /= 4
                continue
            failed, kth_sum = 0, 0.0
            for i in range(pending):
                query, row = todo[i], query_rows[todo[i]]
                kth = _scan(
                    queries, query, pool, pool_rows, size, 1.3 * typical, limit,
                    scratch, slots, indices, distances, row,
                )  # fmt: skip
                if kth < 0:
                    todo[failed] = query
                    failed += 1
                else:
                    proved[query], typical = True, kth
                    kth_sum += kth
            if failed < pending:
                typical = kth_sum / (pending - failed)
            pending = failed
            if limit >= reach * reach:
                break
            limit *= 3
        for i in range(pending):
            query, row = todo[i], query_rows[todo[i]]
            for axis in range(3):
                box[axis] = box[3 + axis] = queries[axis, query]
            depth = _push_roots(adjacent_roots, cell, stack)
            kth = _walk(box, reach, stack, depth, xyz, order, nodes, boxes, indices, distances, row)
            if kth >= 0:
                proved[query], typical = True, kth


@inlined
def _push_roots(adjacent_roots: np.ndarray, cell: int, stack: np.ndarray) -> int:
    depth = 0
    for i in range(27):
        stack[depth] = adjacent_roots[cell, (i + 14) % 27]  # The cell itself ends on top.
        depth += stack[depth] >= 0
    return depth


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


@kernel
def _gather(
    box: np.ndarray,
    limit: float,
    k: int,
    stack: np.ndarray,
    depth: int,
    xyz: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    pool: np.ndarray,
    pool_rows: np.ndarray,
) -> int:
    """Copy the points near `box` into the pool and count them, stopping once it is full."""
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
        for start in range(nodes[node, 0], stop, LANES):
            near = _gaps_to_points(box, xyz, start, stop - start) <= limit
            for axis in range(3):
                values = load(xyz, axis * xyz.shape[1] + start, stop - start)
                store_selected(pool, axis * pool.shape[1] + size, near, values)
            store_selected(pool_rows, size, near, load(order, start, stop - start))
            size += count_bits(bits(near))
            if size > pool.shape[1] - _PADDING:
                return size
    store(pool, size, LANES, full(pool, np.nan))  # No comparison with NaN holds.
    return size


@inlined
def _scan(
    queries: np.ndarray,
    query: int,
    pool: np.ndarray,
    pool_rows: np.ndarray,
    size: int,
    guess: float,
    limit: float,
    scratch: np.ndarray,
    slots: np.ndarray,
    indices: np.ndarray,
    distances: np.ndarray,
    row: int,
) -> float:
    """Write the k nearest of the pool and return the last one's square, or -1 if past `limit`."""
    k, stride = indices.shape[1], pool.shape[1]
    x, y, z = queries[0, query], queries[1, query], queries[2, query]
    # Find a threshold that lets k or a few more through: on a surface the count is linear in it.
    threshold, count = min(guess, limit), 0
    for i in range(0, size, LANES):
        dx = load(pool, i, LANES) - x
        dy = load(pool, stride + i, LANES) - y
        dz = load(pool, 2 * stride + i, LANES) - z
        squares = dx * dx + dy * dy + dz * dz
        store(scratch, i, LANES, squares)
        count += count_bits(bits(squares <= threshold))
    too_low, too_high, tries = 0.0, limit, 0
    while count < k or (count > k + LANES and tries < 5):
        if count < k and threshold >= limit:
            return -1.0
        if count < k:
            too_low = threshold
        else:
            too_high = threshold
        threshold *= (k + LANES / 2) / (count + 1)
        tries += 1
        if tries >= 5 or (threshold >= too_high and too_high == limit):
            threshold = too_high
        elif not too_low < threshold < too_high:
            threshold = (too_low + too_high) / 2
        count = 0
        for i in range(0, size, LANES):
            count += count_bits(bits(load(scratch, i, LANES) <= threshold))

    kept = 0
    for i in range(0, size, LANES):
        squares = load(scratch, i, LANES)
        near = squares <= threshold
        store_selected(scratch, stride + kept, near, squares)
        store_selected(slots, kept, near, load(pool_rows, i, LANES))
        kept += count_bits(bits(near))

    # A point's place is the number of nearer ones. Counting them needs no branch, unlike a sort.
    for i in range(0, count, 2 * LANES):
        left, right = load(scratch, stride + i, LANES), load(scratch, stride + i + LANES, LANES)
        left_rank, right_rank = full(pool, 0), full(pool, 0)
        for j in range(np.uint64(count)):
            left_rank = where(left > scratch[1, j], left_rank + 1, left_rank)
            right_rank = where(right > scratch[1, j], right_rank + 1, right_rank)
        store(scratch, 2 * stride + i, LANES, left_rank)
        store(scratch, 2 * stride + i + LANES, LANES, right_rank)
    for i in range(0, count, LANES):
        store(slots, stride + i, LANES, full(slots, 0))
    for j in range(np.uint64(count)):
        rank = np.uint32(scratch[2, j])
        place = rank + np.uint32(slots[1, rank])  # Ties take the following places.
        slots[1, rank] += 1
        scratch[0, place], slots[2, place] = scratch[1, j], slots[0, j]
    for i in range(0, k, LANES):
        store(distances, row * k + i, k - i, sqrt(load(scratch, i, LANES)))
    for j in range(np.uint64(k)):
        indices[np.uint64(row), j] = slots[2, j]
    return scratch[0, k - 1]


@kernel
def _walk(
    point: np.ndarray,
    reach: float,
    stack: np.ndarray,
    depth: int,
    xyz: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    boxes: np.ndarray,
    indices: np.ndarray,
    distances: np.ndarray,
    row: int,
) -> float:
    """As `_scan`, by walking the trees nearer child first; -1 if fewer than k are in reach."""
    k = indices.shape[1]
    worst, found = reach * reach, 0
    while depth:
        depth -= 1
        node = stack[depth]
        if _gap(point, boxes, node) >= worst:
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
            if square < worst:
                place = min(found, k - 1)
                while place and distances[row, place - 1] > square:
                    distances[row, place] = distances[row, place - 1]
                    indices[row, place] = indices[row, place - 1]
                    place -= 1
                distances[row, place], indices[row, place] = square, order[i]
                found += 1
                if found >= k:
                    worst = distances[row, k - 1]
    if found < k:
        return -1.0
    for place in range(k):
        distances[row, place] = np.sqrt(distances[row, place])
    return worst
