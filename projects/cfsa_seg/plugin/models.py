"""The network's parts in mmdet3d's registry, and the head that joins the decoder to its losses."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from ..nn import HFF, Decoder, Encoder
from ..nn.encoder import Part
from ..nn.network import PARTS
from .losses import WeightedCrossEntropy

for _part in (HFF, *PARTS.values()):
    MODELS.register_module(module=_part)


def _builder(config: dict) -> Part:
    return lambda **sizes: MODELS.build({**config, **sizes})


@MODELS.register_module()
class CFSABackbone(Encoder):
    """`Encoder`, with `encoding` and `pooling` given as configs of any registered module."""

    def __init__(self, **arguments: Any) -> None:
        for role in {'encoding', 'pooling'} & arguments.keys():
            arguments[role] = _builder(arguments[role])
        super().__init__(**arguments)


@MODELS.register_module()
class CFSAHead(nn.Module):
    """`Decoder` as a decode head.

    Args:
        loss_decode: One loss or several. Each gets the (P, C) logits and (P,) labels of the
            labelled points alone.
        label_sets: Label `num_classes + i` means "one of the classes `label_sets[i]`". Only
            `WeightedCrossEntropy` learns from such points. Any higher label is ignored.
        ignore_index: One more label to ignore.
    """

    def __init__(
        self,
        num_classes: int,
        loss_decode: dict | Sequence[dict] | None = None,
        label_sets: Sequence[Sequence[int]] = (),
        ignore_index: int = -1,
        **arguments: Any,
    ) -> None:
        super().__init__()
        self.num_classes, self.ignore_index = num_classes, ignore_index
        self.decoder = Decoder(num_classes, **arguments)
        configs = loss_decode or {'type': 'WeightedCrossEntropy'}
        self.losses = nn.ModuleList(
            map(MODELS.build, [configs] if isinstance(configs, dict) else configs)
        )
        members = torch.eye(num_classes + len(label_sets), num_classes, dtype=torch.bool)
        for row, classes in zip(members[num_classes:], label_sets):
            row[list(classes)] = True
        self.members: Tensor
        self.register_buffer('members', members, persistent=False)

    def forward(self, features: Mapping[str, Any]) -> Tensor:
        return self.decoder(features)

    def predict(self, features: Mapping[str, Any], metas: list, test_cfg: Any) -> Tensor:
        return self(features)

    def loss(self, features: Mapping[str, Any], samples: list, train_cfg: Any) -> dict[str, Tensor]:
        logits = self(features).mT.flatten(0, 1).float()
        labels = torch.cat([sample.gt_pts_seg.pts_semantic_mask for sample in samples]).long()
        losses = {}
        for number, loss in enumerate(self.losses):
            takes_sets = isinstance(loss, WeightedCrossEntropy)
            limit = len(self.members) if takes_sets else self.num_classes
            rows = ((labels >= 0) & (labels < limit) & (labels != self.ignore_index)).nonzero()[
                :, 0
            ]
            name = f'loss_{number}' if number else 'loss_sem_seg'
            if not len(rows):  # Stock losses give NaN or an empty tensor here.
                losses[name] = logits.sum() * 0
                continue
            # LovaszLoss fails on a single point unless its own filter is off.
            extra = {'members': self.members} if takes_sets else {'ignore_index': None}
            losses[name] = loss(logits.index_select(0, rows), labels[rows], **extra)
        return losses
