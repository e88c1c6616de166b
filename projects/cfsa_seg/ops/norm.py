"""Batch norm in training, with its activation."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .dispatch import fused


@fused
def batch_norm_act(
    rows: Tensor, weight: Tensor, bias: Tensor, eps: float, slope: float
) -> tuple[Tensor, Tensor, Tensor]:
    """LeakyReLU of (N, C) rows normalised by their own statistics, and their mean and variance."""
    variance, mean = torch.var_mean(rows.detach(), 0, correction=0)
    normalised = F.batch_norm(rows, None, None, weight, bias, training=True, eps=eps)
    return F.leaky_relu(normalised, slope), mean, variance
