"""RandLA-Net's decoder and classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .. import ops
from .levels import Levels
from .mlp import MLP, normalise


class Upsampling(MLP):
    """MLP([skip, nearest coarse features]). The coarse share is projected before it is copied."""

    def forward(self, skip: Tensor, coarse: Tensor, parents: Tensor) -> Tensor:  # type: ignore[override]
        weight, bias = (self.linear.weight, None) if self.norm.training else self.folded()
        for_skip, for_coarse = weight.split([skip.shape[1], coarse.shape[1]], 1)
        projected = ops.neighbour_sum(ops.linear(coarse, for_coarse), parents)
        if self.norm.training:
            return normalise(self.norm, projected.add_(ops.linear(skip, for_skip)), act=True)
        return ops.linear(skip, for_skip, bias, act=True, plus=projected)


class Decoder(nn.Module):
    """Levels to (B, num_classes, N) logits.

    Args:
        in_channels: The width of every level, after the neck if there is one.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: Sequence[int] = (32, 32, 128, 256, 512, 1024),
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.in_channels = list(in_channels)
        widths = [max(channels, 32) for channels in in_channels[:-1]]
        self.bottleneck = MLP(in_channels[-1], widths[-1])
        self.upsamplings = nn.ModuleList(
            Upsampling(skip + coarse, width)
            for skip, coarse, width in zip(in_channels, [*widths[1:], widths[-1]], widths)
        )
        self.mlps = nn.Sequential(MLP(widths[0], 64), MLP(64, 32))
        self.dropout = dropout
        self.classifier = nn.Linear(32, num_classes)

    def forward(self, outputs: Mapping[str, Any]) -> Tensor:
        levels = Levels.of(outputs)
        widths = [rows.shape[1] for rows in levels.features]
        if not ops.tracing() and widths != self.in_channels:
            raise ValueError(f'the head has in_channels={self.in_channels}, but was given {widths}')
        rows = self.bottleneck(levels.features[-1])
        for level in reversed(range(len(self.upsamplings))):
            rows = self.upsamplings[level](levels.features[level], rows, levels.parents[level])
        rows = self.mlps(rows)
        # nn.Dropout's generator is four times slower on some CPUs.
        if self.training and self.dropout:
            rows = rows * torch.rand_like(rows).ge_(self.dropout).div_(1 - self.dropout)
        logits = ops.linear(rows, self.classifier.weight, self.classifier.bias)
        return levels.batched(logits).mT
