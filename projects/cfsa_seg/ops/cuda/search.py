"""Exact neighbour search that never waits for the host.

Points are sorted along a Z-order curve and cut into buckets of equal count, so that no shape
depends on the data and the buckets follow the density. `select_neighbours` then skips buckets by
their boxes. The order affects only the speed.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .blocks import Block, launch, launch_rows, own_block
from .select import select_neighbours

_BUCKET = 32  # Points in a bucket.
_GROUP = 32  # Buckets in a group.
_BITS = tl.constexpr(21)  # Of each axis, in a 63-bit key.
_LAST_CELL = tl.constexpr(2**_BITS.value - 1)


def search(support: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """(B, M, k) indices and distances of (B, M, 3) queries in (B, N, 3) points.

    If N < k, only the first N columns mean anything.
    """
    (batch, count, _), query_count = support.shape, query.shape[1]
    low, high = support.aminmax(dim=1)
    edge = (high - low).amax(1)
    keys, order = _along_curve(support, low, edge)
    query_keys, query_order = (keys, order) if query is support else _along_curve(query, low, edge)
    homes = torch.searchsorted(keys, query_keys[:, ::_BUCKET].contiguous())

    # The last group is filled with copies of the last point, which leave its box as it is.
    groups = triton.cdiv(count, _GROUP * _BUCKET)
    slots = torch.arange(groups * _GROUP * _BUCKET, device=support.device).clamp_(max=count - 1)
    points = support.gather(1, order[:, slots, None].expand(-1, -1, 3))
    bucket_lows, bucket_highs = points.view(-1, _BUCKET, 3).aminmax(dim=1)
    group_lows, group_highs = points.view(-1, _GROUP * _BUCKET, 3).aminmax(dim=1)

    indices = order.new_empty(batch, query_count, k)
    distances = query.new_empty(batch, query_count, k)
    launch(
        select_neighbours,
        homes.numel(),
        query,
        query_order=query_order,
        homes=homes,
        points=points,
        order=order,
        bucket_lows=bucket_lows,
        bucket_highs=bucket_highs,
        group_lows=group_lows,
        group_highs=group_highs,
        indices=indices,
        distances=distances,
        query_count=query_count,
        count=count,
        K=k,
        SLOTS=triton.next_power_of_2(k),
        BUCKET=_BUCKET,
        GROUP=_GROUP,
    )
    return indices, distances


def _along_curve(xyz: Tensor, low: Tensor, edge: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's sorted keys on the curve through its cube, and the point of each."""
    keys = xyz.new_empty(xyz.shape[:2], dtype=torch.int64)
    launch_rows(curve_keys, keys.numel(), 3, xyz, low, edge, keys, sample_size=xyz.shape[1])
    return keys.sort(dim=1, stable=True)


@triton.jit(do_not_specialize=['sample_size', 'count'])
def curve_keys(
    xyz: Block, lows: Block, edges: Block, keys: Block, sample_size: Block,
    count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, axis, real = own_block(count, WIDTH, ROWS, LANES)
    sample = row // sample_size
    edge = tl.load(edges + sample, row < count, 1)
    shifted = tl.load(xyz + row * 3 + axis, real, 0) - tl.load(lows + sample * 3 + axis, real, 0)
    fraction = shifted / tl.where(edge > 0, edge, 1)
    fraction = tl.where(fraction > 0, tl.minimum(fraction, 1), 0)  # Queries may lie outside.
    cell = (fraction * _LAST_CELL).to(tl.int64)
    spread = tl.zeros((ROWS, LANES), tl.int64)
    for bit in tl.static_range(_BITS):
        spread |= (cell & (1 << bit)) << (2 * bit)
    tl.store(keys + row, tl.sum(spread << axis, 1)[:, None], row < count)
