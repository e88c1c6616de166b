"""RandLA-Net's encoder, with the sampling, block, geometry encoding and pooling as parts."""

import json
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .. import ops
from .indices import Indices, check_indices, index_names, listed, pyramid_of
from .levels import Levels
from .mlp import MLP
from .pyramid import Pyramid, build_pyramid
from .registry import PartConfig, build, register

_HOOKS_DO_NOT_RUN = (
    'most linear and norm layers of this network are fused, so hooks on them never run, and a FLOP '
    'counter that relies on hooks reports far too little; use torch.utils.flop_counter'
)


@register
class CFSABackbone(nn.Module):
    """(B, N, C) points, xyz first, to `Levels`. It centres and samples them itself.

    Level 0 is the first block's output at every point; each later level is a block's output after
    sampling. Their widths are in `out_channels`. In evaluation the sampling is the same every time.

    Args:
        sampling: `RandomSampling` by default.
        block: The part that works on each level, or one for each. `ResidualBlock` by default.
        encoding: The blocks' geometry encoding. `LCE` by default.
        pooling: The blocks' pooling. `CFSA` by default.
        stem_axes: The centred coordinates that join the other input channels.
        sparse_bias: That of the default sampling.
        seed_level: The level that `VoteHead` takes its seeds from.
    """

    def __init__(
        self,
        in_channels: int = 6,
        widths: Sequence[int] = (16, 64, 128, 256, 512),
        ratios: Sequence[int] = (4, 4, 4, 4, 2),
        *,
        num_neighbours: int = 16,
        sampling: PartConfig | None = None,
        block: PartConfig | Sequence[PartConfig] | None = None,
        encoding: PartConfig | None = None,
        pooling: PartConfig | None = None,
        stem_axes: str = 'xyz',
        stem_channels: int = 8,
        sparse_bias: float = 0.0,
        seed_level: int = 2,
    ) -> None:
        super().__init__()
        block = block or {'type': 'ResidualBlock'}
        blocks = block if isinstance(block, Sequence) else [block] * len(widths)
        if not len(widths) == len(ratios) == len(blocks):
            raise ValueError(f'{len(widths)} widths need as many ratios and blocks')
        self.in_channels, self.ratios, self.num_neighbours = in_channels, ratios, num_neighbours
        self.sampling_config = sampling or {'type': 'RandomSampling', 'sparse_bias': sparse_bias}
        self.sampling = build(self.sampling_config)
        self.seed_level = seed_level
        self.stem_axes = ['xyz'.index(axis) for axis in stem_axes]
        self.out_channels = [2 * width for width in (widths[0], *widths)]
        self.stem = MLP(in_channels - 3 + len(stem_axes), stem_channels)
        parts = {'encoding': encoding or {'type': 'LCE'}, 'pooling': pooling or {'type': 'CFSA'}}
        self.blocks = nn.ModuleList(
            build(block, in_channels=channels, width=width, **parts)
            for block, channels, width in zip(
                blocks, [stem_channels, *self.out_channels[1:]], widths
            )
        )

    def find_indices(self, points: Tensor) -> dict[str, Tensor]:
        """Search and sample. Given the result, `forward` is PyTorch operations alone."""
        pyramid = self._pyramid(self._centred(points)[0], None)
        return dict(zip(index_names(len(self.ratios)), listed(pyramid)))

    def forward(self, points: Tensor, indices: Indices | None = None) -> Levels:
        if not ops.tracing() and self.stem.linear._forward_hooks:
            warnings.warn(_HOOKS_DO_NOT_RUN, stacklevel=1)
        xyz, centre = self._centred(points)
        with ops.full_precision(points.device):  # Raw inputs can overflow half precision.
            inputs = [xyz[..., axis, None] for axis in self.stem_axes]
            rows = self.stem(torch.cat([*inputs, points[..., 3:].to(xyz.dtype)], 2).flatten(0, 1))
        pyramid, batch = self._pyramid(xyz, indices), xyz.shape[0]
        features: list[Tensor] = []
        origins = [torch.arange(xyz.shape[1], device=xyz.device).repeat(batch, 1)]
        for block, level, kept in zip(self.blocks, pyramid.neighbourhoods, pyramid.kept):
            rows = block(rows, level)
            if not features:
                features.append(rows)
            rows = ops.neighbour_max(rows, level.neighbours.index_select(0, kept))
            features.append(rows)
            origins.append(origins[-1].flatten()[kept].view(batch, -1))
        positions = [points[..., :3], *(level + centre for level in pyramid.xyz[1:])]
        return Levels(positions, features, origins, pyramid.parents, self.seed_level)

    def _centred(self, points: Tensor) -> tuple[Tensor, Tensor]:
        if not ops.tracing() and (
            points.dim() != 3 or points.shape[2] != self.in_channels or not points.numel()
        ):
            raise ValueError(
                f'expected (B, N, {self.in_channels}) points, not {tuple(points.shape)}'
            )
        xyz = points[..., :3].detach()
        centre = xyz.mT.contiguous().mean(2)[:, None]
        return (xyz - centre).to(self.stem.linear.weight.dtype), centre

    def _pyramid(self, xyz: Tensor, indices: Indices | None) -> Pyramid:
        levels, k, repeatable = len(self.ratios), self.num_neighbours, not self.training
        if indices is not None:
            if not ops.tracing():
                check_indices(indices, xyz.shape[:2].numel(), levels, k)
            return pyramid_of(xyz, indices, levels)
        if not ops.tracing():
            with ops.full_precision(xyz.device):
                return build_pyramid(xyz, self.ratios, k, self.sampling, repeatable)
        if isinstance(self.sampling, nn.Module):  # The operator would make it anew.
            raise ValueError(
                'to trace a sampling that is a module, pass `find_indices(points)` too'
            )
        sampling = json.dumps(dict(self.sampling_config))
        found = torch.ops.cfsa_seg.find_indices(xyz, list(self.ratios), k, sampling, repeatable)
        return pyramid_of(xyz, dict(zip(index_names(levels), found)), levels)
