"""Operators of a grid pyramid. Positions take no gradient."""

import torch
from torch import Tensor

from .cpu.sampling import CURVE_BITS, CURVE_SPREADS, SHORTEST_EDGE
from .dispatch import fused


@fused
def curve_keys(xyz: Tensor) -> Tensor:
    """(B, n): each point's place on a Z-order curve through its sample's bounding cube."""
    axes = xyz.mT.contiguous()
    shifted = axes - axes.amin(2, keepdim=True)
    edge = shifted.amax((1, 2), keepdim=True).clamp(min=SHORTEST_EDGE)
    return interleaved((shifted / edge * (2**CURVE_BITS - 1)).long())


def interleaved(steps: Tensor) -> Tensor:
    """The (B, n) Z-order keys of (B, 3, n) whole coordinates below 2^CURVE_BITS."""
    for shift, mask in CURVE_SPREADS:
        steps = (steps | steps << shift) & mask
    return steps[:, 2] << 2 | steps[:, 1] << 1 | steps[:, 0]


@fused
def nearest_to_means(xyz: Tensor, cells: Tensor, count: int) -> Tensor:
    """(count,): the row nearest each cell's mean, and the first of them if several are."""
    # In float64, or the order of a GPU's additions would settle near ties.
    x, y, z = xyz.double().T.contiguous()
    sums = [x.new_zeros(count).index_add_(0, cells, v) for v in (x, y, z, torch.ones_like(x))]
    squares = sum((v - (total / sums[3])[cells]) ** 2 for v, total in zip((x, y, z), sums))
    # The bits of positive floats sort as the floats do, so one minimum finds the distance and row.
    rows = torch.arange(len(xyz), device=xyz.device)
    ranked = torch.as_tensor(squares).float().view(torch.int32).long() << 32 | rows
    best = rows.new_zeros(count).scatter_reduce_(0, cells, ranked, 'amin', include_self=False)
    return best & 0xFFFFFFFF
