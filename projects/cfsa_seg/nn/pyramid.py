"""The levels of points that the network works on, and the neighbours that it needs at each."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from .. import ops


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
    parents: list[Tensor]  # (B * n, 1) the row of the next level that each row takes features from

    def add(self, level: Neighbourhood, kept: Tensor, parents: Tensor) -> None:
        """Complete the last level, and start the next."""
        self.neighbourhoods.append(level)
        self.kept.append(kept)
        self.parents.append(parents)
        self.xyz.append(level.xyz.index_select(0, kept).view(self.xyz[0].shape[0], -1, 3))


class Sampling(Protocol):
    def __call__(
        self, level: Neighbourhood, spacing: Tensor, count: int, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor]:
        """Keep `count` points of each sample. Returns a `Pyramid`'s `kept` and `parents`.

        `spacing` is (B, n): each point's distance to its last neighbour. Any random numbers
        must come from `generator`, if there is one.
        """


def as_rows(indices: Tensor, points_per_sample: int) -> Tensor:
    """(B, n, K) indices within each sample, as (B * n, K) rows of the whole batch."""
    if len(indices) > 1:
        starts = torch.arange(len(indices), device=indices.device) * points_per_sample
        indices = indices + starts[:, None, None]
    return indices.flatten(0, 1)


def nearest_rows(coarse: Tensor, fine: Tensor, check_finite: bool = True) -> Tensor:
    """(B * n, 1): for each fine point, the nearest coarse row of its sample."""
    return as_rows(ops.knn(coarse, fine, 1, check_finite)[0], coarse.shape[1])


@torch.no_grad()
def build_pyramid(
    xyz: Tensor, ratios: Sequence[int], k: int, sampling: Sampling, repeatable: bool
) -> Pyramid:
    """Sample (B, N, 3) points level by level. If `repeatable`, with the same draws every time."""
    pyramid = Pyramid([xyz], [], [], [])
    generator = torch.Generator().manual_seed(0) if repeatable else None
    for ratio in ratios:
        points, count = pyramid.xyz[-1], pyramid.xyz[-1].shape[1]
        indices, distances = ops.knn(points, points, k, check_finite=points is xyz)
        level = Neighbourhood(points.reshape(-1, 3), as_rows(indices, count))
        pyramid.add(level, *sampling(level, distances[..., -1], max(count // ratio, 1), generator))
    return pyramid
