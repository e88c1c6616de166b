"""Exact neighbour search that never waits for the host.

Points are sorted along a Z-order curve and cut into tiles of equal count, so that no shape depends
on the data and the tiles follow the density. `select_neighbours` then skips tiles by their boxes.
The order affects only the speed.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .blocks import Block, launch, launch_rows, own_block
from .select import select_neighbours

_TILE = 32  # Points in a tile.
_GROUP = 32  # Tiles in a group.
_BITS = tl.constexpr(21)  # Of each axis, in a 63-bit key.
_LAST_CELL = tl.constexpr(2**_BITS.value - 1)


def search(support: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """(B, M, k) indices and distances of (B, M, 3) queries in (B, N, 3) points, for k <= N."""
    (batch, count, _), query_count = support.shape, query.shape[1]
    low, high = support.aminmax(dim=1)
    edge = (high - low).amax(1)
    keys, order = _along_curve(support, low, edge)
    query_keys, query_order = (keys, order) if query is support else _along_curve(query, low, edge)
    homes = torch.searchsorted(keys, query_keys[:, ::_TILE].contiguous())

    # The last group is filled with copies of the last point, which leave its box as it is.
    groups = triton.cdiv(count, _GROUP * _TILE)
    slots = torch.arange(groups * _GROUP * _TILE, device=support.device).clamp_(max=count - 1)
    points = support.gather(1, order[:, slots, None].expand(-1, -1, 3))
    tile_boxes = points.view(-1, _TILE, 3).aminmax(dim=1)
    group_boxes = points.view(-1, _GROUP * _TILE, 3).aminmax(dim=1)

    indices = order.new_empty(batch, query_count, k)
    distances = query.new_empty(batch, query_count, k)
    launch(
        select_neighbours, homes.numel(), query, query_order, homes, points, order, *tile_boxes,
        *group_boxes, indices, distances, query_count, count,
        k, triton.next_power_of_2(k), _TILE, _GROUP,
    )  # fmt: skip
    return indices, distances


def _along_curve(xyz: Tensor, low: Tensor, edge: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's sorted keys on the curve through its cube, and the point of each."""
    keys = xyz.new_empty(xyz.shape[:2], dtype=torch.int64)
    launch_rows(curve_keys, keys.numel(), 3, xyz, low, edge, keys, xyz.shape[1])
    return keys.sort(dim=1, stable=True)


@triton.jit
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
