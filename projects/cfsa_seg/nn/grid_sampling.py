"""A grid pyramid: sampling that is even in space, so that a lone wire's points survive."""

import torch
from torch import Tensor

from .. import ops
from .pyramid import Neighbourhood, as_rows
from .registry import register

_BITS = 16  # Of each axis, in a key.
# Each step moves the upper half of every group of bits up, until two zeros follow each bit.
_SPREADS = ((16, 0xFF0000FF), (8, 0x00F00F00F00F), (4, 0x0C30C30C30C3), (2, 0x249249249249))


@register
class GridSampling:
    """Halves space, largest cells first, until there are as many occupied cells as points to keep.

    Each cell keeps the point nearest its mean, which is the parent of the others. So there is no
    chance in it and no search, and the cells suit any density. Along a Z-order curve, the larger
    the cells that a boundary parts, the higher the bit in which the keys beside it differ.
    """

    def __call__(
        self, level: Neighbourhood, spacing: Tensor, count: int, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor]:
        batch, size = spacing.shape
        keys, order = _curve_keys(level.xyz.view(batch, size, 3)).sort(dim=1, stable=True)
        opens_cell = torch.zeros_like(keys)
        if count > 1:
            boundaries = ops.smallest(-(keys[:, 1:] ^ keys[:, :-1]).double(), count - 1)
            opens_cell.scatter_(1, boundaries + 1, 1)
        cells = torch.empty_like(keys).scatter_(1, order, opens_cell.cumsum(1))
        parents = as_rows(cells[..., None], count)
        return _nearest_to_means(level.xyz, parents[:, 0], batch * count), parents


def _curve_keys(xyz: Tensor) -> Tensor:
    """(B, n): each point's place on a Z-order curve through its sample's bounding cube."""
    axes = xyz.mT.contiguous()
    shifted = axes - axes.amin(2, keepdim=True)
    edge = shifted.amax((1, 2), keepdim=True).clamp(min=1e-12)
    steps = (shifted / edge * (2**_BITS - 1)).long()
    for shift, mask in _SPREADS:
        steps = (steps | steps << shift) & mask
    return steps[:, 2] << 2 | steps[:, 1] << 1 | steps[:, 0]


def _nearest_to_means(xyz: Tensor, cells: Tensor, count: int) -> Tensor:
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
