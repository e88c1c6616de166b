"""Epochs of a set length, as RandLA-Net trains."""

import math
from collections.abc import Iterator, Sized

import numpy as np
from mmdet3d.registry import DATA_SAMPLERS
from mmengine.dist import get_dist_info, sync_random_seed
from torch.utils.data import Sampler


@DATA_SAMPLERS.register_module()
class CropSampler(Sampler):
    """Draws `num_samples` scenes an epoch among all ranks, by the data set's `scene_weights` if it
    has them, and otherwise in shuffled rounds."""

    def __init__(self, dataset: Sized, num_samples: int, seed: int | None = None) -> None:
        self.size, self.weights = len(dataset), getattr(dataset, 'scene_weights', None)
        self.rank, self.world_size = get_dist_info()
        self.num_samples = math.ceil(num_samples / self.world_size)
        self.seed = sync_random_seed() if seed is None else seed
        self.epoch = 0

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        total = self.num_samples * self.world_size
        if self.weights is None:
            rounds = math.ceil(total / self.size)
            drawn = np.concatenate([random.permutation(self.size) for _ in range(rounds)])
        else:
            drawn = random.choice(self.size, total, p=self.weights / self.weights.sum())
        return iter(drawn[self.rank : total : self.world_size].tolist())
