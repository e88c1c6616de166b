"""Batch statistics over all ranks, for norms that `--sync_bn` has converted."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn


def sharing_group(norm: nn.Module) -> Any:
    """The process group whose ranks pool this norm's statistics, or None if it works alone."""
    if not (norm.training and dist.is_available() and dist.is_initialized()):
        return None
    if isinstance(norm, nn.SyncBatchNorm):
        group = norm.process_group or dist.group.WORLD
    else:
        group = getattr(norm, 'group', None)  # mmcv's SyncBatchNorm has one.
    return group if group is not None and dist.get_world_size(group) > 1 else None


class SumOverRanks(torch.autograd.Function):
    """Every rank's loss depends on the sum, so its gradient is summed over the ranks too."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, group: Any) -> Tensor:
        ctx.group = group
        total = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total, group=group)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return SumOverRanks.apply(grad, ctx.group), None


def pooled_statistics(rows: Tensor, group: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, variance and count of all ranks' (N, C) rows, in float64 lest they cancel."""
    rows = rows.double()
    counts = rows.new_full(rows.shape[1:], len(rows))
    own = torch.stack([rows.sum(0), rows.square().sum(0), counts])
    sums, squares, counts = SumOverRanks.apply(own, group)
    mean = sums / counts
    return mean, (squares / counts - mean.square()).clamp(min=0), counts[0].detach()
