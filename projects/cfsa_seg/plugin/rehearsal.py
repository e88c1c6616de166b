"""Pipeline steps for adapting a model: scenes to rehearse on, and the doubts of code 1."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS
from scipy.spatial import QhullError

from ..airborne.scenes import altered_scene, generated_tract
from ..airborne.scoring import GROUND_TOLERANCE
from ..airborne.surface import height_over
from ..io import Cloud
from ..synthetic import room

_FINEST_OUTDOOR_GRID = 0.15  # Metres. A model with a finer one works at close range.
_ROOM_POINTS = 40_000
_SCENES_PER_TRACT = 2  # A tract takes ten times as long to make as to alter.
_NO_LABEL = -1


class GeneratedScenes:
    """Rooms or landscapes, whichever suit a model's grid, with all the fields that it needs."""

    def __init__(
        self, grid: float, fields: Sequence[str], scaling: Mapping[str, Sequence[float]]
    ) -> None:
        self.grid, self.fields, self.scaling = grid, fields, scaling
        self.landscapes = 0  # Drawn so far.

    def draw(self, rng: np.random.Generator) -> Cloud:
        if self.grid < _FINEST_OUTDOOR_GRID:
            cloud = room(int(rng.integers(2**32)), _ROOM_POINTS)
        else:
            cloud = self._landscape(rng)
        assert cloud.labels is not None
        for name in self.fields:
            if name not in cloud.fields:  # Each kind of thing gets a value of its own.
                centre, spread = self.scaling.get(name, (0.5, 1))
                values = centre + spread * rng.uniform(-0.5, 0.5, cloud.labels.max() + 1)
                cloud.fields[name] = values[cloud.labels]
        return cloud

    def _landscape(self, rng: np.random.Generator) -> Cloud:
        if self.landscapes % _SCENES_PER_TRACT == 0:
            self.tract = generated_tract((int(rng.integers(2**32)), 0))
        self.landscapes += 1
        return altered_scene(self.tract, rng)


@TRANSFORMS.register_module()
class Rehearse(BaseTransform):
    """Replace every other crop with one of a generated scene. It follows `SampleCrop`.

    Args:
        crop: A `SampleAlteredCrop`.
        label: For all generated points: that of the set of the starting model's classes.
    """

    def __init__(self, crop: dict[str, Any], label: int) -> None:
        self.crop, self.label = TRANSFORMS.build(crop), label
        self.scenes = GeneratedScenes(
            self.crop.grid, self.crop.fields.names, self.crop.fields.scaling
        )
        self.crops = 0

    def transform(self, results: dict) -> dict:
        self.crops += 1
        if self.crops % 2:
            # The data set does not know of the sets that adapting adds after its own labels.
            labels = results['pts_semantic_mask']
            labels[labels == results['source'].unlabelled] = _NO_LABEL
            return results
        generated = self.crop({'dataset': self})
        results['points'] = generated['points']
        results['pts_semantic_mask'] = np.full(len(generated['points']), self.label)
        return results


@TRANSFORMS.register_module()
class AllowGround(BaseTransform):
    """Give points with `label` that lie on the `ground` labels' surface the label `on_ground`.

    Many surveys pick only some of the ground's points, and leave the rest and the grass as code 1.
    """

    def __init__(self, label: int, ground: Sequence[int], on_ground: int) -> None:
        self.label, self.ground, self.on_ground = label, ground, on_ground

    def transform(self, results: dict) -> dict:
        labels, xyz = results['pts_semantic_mask'], results['points'].coord.numpy()
        rows, ground = np.flatnonzero(labels == self.label), xyz[np.isin(labels, self.ground)]
        if len(rows) and len(ground):
            with suppress(QhullError):  # Too little ground to span a surface.
                is_low = np.abs(height_over(ground, xyz[rows])) <= GROUND_TOLERANCE
                labels[rows[is_low]] = self.on_ground
        return results
