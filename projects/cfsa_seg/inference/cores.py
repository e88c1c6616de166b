"""Boxes that divide a scene, each small enough to leave room for a margin in a crop."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..scenes import Scene

_CORE_SHARE = 0.75  # Of a crop, for a network that states no margin.
_FEWEST_POINTS = 8192  # A smaller crop may show too little to tell a roof from the ground.
_MORE_PARTS = (1, 1.125, 1.25, 1.375)  # By vote, so that the votes' seams lie apart.


class Core(NamedTuple):
    island: int
    box: np.ndarray  # (2, 3)
    crop_points: int


def cores(
    scene: Scene, crop_points: int, margin: int | None, vote: int, region: np.ndarray | None
) -> Iterator[Core]:
    """Boxes that cover the scene within `region`.

    With a `margin`, a crop is taken for a square of voxels, and is only as large as that needs.
    In a `region` it is full: a small tile may be all roof, which shows only at the roof's edge.
    """
    most = _CORE_SHARE * crop_points if margin is None else _widened(crop_points, -margin)
    for island, part in enumerate(scene.islands):
        boxes, counts = scene.boxes[part], scene.counts[part].astype(float)
        fits_one_crop = counts.sum() <= crop_points
        if region is not None:
            boxes, counts = _clipped(boxes, counts, region)
        fewest = counts.sum() / most
        parts = 1 if fits_one_crop else math.ceil(fewest * _MORE_PARTS[vote % len(_MORE_PARTS)])
        size = crop_points
        if margin is not None and region is None:
            size = min(max(_widened(counts.sum() / parts, margin), _FEWEST_POINTS), size)
        yield from (Core(island, box, size) for box in _divide(boxes, counts, parts))


def regions_beside(region: np.ndarray) -> Iterator[np.ndarray]:
    """Four regions that cover all that lies outside this one in plan."""
    (west, south, _), (east, north, _) = region
    far = np.inf
    yield np.array([(-far, -far, -far), (west, far, far)])
    yield np.array([(east, -far, -far), (far, far, far)])
    yield np.array([(west, -far, -far), (east, south, far)])
    yield np.array([(west, north, -far), (east, far, far)])


def _widened(voxels: float, margin: int) -> int:
    return math.ceil((math.sqrt(voxels) + 2 * margin) ** 2)


def _divide(boxes: np.ndarray, counts: np.ndarray, parts: int) -> Iterator[np.ndarray]:
    if not len(boxes):
        return
    bounds = np.stack([boxes[:, 0].min(0), boxes[:, 1].max(0)])
    if parts <= 1:
        yield bounds
        return
    centres, sizes = boxes.mean(1), boxes[:, 1] - boxes[:, 0]
    # Points that fill a length lie a quarter of it from its middle, on average.
    spread = np.abs(centres - np.average(centres, 0, counts)) + sizes / 4
    axis = np.average(spread, 0, counts).argmax()
    # The count below a plane, taking each block as evenly filled, is linear between their faces.
    faces, density = boxes[:, :, axis].T.ravel(), counts / sizes[:, axis]
    order = np.argsort(faces, kind='stable')
    slopes = np.cumsum(np.append(density, -density)[order]).clip(0)
    below = np.append(0, np.cumsum(slopes[:-1] * np.diff(faces[order])))
    lower, upper = bounds.copy(), bounds.copy()
    lower[1, axis] = upper[0, axis] = np.interp(
        below[-1] * (parts // 2) / parts, below, faces[order]
    )
    yield from _divide(*_clipped(boxes, counts, lower), parts // 2)
    yield from _divide(*_clipped(boxes, counts, upper), parts - parts // 2)


def _clipped(
    boxes: np.ndarray, counts: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    inside = boxes.clip(bounds[0], bounds[1])
    share = ((inside[:, 1] - inside[:, 0]) / (boxes[:, 1] - boxes[:, 0])).prod(1)
    return inside[share > 0], (counts * share)[share > 0]
