"""Random sampling, and the neighbours that the network needs at each level."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .. import ops
from ..ops.dispatch import uses_triton


@dataclass
class Neighbourhood:
    """The points of one level, with the samples of a batch laid end to end."""

    xyz: Tensor  # (N, 3)
    neighbours: Tensor  # (N, K) rows of the nearest points, the point itself included

    @functools.cached_property
    def offsets(self) -> Tensor:
        """(N, K, 4): p_i - p_j and its length."""
        return ops.neighbour_offsets(self.xyz, self.neighbours)


@dataclass
class Pyramid:
    xyz: list[Tensor]  # (B, n, 3) for each level, fine to coarse
    neighbourhoods: list[Neighbourhood]  # for each level but the last
    kept: list[Tensor]  # (B * m,) rows of each level that form the next
    parents: list[Tensor]  # (B * n, 1) the nearest row of the next level


def as_rows(indices: Tensor, points_per_sample: int) -> Tensor:
    """(B, n, K) indices within each sample, as (B * n, K) rows of the whole batch."""
    if len(indices) > 1:
        starts = torch.arange(len(indices), device=indices.device) * points_per_sample
        indices = indices + starts[:, None, None]
    return indices.flatten(0, 1)


def nearest_rows(coarse: Tensor, fine: Tensor) -> Tensor:
    """(B * n, 1): for each fine point, the nearest coarse row of its sample."""
    return as_rows(ops.knn(coarse, fine, 1)[0], coarse.shape[1])


@torch.no_grad()
def build_pyramid(
    xyz: Tensor, ratios: Sequence[int], k: int, sparse_bias: float, repeatable: bool
) -> Pyramid:
    """Sample (B, N, 3) points level by level. If `repeatable`, with the same draws every time."""
    pyramid = Pyramid([xyz], [], [], [])
    generator = torch.Generator().manual_seed(0) if repeatable else None
    for ratio in ratios:
        batch, count, _ = xyz.shape
        indices, distances = ops.knn(xyz, xyz, k)
        level = Neighbourhood(xyz.reshape(-1, 3), as_rows(indices, count))
        times = _random_times(xyz, generator)  # The points with the earliest are kept.
        if sparse_bias:
            times = times / (distances[..., -1] + 1e-12) ** sparse_bias
        kept = ops.smallest(times.expand(batch, -1), max(count // ratio, 1))
        kept = as_rows(kept[..., None], count)[:, 0]
        coarse = level.xyz.index_select(0, kept).view(batch, -1, 3)
        pyramid.neighbourhoods.append(level)
        pyramid.kept.append(kept)
        pyramid.parents.append(_parents(level, kept, xyz, coarse))
        pyramid.xyz.append(xyz := coarse)
    return pyramid


def _random_times(xyz: Tensor, generator: torch.Generator | None) -> Tensor:
    if generator is None:
        return torch.rand(xyz.shape[:2], device=xyz.device)
    # Repeatable draws must depend on neither the rest of the batch nor the device, so the CPU
    # makes them. From pinned memory, their copy is queued like a kernel and nothing waits.
    times = torch.rand(1, xyz.shape[1], generator=generator, pin_memory=xyz.is_cuda)
    return times.to(xyz.device, non_blocking=True)


def _parents(level: Neighbourhood, kept: Tensor, fine: Tensor, coarse: Tensor) -> Tensor:
    if uses_triton(fine):  # Picking out the points that need a search would wait for the host.
        return nearest_rows(coarse, fine)
    # Nearly every point has a kept one among its neighbours, and the first such is the nearest.
    parents = ops.first_kept(level.neighbours, kept).view(len(fine), -1)
    for sample, found in enumerate(parents):
        missing = (found < 0).nonzero()[:, 0]
        nearest = ops.knn(coarse[sample], fine[sample, missing], 1)[0]
        found[missing] = nearest[:, 0] + sample * coarse.shape[1]
    return parents.view(-1, 1)
