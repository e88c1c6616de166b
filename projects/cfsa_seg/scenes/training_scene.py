"""Scenes to learn from, with raw points for a head that labels each."""

from itertools import groupby

import numpy as np

from ..errors import UnnamedFault
from ..ops.cpu.voxels import first_of_each
from ..table import Table
from .scene import Scene, VoxelPoints
from .subsample import Subsampled

_POINTS_PER_VOXEL = 8  # A crop takes one of them, so more would be read in vain.


def training_scene(cloud: Subsampled, raw_points: bool) -> Scene:
    """The cloud's scene and, if `raw_points`, the details and labels of each voxel's points."""
    scene = cloud.scene
    if not len(scene.voxels):
        raise UnnamedFault('has no points')
    if not raw_points:
        return scene
    random, unlabelled = np.random.default_rng(0), scene.blocks['classes'].shape[1] - 1
    table, starts = Table(scene.voxels.dtype, cloud.scratch), Table('i8', cloud.scratch)
    for cube, pieces in groupby(cloud.raw_points(), lambda points: points.cube):
        span = cloud.voxels_of(cube)
        kept, voxels = np.empty(0, table.dtype), np.empty(0, np.int32)
        for points in pieces:
            rows, labels = np.zeros(len(points.voxels), kept.dtype), points.stored['label']
            rows['values'] = points.details()
            rows['label'] = np.where((labels >= 0) & (labels < unlabelled), labels, unlabelled)
            kept, voxels = np.concatenate([kept, rows]), np.append(voxels, points.voxels)
            shuffled = random.permutation(len(kept))
            chosen = shuffled[
                first_of_each(voxels[shuffled], span.stop - span.start, _POINTS_PER_VOXEL)
            ]
            kept, voxels = kept.take(chosen), voxels[chosen]
        counts = np.bincount(voxels)
        starts.append(len(table) + np.cumsum(counts) - counts)
        table.append(kept)
    starts.append(np.array([len(table)]))
    scene.points = VoxelPoints(table, starts)
    return scene
