"""Local coordinate encoding (paper 1, eq. 1)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .. import ops
from .mlp import batch_norm, folded_with_norm, takes_statistics
from .pyramid import Neighbourhood
from .registry import register


class FoldedEncoding(NamedTuple):
    """An (N, K, C) encoding that is not computed yet, so that CFSA need never store it."""

    xyz: Tensor
    offsets: Tensor
    weight: Tensor  # (8, C), for [offset, p_i, 1]


Geometry = Tensor | FoldedEncoding


def dense(geometry: Geometry) -> Tensor:
    if isinstance(geometry, Tensor):
        return geometry
    with ops.full_precision(geometry.xyz.device):
        return ops.encode_geometry(*geometry)


@register
class LCE(nn.Module):
    """r = MLP([p_i, p_j, p_i - p_j, |p_i - p_j|]), once for each of a block's stages.

    The MLP's input is linear in [p_i - p_j, distance, p_i], so its batch statistics follow from
    the covariance of those seven numbers, and the norm folds into the weights in training too.

    Args:
        absolute: False leaves out p_i and p_j.
    """

    def __init__(self, channels: int, stages: int = 2, absolute: bool = True) -> None:
        super().__init__()
        self.channels, self.absolute = channels, absolute
        self.linear = nn.Linear(10 if absolute else 4, stages * channels, bias=False)
        self.norm = batch_norm(stages * channels)

    def forward(self, level: Neighbourhood) -> list[Geometry]:
        with ops.full_precision(level.xyz.device):
            is_needed = takes_statistics(self.norm, level.neighbours)
            products = ops.offset_products(level.xyz, level.offsets) if is_needed else None
            folded = folded_with_norm(self._reduced_weight(), self.norm, products)
        return [FoldedEncoding(level.xyz, level.offsets, w) for w in folded.split(self.channels, 1)]

    def _reduced_weight(self) -> Tensor:
        """(7, C), by p_j = p_i - (p_i - p_j)."""
        weight = self.linear.weight.T
        if not self.absolute:
            return nn.functional.pad(weight, (0, 0, 0, 3))
        centre, neighbour, difference, distance = weight.split(3)
        return torch.cat([difference - neighbour, distance, centre + neighbour])
