"""Attention between two sets of points."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .cpu import functions
from .dispatch import kernels_enabled


def attention(queries: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
    """softmax(scale Q Kᵀ) V of (B, M, D) queries, (B, N, D) keys, and (B, N, C) values."""
    if not kernels_enabled():  # FLOP counters do not know the CPU's fused attention.
        return (queries * scale @ keys.mT).softmax(-1) @ values
    is_full = all(rows.dtype in (torch.float32, torch.float64) for rows in (queries, keys, values))
    # Prediction would not repay the compiling of our kernel.
    if queries.is_cpu and is_full and torch.is_grad_enabled():
        samples = zip(queries * scale, keys, values)
        return torch.stack([functions.attention(*sample) for sample in samples])
    one_head = queries[:, None], keys[:, None], values[:, None]
    return F.scaled_dot_product_attention(*one_head, scale=scale)[:, 0]
