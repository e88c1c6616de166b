"""What is kept of each crop's voxels, and how raw points get their probabilities from it.

Crops overlap, so what is kept must be something that can be averaged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..scenes.subsample import RawPoints
from .height_bands import CODES, HeightBands

Convert = Callable[[np.ndarray], np.ndarray]  # From (C, N) probabilities to a result for each.


@dataclass
class VoxelReadout:
    """Each point takes its voxel's probabilities."""

    network: Callable[[Tensor], Tensor]  # (1, N, 3 + F) to (1, C, N) logits, in evaluation mode
    learnt_classes: int
    bands: HeightBands | None = None

    @property
    def num_classes(self) -> int:
        return self.learnt_classes + (len(CODES) if self.bands else 0)

    @property
    def width(self) -> int:
        """The numbers that are kept of a voxel."""
        return self.num_classes

    def of_crop(self, crop: Tensor) -> Tensor:
        """(N, 3 + F) voxels to (N, width)."""
        probabilities = _softmax(self.network(crop[None])[0])
        if self.bands:
            heights = self.bands.heights(crop[:, :3], probabilities)
            probabilities = self.bands.split(probabilities, heights)
        return probabilities.T

    def of_points(self, kept: np.ndarray, points: RawPoints, convert: Convert) -> np.ndarray:
        """`kept` has the averages for the voxels of the points' cube."""
        return convert(kept.T).take(points.voxels, 0)


@dataclass
class PointReadout(VoxelReadout):
    """A `PointHead` labels each point. A voxel keeps its embedding, then its height."""

    network: Any  # With `extract_feat` and `decode_head`.

    @property
    def width(self) -> int:
        return self.learnt_classes + self.network.decode_head.detail.out_features + 1

    def of_crop(self, crop: Tensor) -> Tensor:
        head = self.network.decode_head
        embeddings = head.embed(self.network.extract_feat(crop[None]))[0].float()
        heights = crop.new_zeros(len(crop))
        if self.bands:
            heights = self.bands.heights(crop[:, :3], head.classify(embeddings).T)
        return torch.cat([embeddings, heights[:, None]], 1)

    @torch.no_grad()
    def of_points(self, kept: np.ndarray, points: RawPoints, convert: Convert) -> np.ndarray:
        head, results = self.network.decode_head, []
        device = head.detail.weight.device
        for batch in points.batches():
            voxels = torch.from_numpy(kept.take(batch.voxels, 0)).to(device)
            details = torch.from_numpy(batch.details()).to(device)
            probabilities = _softmax(head.classify(voxels[:, :-1], details).T)
            if self.bands:
                heights = voxels[:, -1] + details[:, 2] * points.cloud.grid
                probabilities = self.bands.split(probabilities, heights)
            results.append(convert(probabilities.cpu().numpy()))
        return np.concatenate(results)


def _softmax(logits: Tensor) -> Tensor:
    """Of (C, N). Classes come first, since PyTorch's is slow over a short last axis."""
    return logits.float().contiguous().softmax(0)


def readout_of(network: Any, bands: HeightBands | None = None) -> VoxelReadout:
    """The one that suits the head of a `Network` or a segmentor."""
    head = network.decode_head
    if getattr(head, 'labels_points', False):
        return PointReadout(network, head.num_classes, bands)
    return VoxelReadout(lambda crop: head(network.extract_feat(crop)), head.num_classes, bands)
