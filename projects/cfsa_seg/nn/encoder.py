"""RandLA-Net's encoder, with the geometry encoding and the pooling as parts."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from .cfsa import CFSA
from .lce import LCE
from .levels import Levels
from .mlp import MLP
from .pyramid import Neighbourhood, build_pyramid

Part = Callable[..., nn.Module]
_STEM_CHANNELS = 8


class ResidualBlock(nn.Module):
    """Paper 1's residual optimisation: encode and pool twice, plus a shortcut, to 2 * width."""

    def __init__(
        self, in_channels: int, width: int, encoding: Part = LCE, pooling: Part = CFSA
    ) -> None:
        super().__init__()
        half = width // 2
        self.narrow = MLP(in_channels, half)
        self.encoding = encoding(channels=half, stages=2)
        self.poolings = nn.ModuleList(pooling(channels=half, out_channels=n) for n in (half, width))
        self.widen = MLP(width, 2 * width, act=False)
        self.shortcut = MLP(in_channels, 2 * width, act=False)

    def forward(self, features: Tensor, level: Neighbourhood) -> Tensor:
        rows = self.narrow(features)
        for pooling, geometry in zip(self.poolings, self.encoding(level)):
            rows = pooling(geometry, rows, level.neighbours)
        return F.leaky_relu_(self.widen(rows).add_(self.shortcut(features)), ops.SLOPE)


class Encoder(nn.Module):
    """(B, N, C) points, xyz first, to `Levels`. It centres and samples them itself.

    Level 0 is the first block's output at every point; each later level is a block's output after
    sampling. Their widths are in `out_channels`. In evaluation the sampling is the same every time.

    Args:
        encoding: Builds the geometry encoding from `channels` and `stages`.
        pooling: Builds a pooling from `channels` and `out_channels`.
        stem_axes: The centred coordinates that join the other input channels.
        sparse_bias: A point's chance to be kept goes with its K-th neighbour's distance to this
            power. 0 is the papers' uniform sampling; above it, wires outlive the coarse levels.
        seed_level: The level that `VoteHead` takes its seeds from.
    """

    def __init__(
        self,
        in_channels: int = 6,
        widths: Sequence[int] = (16, 64, 128, 256, 512),
        ratios: Sequence[int] = (4, 4, 4, 4, 2),
        num_neighbours: int = 16,
        encoding: Part = LCE,
        pooling: Part = CFSA,
        stem_axes: str = 'xyz',
        sparse_bias: float = 0.0,
        seed_level: int = 2,
    ) -> None:
        super().__init__()
        if len(widths) != len(ratios):
            raise ValueError(f'{len(widths)} widths need as many ratios, not {len(ratios)}')
        self.in_channels, self.ratios, self.num_neighbours = in_channels, ratios, num_neighbours
        self.sparse_bias, self.seed_level = sparse_bias, seed_level
        self.stem_axes = ['xyz'.index(axis) for axis in stem_axes]
        self.out_channels = [2 * width for width in (widths[0], *widths)]
        self.stem = MLP(in_channels - 3 + len(stem_axes), _STEM_CHANNELS)
        self.blocks = nn.ModuleList(
            ResidualBlock(channels, width, encoding, pooling)
            for channels, width in zip([_STEM_CHANNELS, *self.out_channels[1:]], widths)
        )

    def forward(self, points: Tensor) -> Levels:
        if points.dim() != 3 or points.shape[2] != self.in_channels or not points.numel():
            raise ValueError(
                f'expected (B, N, {self.in_channels}) points, not {tuple(points.shape)}'
            )
        dtype = self.stem.linear.weight.dtype
        with ops.full_precision(points.device):  # Raw inputs can overflow half precision.
            centre = points[..., :3].detach().mT.contiguous().mean(2)[:, None]
            xyz = (points[..., :3].detach() - centre).to(dtype)
            inputs = [xyz[..., axis, None] for axis in self.stem_axes]
            rows = self.stem(torch.cat([*inputs, points[..., 3:].to(dtype)], 2).flatten(0, 1))
            pyramid = build_pyramid(
                xyz, self.ratios, self.num_neighbours, self.sparse_bias, not self.training
            )
        features: list[Tensor] = []
        indices = [torch.arange(xyz.shape[1], device=xyz.device).repeat(len(xyz), 1)]
        for block, level, kept in zip(self.blocks, pyramid.neighbourhoods, pyramid.kept):
            rows = block(rows, level)
            if not features:
                features.append(rows)
            rows = ops.neighbour_max(rows, level.neighbours.index_select(0, kept))
            features.append(rows)
            indices.append(indices[-1].flatten()[kept].view(len(xyz), -1))
        positions = [points[..., :3], *(level + centre for level in pyramid.xyz[1:])]
        return Levels(positions, features, indices, pyramid.parents, self.seed_level)
