"""The papers' loss."""

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

_FREQUENCY_FLOOR = 0.02  # RandLA-Net's. It caps the weight of a very rare class.
_IMPOSSIBLE = -1e4  # A log probability. With -inf, an empty row would give NaN gradients.


@MODELS.register_module()
class WeightedCrossEntropy(nn.Module):
    """Cross-entropy in which a point counts (1 / (frequency of its label + 0.02)) ** power.

    The frequencies are those of all labels seen so far, so no pass over the data is needed and
    they cannot go stale. Labels past the last class are ignored, unless `members` has a row for
    them: then the loss is that of the summed probability of the row's classes.
    """

    def __init__(
        self, power: float = 1.0, smoothing: float = 0.0, loss_weight: float = 1.0
    ) -> None:
        super().__init__()
        self.power, self.smoothing, self.loss_weight = power, smoothing, loss_weight
        self.counts: Tensor | int = 0

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        members: Tensor | None = None,
        ignore_index: int | None = None,
    ) -> Tensor:
        """Takes (P, C) logits and (P,) labels, or (B, C, N) and (B, N) as stock heads give them."""
        # Classes first: PyTorch's softmax is slow over a short last axis.
        log_p = logits.transpose(0, 1).flatten(1).float().contiguous().log_softmax(0)
        labels, kinds = labels.flatten(), len(log_p if members is None else members)
        known = (labels >= 0) & (labels < kinds)
        if ignore_index is not None:
            known &= labels != ignore_index
        # No weights in `bincount`: with them it raises on CUDA in deterministic mode.
        self.counts = self.counts + torch.bincount(labels[known], minlength=kinds).double()
        labels = labels.where(known, 0)
        frequencies = self.counts / self.counts.sum().clamp(min=1)
        weights = ((frequencies + _FREQUENCY_FLOOR) ** -self.power).float()[labels] * known
        if members is None or kinds == len(log_p):
            losses = -log_p.gather(0, labels[None])[0]
        else:
            losses = -log_p.masked_fill(~members.T[:, labels], _IMPOSSIBLE).logsumexp(0)
        if self.smoothing:
            losses = torch.lerp(losses, -log_p.mean(0), self.smoothing)
        total_weight = weights.sum().clamp(min=1e-6)  # Zero if no label is known.
        return self.loss_weight * (losses * weights).sum() / total_weight
