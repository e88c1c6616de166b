"""Self-attentional feature extended expression (paper 2, eq. 1-8)."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .. import ops
from .mlp import MLP, batch_norm, folded_with_norm, takes_statistics
from .pyramid import Neighbourhood
from .registry import register


class GainedEncoding(NamedTuple):
    """An (N, K, C) encoding that is not computed yet, so that SA-FSP need never store it."""

    raw: Tensor  # (7, N, K)
    gains: Tensor  # (7, N)
    weight: Tensor  # (8, C), for [raw ⊙ gains, 1]


class Enhancement(nn.Module):
    """Eq. 6-8: (C, N, K) raw features to the (C, N) gains 1 + sigmoid(gate) that enhance them."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.norm = batch_norm(channels)  # Offsets grow a hundredfold from level to level.
        self.layers = nn.ModuleList(nn.Linear(n, hidden) for n in (channels, hidden, hidden))
        self.mix = nn.Linear(channels + 2 * hidden, hidden)
        self.gate = nn.Linear(hidden, channels)

    def forward(self, raw: Tensor) -> Tensor:
        hidden, channels = self.gate.in_features, self.gate.out_features
        products = None
        if takes_statistics(self.norm, raw[0]):
            products = ops.gained_products(raw, torch.ones_like(raw[..., 0]))
        identity = torch.eye(channels, dtype=self.mix.weight.dtype, device=raw.device)
        norm = folded_with_norm(identity, self.norm, products)

        def after_norm(weight: Tensor, bias: Tensor) -> Tensor:
            folded = (weight[:, None] * norm).sum(2)
            return torch.cat([folded[:, :-1], folded[:, -1:] + bias[:, None]], 1)

        layers: Any = list(self.layers)
        first = after_norm(layers[0].weight, layers[0].bias)
        later = (torch.cat([layer.weight, layer.bias[:, None]], 1) for layer in layers[1:])
        # f_att is the same for all neighbours, so its share of the MLP is computed once a point.
        w_raw, w_f, w_att = self.mix.weight.split([channels, hidden, hidden], 1)
        mix = torch.cat([after_norm(w_raw, self.mix.bias), w_f], 1)
        mixed = ops.enhance(raw, first, *later, mix, w_att)
        return 1 + torch.addmm(self.gate.bias[:, None], self.gate.weight, mixed).sigmoid()


@register
class SAFEE(nn.Module):
    """Spatial and orientation features, each enhanced, then one MLP for each stage.

    Every norm follows a linear map of seven numbers at most, and folds into the weights like LCE's.
    """

    def __init__(self, channels: int, stages: int = 2) -> None:
        super().__init__()
        hidden = max(channels // 4, 4)
        self.spatial, self.orientation = Enhancement(4, hidden), Enhancement(3, hidden)
        self.mlps = nn.ModuleList(MLP(7, channels) for _ in range(stages))

    def forward(self, level: Neighbourhood, computed: bool = True) -> list[Tensor | GainedEncoding]:
        # Contiguous, so that atan2 vectorises.
        dx, dy, dz, distance = level.offsets.movedim(-1, 0).contiguous().unbind()
        # atan2 is finite for the point itself, a duplicate and a vertical neighbour.
        raw = torch.stack([dx, dy, dz, distance, dz.atan2(dx.hypot(dy)), dy.atan2(dx), distance])
        mlps: Any = self.mlps
        with ops.full_precision(raw.device):
            gains = torch.cat([self.spatial(raw[:4]), self.orientation(raw[4:])])
            is_needed = any(takes_statistics(mlp.norm, distance) for mlp in mlps)
            products = ops.gained_products(raw, gains) if is_needed else None
            weights = [folded_with_norm(mlp.linear.weight.T, mlp.norm, products) for mlp in mlps]
        encoding = ops.encode_gained if computed else GainedEncoding
        return [encoding(raw, gains, weight) for weight in weights]
