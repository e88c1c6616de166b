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

Convert = Callable[[np.ndarray], np.ndarray]  # From (N, C) probabilities to a result for each.

_POINTS_AT_ONCE = 16384  # So that the head's tensors stay in the processor's cache.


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
        # Classes first: PyTorch's softmax is slow over a short last axis.
        probabilities = self.network(crop[None])[0].float().contiguous().softmax(0)
        if self.bands:
            heights = self.bands.heights(crop[:, :3], probabilities)
            probabilities = self.bands.split(probabilities, heights)
        return probabilities.T

    def of_points(self, kept: np.ndarray, points: RawPoints, convert: Convert) -> np.ndarray:
        """`kept` has the averages for the voxels of the points' cube."""
        return convert(kept).take(points.voxels, 0)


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
        all_details, device = points.details(), head.detail.weight.device
        for start in range(0, len(all_details), _POINTS_AT_ONCE):
            rows = slice(start, start + _POINTS_AT_ONCE)
            voxels = torch.from_numpy(kept.take(points.voxels[rows], 0)).to(device)
            details = torch.from_numpy(all_details[rows]).to(device)
            probabilities = head.classify(voxels[:, :-1], details).T.float().contiguous().softmax(0)
            if self.bands:
                heights = voxels[:, -1] + details[:, 2] * points.cloud.grid
                probabilities = self.bands.split(probabilities, heights)
            results.append(convert(probabilities.T.cpu().numpy()))
        return np.concatenate(results)


def readout_of(network: Any, bands: HeightBands | None = None) -> VoxelReadout:
    """The one that suits the head of a `Network` or a segmentor."""
    head = network.decode_head
    if getattr(head, 'labels_points', False):
        return PointReadout(network, head.num_classes, bands)
    return VoxelReadout(lambda crop: head(network.extract_feat(crop)), head.num_classes, bands)
