"""The papers' block."""

import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from .attentive import SAFSP
from .mlp import MLP
from .pyramid import Neighbourhood
from .registry import PartConfig, build, register
from .safee import SAFEE


@register
class ResidualBlock(nn.Module):
    """Paper 1's residual optimisation: encode and pool twice, plus a shortcut, to 2 * width."""

    def __init__(
        self, in_channels: int, width: int, encoding: PartConfig, pooling: PartConfig
    ) -> None:
        super().__init__()
        half = width // 2
        self.narrow = MLP(in_channels, half)
        self.encoding = build(encoding, channels=half, stages=2)
        self.poolings = nn.ModuleList(
            build(pooling, channels=half, out_channels=channels) for channels in (half, width)
        )
        self.widen = MLP(width, 2 * width, act=False)
        self.shortcut = MLP(in_channels, 2 * width, act=False)

    def forward(self, features: Tensor, level: Neighbourhood) -> Tensor:
        rows = self.narrow(features)
        # Not their subclasses, which may count on a tensor.
        is_fused = type(self.encoding) is SAFEE and all(type(p) is SAFSP for p in self.poolings)
        geometries = self.encoding(level, computed=False) if is_fused else self.encoding(level)
        for pooling, geometry in zip(self.poolings, geometries):
            rows = pooling(geometry, rows, level.neighbours)
        return F.leaky_relu_(self.widen(rows).add_(self.shortcut(features)), ops.SLOPE)
