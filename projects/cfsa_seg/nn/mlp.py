"""The shared MLP of the papers: linear, batch norm, LeakyReLU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops


def batch_norm(channels: int) -> nn.BatchNorm1d:
    return nn.BatchNorm1d(channels, momentum=0.05)


def scale_and_shift(norm: nn.BatchNorm1d, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """Batch norm with the given statistics, as x * scale + shift."""
    scale = norm.weight * torch.rsqrt(variance + norm.eps)
    return scale, torch.addcmul(norm.bias, mean, scale, value=-1)


class MLP(nn.Module):
    """One layer on (N, C) rows."""

    def __init__(self, in_channels: int, out_channels: int, act: bool = True) -> None:
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels, bias=False)
        self.norm = batch_norm(out_channels)
        self.act = act

    def forward(self, rows: Tensor) -> Tensor:
        weight = self.linear.weight
        if self.norm.training or len(rows) < weight.shape[1]:
            return self.finish(ops.linear(rows, weight))
        # Folded anew on each call: a cache would miss weights that are swapped through `.data`.
        scale, shift = scale_and_shift(self.norm, self.norm.running_mean, self.norm.running_var)
        return ops.linear(rows, weight * scale[:, None], shift, self.act)

    def finish(self, projected: Tensor) -> Tensor:
        """All that follows the linear map."""
        norm = self.norm
        if len(projected) == 1:  # One row has no variance to learn from.
            rows = F.batch_norm(
                projected, norm.running_mean, norm.running_var, norm.weight, norm.bias
            )
        else:
            rows = norm(projected)
        return F.leaky_relu_(rows, ops.SLOPE) if self.act else rows
