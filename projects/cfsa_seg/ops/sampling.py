"""Operators that choose a level's points and link the levels."""

import torch
from torch import Tensor

from .dispatch import fused


@fused
def smallest(keys: Tensor, count: int) -> Tensor:
    """(B, count): where each row's smallest keys are, in rising order of position."""
    return keys.argsort(dim=1, stable=True)[:, :count].sort(1).values


@fused
def first_kept(neighbours: Tensor, kept: Tensor) -> Tensor:
    """(N,): the place in `kept` of each list's first kept row, or -1 if it has none."""
    places = neighbours.new_full((len(neighbours),), -1)
    places[kept] = torch.arange(len(kept), device=kept.device)
    listed = places[neighbours]
    return listed.gather(1, (listed >= 0).byte().argmax(1, keepdim=True))[:, 0]
