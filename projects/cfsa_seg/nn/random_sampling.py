"""The papers' sampling."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .. import ops
from ..ops.dispatch import searches_on_host
from .pyramid import Neighbourhood, as_rows, nearest_rows
from .registry import register


@register
@dataclass
class RandomSampling:
    """Keeps points at random. A point's parent is the nearest that is kept.

    Args:
        sparse_bias: A point's chance to be kept goes with its spacing to this power. 0 is the
            papers' uniform sampling; above it, wires outlive the coarse levels.
    """

    sparse_bias: float = 0.0

    def __call__(
        self, level: Neighbourhood, spacing: Tensor, count: int, generator: torch.Generator | None
    ) -> tuple[Tensor, Tensor]:
        batch, size = spacing.shape
        times = _random_times(spacing, generator)  # The points with the earliest are kept.
        if self.sparse_bias:
            times = times / (spacing + 1e-12) ** self.sparse_bias
        kept = ops.smallest(times.expand(batch, -1), count)
        kept = as_rows(kept[..., None], size)[:, 0]
        return kept, _parents(level, kept, batch)


def _random_times(spacing: Tensor, generator: torch.Generator | None) -> Tensor:
    if generator is None:
        return torch.rand(spacing.shape, device=spacing.device)
    # Repeatable draws must depend on neither the rest of the batch nor the device, so the CPU
    # makes them. From pinned memory, their copy is queued like a kernel and nothing waits.
    times = torch.rand(1, spacing.shape[1], generator=generator, pin_memory=spacing.is_cuda)
    return times.to(spacing.device, non_blocking=True)


def _parents(level: Neighbourhood, kept: Tensor, batch: int) -> Tensor:
    fine = level.xyz.view(batch, -1, 3)
    coarse = level.xyz.index_select(0, kept).view(batch, -1, 3)
    if not searches_on_host(fine):  # Picking out the points that need a search would be a wait.
        return nearest_rows(coarse, fine, check_finite=False)
    # Nearly every point has a kept one among its neighbours, and the first such is the nearest.
    parents = ops.first_kept(level.neighbours, kept).view(batch, -1)
    for sample, found in enumerate(parents):
        missing = (found < 0).nonzero()[:, 0]
        nearest = ops.knn(coarse[sample], fine[sample, missing], 1)[0]
        found[missing] = nearest[:, 0] + sample * coarse.shape[1]
    return parents.view(-1, 1)
