"""Training on from a model without forgetting what it knew.

Three things hold it. Wherever the labels do not contradict the starting model, its answers are a
target too. The norms keep their statistics. And the weights decay towards the start's, not to zero,
which bounds how far even a long run can move them.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from mmdet3d.registry import HOOKS, MODELS
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from torch import Tensor

from ..model import ModelSpec, load_model
from .losses import _FREQUENCY_FLOOR, _IMPOSSIBLE, WeightedCrossEntropy

_TEMPERATURE = 4.0  # Softened answers also say how sure the start is, and of what else it thinks.
_HEAD_START = 1.0  # In logits, of a class over its new twin: at first no answer changes.
_NEW_CLASS_GAIN = 30  # On the steps of a new class's own weights, which have all to learn.
# Generated scenes count less against a new class than the patch does: they may hold its like.
_AGAINST_SPREADING = 0.5


@MODELS.register_module()
class RehearsingLoss(WeightedCrossEntropy):
    """`WeightedCrossEntropy`, plus `rehearsal` * T^2 * KL(q || p).

    q and p are the start's and the model's probabilities at the temperature T, among the start's
    classes. Where the start is wrong, they are among those that the label allows, so the term is
    left out unless the label is a set. `AdaptingHook` gives it the start's logits before each step.

    Points with the label `generated` have only that term, and one against new classes.
    """

    start_logits: Tensor  # (P, C), of the labelled points.
    is_old: Tensor  # (C,)

    def __init__(self, rehearsal: float, generated: int, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.rehearsal, self.generated = rehearsal, generated

    def forward(self, logits: Tensor, labels: Tensor, members: Tensor) -> Tensor:  # type: ignore[override]
        is_generated = labels == self.generated
        learning = super().forward(logits[~is_generated], labels[~is_generated], members)
        log_old = logits[is_generated].log_softmax(1)[:, self.is_old].logsumexp(1)
        spreading = -log_old.sum() / max(len(log_old), 1)
        forgetting = self._forgetting(logits, members[labels], is_set=labels >= logits.shape[1])
        return learning + _AGAINST_SPREADING * spreading + self.rehearsal * forgetting

    def _forgetting(self, logits: Tensor, allowed: Tensor, is_set: Tensor) -> Tensor:
        is_right = allowed.gather(1, self.start_logits.argmax(1, keepdim=True))
        rows = is_right[:, 0] | is_set
        ruled_out = ~((allowed | is_right) & self.is_old)[rows]
        log_q, log_p = (
            (each[rows] / _TEMPERATURE).masked_fill(ruled_out, _IMPOSSIBLE).log_softmax(1)
            for each in (self.start_logits, logits)
        )
        divergences = (log_q.exp() * (log_q - log_p)).sum(1)
        # Wires are few, and must be kept as well as the ground.
        answers = log_q.argmax(1)
        shares = torch.bincount(answers)[answers] / len(answers)
        weights = (shares + _FREQUENCY_FLOOR) ** -0.5
        return _TEMPERATURE**2 * (divergences * weights).sum() / weights.sum().clamp(min=1e-6)


@HOOKS.register_module()
class AdaptingHook(Hook):
    """For a `CFSASegmentor` with the parts of the model file `start`, and one `RehearsingLoss`.

    Args:
        successors: For each class of the start, the class that it becomes.
        parents: For each class, the start's class whose weights it begins with.
        pull: The decay towards the start, as AdamW's `weight_decay` is towards zero.
    """

    def __init__(
        self, start: str, successors: Sequence[int], parents: Sequence[int], pull: float
    ) -> None:
        self.path, self.pull = Path(start), pull
        self.successors, self.parents = list(successors), list(parents)

    def before_train(self, runner: Any) -> None:
        self.model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        self.device = next(self.model.parameters()).device
        spec, start = load_model(self.path)
        self.start = start.to(self.device)
        [self.loss] = self.model.decode_head.losses
        is_old = [index in self.successors for index in range(len(self.parents))]
        self.new = [index for index, old in enumerate(is_old) if not old]
        self.loss.is_old = torch.tensor(is_old, device=self.device)

        weights, by_class = self.start.state_dict(), _weights_by_class(spec)
        for name in by_class:
            weights[name] = self._for_new_classes(weights[name])
        if runner.iter == 0:  # Otherwise the run is resumed.
            self.model.load_state_dict(weights)
        own = dict(self.model.named_parameters())
        self.anchors = [(weight, weights[name]) for name, weight in own.items()]
        self.by_class = [weight for name, weight in own.items() if name in by_class]

    def _for_new_classes(self, weight: Tensor) -> Tensor:
        """The classes' rows come first. A `PointHead` has those of its hidden vector after them."""
        rows = weight[self.parents]
        if weight.dim() == 1:
            rows[self.new] -= _HEAD_START
        return torch.cat([rows, weight[len(self.successors) :]])

    @torch.no_grad()
    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        self.model.eval()  # The statistics of one patch would not suit other places.
        self.rows_before = [weight[self.new] for weight in self.by_class]
        logits = self._logits_of_start(torch.stack(data_batch['inputs']['points']).to(self.device))
        merged = [
            logits[:, [successor == index for successor in self.successors]].logsumexp(1)
            for index in range(len(self.parents))
        ]
        samples = data_batch['data_samples']
        labels = torch.cat([sample.gt_pts_seg.pts_semantic_mask for sample in samples])
        self.loss.start_logits = torch.stack(merged, 1)[labels.to(self.device) >= 0]

    def _logits_of_start(self, points: Tensor) -> Tensor:
        head: Any = self.start.decode_head
        if not head.labels_points:
            return self.start(points).mT.flatten(0, 1)
        voxels, details = points.chunk(2, dim=2)
        embeddings = head.embed(self.start.extract_feat(voxels.contiguous()))
        return head.classify(embeddings.flatten(0, 1), details.flatten(0, 1))

    @torch.no_grad()
    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        rate = runner.optim_wrapper.param_groups[0]['lr']
        new_rows = [
            before + _NEW_CLASS_GAIN * (weight[self.new] - before)
            for weight, before in zip(self.by_class, self.rows_before)
        ]
        for weight, anchor in self.anchors:
            weight.lerp_(anchor, rate * self.pull)
        for weight, rows in zip(self.by_class, new_rows):  # Nothing holds them to their twin.
            weight[self.new] = rows


def _weights_by_class(spec: ModelSpec) -> set[str]:
    """The names of the weights that have a row for each class, whatever the head."""
    wider = replace(spec, codes=[*spec.codes, 0], names=[*spec.names, ''])
    with torch.device('meta'):
        weights, wider_weights = spec.build().state_dict(), wider.build().state_dict()
    return {name for name in weights if weights[name].shape != wider_weights[name].shape}
