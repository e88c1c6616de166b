"""A block that needs only maxima over the neighbours, after DeLA (Chen et al., 2023)."""

import torch
from torch import Tensor, nn

from .. import ops
from .lce import FoldedEncoding
from .mlp import MLP, batch_norm, normalise, running_scale_and_shift
from .pyramid import Neighbourhood
from .registry import PartConfig, build, register


class EdgeStep(nn.Module):
    """x += norm(max_j(W x_j) - W x_i), then x += MLP(x) in two layers."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project = nn.Linear(channels, channels, bias=False)
        self.norm = batch_norm(channels)
        self.mlps = nn.Sequential(MLP(channels, channels), MLP(channels, channels, act=False))

    def forward(self, rows: Tensor, neighbours: Tensor) -> Tensor:
        projected = ops.linear(rows, self.project.weight)
        if self.norm.training or (torch.is_grad_enabled() and not ops.tracing()):
            edges = ops.neighbour_max(projected, neighbours) - projected
            rows = rows + normalise(self.norm, edges, act=False)
        else:
            rows = ops.add_edges(rows, projected, neighbours, *running_scale_and_shift(self.norm))
        first, second = self.mlps
        return second(first(rows), residual=rows)


@register
class EdgeMaxBlock(nn.Module):
    """Adds the shape of each neighbourhood to the features once, then takes `EdgeStep`s.

    Args:
        steps: How many.
        pooled: True lets the backbone's `pooling`, such as CFSA, mix the neighbours' features with
            that shape. False takes the moments of the encoding alone.
    """

    def __init__(
        self,
        in_channels: int,
        width: int,
        encoding: PartConfig,
        pooling: PartConfig,
        *,
        steps: int = 2,
        pooled: bool = False,
    ) -> None:
        super().__init__()
        self.encoding = build(encoding, channels=width, stages=1)
        self.pooled = pooled
        if pooled:
            self.narrow = MLP(in_channels, width)
            self.pooling = build(pooling, channels=width, out_channels=2 * width)
        else:
            # Not `randn` or a division, which on the meta device take seconds of imports.
            self.direction = nn.Parameter(torch.empty(width).uniform_(-1 / width, 1 / width))
            self.shape = MLP(2 * width, 2 * width)
        self.shortcut = MLP(in_channels, 2 * width, act=False)
        self.steps = nn.ModuleList(EdgeStep(2 * width) for _ in range(steps))

    def forward(self, features: Tensor, level: Neighbourhood) -> Tensor:
        (geometry,) = self.encoding(level)
        if self.pooled:
            shape = self.pooling(geometry, self.narrow(features), level.neighbours)
        elif isinstance(geometry, FoldedEncoding):
            shape = self.shape(torch.cat(ops.encoded_moments(*geometry, self.direction), 1))
        else:
            shape = self.shape(torch.cat(ops.moments(geometry, self.direction), 1))
        rows = self.shortcut(features, residual=shape)
        for step in self.steps:
            rows = step(rows, level.neighbours)
        return rows
