"""Label every point of a cloud in overlapping crops."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ..errors import UnnamedFault
from ..fields import FieldSet
from ..io import Cloud
from ..ops.cpu.shares import add_votes, most_likely
from ..ops.dispatch import autocasting
from ..scenes import Context, Crop, Subsampled
from ..scenes.subsample import RawPoints
from ..scenes.workers import MAX_WORKERS, in_order
from ..table import Table
from .cores import cores, regions_beside
from .readouts import Convert, VoxelReadout

_DECISION = [('label', 'i2'), ('confidence', 'f4')]
_LEAST_WEIGHT = 0.001  # Of a crop's farthest voxel.

# Is given some points: their positions, the codes in their files, and the model's labels.
Listener = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


@dataclass
class Labeller:
    """A network and how to cut a cloud for it.

    Args:
        margin: See `ModelSpec`.
        noise_classes: The classes of strays below and above the terrain. Without them, the network
            labels strays as it does other points.
        progress: The title of a progress bar, if one is wanted.
    """

    readout: VoxelReadout
    grid: float
    crop_points: int
    fields: FieldSet
    votes: int = 1
    margin: int | None = None
    noise_classes: tuple[int, int] | None = None
    device: torch.device | str = 'cpu'
    scratch: Path | None = None
    progress: str | None = None

    def label(
        self,
        chunks: Iterable[Cloud],
        context: Context | None = None,
        probabilities: bool = False,
        on_surroundings: Listener | None = None,
    ) -> Table:
        """A row for each point: `label`, `confidence` and, if asked, `probabilities`.

        The row of a point that is not `usable` is all zeros, and its label means nothing.
        The context's points are labelled only for `on_surroundings`, which changes no row.
        """
        extra = [('probabilities', 'f4', (self.readout.num_classes,))] if probabilities else []
        dtype = np.dtype(_DECISION + extra)

        def decide(shares: np.ndarray) -> np.ndarray:
            labels, confidence = most_likely(np.ascontiguousarray(shares))
            if np.isnan(confidence).any():
                raise UnnamedFault('the model gives scores that are not finite')
            results = np.empty(len(labels), dtype)
            results['label'], results['confidence'] = labels, confidence.clip(max=1)
            if probabilities:
                results['probabilities'] = shares.T
            return results

        cloud = Subsampled(chunks, self.grid, self.fields, context=context, scratch=self.scratch)
        # A voxel lies within one cell of its points.
        region = cloud.cubes.bounds + np.array([[-1], [1]]) * self.grid if context else None
        sums = Table.zeros(len(cloud.scene.voxels), ('f4', (self.readout.width + 1,)), self.scratch)
        self._add_crops(sums, cloud, [region])
        results = partial(self._results, decide)
        rows = cloud.spread(results, sums, np.zeros((), dtype), self._is_parallel)
        if on_surroundings and region is not None and cloud.cubes.own_points:
            self._add_crops(sums, cloud, regions_beside(region))
            for points in cloud.raw_points(own=False):
                of_cube = sums[cloud.voxels_of(points.cube)]
                seen = of_cube[points.voxels, -1] > 0
                labels = results(points, of_cube)['label']
                on_surroundings(points.xyz()[seen], points.stored['label'][seen], labels[seen])
        return rows

    @property
    def _is_parallel(self) -> bool:
        """A GPU is parallel by itself, and autocast holds only in the thread that began it."""
        return torch.device(self.device).type == 'cpu' and not autocasting()

    def _is_noise(self, cloud: Subsampled, island: int) -> bool:
        return self.noise_classes is not None and cloud.is_stray[island]

    def _results(self, decide: Convert, points: RawPoints, sums: np.ndarray) -> np.ndarray:
        cloud = points.cloud
        if self.noise_classes and self._is_noise(cloud, cloud.islands[points.cube]):
            low_noise, high_noise = self.noise_classes
            is_below = (points.heights() < 0).any(1)
            classes = np.where(is_below, low_noise, high_noise)
            return decide(np.eye(self.readout.num_classes, dtype=np.float32)[:, classes])
        weights = sums[:, -1:].clip(min=1e-30)  # No crop reaches some voxels of the surroundings.
        return self.readout.of_points(sums[:, :-1] / weights, points, decide)

    def _add_crops(
        self, sums: Table, cloud: Subsampled, regions: Iterable[np.ndarray | None]
    ) -> None:
        """A voxel's `sums` are of what its crops keep, weighted, and then of the weights."""
        scene = cloud.scene
        jobs = [
            (core, vote)
            for region in regions
            for vote in range(self.votes)
            for core in cores(scene, self.crop_points, self.margin, vote, region)
            if not self._is_noise(cloud, core.island)
        ]
        crops = ((scene.crop(*core), vote) for core, vote in jobs)
        workers = MAX_WORKERS if self._is_parallel else 0
        with closing(in_order(self._vote, crops, workers)) as votes:
            quiet = None if self.progress else True  # With None, tqdm shows on a terminal only.
            bar = tqdm(votes, self.progress, len(jobs), leave=False, unit='crop', disable=quiet)
            for crop, kept, weights in bar:
                rows = sums.read(crop.ranges)
                add_votes(rows, crop.chosen, kept, weights)
                sums.write(crop.ranges, rows)

    @torch.no_grad()
    def _vote(self, crop: Crop, vote: int) -> tuple[Crop, np.ndarray, np.ndarray]:
        """The weights fade across the crop's margin, so that crops leave no seam."""
        # Random sampling goes by position in the input, so a shift gives each vote its own sample.
        voxels = torch.from_numpy(crop.values).to(self.device)
        if vote:
            kept = self.readout.of_crop(voxels.roll(vote, 0)).roll(-vote, 0)
        else:
            kept = self.readout.of_crop(voxels)
        reach = (1 + _LEAST_WEIGHT) * crop.distances.max() or 1.0
        return crop, kept.float().contiguous().cpu().numpy(), 1 - crop.distances / reach
