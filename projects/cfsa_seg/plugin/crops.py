"""The pipeline step that takes a crop to train on."""

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from mmcv.transforms import BaseTransform
from mmdet3d.registry import MODELS, TRANSFORMS
from mmdet3d.structures.points import get_points_type
from mmengine.dataset import Compose

from ..errors import InputError, UnnamedFault, faults_of
from ..fields import COLOURS, FieldSet
from ..files import file_stamp
from ..io import Cloud
from ..scenes import Scene, Subsampled, in_chunks, training_scene
from .loaded import WITH_DETAILS, cloud_of

CACHE_VERSION = 2


@TRANSFORMS.register_module()
class SampleCrop(BaseTransform):
    """Subsample a scene on a grid, give it its fields, and take the voxels around a random one.

    The scene is the data set's `source`, or what the steps in `load` give: then it is subsampled
    once, into `cache_dir`. With neither, it is the points already loaded, such as a mix of two
    scans, and is subsampled each time. A scene with too few voxels repeats some.

    `CFSARunner` takes the arguments up to `raw_points` from the model.

    Args:
        raw_points: Draw a point of each voxel, add its details as columns, and take its label.
        keep_rare: Lets a wire outvote leaves for a voxel's label.
        jitter: Moves the centre this share of the way to another random point of the crop.
        thinning: Up to this many times more voxels are taken, and thinned at random.
    """

    def __init__(
        self,
        grid: float,
        crop_points: int,
        fields: Sequence[str] = (),
        *,
        derived: Sequence[str] = (),
        scaling: Mapping[str, Sequence[float]] | None = None,
        raw_points: bool = False,
        load: Sequence[dict] = (),
        cache_dir: str = 'work_dirs/cache',
        coord_type: str = 'LIDAR',
        keep_rare: bool = False,
        jitter: float = 0.0,
        thinning: float = 1.0,
    ) -> None:
        self.grid, self.crop_points, self.raw_points = grid, crop_points, raw_points
        self.fields = FieldSet(tuple(fields), tuple(derived), dict(scaling or {}))
        self.load_config, self.load = list(load), Compose(list(load))
        self.cache_dir, self.points_type = Path(cache_dir), get_points_type(coord_type)
        if raw_points:
            self.points_type = WITH_DETAILS[self.points_type]
        self.keep_rare, self.jitter, self.thinning = keep_rare, jitter, thinning

    def transform(self, results: dict) -> dict:
        source = results.get('source')
        with faults_of(source.path if source else results.get('lidar_path', 'the scene')):
            scene = self.scene(results)
        size = round(self.crop_points * self.thinning ** max(np.random.uniform(-1, 1), 0))
        crop = scene.random_crop(size, results.get('class_weights'), self.jitter)
        values, labels = crop.values, crop.labels
        carried = 3 + np.arange(len(self.fields.carried))
        if scene.points:
            points = scene.points.one_of_each(crop)
            carried = np.append(carried, values.shape[1] + carried)
            values, labels = np.hstack([values, points['values']]), points['label']
        if len(values) != self.crop_points:
            rows = np.sort(np.resize(np.random.permutation(len(values)), self.crop_points))
            values, labels = values.take(rows, 0), labels[rows]
        colours = [3 + i for i, name in enumerate(self.fields.names) if name in COLOURS]
        attributes = {'color': colours} if len(colours) == 3 else None
        results['points'] = self.points_type(torch.from_numpy(values), values.shape[1], attributes)
        results['pts_semantic_mask'] = labels.astype(np.int64)
        results['carried_columns'] = carried.tolist()
        return results

    def scene(self, results: dict) -> Scene:
        if 'points' in results:
            return self.subsample(self._loaded(results), _num_labels(results))
        source = results.get('source')
        if source is None:
            paths = [results['lidar_path'], results.get('pts_semantic_mask_path')]
            reading = (self.load_config, np.asarray(results['seg_label_mapping']).tolist())
        else:
            paths, reading = source.paths, source
        settings = (self.grid, self.fields, self.raw_points, self.keep_rare, _num_labels(results))
        key = file_stamp(paths, CACHE_VERSION, reading, settings)
        path = self.cache_dir / key[:2] / f'{key}.scene'  # Not .npy, which is a cloud's suffix.
        if not path.exists():
            self._fill_cache(results, path)
        return _open_scene(path.absolute(), len(self.fields), os.getpid())

    def _fill_cache(self, results: dict, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix('.lock')):  # Other workers wait, not repeat the work.
            if path.exists():
                return
            if 'source' in results:
                chunks = results['source'].chunks(self.fields, with_labels=True)
            else:
                chunks = self._loaded(self.load(dict(results)))
            self.subsample(chunks, _num_labels(results), path.parent).save(path)

    def _loaded(self, results: dict) -> Iterable[Cloud]:
        if 'pts_semantic_mask' not in results:
            raise UnnamedFault('has no class labels')
        labels = results['pts_semantic_mask']
        return in_chunks(cloud_of(results['points'].tensor, self.fields, labels))

    def subsample(
        self, chunks: Iterable[Cloud], num_labels: int, scratch: Path | None = None
    ) -> Scene:
        cloud = Subsampled(
            chunks,
            self.grid,
            self.fields,
            num_labels=num_labels,
            keep_rare=self.keep_rare,
            scratch=scratch,
        )
        return training_scene(cloud, self.raw_points)


def fit_crops_to_model(config: Any, model: Mapping[str, Any]) -> None:
    """Give each `SampleCrop` in a data set's config the model's grid, fields and kind of head."""
    settings = model.get('test_cfg') or {}
    if 'grid' not in settings or not isinstance(config, dict | list | tuple):
        return
    for child in config.values() if isinstance(config, dict) else config:
        fit_crops_to_model(child, model)
    if not (isinstance(config, dict) and config.get('type') in ('SampleCrop', 'SampleAlteredCrop')):
        return
    for key in {'grid', 'crop_points', 'fields', 'derived', 'scaling'} & settings.keys():
        config.setdefault(key, settings[key])
    config.setdefault('raw_points', labels_points(model['decode_head']))
    if (config['grid'], FieldSet.of(config)) != (settings['grid'], FieldSet.of(settings)):
        raise InputError('SampleCrop has a grid or fields unlike model.test_cfg; leave them out')


def labels_points(head: Mapping[str, Any]) -> bool:
    part = MODELS.get(head['type']) if isinstance(head['type'], str) else head['type']
    return getattr(part, 'labels_points', False)


@functools.lru_cache(32)
def _open_scene(path: Path, num_fields: int, process: int) -> Scene:
    """Kept open for each process: a forked worker must not share its parent's file position."""
    return Scene.open(path, num_fields)


def _num_labels(results: dict) -> int:
    if 'source' in results:
        return results['source'].unlabelled
    return len(results['dataset'].metainfo['classes'])
