"""Exact neighbour search in device-neutral PyTorch.

Both clouds are cut into compact tiles. A tile of queries is compared with its nearest tiles of
support points, and with more of them until no tile left out could hold a nearer point.
"""

import torch
from torch import Tensor

_TILE = 64
_FIRST_TILES = 16
_PAIRS_AT_ONCE = 1 << 26


def tiled_search(support: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Indices and distances of each query's k nearest, for 1 <= k <= len(support)."""
    if not (support.isfinite().all() & query.isfinite().all()):
        raise ValueError('knn needs finite coordinates')
    rows, is_real = _tiles(support)
    query_rows = rows if query is support else _tiles(query)[0]
    tiles, asked = support[rows], query[query_rows]  # (T, tile, 3)
    low, high = tiles.amin(1), tiles.amax(1)
    tiles = tiles.masked_fill(~is_real[..., None], torch.inf)

    indices = rows.new_empty(len(query), k)
    distances = query.new_empty(len(query), k)
    pending = torch.arange(len(asked), device=query.device)
    taken = max(_FIRST_TILES, 4 * -(-k // _TILE))
    while len(pending):
        taken = min(taken, len(tiles))
        unproved = []
        for batch in pending.split(max(1, _PAIRS_AT_ONCE // (taken * _TILE**2 + 8 * len(tiles)))):
            points = asked[batch]
            gaps = torch.maximum(low - points.amax(1)[:, None], points.amin(1)[:, None] - high)
            gaps, near = gaps.clamp(min=0).norm(dim=-1).topk(min(taken + 1, len(tiles)), 1, False)
            candidates = tiles[near[:, :taken]].flatten(1, 2)
            # Differences, since the matrix-product form of cdist cancels far from the origin.
            squares = sum(
                (points[:, :, None, i] - candidates[:, None, :, i]) ** 2 for i in range(3)
            )
            squares, chosen = torch.topk(squares, k, -1, largest=False)  # type: ignore[arg-type]
            found = rows[near[:, :taken]].flatten(1).gather(1, chosen.flatten(1))
            indices[query_rows[batch]] = found.view_as(chosen)
            distances[query_rows[batch]] = squares.sqrt()
            unproved.append(squares[..., -1].amax(1).sqrt() > gaps[:, -1])
        if taken == len(tiles):
            break
        pending, taken = pending[torch.cat(unproved)], 4 * taken
    return indices, distances


def _tiles(points: Tensor) -> tuple[Tensor, Tensor]:
    """(T, tile) rows by repeated median splits, and which of them are not padding."""
    depth = ((len(points) - 1) // _TILE).bit_length()
    size = -(-len(points) // 2**depth)
    slots = torch.arange(size << depth, device=points.device)
    for level in range(depth):
        slots = slots.view(2**level, -1)
        parts = points[slots % len(points)]
        widest = (parts.amax(1) - parts.amin(1)).argmax(1)
        along = parts.gather(2, widest[:, None, None].expand(-1, parts.shape[1], 1))
        slots = slots.gather(1, along[..., 0].argsort(1))
    slots = slots.view(-1, size)
    return slots % len(points), slots < len(points)
