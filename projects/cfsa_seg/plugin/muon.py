"""Muon (Jordan et al., 2024) for a network's matrices, with AdamW for its other weights.

PyTorch has Muon only from 2.9, and only for matrices, while mmengine builds one optimiser.
"""

from collections import defaultdict
from typing import Any

import torch
from mmdet3d.registry import OPTIMIZERS
from torch import Tensor

_NARROWEST = 16  # A narrower matrix reads raw inputs or gives logits, and does better with AdamW.
_MOMENTUM = 0.95
_ADAM_RMS = 0.2  # The usual size of AdamW's update, which ours takes so that they share a rate.
# The published Newton-Schulz polynomial. Five rounds bring every singular value near 1.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.7750, 2.0315), 5


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Takes AdamW's arguments. A matrix moves along its orthogonalised Nesterov momentum."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group['params']:
                is_matrix = weight.dim() == 2 and min(weight.shape) >= _NARROWEST
                if is_matrix and weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for shape, weights in by_shape.items():
                ahead = torch.stack([self._ahead(weight) for weight in weights])
                directions = orthogonalised(_in_fastest_precision(ahead))
                for weight, direction in zip(weights, directions):
                    weight.mul_(1 - group['lr'] * group['weight_decay'])
                    weight.add_(direction, alpha=-group['lr'] * _ADAM_RMS * max(shape) ** 0.5)
                    weight.grad = None  # So AdamW passes over it.
        return super().step(closure)

    def _ahead(self, weight: Any) -> Tensor:
        state = self.state[weight]
        if not state:  # AdamW expects a `step` in each state that it loads.
            state.update(momentum=torch.zeros_like(weight), step=torch.tensor(0.0))
        state['momentum'].lerp_(weight.grad, 1 - _MOMENTUM)
        return weight.grad.lerp(state['momentum'], _MOMENTUM)


def _in_fastest_precision(matrices: Tensor) -> Tensor:
    """The rounds correct each other's rounding, so bfloat16 will do where the hardware has it."""
    if matrices.is_cuda:
        is_fast = torch.cuda.get_device_capability(matrices.device) >= (8, 0)
    else:
        has_onednn = torch.backends.mkldnn.is_available()
        is_fast = has_onednn and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return matrices.bfloat16() if is_fast else matrices


def orthogonalised(matrices: Tensor) -> Tensor:
    """About U Vᵀ, for each U S Vᵀ of a batch."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = _POLYNOMIAL
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(_ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
