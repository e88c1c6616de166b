"""The network's parts in mmdet3d's registry, and the losses that make a head trainable."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from ..nn import Head, registry
from .losses import WeightedCrossEntropy

_OPENMMLAB = ('mmengine', 'mmcv', 'mmdet', 'mmdet3d')


class HeadTraining(Head):
    """What a segmentor asks of a decode head. Each of our heads is registered with it mixed in.

    Args:
        loss_decode: One loss or several. Each gets the (P, C) logits and (P,) labels of the
            labelled points alone.
        label_sets: Label `num_classes + i` means "one of the classes `label_sets[i]`". Only
            `WeightedCrossEntropy` learns from such points. Any higher label is ignored.
        ignore_index: One more label to ignore.
    """

    def __init__(
        self,
        loss_decode: dict | Sequence[dict] | None = None,
        label_sets: Sequence[Sequence[int]] = (),
        ignore_index: int = -1,
        **arguments: Any,
    ) -> None:
        super().__init__(**arguments)
        self.ignore_index = ignore_index
        configs = loss_decode or {'type': 'WeightedCrossEntropy'}
        self.losses = nn.ModuleList(
            map(MODELS.build, [configs] if isinstance(configs, dict) else configs)
        )
        members = torch.eye(self.num_classes + len(label_sets), self.num_classes, dtype=torch.bool)
        for row, classes in zip(members[self.num_classes :], label_sets):
            row[list(classes)] = True
        self.members: Tensor
        self.register_buffer('members', members, persistent=False)

    def predict(self, features: Mapping[str, Any], metas: list, test_cfg: Any) -> Tensor:
        return self(features)

    def _point_logits(self: Any, features: Mapping[str, Any], samples: list) -> Tensor:
        if not self.labels_points:
            return self(features).mT.flatten(0, 1)
        details = torch.cat([sample.gt_pts_seg.details for sample in samples])
        return self.classify(self.embed(features).flatten(0, 1), details)

    def loss(self, features: Mapping[str, Any], samples: list, train_cfg: Any) -> dict[str, Tensor]:
        logits = self._point_logits(features, samples).float()
        labels = torch.cat([sample.gt_pts_seg.pts_semantic_mask for sample in samples]).long()
        losses = {}
        for number, loss in enumerate(self.losses):
            takes_sets = isinstance(loss, WeightedCrossEntropy)
            limit = len(self.members) if takes_sets else self.num_classes
            is_labelled = (labels >= 0) & (labels < limit) & (labels != self.ignore_index)
            rows = is_labelled.nonzero()[:, 0]
            name = f'loss_{number}' if number else 'loss_sem_seg'
            if not len(rows):  # Stock losses give NaN or an empty tensor here.
                losses[name] = logits.sum() * 0
                continue
            # LovaszLoss fails on a single point unless its own filter is off.
            extra = {'members': self.members} if takes_sets else {'ignore_index': None}
            losses[name] = loss(logits.index_select(0, rows), labels[rows], **extra)
        return losses


def _offer_to_mmdet3d(part: type) -> None:
    if issubclass(part, Head):
        part = type(part.__name__, (HeadTraining, part), {'__doc__': part.__doc__})
    MODELS.register_module(module=part)


def _users_own(name: str) -> type | None:
    """Never a stock module: some run code or fetch files by arguments that a model file gives."""
    part = MODELS.get(name) if name.isidentifier() else None
    is_stock = part is not None and part.__module__.partition('.')[0] in _OPENMMLAB
    return None if is_stock else part


for _part in registry.PARTS.values():
    _offer_to_mmdet3d(_part)
registry.listeners.append(_offer_to_mmdet3d)
registry.other_registries.append(_users_own)
