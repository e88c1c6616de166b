"""Attention between two sets of points."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .cpu import functions
from .dispatch import autocasting, kernels_enabled


def attention(queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
    """softmax(scale Q Kᵀ) V of (B, M, D) queries, (B, N, D) keys, and (B, N, C) values."""
    if not kernels_enabled():  # FLOP counters do not know the CPU's fused attention.
        return (queries * scale @ keys.mT).softmax(-1) @ values
    # Prediction would not repay the compiling of our kernel.
    if queries.is_cpu and torch.is_grad_enabled() and not autocasting():
        samples = zip(queries * scale, keys.contiguous(), values.contiguous())
        return torch.stack([functions.attention(*sample) for sample in samples])
    heads = (rows[:, None] for rows in (queries, keys, values))
    return F.scaled_dot_product_attention(*heads, scale=scale)[:, 0]
