"""Pipeline steps: labels where a scan has them, and an augmentation."""

import os
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet3d.datasets.transforms import LoadAnnotations3D, PointSegClassMapping
from mmdet3d.registry import TRANSFORMS

from ..errors import InputError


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
class DropFields(BaseTransform):
    """Zero all fields but the heights in this share of the crops, so that shape alone suffices."""

    def __init__(self, prob: float = 0.2) -> None:
        self.prob = prob

    def transform(self, results: dict) -> dict:
        if np.random.rand() < self.prob:
            results['points'].tensor[:, results.get('carried_columns', slice(3, None))] = 0
        return results
