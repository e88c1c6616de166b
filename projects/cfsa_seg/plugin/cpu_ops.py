"""PyTorch forms of the mmcv operators that mmdet3d's PointNet++ layers call.

mmcv has them for CUDA only, and mmcv-lite not at all. The layers bind them by name at import, so
no subclass or hook can supply them. Where mmcv's own can run, it still does.
"""

import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import ops
from .stack import has_compiled_operators


def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    indices, distances = ops.knn(source, target, 3)
    return distances, indices


def gather_points(features: Tensor, indices: Tensor) -> Tensor:
    """(B, C, N) at (B, ...) indices, as (B, C, ...)."""
    flat = indices.long().flatten(1)[:, None].expand(-1, features.shape[1], -1)
    return features.gather(2, flat).unflatten(2, indices.shape[1:])


def three_interpolate(features: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    return (gather_points(features, indices) * weights[:, None]).sum(-1)


@torch.no_grad()
def furthest_point_sample(xyz: Tensor, count: int) -> Tensor:
    chosen = xyz.new_zeros(len(xyz), count, dtype=torch.int64)
    nearest, axes = xyz.new_full(xyz.shape[:2], torch.inf), xyz.mT.contiguous()
    for step in range(1, count):
        last = gather_points(axes, chosen[:, step - 1, None])
        nearest = torch.minimum(nearest, (axes - last).square().sum(1))
        chosen[:, step] = nearest.argmax(1)
    return chosen


@torch.no_grad()
def ball_query(low: float, high: float, count: int, xyz: Tensor, centres: Tensor) -> Tensor:
    """The first `count` points in each shell, padded with the first of them."""
    size = xyz.shape[1]
    distances = torch.cdist(centres, xyz, compute_mode='donot_use_mm_for_euclid_dist')
    inside = (distances == 0) | ((distances >= low) & (distances < high))
    places = torch.where(inside, torch.arange(size, device=xyz.device), size)
    first = torch.nn.functional.pad(places, (0, count), value=size).topk(count, 2, False).values
    return torch.where(first < size, first, first[..., :1] % size)


_LAYERS = 'mmdet3d.models.layers.pointnet_modules'
_CALLERS: list[tuple[str, str, Callable]] = [
    (f'{_LAYERS}.point_fp_module', 'three_nn', three_nn),
    (f'{_LAYERS}.point_fp_module', 'three_interpolate', three_interpolate),
    (f'{_LAYERS}.point_sa_module', 'gather_points', gather_points),
    ('mmcv.ops.group_points', 'grouping_operation', gather_points),
    ('mmcv.ops.group_points', 'ball_query', ball_query),
    ('mmcv.ops.points_sampler', 'furthest_point_sample', furthest_point_sample),
]


def install() -> None:
    for module_name, name, portable in _CALLERS:
        module = importlib.import_module(module_name)
        setattr(module, name, _by_device(getattr(module, name), portable))


def _by_device(compiled: Callable, portable: Callable) -> Callable:
    def operator(*args: Any) -> Any:
        on_cpu = next(arg for arg in args if isinstance(arg, Tensor)).is_cpu
        return (portable if on_cpu or not has_compiled_operators() else compiled)(*args)

    return operator
