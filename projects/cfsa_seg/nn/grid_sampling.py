"""A grid pyramid: sampling that is even in space, so that a lone wire's points survive."""

import torch
from torch import Tensor

from .. import ops
from .pyramid import Neighbourhood, as_rows
from .registry import register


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
        keys, order = ops.curve_keys(level.xyz.view(batch, size, 3)).sort(dim=1, stable=True)
        opens_cell = torch.zeros_like(keys)
        if count > 1:
            boundaries = ops.smallest(-(keys[:, 1:] ^ keys[:, :-1]).double(), count - 1)
            opens_cell.scatter_(1, boundaries + 1, 1)
        cells = torch.empty_like(keys).scatter_(1, order, opens_cell.cumsum(1))
        parents = as_rows(cells[..., None], count)
        return ops.nearest_to_means(level.xyz, parents[:, 0], batch * count), parents
