"""The airborne model's data, which is altered anew as it is drawn."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import DATASETS, TRANSFORMS

from .. import airborne
from ..scenes import Scene
from .crops import SampleCrop
from .datasets import StreamedDataset


@DATASETS.register_module()
class AirborneDataset(StreamedDataset):
    """One endless item: the `TrainingScenes` of the files that `airborne.prepare` has written."""

    def __init__(self, data_root: str, generated: int = 300, **arguments: Any) -> None:
        self.scenes = airborne.TrainingScenes(Path(data_root), generated)
        super().__init__({'classes': airborne.NAMES, 'codes': airborne.CODES}, **arguments)

    def load_data_list(self) -> list[dict]:
        return [{}]


@TRANSFORMS.register_module()
class SampleAlteredCrop(SampleCrop):
    """`SampleCrop` of an `AirborneDataset`. A scene costs far more than a crop, so each loader
    keeps a pool of scenes, and replaces the oldest after every `crops_per_scene`.

    Args:
        balance: How a scene's crops are shared among its classes: 0 by their size, 1 equally.
        emphasis: A further factor on that share, by the class's name.
    """

    def __init__(
        self,
        pool: int = 64,
        crops_per_scene: int = 16,
        balance: float = 0.5,
        emphasis: Mapping[str, float] | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(**arguments)
        self.pool, self.crops_per_scene, self.balance = pool, crops_per_scene, balance
        self.emphasis = emphasis or {}
        self.scenes: list[Scene] = []
        self.crops = 0

    def scene(self, results: dict) -> Scene:
        if self.crops % self.crops_per_scene == 0 or len(self.scenes) < self.pool // 2:
            # mmengine seeds numpy's global state for each worker.
            random = np.random.default_rng(np.random.randint(2**31, size=4))
            cloud = results['dataset'].scenes.draw(random)
            fresh = self.subsample([cloud], airborne.UNLABELLED)
            # As one island, or a crop around far noise would hold nothing else to learn from.
            fresh.islands, fresh.blocks['island'] = [slice(None)], 0
            self.scenes = [fresh, *self.scenes][: self.pool]
        self.crops += 1
        scene = self.scenes[np.random.randint(len(self.scenes))]
        weights = (scene.blocks['classes'].sum(0)[:-1] + 1.0) ** -self.balance
        for name, factor in self.emphasis.items():
            weights[airborne.NAMES.index(name)] *= factor
        results['class_weights'] = weights
        return scene
