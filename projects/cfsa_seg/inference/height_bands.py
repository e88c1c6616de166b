"""Low, medium and high vegetation, from one learnt class and the height above the ground."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .. import asprs, ops

CODES = [asprs.LOW_VEGETATION, asprs.MEDIUM_VEGETATION]
_WITHOUT_GROUND = 100.0  # Metres: where a crop has no ground, all its vegetation is high.


class HeightBands:
    """Adds the classes `CODES` after a model's own `codes`. `limits` are their tops in metres."""

    def __init__(self, codes: Sequence[int], limits: Sequence[float]) -> None:
        self.limits = limits
        self.ground, self.vegetation = codes.index(asprs.GROUND), codes.index(asprs.HIGH_VEGETATION)
        self._classes = np.array([len(codes), len(codes) + 1, self.vegetation])  # From low to high.

    def heights(self, xyz: Tensor, probabilities: Tensor) -> Tensor:
        """(N,): each voxel's height over the median of the three nearest that are ground."""
        is_ground = probabilities.max(0).indices == self.ground
        if not is_ground.any():
            return xyz.new_full((len(xyz),), _WITHOUT_GROUND)
        plan, above = xyz * xyz.new_tensor([1, 1, 0]), ~is_ground
        nearest = ops.knn(plan[is_ground], plan[above], 3)[0]
        a, b, c = xyz[is_ground, 2][nearest].T
        heights = xyz.new_zeros(len(xyz))
        heights[above] = xyz[above, 2] - c.clamp(a.minimum(b), a.maximum(b))
        return heights

    def split(self, probabilities: Tensor, heights: Tensor) -> Tensor:
        """(C, N) to (C + 2, N): vegetation's probability moves to the band of its height."""
        is_low, is_high = heights < self.limits[0], heights >= self.limits[1]
        vegetation = probabilities[self.vegetation]
        lower_bands = torch.stack([vegetation * is_low, vegetation * ~(is_low | is_high)])
        split = torch.cat([probabilities, lower_bands])
        split[self.vegetation] *= is_high
        return split

    def split_again(self, answers: np.ndarray, heights: np.ndarray) -> None:
        """Move a `Labeller`'s rows to the bands of other `heights`, where those are known."""
        rows = np.flatnonzero(np.isfinite(heights))
        bands = self._classes[np.digitize(heights[rows], self.limits)]
        is_vegetation = np.isin(answers['label'][rows], self._classes)
        answers['label'][rows[is_vegetation]] = bands[is_vegetation]
        if 'probabilities' in (answers.dtype.names or ()):
            shares, of_bands = answers['probabilities'], np.ix_(rows, self._classes)
            vegetation = shares[of_bands].sum(axis=1)
            shares[of_bands] = 0
            shares[rows, bands] = vegetation
