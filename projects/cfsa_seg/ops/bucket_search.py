"""Exact neighbour search in device-neutral PyTorch.

Both clouds are cut into compact buckets. A bucket of queries is compared with its nearest buckets
of support points, and with more of them until no bucket left out could hold a nearer point.
"""

import math

import torch
from torch import Tensor

_BUCKET = 64  # The most points in a bucket.
_FIRST_BUCKETS = 16  # The fewest that a bucket of queries is compared with.
_GROWTH = 4  # Each round takes this many times the buckets, and the first this many times k points.
_VALUES_AT_ONCE = 1 << 26  # 256 MB in float32.
_VALUES_PER_GAP = 8  # Temporaries in measuring the gap between two boxes.


def bucket_search(support: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Indices and distances of each query's k nearest, for 1 <= k <= len(support)."""
    if not (support.isfinite().all() & query.isfinite().all()):
        raise ValueError('knn needs finite coordinates')
    rows, is_real = _buckets(support)
    query_rows = rows if query is support else _buckets(query)[0]
    buckets, asked = support[rows], query[query_rows]  # (T, bucket, 3)
    low, high = buckets.amin(1), buckets.amax(1)
    buckets = buckets.masked_fill(~is_real[..., None], torch.inf)

    indices = rows.new_empty(len(query), k)
    distances = query.new_empty(len(query), k)
    pending = torch.arange(len(asked), device=query.device)
    taken = max(_FIRST_BUCKETS, _GROWTH * math.ceil(k / _BUCKET))
    while len(pending):
        taken = min(taken, len(buckets))
        unproved = []
        values_per_bucket = taken * _BUCKET**2 + _VALUES_PER_GAP * len(buckets)
        for batch in pending.split(max(1, _VALUES_AT_ONCE // values_per_bucket)):
            points = asked[batch]
            gaps = torch.maximum(low - points.amax(1)[:, None], points.amin(1)[:, None] - high)
            gaps = gaps.clamp(min=0).norm(dim=-1)
            # One more than are taken: the last gap is that of the nearest bucket left out.
            gaps, near = gaps.topk(min(taken + 1, len(buckets)), 1, largest=False)
            candidates = buckets[near[:, :taken]].flatten(1, 2)
            # Differences, since the matrix-product form of cdist cancels far from the origin.
            squares = sum(
                (points[:, :, None, i] - candidates[:, None, :, i]) ** 2 for i in range(3)
            )
            squares, chosen = torch.topk(squares, k, -1, largest=False)  # type: ignore[arg-type]
            found = rows[near[:, :taken]].flatten(1).gather(1, chosen.flatten(1))
            indices[query_rows[batch]] = found.view_as(chosen)
            distances[query_rows[batch]] = squares.sqrt()
            unproved.append(squares[..., -1].amax(1).sqrt() > gaps[:, -1])
        if taken == len(buckets):
            break
        pending, taken = pending[torch.cat(unproved)], _GROWTH * taken
    return indices, distances


def _buckets(points: Tensor) -> tuple[Tensor, Tensor]:
    """(T, bucket) rows by repeated median splits, and which of them are not padding."""
    depth = ((len(points) - 1) // _BUCKET).bit_length()
    size = math.ceil(len(points) / 2**depth)
    slots = torch.arange(size << depth, device=points.device)
    for level in range(depth):
        slots = slots.view(2**level, -1)
        parts = points[slots % len(points)]
        widest = (parts.amax(1) - parts.amin(1)).argmax(1)
        along = parts.gather(2, widest[:, None, None].expand(-1, parts.shape[1], 1))
        slots = slots.gather(1, along[..., 0].argsort(1))
    slots = slots.view(-1, size)
    return slots % len(points), slots < len(points)
