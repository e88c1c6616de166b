"""Poolings that weight each neighbour's channels by a softmax over the neighbours."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from .lce import Geometry, dense
from .mlp import MLP
from .registry import register
from .safee import GainedEncoding


def pool_groups(rows: Tensor, scores: Tensor, k: int) -> Tensor:
    """`softmax_pool` over each run of k rows."""
    runs = torch.arange(rows.shape[0], device=rows.device).view(-1, k)
    return ops.softmax_pool(rows, scores, runs)


@register
class AttentivePooling(nn.Module):
    """RandLA-Net's: x_j = [r_j, f_j], then MLP(Σ_j softmax_j(x_j W) ⊙ x_j)."""

    def __init__(self, channels: int, out_channels: int) -> None:
        super().__init__()
        self.score = nn.Linear(2 * channels, 2 * channels, bias=False)
        self.mlp = MLP(2 * channels, out_channels)

    def forward(self, geometry: Geometry, features: Tensor, neighbours: Tensor) -> Tensor:
        rows = torch.cat([dense(geometry), F.embedding(neighbours, features)], -1).flatten(0, 1)
        return self.mlp(pool_groups(rows, ops.linear(rows, self.score.weight), neighbours.shape[1]))


@register
class SAFSP(nn.Module):
    """Self-attentional feature-separated pooling (paper 2, section 2.3).

    MLP(Σ_j softmax_j(r_j Wr) ⊙ r_j + Σ_j softmax_j(f_j Wf) ⊙ f_j). The semantic scores depend on
    one point each, so they are computed before the gather.
    """

    def __init__(self, channels: int, out_channels: int) -> None:
        super().__init__()
        self.geometric_score = nn.Linear(channels, channels, bias=False)
        self.semantic_score = nn.Linear(channels, channels, bias=False)
        self.mlp = MLP(channels, out_channels)

    def forward(
        self, geometry: Geometry | GainedEncoding, features: Tensor, neighbours: Tensor
    ) -> Tensor:
        score = self.geometric_score.weight
        if isinstance(geometry, GainedEncoding):
            geometric = ops.encoded_softmax_pool(*geometry, score)
        else:
            rows = dense(geometry).flatten(0, 1)
            geometric = pool_groups(rows, ops.linear(rows, score), neighbours.shape[1])
        semantic_scores = ops.linear(features, self.semantic_score.weight)
        return self.mlp(geometric + ops.softmax_pool(features, semantic_scores, neighbours))
