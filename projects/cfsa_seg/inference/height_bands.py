"""Low, medium and high vegetation, from one learnt class and the height above the ground."""

import torch
from torch import Tensor, nn

from .. import asprs, ops

CODES = [asprs.LOW_VEGETATION, asprs.MEDIUM_VEGETATION]


class HeightBands(nn.Module):
    """Appends the classes `CODES` to a network's logits. Its high vegetation's score moves to them
    where a point is below the first or second of `limits`, over the nearest ground in its crop."""

    def __init__(self, network: nn.Module, codes: list[int], limits: list[float]) -> None:
        super().__init__()
        self.network, self.limits = network, limits
        self.ground, self.vegetation = codes.index(asprs.GROUND), codes.index(asprs.HIGH_VEGETATION)

    def forward(self, crop: Tensor) -> Tensor:
        logits, xyz = self.network(crop)[0].float(), crop[0, :, :3]
        scores, is_ground = logits[self.vegetation], logits.argmax(0) == self.ground
        heights = torch.full_like(scores, torch.inf)
        if is_ground.any():
            plan, above = xyz * xyz.new_tensor([1, 1, 0]), ~is_ground
            nearest = ops.knn(plan[is_ground], plan[above], 3)[0]
            heights[is_ground] = 0
            heights[above] = xyz[above, 2] - xyz[is_ground, 2][nearest].median(1).values
        band = torch.bucketize(heights, heights.new_tensor(self.limits), right=True)
        low, medium, high = (scores.masked_fill(band != i, -torch.inf) for i in range(3))
        return torch.stack(
            [*logits[: self.vegetation], high, *logits[self.vegetation + 1 :], low, medium]
        )[None]
