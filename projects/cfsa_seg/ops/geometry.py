"""Operators on the positions of each point's K neighbours. Positions take no gradient."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .cpu.geometry import SLOPE
from .dispatch import fused


@fused
def neighbour_offsets(xyz: Tensor, neighbours: Tensor) -> Tensor:
    """(N, K, 4): p_i - p_j and its length."""
    difference = (xyz[:, None] - xyz[neighbours]).detach()
    return torch.cat([difference, difference.norm(dim=-1, keepdim=True)], -1)


@fused
def offset_products(xyz: Tensor, offsets: Tensor) -> Tensor:
    """(8, 8) in float64: the sum of g gᵀ over all neighbours, with g = [offset, p_i, 1]."""
    point = F.pad(xyz.double(), (0, 1), value=1)
    rows = offsets.double().flatten(0, 1)
    mixed = offsets.double().sum(1).T @ point
    top = torch.cat([rows.T @ rows, mixed], 1)
    return torch.cat([top, torch.cat([mixed.T, offsets.shape[1] * point.T @ point], 1)])


def encode_geometry(xyz: Tensor, offsets: Tensor, weight: Tensor) -> Tensor:
    """(N, K, C): r = LeakyReLU(g W) for an (8, C) weight, with g = [offset, p_i, 1]."""
    shared = torch.addmm(weight[7], xyz, weight[4:7])
    return F.leaky_relu_(offsets @ weight[:4] + shared[:, None], SLOPE)


def moments(rows: Tensor, direction: Tensor) -> tuple[Tensor, Tensor]:
    """Σ_j x_j and Σ_j (x_j·u) x_j, each (N, C), of (N, K, C) rows."""
    return rows.sum(1), ((rows @ direction[:, None]) * rows).sum(1)


@fused
def encoded_moments(
    xyz: Tensor, offsets: Tensor, weight: Tensor, direction: Tensor
) -> tuple[Tensor, Tensor]:
    """The moments of the encoded geometry. The kernel never stores the encoding."""
    return moments(encode_geometry(xyz, offsets, weight), direction)
