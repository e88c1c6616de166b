"""Pipeline steps: crops for training, and labels where a scan has them."""

import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from mmcv.transforms import BaseTransform
from mmdet3d.datasets.transforms import LoadAnnotations3D, PointSegClassMapping
from mmdet3d.registry import TRANSFORMS
from mmdet3d.structures.points import get_points_type
from mmengine.dataset import Compose

from ..errors import InputError
from ..files import fingerprint
from ..scenes import Points, Scene, in_chunks, subsample
from ..scenes.fields import COLOURS

CACHE_VERSION = 1


@TRANSFORMS.register_module()
class LoadLabels(BaseTransform):
    """`LoadAnnotations3D` and `PointSegClassMapping`, for a scan that has labels. Takes the
    former's arguments, and checks that there is one label a point."""

    def __init__(self, **arguments: Any) -> None:
        self.load = LoadAnnotations3D(
            with_bbox_3d=False, with_label_3d=False, with_seg_3d=True, **arguments
        )

    def transform(self, results: dict) -> dict:
        path = results.get('pts_semantic_mask_path')
        if path is None or not os.path.isfile(path):  # Stock info files name labels for test scans.
            return results
        results = self.load(results)
        if len(results['pts_semantic_mask']) != len(results['points']):
            raise InputError(
                f'{path}: does not have one label for each of {len(results["points"]):,} points'
            )
        return PointSegClassMapping()(results)


@TRANSFORMS.register_module()
class SampleCrop(BaseTransform):
    """Subsample a scene on a grid, scale its fields, and take the voxels around a random one.

    The scene is the data set's `source`, or what the steps in `load` give: then it is subsampled
    once, into `cache_dir`. With neither, it is the points already loaded, such as a mix of two
    scans, and is subsampled each time. A scene with too few voxels repeats some.

    Args:
        keep_rare: See `subsample`.
        jitter: Moves the centre this share of the way to another random point of the crop.
        thinning: Up to this many times more voxels are taken, and thinned at random.
    """

    def __init__(
        self,
        grid: float,
        crop_points: int,
        fields: Sequence[str] = (),
        load: Sequence[dict] = (),
        cache_dir: str = 'work_dirs/cache',
        coord_type: str = 'LIDAR',
        keep_rare: bool = False,
        jitter: float = 0.0,
        thinning: float = 1.0,
    ) -> None:
        self.grid, self.crop_points, self.fields = grid, crop_points, list(fields)
        self.load_config, self.load = list(load), Compose(list(load))
        self.cache_dir, self.points_type = Path(cache_dir), get_points_type(coord_type)
        self.keep_rare, self.jitter, self.thinning = keep_rare, jitter, thinning

    def transform(self, results: dict) -> dict:
        in_memory = 'points' in results
        scene = (
            self._subsample(results, self._loaded(results), None)
            if in_memory
            else self._cached(results)
        )
        size = round(self.crop_points * self.thinning ** max(np.random.uniform(-1, 1), 0))
        crop = scene.random_crop(size, results.get('class_weights'), self.jitter)
        values, labels = crop.values, crop.labels
        if len(values) != self.crop_points:
            rows = np.sort(np.resize(np.random.permutation(len(values)), self.crop_points))
            values, labels = values.take(rows, 0), labels[rows]
        colours = [3 + i for i, field in enumerate(self.fields) if field in COLOURS]
        attributes = {'color': colours} if len(colours) == 3 else None
        results['points'] = self.points_type(torch.from_numpy(values), values.shape[1], attributes)
        results['pts_semantic_mask'] = labels.astype(np.int64)
        return results

    def _cached(self, results: dict) -> Scene:
        source = results.get('source')
        if source is None:
            paths = [results['lidar_path'], results.get('pts_semantic_mask_path')]
            reading = (self.load_config, np.asarray(results['seg_label_mapping']).tolist())
        else:
            paths, reading = source.paths, source
        settings = (self.grid, self.fields, self.keep_rare, _num_labels(results))
        key = fingerprint(paths, CACHE_VERSION, reading, settings)
        path = self.cache_dir / key[:2] / f'{key}.npy'
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix('.lock')):  # Other workers wait, not repeat the work.
                if not path.exists():
                    chunks = (
                        source.chunks(with_labels=True)
                        if source
                        else self._loaded(self.load(dict(results)))
                    )
                    self._subsample(results, chunks, path.parent).save(path)
        return _open_scene(path.absolute(), len(self.fields), os.getpid())

    def _loaded(self, results: dict) -> Iterable[Points]:
        points, name = results['points'].tensor.numpy(), _name(results)
        if 'pts_semantic_mask' not in results:
            raise InputError(f'{name}: has no class labels')
        if points.shape[1] != 3 + len(self.fields):
            raise InputError(f'{name}: has {points.shape[1]} columns, not xyz and {self.fields}')
        return in_chunks(Points(points[:, :3], points[:, 3:], results['pts_semantic_mask']))

    def _subsample(self, results: dict, chunks: Iterable[Points], scratch: Path | None) -> Scene:
        name, labels = _name(results), _num_labels(results)
        scene = subsample(
            chunks, self.grid, self.fields, name, labels, self.keep_rare, scratch
        ).scene
        if not len(scene.voxels):
            raise InputError(f'{name}: has no points')
        return scene


@functools.lru_cache(32)
def _open_scene(path: Path, num_fields: int, process: int) -> Scene:
    """Kept open for each process: a forked worker must not share its parent's file position."""
    return Scene.open(path, num_fields)


def _name(results: dict) -> object:
    return results['source'].path if 'source' in results else results.get('lidar_path', 'the scene')


def _num_labels(results: dict) -> int:
    if 'source' in results:
        return results['source'].unlabelled
    return len(results['dataset'].metainfo['classes'])


@TRANSFORMS.register_module()
class DropFields(BaseTransform):
    """Zero all columns after xyz in this share of the crops, so that shape alone suffices."""

    def __init__(self, prob: float = 0.2) -> None:
        self.prob = prob

    def transform(self, results: dict) -> dict:
        if np.random.rand() < self.prob:
            results['points'].tensor[:, 3:] = 0
        return results
