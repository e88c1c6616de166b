"""One pass of the neighbour search: the k nearest among the points of the 27 adjacent cells.

The queries of a leaf share one pool of candidates, which each of them scans in vectors. A query
that its leaf's pool does not settle walks the trees alone. Limits and guesses are squared
distances. The constants that choose them affect only the speed, never the result.
"""

from typing import NamedTuple

import numpy as np

from ..adjacency import ADJACENT, OWN_CELL
from .cell_trees import LEAF_POINTS, CellTrees
from .scan import Found, Pool, Scratch, new_pool, new_scratch, scan
from .threads import borrowing, inlined, kernel
from .walk import Stack, gather, new_stack, walk

_ATTEMPTS = 4  # Pools that a leaf tries before its queries walk.
_FIRST_LIMIT = 1.7  # A leaf's first limit, over a recent k-th distance.
_FIRST_GUESS = 1.3  # A query's guess at its k-th distance, over a recent one.
_SHRINK = 4  # Divides the limit after the pool overflows.
_GROW = 3  # Multiplies the limit after a query finds fewer than k.
_SLACK = 1.0001  # Lest rounding leave out of the pool a point that a query measures as just inside.


class Queries(NamedTuple):
    xyz: np.ndarray  # (3, M), sorted by leaf
    rows: np.ndarray  # (M,) the row of the result that each fills
    leaves: np.ndarray  # (L, 3) start, stop and cell of each leaf that has an unproved query
    proved: np.ndarray  # (M,) whether a query's result is final


class Surroundings(NamedTuple):
    roots: np.ndarray  # (cells, 27) the trees of the adjacent cells, -1 where empty
    reach: float  # No point outside the adjacent cells is nearer than this.


class _Workspace(NamedTuple):
    pool: Pool
    scratch: Scratch
    stack_nodes: np.ndarray
    box: np.ndarray  # (6,) lower and upper corner
    todo: np.ndarray  # A leaf's unproved queries.


@kernel
def select_neighbours(
    first: int, last: int, queries: Queries, around: Surroundings, trees: CellTrees, found: Found
) -> None:
    """Find the neighbours that lie within reach, for the queries of leaves `first` to `last`."""
    pool = new_pool(found.indices.shape[1], queries.xyz)
    box, todo = np.empty(6, queries.xyz.dtype), np.empty(LEAF_POINTS, np.int64)
    space = _Workspace(pool, new_scratch(pool), new_stack(), box, todo)
    _settle_leaves(range(first, last), queries, around, trees, found, space)


@borrowing
def _settle_leaves(
    span: range,
    queries: Queries,
    around: Surroundings,
    trees: CellTrees,
    found: Found,
    space: _Workspace,
) -> None:
    xyz, rows, leaves, proved = queries
    pool, scratch, stack_nodes, box, todo = space
    k, max_limit = found.indices.shape[1], around.reach**2
    typical = 0.0  # A recent k-th distance.
    for leaf in span:
        cell, pending = leaves[leaf, 2], 0
        for query in range(leaves[leaf, 0], leaves[leaf, 1]):
            todo[pending] = query
            pending += not proved[query]

        limit = _FIRST_LIMIT * typical
        for _ in range(_ATTEMPTS):
            limit = min(limit, max_limit)
            if pending < 2 or limit == 0:
                break
            _enclose(xyz, todo, pending, box)
            stack = _push_roots(around.roots, cell, stack_nodes)
            size = gather(box, limit * _SLACK, k, stack, trees, pool)
            if size > pool.capacity:
                limit /= _SHRINK
                continue
            failed, kth_sum = 0, 0.0
            for i in range(pending):
                query = todo[i]
                point = xyz[0, query], xyz[1, query], xyz[2, query]
                guess = _FIRST_GUESS * typical
                if scan(point, guess, limit, pool, size, scratch, found, rows[query]):
                    proved[query], typical = True, scratch.squares[k - 1]
                    kth_sum += typical
                else:
                    todo[failed] = query
                    failed += 1
            if failed < pending:
                typical = kth_sum / (pending - failed)
            pending = failed
            if limit >= max_limit:
                break
            limit *= _GROW

        for i in range(pending):
            query, row = todo[i], rows[todo[i]]
            for axis in range(3):
                box[axis] = box[3 + axis] = xyz[axis, query]
            stack = _push_roots(around.roots, cell, stack_nodes)
            if walk(box, max_limit, stack, trees, found, row):
                proved[query], typical = True, found.distances[row, k - 1] ** 2


@inlined
def _enclose(xyz: np.ndarray, chosen: np.ndarray, count: int, box: np.ndarray) -> None:
    """Set `box` to the lower and upper corner of the first `count` chosen points."""
    for axis in range(3):
        box[axis], box[3 + axis] = np.inf, -np.inf
        for i in range(count):
            box[axis] = min(box[axis], xyz[axis, chosen[i]])
            box[3 + axis] = max(box[3 + axis], xyz[axis, chosen[i]])


@inlined
def _push_roots(roots: np.ndarray, cell: int, nodes: np.ndarray) -> Stack:
    depth = 0
    for i in range(ADJACENT):
        # Starting just past the cell itself leaves it on top.
        nodes[depth] = roots[cell, (OWN_CELL + 1 + i) % ADJACENT]
        depth += nodes[depth] >= 0
    return Stack(nodes, depth)
