"""A subsampled cloud, stored as small boxes of voxels so that a crop reads only what is near."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ..files import atomic_path
from ..ops import smallest
from ..ops.cpu.voxels import BLOCK_VOXELS, box_distances, place_around
from ..table import Table


def voxel_dtype(num_fields: int) -> np.dtype:
    """`values` is the position in the cube, then the fields."""
    return np.dtype([('values', 'f4', (3 + num_fields,)), ('label', 'i4')])


def block_dtype(num_classes: int) -> np.dtype:
    """`origin` is the cube's; `classes` counts the voxels of each class, then the unlabelled."""
    return np.dtype([
        ('box', 'f8', (2, 3)), ('origin', 'f8', (3,)), ('start', 'i8'), ('count', 'i8'),
        ('island', 'i8'), ('classes', 'i2', (num_classes + 1,)),
    ])  # fmt: skip


class Crop(NamedTuple):
    values: np.ndarray  # (N, 3 + F), with positions around the centre of the box asked for
    labels: np.ndarray
    distances: np.ndarray  # from that box
    ranges: list[tuple[int, int]]  # the voxels that were read
    chosen: np.ndarray  # which of them the crop has


class VoxelPoints(NamedTuple):
    """Raw points in the order of their voxels."""

    table: Table  # Of `voxel_dtype`, with each point's details as its values.
    starts: Table  # Each voxel's first point, then the number of points.

    def one_of_each(self, crop: Crop) -> np.ndarray:
        """A random point of each of the crop's voxels."""
        edges = [self.starts[start : stop + 1] for start, stop in crop.ranges]
        points = self.table.read((edge[0], edge[-1]) for edge in edges)
        counts = np.concatenate([np.diff(edge) for edge in edges])
        firsts, counts = (np.cumsum(counts) - counts)[crop.chosen], counts[crop.chosen]
        return points.take(firsts + np.random.randint(counts))


class Scene:
    """An island is a group of voxels with a wide gap around it. A crop stays on one island, so
    stray points and distant parts of a survey cannot disturb it."""

    def __init__(self, voxels: Table, blocks: np.ndarray) -> None:
        self.voxels = voxels
        self.points: VoxelPoints | None = None
        self.blocks = blocks[np.argsort(blocks['island'], kind='stable')]
        self.boxes, self.counts = self.blocks['box'].copy(), self.blocks['count'].copy()
        edges = np.flatnonzero(np.diff(self.blocks['island'], prepend=-1, append=-1))
        self.islands = [slice(start, stop) for start, stop in pairwise(edges)]

    def save(self, path: Path) -> None:
        """Write `path` last, so that whoever finds it finds the tables beside it too."""
        self.voxels.save(path.with_suffix('.voxels'))
        if self.points:
            self.points.table.save(path.with_suffix('.points'))
            self.points.starts.save(path.with_suffix('.starts'))
        with atomic_path(path) as draft, draft.open('wb') as file:
            np.save(file, self.blocks)

    @classmethod
    def open(cls, path: Path, num_fields: int) -> 'Scene':
        dtype, points = voxel_dtype(num_fields), path.with_suffix('.points')
        scene = cls(Table.open(path.with_suffix('.voxels'), dtype), np.load(path))
        if points.exists():
            starts = Table.open(path.with_suffix('.starts'), 'i8')
            scene.points = VoxelPoints(Table.open(points, dtype), starts)
        return scene

    def crop(self, island: int, box: np.ndarray, size: int) -> Crop:
        """An island's `size` voxels nearest to a (2, 3) box, and all that are in it."""
        part = self.islands[island]
        near, far = box_distances(self.boxes[part], box)
        blocks = self.blocks[part][near <= _radius_holding(size, far, self.counts[part])]
        starts, stops = blocks['start'], blocks['start'] + blocks['count']
        breaks = np.flatnonzero(starts[1:] != stops[:-1])
        ranges = list(zip(starts[np.r_[0, breaks + 1]].tolist(), stops[np.r_[breaks, -1]].tolist()))
        voxels = self.voxels.read(ranges)
        values, centre = voxels['values'], box.mean(0)
        distances = place_around(
            values, blocks['origin'] - centre, blocks['count'], box[1] - centre
        )
        size = max(size, np.count_nonzero(distances == 0))
        chosen = np.arange(len(values))
        if size < len(values):
            chosen = smallest(torch.from_numpy(distances)[None], size)[0].numpy()
        voxels = voxels.take(chosen)
        values = np.ascontiguousarray(voxels['values'])
        return Crop(values, voxels['label'], distances[chosen], ranges, chosen)

    def random_crop(
        self, size: int, class_weights: np.ndarray | None = None, jitter: float = 0
    ) -> Crop:
        """A crop around a random voxel, drawn by its class's weight. Uses numpy's global state,
        which mmengine seeds for each worker."""
        classes = self.blocks['classes']
        weights = (
            np.ones(classes.shape[1]) if class_weights is None else np.append(class_weights, 0)
        )
        weights = weights + 1e-30  # A scene may have no labelled voxel.
        block = self.blocks[_draw((classes * weights).sum(1))]
        voxels = self.voxels[block['start'] : block['start'] + block['count']]
        centre = block['origin'] + voxels['values'][_draw(weights[voxels['label']]), :3]
        crop = self.crop(block['island'], np.stack([centre, centre]), size)
        if jitter:  # Otherwise a rare class would always be in the middle, unlike in testing.
            centre = centre + crop.values[np.random.randint(len(crop.values)), :3] * jitter
            crop = self.crop(block['island'], np.stack([centre, centre]), size)
        return crop


def _draw(weights: np.ndarray) -> int:
    return np.random.choice(len(weights), p=weights / weights.sum())


def _radius_holding(size: int, far: np.ndarray, counts: np.ndarray) -> float:
    """The least value of `far` up to which the blocks have `size` voxels."""
    tried = 4 * size // BLOCK_VOXELS + 1  # Blocks are seldom under a quarter full.
    while True:
        nearest = np.argpartition(far, min(tried, len(far) - 1))[:tried]
        nearest = nearest[np.argsort(far[nearest])]
        enough = np.searchsorted(np.cumsum(counts[nearest]), size)
        if enough < len(nearest):
            return far[nearest[enough]]
        if tried >= len(far):
            return np.inf
        tried *= 4
