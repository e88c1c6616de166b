"""The kernel that finds the k nearest points for a bucket of queries.

Each query keeps its best k in slots, with the rank of each. A bucket of points, or a group of them,
is opened only if its box is nearer to some query than that query's worst. Distances are squared.
"""

import triton
import triton.language as tl

from .blocks import INF, Block


@triton.jit
def _squared_gaps(query: Block, lows: Block, highs: Block) -> Block:
    """From each query to each box."""
    squares = 0.0
    for axis in tl.static_range(3):
        gap = tl.maximum(tl.load(lows + axis) - query[axis], query[axis] - tl.load(highs + axis))
        gap = tl.maximum(gap, 0)
        squares = squares + gap * gap
    return squares


@triton.jit
def _squared_distances(query: Block, points: Block) -> Block:
    # Differences, since a matrix product cancels far from the origin.
    dx = query[0] - tl.load(points)
    dy = query[1] - tl.load(points + 1)
    dz = query[2] - tl.load(points + 2)
    return dx * dx + dy * dy + dz * dz


@triton.jit
def _most_promising(gaps: Block, worst: Block) -> Block:
    """The gap and place of the nearest bucket that some query needs; an infinite gap if none."""
    return tl.min(tl.min(tl.where(gaps < worst, gaps, INF), 0), 0, return_indices=True)


@triton.jit
def _admit(
    squares: Block, first: Block, best: Block, found: Block, ranks: Block, worst: Block,
    K: tl.constexpr, BUCKET: tl.constexpr,
) -> Block:  # fmt: skip
    """Let the points from `first` on, nearest first, take the slots of worse ones."""
    columns = tl.arange(0, BUCKET)[None, :]
    nearest, column = tl.min(squares, 1, return_indices=True)
    while tl.max((nearest[:, None] < worst).to(tl.int32)) > 0:
        behind = (best > nearest[:, None]).to(tl.int32)
        taken = (ranks == K - 1) & (behind > 0)
        ranks = tl.where(taken, K - tl.sum(behind, 1)[:, None], ranks + behind)
        best = tl.where(taken, nearest[:, None], best)
        found = tl.where(taken, first + column[:, None], found)
        worst = tl.max(best, 1)[:, None]
        squares = tl.where(columns == column[:, None], INF, squares)
        nearest, column = tl.min(squares, 1, return_indices=True)
    return best, found, ranks, worst


@triton.jit(do_not_specialize=['query_count', 'count'])
def select_neighbours(
    queries: Block, query_order: Block, homes: Block, points: Block, order: Block,
    bucket_lows: Block, bucket_highs: Block, group_lows: Block, group_highs: Block,
    indices: Block, distances: Block, query_count: Block, count: Block,
    K: tl.constexpr, SLOTS: tl.constexpr, BUCKET: tl.constexpr, GROUP: tl.constexpr,
) -> None:  # fmt: skip
    """`points` are sorted by `order`. `homes` places each bucket of queries among them."""
    query_buckets, groups = tl.cdiv(query_count, BUCKET), tl.cdiv(count, GROUP * BUCKET)
    sample = (tl.program_id(0) // query_buckets).to(tl.int64)
    place = tl.program_id(0) % query_buckets * BUCKET + tl.arange(0, BUCKET)[:, None]
    row = sample * query_count
    row = row + tl.load(query_order + row + tl.minimum(place, query_count - 1))
    xyz = queries + row * 3
    query = (tl.load(xyz), tl.load(xyz + 1), tl.load(xyz + 2))

    # Spare slots hold a distance below all others, so that they never move.
    found = tl.zeros((BUCKET, SLOTS), tl.int32)
    ranks = found + tl.arange(0, SLOTS)[None, :]
    best = tl.where(ranks < K, INF, -1.0).to(queries.dtype.element_ty)
    worst = tl.max(best, 1)[:, None]

    buckets, columns = tl.arange(0, GROUP)[None, :], tl.arange(0, BUCKET)[None, :]
    home = tl.load(homes + tl.program_id(0)).to(tl.int32) // (GROUP * BUCKET)
    for step in range(groups):
        # Outwards along the curve, since near points found early rule out the most.
        group = (home + groups + (step + 1) // 2 * (step % 2 * 2 - 1)) % groups
        box = sample * groups + group
        group_gaps = _squared_gaps(query, group_lows + box * 3, group_highs + box * 3)
        if tl.max((group_gaps < worst).to(tl.int32)) > 0:
            at = (box * GROUP + buckets) * 3
            gaps = _squared_gaps(query, bucket_lows + at, bucket_highs + at)
            gaps = tl.where((group * GROUP + buckets) * BUCKET < count, gaps, INF)
            gap, bucket = _most_promising(gaps, worst)
            while gap < INF:
                first = (group * GROUP + bucket) * BUCKET
                candidates = points + ((box * GROUP + bucket) * BUCKET + columns) * 3
                squares = _squared_distances(query, candidates)
                # NaN would make the choice of a column arbitrary.
                squares = tl.where((first + columns < count) & (squares < INF), squares, INF)
                best, found, ranks, worst = _admit(
                    squares, first, best, found, ranks, worst, K, BUCKET
                )
                gaps = tl.where(buckets == bucket, INF, gaps)
                gap, bucket = _most_promising(gaps, worst)

    real = (place < query_count) & (ranks < K)
    tl.store(indices + row * K + ranks, tl.load(order + sample * count + found), real)
    tl.store(distances + row * K + ranks, tl.sqrt(tl.maximum(best, 0)), real)
