"""Self-attentional feature extended expression (paper 2, eq. 1-8)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from .attentive import pool_groups
from .lce import Geometry
from .mlp import MLP, batch_norm, normalise
from .pyramid import Neighbourhood
from .registry import register


class Enhancement(nn.Module):
    """Eq. 6-8: a gate for each channel of a point's (K, C) raw features."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.norm = batch_norm(channels)  # Offsets grow a hundredfold from level to level.
        self.layers = nn.ModuleList(nn.Linear(n, hidden) for n in (channels, hidden, hidden))
        self.mix = nn.Linear(channels + 2 * hidden, hidden)
        self.gate = nn.Linear(hidden, channels)

    def forward(self, raw: Tensor) -> Tensor:
        count, k, channels = raw.shape
        f = f_raw = normalise(self.norm, raw.flatten(0, 1), act=False)
        layer: Any
        for layer in self.layers:
            f = ops.linear(f, layer.weight, layer.bias, act=True)
        # f_att is the same for all neighbours, so its share of the MLP is computed once a point.
        w_raw, w_f, w_att = self.mix.weight.split([channels, f.shape[1], f.shape[1]], 1)
        shared = ops.linear(pool_groups(f, f, k), w_att, self.mix.bias)
        mixed = ops.linear(f_raw, w_raw).add_(ops.linear(f, w_f)).view(count, k, -1)
        gate = self.gate(F.leaky_relu_(mixed + shared[:, None], ops.SLOPE).sum(1) / k)
        return raw * (1 + gate.sigmoid())[:, None]


@register
class SAFEE(nn.Module):
    """Spatial and orientation features, each enhanced, then one MLP for each stage."""

    def __init__(self, channels: int, stages: int = 2) -> None:
        super().__init__()
        hidden = max(channels // 4, 4)
        self.spatial, self.orientation = Enhancement(4, hidden), Enhancement(3, hidden)
        self.mlps = nn.ModuleList(MLP(7, channels) for _ in range(stages))

    def forward(self, level: Neighbourhood) -> list[Geometry]:
        # Contiguous, so that atan2 vectorises.
        dx, dy, dz, distance = level.offsets.movedim(-1, 0).contiguous().unbind()
        # atan2 is finite for the point itself, a duplicate and a vertical neighbour.
        angles = torch.stack([dz.atan2(dx.hypot(dy)), dy.atan2(dx), distance], -1)
        rows = torch.cat([self.spatial(level.offsets), self.orientation(angles)], -1).flatten(0, 1)
        return [mlp(rows).view(*level.neighbours.shape, -1) for mlp in self.mlps]
