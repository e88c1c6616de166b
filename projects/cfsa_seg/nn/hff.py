"""Hierarchical feature fusion (paper 1, eq. 6-8)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from .. import ops
from .levels import Levels
from .mlp import MLP
from .registry import register


class Fusion(nn.Module):
    """MLP([F_H, softmax(MLP(F_H) MLP(F_L)ᵀ / √d) MLP(F_L)]), within each sample."""

    def __init__(self, fine: int, coarse: int, attention: int, out_channels: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (MLP(n, attention) for n in (coarse, fine, fine))
        self.mlp = MLP(coarse + attention, out_channels)
        self.scale = attention**-0.5

    def forward(self, fine: Tensor, coarse: Tensor, batch: int) -> Tensor:
        keys, values = (mlp(fine).unflatten(0, (batch, -1)) for mlp in (self.key, self.value))
        queries = self.query(coarse).unflatten(0, (batch, -1))
        context = ops.attention(queries, keys, values, self.scale)
        return self.mlp(torch.cat([coarse, context.flatten(0, 1)], 1))


@register
class HFF(nn.Module):
    """A neck that fuses levels pair by pair, and concatenates the result to the last of them.

    Its cost is the product of the first two levels' sizes.

    Args:
        in_channels: The width of every level of the backbone.
        levels: The levels to fuse, fine to coarse. By default all sampled ones.
        max_channels: A cap on each fusion's output. None keeps the coarser level's width, as the
            paper does, which takes the network far past the paper's 4.9 M parameters.
    """

    def __init__(
        self,
        in_channels: Sequence[int] = (32, 32, 128, 256, 512, 1024),
        levels: Sequence[int] | None = None,
        max_channels: int | None = 128,
    ) -> None:
        super().__init__()
        self.levels = list(range(1, len(in_channels)) if levels is None else levels)
        rising = sorted(set(self.levels) & set(range(len(in_channels))))
        if len(self.levels) < 2 or self.levels != rising:
            raise ValueError(f'HFF needs two or more rising levels below {len(in_channels)}')
        self.fusions = nn.ModuleList()
        fine = in_channels[self.levels[0]]
        for coarse in (in_channels[level] for level in self.levels[1:]):
            fused = min(coarse, max_channels or coarse)
            self.fusions.append(Fusion(fine, coarse, min(max(coarse // 8, 16), 64), fused))
            fine = fused
        self.out_channels = list(in_channels)
        self.out_channels[self.levels[-1]] += fine

    def forward(self, outputs: Mapping[str, Any]) -> Levels:
        levels = Levels.of(outputs)
        features = list(levels.features)
        fused = features[self.levels[0]]
        for fusion, level in zip(self.fusions, self.levels[1:]):
            fused = fusion(fused, features[level], levels.xyz[0].shape[0])
        features[self.levels[-1]] = torch.cat([features[self.levels[-1]], fused], 1)
        return replace(levels, features=features)
