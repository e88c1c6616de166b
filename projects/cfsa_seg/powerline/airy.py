"""Points that hang in the air as a wire's do, whatever their labels say."""

import numpy as np

from ..compiling import kernel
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
    x, y, z = (np.append(things.xyz[:, axis], ground.xyz[:, axis]) for axis in range(3))
    x, y = (axis - np.floor(axis[0] / CELL) * CELL for axis in (x, y))
    x, y = (axis.clip(0, CELL - 0.001) for axis in (x, y))
    floor = np.percentile(z, 0.1)
    metres = (z - floor).clip(0, _GREATEST_HEIGHT).astype(int)
    in_open_air = _in_open_air(x.astype(int), y.astype(int), metres, metres.max() + 1, len(things))
    return in_open_air | _in_thin_layer(x, y, z)[: len(things)]


def _in_thin_layer(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Judge each point by its own narrow column. This finds street wires, stacked under trees."""
    area = np.count_nonzero(np.bincount(_columns(x[::7], y[::7], 4))) * 4**2
    side = np.clip(np.sqrt(_POINTS_IN_COLUMN * area / len(z)), 0.5, 2.5)
    columns = _columns(x, y, side)
    # NumPy sorts keys of 16 bits in linear time.
    centimetres = (100 * (z - z.min()).clip(max=_GREATEST_HEIGHT)).astype(np.uint16)
    order = np.lexsort([centimetres, columns])
    is_thin = np.empty(len(z), bool)
    is_thin[order] = _is_alone_at_level(centimetres[order] / 100, np.bincount(columns))
    return is_thin


def _columns(x: np.ndarray, y: np.ndarray, side: float) -> np.ndarray:
    across = int(CELL / side) + 1
    return (x / side).astype(np.uint16) * np.uint16(across) + (y / side).astype(np.uint16)


@kernel
def _is_alone_at_level(z: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`z` rises within each column, and `counts` are the columns' sizes."""
    is_alone, last = np.zeros(len(z), np.bool_), 0
    for count in counts:
        first, last = last, last + count
        low = high = first  # The layer of a point is z[low:high].
        for i in range(first, last):
            while z[low] < z[i] - _LAYER:
                low += 1
            while high < last and z[high] < z[i] + _LAYER:
                high += 1
            if z[i] - z[first] >= _LEAST_HEIGHT and high - low <= _MOST_OF_COLUMN * count:
                is_free_above = high == last or z[high] >= z[i] + _LAYER + _FREE
                is_alone[i] = is_free_above and z[low - 1] < z[i] - _LAYER - _FREE
    return is_alone


@kernel
def _in_open_air(x: np.ndarray, y: np.ndarray, z: np.ndarray, top: int, count: int) -> np.ndarray:
    """Judge the first points by their 3 m cubes, the 2 m above and below, and the whole column."""
    side = int(CELL) + 4  # With a rim of empty columns.
    below = np.zeros((side, side, top + 1), np.int32)
    lowest = np.full((side, side), top)
    for i in range(len(z)):
        below[x[i] + 2, y[i] + 2, z[i] + 1] += 1
        lowest[x[i] + 2, y[i] + 2] = min(lowest[x[i] + 2, y[i] + 2], z[i])
    lowest_near = np.full((side, side), top)
    for u in range(2, side - 2):
        for v in range(2, side - 2):
            for height in range(top):
                below[u, v, height + 1] += below[u, v, height]
            for near in range(25):
                other = lowest[u + near // 5 - 2, v + near % 5 - 2]
                lowest_near[u, v] = min(lowest_near[u, v], other)
    is_open = np.zeros(count, np.bool_)
    for i in range(count):
        if z[i] - lowest_near[x[i] + 2, y[i] + 2] < _LEAST_HEIGHT:
            continue
        level = around = column = 0
        for u in range(x[i] + 1, x[i] + 4):
            for v in range(y[i] + 1, y[i] + 4):
                level += below[u, v, min(z[i] + 2, top)] - below[u, v, z[i] - 1]
                around += below[u, v, min(z[i] + 4, top)] - below[u, v, z[i] - 3]
                column += below[u, v, top]
        is_few = level <= max(_MOST_OF_COLUMN * column, 2)
        is_open[i] = is_few and around - level <= _MOST_ABOVE_AND_BELOW * level
    return is_open
