"""Operators that reduce (M, C) rows over (N, K) lists of neighbours to (N, C)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .dispatch import fused, tracing


@fused
def neighbour_sum(rows: Tensor, neighbours: Tensor) -> Tensor:
    if tracing():  # ONNX has no bag, and would get a loop over the points.
        return F.embedding(neighbours, rows).sum(1)
    return F.embedding_bag(neighbours, rows, mode='sum')


@fused
def neighbour_max(rows: Tensor, neighbours: Tensor) -> Tensor:
    # In deterministic mode, the bag's gradient would raise on CUDA.
    if tracing() or torch.are_deterministic_algorithms_enabled():
        return F.embedding(neighbours, rows).max(1).values
    return F.embedding_bag(neighbours, rows, mode='max')


@fused
def gathered_moments(rows: Tensor, neighbours: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
    """Σ_j x_j and Σ_j (x_j·u) x_j over each list."""
    weighted = (rows @ direction[:, None]) * rows
    return neighbour_sum(rows, neighbours), neighbour_sum(weighted, neighbours)


@fused
def softmax_pool(rows: Tensor, scores: Tensor, neighbours: Tensor) -> Tensor:
    """Σ_j softmax_j(score_j) ⊙ x_j over each list, channel by channel."""
    return (F.embedding(neighbours, scores).softmax(1) * F.embedding(neighbours, rows)).sum(1)


@fused
def gate(values: Tensor, logits: Tensor, residual: Tensor) -> Tensor:
    """values ⊙ softmax(logits) + residual, with the softmax over channels."""
    return values * logits.softmax(-1) + residual
