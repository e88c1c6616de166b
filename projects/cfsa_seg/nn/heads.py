"""Heads, which turn the levels' features into (B, num_classes, N) logits."""

from collections.abc import Mapping
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from .decoder import Decoder
from .registry import register


class Head(nn.Module):
    """The base of every head. The plugin adds the losses."""

    labels_points = False  # Whether it has the `embed` and `classify` of a `PointHead`.

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        self.num_classes = num_classes


@register
class CFSAHead(Head):
    """RandLA-Net's: one label for each voxel. It takes the arguments of `Decoder`."""

    def __init__(self, num_classes: int, **arguments: Any) -> None:
        super().__init__(num_classes)
        self.decoder = Decoder(num_classes, **arguments)

    def forward(self, levels: Mapping[str, Any]) -> Tensor:
        return self.decoder(levels)


@register
class PointHead(Head):
    """One label for each raw point, so that grass and the ground below it can share a voxel.

    The decoder gives each voxel logits z and a hidden vector h. With d for a point's detail, which
    is how its position (in voxels) and its fields differ from its voxel's:

        logits = z + W_out LeakyReLU(h + W_detail d)
    """

    labels_points = True

    def __init__(
        self, num_classes: int, num_fields: int, hidden: int = 20, **arguments: Any
    ) -> None:
        super().__init__(num_classes)
        self.decoder = Decoder(num_classes + hidden, **arguments)
        self.detail = nn.Linear(3 + num_fields, hidden, bias=False)
        self.out = nn.Linear(hidden, num_classes, bias=False)

    def embed(self, levels: Mapping[str, Any]) -> Tensor:
        """(B, N, num_classes + hidden): z and h of each voxel."""
        return self.decoder(levels).mT

    def classify(self, embeddings: Tensor, details: Tensor | None = None) -> Tensor:
        """(P, num_classes) logits of points, given their voxels' embeddings and their details."""
        logits, hidden = embeddings[:, : self.num_classes], embeddings[:, self.num_classes :]
        if details is None:
            hidden = F.leaky_relu(hidden, ops.SLOPE)
        else:
            hidden = ops.linear(details, self.detail.weight, act=True, plus=hidden)
        return ops.linear(hidden, self.out.weight, plus=logits)

    def forward(self, levels: Mapping[str, Any]) -> Tensor:
        """The logits of a point in the middle of each voxel."""
        embeddings = self.embed(levels)
        return self.classify(embeddings.flatten(0, 1)).unflatten(0, embeddings.shape[:2]).mT
