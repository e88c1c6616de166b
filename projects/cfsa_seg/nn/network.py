"""The whole network: a backbone, an optional neck and a head."""

from typing import Any

from torch import Tensor, nn

from .indices import Indices
from .levels import Levels
from .registry import PartConfig, build, find


class Network(nn.Module):
    """(B, N, 3 + num_fields) points to (B, num_classes, N) logits.

    Each part is told its `in_channels`, and tells the next its `out_channels`. The attributes have
    the names of mmdet3d's segmentors, so a weight has one name in checkpoints and model files.
    """

    def __init__(
        self,
        backbone: PartConfig,
        neck: PartConfig | None,
        head: PartConfig,
        *,
        num_fields: int,
        num_classes: int,
    ) -> None:
        super().__init__()
        backbone = {**backbone, 'in_channels': 3 + num_fields}
        self.backbone = build(backbone)
        self.neck, channels = None, self.backbone.out_channels
        if neck is not None:
            neck = {**neck, 'in_channels': channels}
            self.neck = build(neck)
            channels = self.neck.out_channels
        head = {**head, 'in_channels': channels, 'num_classes': num_classes}
        if getattr(find(head['type']), 'labels_points', False):
            head['num_fields'] = num_fields
        self.decode_head = build(head)
        self.sized_parts: dict[str, Any] = {'backbone': backbone, 'neck': neck, 'decode_head': head}

    def extract_feat(self, points: Tensor, indices: Indices | None = None) -> Levels:
        levels = self.backbone(points) if indices is None else self.backbone(points, indices)
        return levels if self.neck is None else self.neck(levels)

    def forward(self, points: Tensor, indices: Indices | None = None) -> Tensor:
        """`indices` are those of `backbone.find_indices`, if the search has been done already."""
        return self.decode_head(self.extract_feat(points, indices))
