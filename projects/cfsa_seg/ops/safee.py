"""Operators for SA-FEE and SA-FSP. The kernels store nothing for each neighbour.

`raw` is (D, N, K): D numbers about each neighbour, which take no gradient. `gains` is (D, N), and
nowhere zero. Together they give a neighbour's x = [raw ⊙ gains, 1].
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .dispatch import fused
from .geometry import SLOPE


def _affine(rows: Tensor, weight: Tensor) -> Tensor:
    return F.linear(rows, weight[:, :-1], weight[:, -1])


def _gained(raw: Tensor, gains: Tensor) -> Tensor:
    return (raw * gains[..., None]).permute(1, 2, 0)


@fused
def enhance(
    raw: Tensor, first: Tensor, second: Tensor, third: Tensor, mix: Tensor, attended: Tensor
) -> Tensor:
    """(H, N): the mean over j of LeakyReLU(mix [raw_j, 1, f_j] + attended Σ_j softmax_j(f) ⊙ f_j).

    f is `raw` after three layers of width H, each with its bias as its last column.
    """
    f = rows = raw.permute(1, 2, 0).contiguous()
    for weight in (first, second, third):
        f = F.leaky_relu(_affine(f, weight), SLOPE)
    for_raw, for_f = mix.split([first.shape[1], mix.shape[0]], 1)
    shared = F.linear((f.softmax(1) * f).sum(1), attended)
    mixed = _affine(rows, for_raw) + F.linear(f, for_f) + shared[:, None]
    return F.leaky_relu(mixed, SLOPE).mean(1).T


@fused
def gained_products(raw: Tensor, gains: Tensor) -> Tensor:
    """(D + 1, D + 1) in float64: the sum of x xᵀ over all neighbours."""
    rows = F.pad(_gained(raw, gains).flatten(0, 1), (0, 1), value=1).double()
    return rows.T @ rows


def encode_gained(raw: Tensor, gains: Tensor, weight: Tensor) -> Tensor:
    """(N, K, C): r = LeakyReLU(x W) for a (D + 1, C) weight."""
    return F.leaky_relu(_affine(_gained(raw, gains), weight.T), SLOPE)


@fused
def encoded_softmax_pool(raw: Tensor, gains: Tensor, weight: Tensor, score: Tensor) -> Tensor:
    """(N, C): encode, score and pool. Σ_j softmax_j(score r_j) ⊙ r_j, channel by channel."""
    rows = encode_gained(raw, gains, weight)
    return (torch.softmax(F.linear(rows, score), 1) * rows).sum(1)
