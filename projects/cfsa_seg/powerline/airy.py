"""Points that hang in the air as a wire's do, whatever their labels say."""

import numpy as np
from scipy import ndimage

from .clusters import voxel_keys
from .grid import CELL, Points

_LEAST_HEIGHT = 2.5  # Above the lowest point near by.
_GREATEST_HEIGHT = 400  # Above the cell's lowest. Higher points count as airy.
# A wire stops few of the pulses that pass it. A roof or a crown stops most.
_MOST_OF_COLUMN = 0.35
_MOST_ABOVE_AND_BELOW = 0.2  # As a share of the points at its own level.
_POINTS_IN_COLUMN = 25  # Enough that foliage seldom leaves a layer empty by chance.
_LAYER = 0.3  # Up and down from a point: a wire's own,
_FREE = 0.5  # and then the open air.


def is_airy(things: Points, ground: Points) -> np.ndarray:
    """For the points of one cell, which of `things` are few, with open air above and below."""
    xyz = np.concatenate([things.xyz, ground.xyz])
    return _in_open_air(xyz, len(things)) | _in_thin_layer(xyz)[: len(things)]


def _in_thin_layer(xyz: np.ndarray) -> np.ndarray:
    """Judge each point by its own narrow column. This finds street wires, stacked under trees."""
    area = len(np.unique(voxel_keys(xyz[::7, :2], 4))) * 4**2
    side = np.clip(np.sqrt(_POINTS_IN_COLUMN * area / len(xyz)), 0.5, 2.5)
    z = (xyz[:, 2] - xyz[:, 2].min()).clip(max=_GREATEST_HEIGHT)
    # Columns are laid end to end on one axis, so that one sorted array counts any part of any.
    foot = voxel_keys(xyz[:, :2], side) * (2.0 * _GREATEST_HEIGHT)
    order = np.argsort(foot + z)
    place, foot = (foot + z)[order], foot[order]

    def count_within(reach: float) -> np.ndarray:
        return np.searchsorted(place, place + reach) - np.searchsorted(place, place - reach)

    lowest = np.searchsorted(place, foot)
    column = np.searchsorted(place, foot + _GREATEST_HEIGHT + 1) - lowest
    level = count_within(_LAYER)
    is_thin = np.empty(len(xyz), bool)
    is_thin[order] = (
        (place - place[lowest] >= _LEAST_HEIGHT)
        & (level <= _MOST_OF_COLUMN * column)
        & (count_within(_LAYER + _FREE) == level)
    )
    return is_thin


def _in_open_air(xyz: np.ndarray, count: int) -> np.ndarray:
    """Judge the first points by their 3 m cubes, the 2 m above and below, and the whole column."""
    x, y = (xyz[:, :2] % CELL).astype(int).T
    floor = np.percentile(xyz[:, 2], 0.1)
    z = (xyz[:, 2] - floor).clip(0, _GREATEST_HEIGHT).astype(int)
    shape = (int(CELL), int(CELL), z.max() + 1)
    counts = np.bincount(np.ravel_multi_index((x, y, z), shape), minlength=np.prod(shape))
    counts = counts.reshape(shape).astype(np.int32)
    for axis in (0, 1):
        counts = ndimage.convolve1d(counts, np.ones(3), axis, mode='constant')
    below = np.pad(counts.cumsum(axis=2, dtype=np.int32), ((0, 0), (0, 0), (1, 0)))
    x, y, z = x[:count], y[:count], z[:count]

    def count_below(level: np.ndarray) -> np.ndarray:
        return below[x, y, level.clip(0, shape[2])]

    level = count_below(z + 2) - count_below(z - 1)
    above_and_below = count_below(z + 4) - count_below(z - 3) - level
    lowest = ndimage.minimum_filter(np.where(below[..., -1], (counts > 0).argmax(axis=2), 1e9), 3)
    return (
        (z - lowest[x, y] >= _LEAST_HEIGHT)
        & (level <= np.maximum(_MOST_OF_COLUMN * below[x, y, -1], 2))
        & (above_and_below <= _MOST_ABOVE_AND_BELOW * level)
    )
