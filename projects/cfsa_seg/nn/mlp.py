"""The shared MLP of the papers: linear, batch norm, LeakyReLU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from .sync_norm import SumOverRanks, pooled_statistics, sharing_group

BatchNorm = Any  # nn.BatchNorm1d, or what a conversion to SyncBatchNorm has put in its place.


def batch_norm(channels: int) -> BatchNorm:
    return nn.BatchNorm1d(channels, momentum=0.05)


def scale_and_shift(norm: BatchNorm, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """Batch norm with the given statistics, as x * scale + shift."""
    scale = norm.weight * torch.rsqrt(variance + norm.eps)
    return scale, torch.addcmul(norm.bias, mean, scale, value=-1)


def running_scale_and_shift(norm: BatchNorm) -> tuple[Tensor, Tensor]:
    return scale_and_shift(norm, norm.running_mean, norm.running_var)


@torch.no_grad()
def track(norm: BatchNorm, mean: Tensor, variance: Tensor, count: int | Tensor) -> None:
    """Update the running statistics as the module itself would."""
    norm.num_batches_tracked += 1
    momentum = 1 / int(norm.num_batches_tracked) if norm.momentum is None else norm.momentum
    norm.running_mean.lerp_(mean, momentum)
    norm.running_var.lerp_(variance * (count / (count - 1)), momentum)


def takes_statistics(norm: BatchNorm, samples: Tensor) -> bool:
    """Whether it learns from a batch with as many samples. A single one has no variance."""
    return norm.training and (sharing_group(norm) is not None or samples.numel() > 1)


def folded_with_norm(weight: Tensor, norm: BatchNorm, products: Tensor | None) -> Tensor:
    """The (D + 1, C) weight that maps g = [x, 1] to norm(x W), for a (D, C) weight.

    `products` is the batch's sum of g gᵀ in float64, if the norm `takes_statistics`.
    """
    mean, variance = norm.running_mean, norm.running_var
    if norm.training and products is not None:
        group = sharing_group(norm)
        sums = products if group is None else SumOverRanks.apply(products, group)
        count = sums[-1, -1]
        centre = sums[-1, :-1] / count
        covariance = sums[:-1, :-1] / count - torch.outer(centre, centre)
        mean = (centre @ weight.double()).to(weight.dtype)
        variance = (covariance @ weight.double() * weight).sum(0).clamp(min=0).to(weight.dtype)
        track(norm, mean, variance, count)
    scale, shift = scale_and_shift(norm, mean, variance)
    return torch.cat([weight * scale, shift[None]])


def normalise(norm: BatchNorm, rows: Tensor, act: bool) -> Tensor:
    """Batch norm, then LeakyReLU if `act`."""
    group = sharing_group(norm)
    if group is not None and rows.is_cpu:  # SyncBatchNorm itself runs only on GPUs.
        mean, variance, count = pooled_statistics(rows, group)
        mean, variance = mean.to(norm.weight.dtype), variance.to(norm.weight.dtype)
        track(norm, mean, variance, count)
        out = (rows - mean) * (norm.weight * torch.rsqrt(variance + norm.eps)) + norm.bias
    elif norm.training and group is None and len(rows) == 1:  # No variance to learn from.
        out = F.batch_norm(rows, norm.running_mean, norm.running_var, norm.weight, norm.bias)
    elif norm.training and rows.is_cpu:
        out, mean, variance = ops.batch_norm_act(
            rows, norm.weight, norm.bias, norm.eps, ops.SLOPE if act else 1.0
        )
        track(norm, mean, variance, len(rows))
        return out
    else:
        out = norm(rows)
    return F.leaky_relu_(out, ops.SLOPE) if act else out


class MLP(nn.Module):
    """One layer on (N, C) rows."""

    def __init__(self, in_channels: int, out_channels: int, act: bool = True) -> None:
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels, bias=False)
        self.norm = batch_norm(out_channels)
        self.act = act

    def forward(self, rows: Tensor, residual: Tensor | None = None) -> Tensor:
        """A `residual` is added to the result."""
        if self.norm.training or (not ops.tracing() and len(rows) < self.linear.in_features):
            out = normalise(self.norm, ops.linear(rows, self.linear.weight), self.act)
        elif self.act:
            out = ops.linear(rows, *self.folded(), act=True)
        else:
            return ops.linear(rows, *self.folded(), plus=residual)
        return out if residual is None else residual + out

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that also do the norm's work in evaluation.

        Made anew on each call: a cache would miss weights that are swapped through `.data`.
        """
        scale, shift = running_scale_and_shift(self.norm)
        return self.linear.weight * scale[:, None], shift
