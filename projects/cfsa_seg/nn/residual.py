"""The papers' block."""

import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from .mlp import MLP
from .pyramid import Neighbourhood
from .registry import PartConfig, build, register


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
        for pooling, geometry in zip(self.poolings, self.encoding(level)):
            rows = pooling(geometry, rows, level.neighbours)
        return F.leaky_relu_(self.widen(rows).add_(self.shortcut(features)), ops.SLOPE)
