"""Kernels of the terrain's surfaces. Rasters are indexed [x, y], with square cells."""

import numpy as np

from .threads import inlined, kernel

Array = np.ndarray

# In cells, for each fit in turn: a point this far over the last plane has a quarter of its weight.
# The first lets the plane tilt to a steep slope, and the last leaves out a low plant.
_TOLERANCES = (2.0, 0.6, 0.2, 0.08)
_STIFFNESS = 0.01  # In cells squared: holds a plane level in directions that its points leave open.
_DISTRUST = 4  # Multiplies what a rise has over the slope on one side of it.


@kernel
def lowest_points(points: Array, cell: float, margin: int, size: int) -> Array:
    raster = np.full((size, size, 3), np.inf)
    for n in range(len(points)):
        i = int(np.floor(points[n, 0] / cell)) + margin
        j = int(np.floor(points[n, 1] / cell)) + margin
        if 0 <= i < size and 0 <= j < size and points[n, 2] < raster[i, j, 2]:
            for axis in range(3):
                raster[i, j, axis] = points[n, axis]
    return raster


@inlined
def _refit(points: Array, count: int, plane: tuple, cell: float, tolerance: float) -> tuple:
    """A least-squares plane in which points count the less, the higher they lie over `plane`."""
    level, slope_x, slope_y = plane
    total = sx = sy = sz = xx = xy = yy = xz = yz = 0.0
    for n in range(count):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        over = max(z - level - slope_x * x - slope_y * y, 0.0) / (tolerance * cell)
        w = 1 / (1 + over * over) ** 2
        total += w
        sx, sy, sz = sx + w * x, sy + w * y, sz + w * z
        xx, xy, yy = xx + w * x * x, xy + w * x * y, yy + w * y * y
        xz, yz = xz + w * x * z, yz + w * y * z
    mx, my, mz = sx / total, sy / total, sz / total
    stiffness = _STIFFNESS * cell * cell
    xx, xy, yy = xx - sx * mx + stiffness, xy - sx * my, yy - sy * my + stiffness
    xz, yz = xz - sx * mz, yz - sy * mz
    determinant = xx * yy - xy * xy
    slope_x, slope_y = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
    return mz - slope_x * mx - slope_y * my, slope_x, slope_y


@kernel
def resting_planes(lowest: Array, cell: float) -> Array:
    """(n, n, 3): each plane's height at its cell's centre, and its slopes. NaN where there is none.

    `lowest` has one cell more on each side.
    """
    size = len(lowest) - 2
    planes, near = np.full((size, size, 3), np.nan), np.empty((9, 3))
    for i in range(size):
        for j in range(size):
            count, bottom = 0, np.inf
            for a in range(i, i + 3):
                for b in range(j, j + 3):
                    if lowest[a, b, 2] < np.inf:
                        near[count, 0] = lowest[a, b, 0] - (i + 0.5) * cell
                        near[count, 1] = lowest[a, b, 1] - (j + 0.5) * cell
                        near[count, 2] = lowest[a, b, 2]
                        bottom = min(bottom, lowest[a, b, 2])
                        count += 1
            if count:
                plane = (bottom, 0.0, 0.0)
                if count > 1:
                    for tolerance in _TOLERANCES:
                        plane = _refit(near, count, plane, cell, tolerance)
                planes[i, j, 0], planes[i, j, 1], planes[i, j, 2] = plane
    return planes


@kernel
def over_planes(planes: Array, cell: float, xyz: Array) -> Array:
    """Each point's height over its cell's plane, or 0 if that has none."""
    heights, last = np.zeros(len(xyz), np.float32), len(planes) - 1
    for n in range(len(xyz)):
        x, y, z = xyz[n, 0], xyz[n, 1], xyz[n, 2]
        i, j = min(max(int(x / cell), 0), last), min(max(int(y / cell), 0), last)
        if not np.isnan(planes[i, j, 0]):
            tilt = planes[i, j, 1] * (x - (i + 0.5) * cell) + planes[i, j, 2] * (
                y - (j + 0.5) * cell
            )
            heights[n] = z - planes[i, j, 0] - tilt
    return heights


@kernel
def from_raster(raster: Array, cell: float, xyz: Array, over: bool) -> Array:
    """The mean of the finite cells around each point, or its height `over` that. 0 without any.

    `raster` has one cell more on each side.
    """
    values, last = np.zeros(len(xyz), np.float32), len(raster) - 2
    for n in range(len(xyz)):
        u, v = xyz[n, 0] / cell + 0.5, xyz[n, 1] / cell + 0.5
        i, j = min(max(int(u), 0), last), min(max(int(v), 0), last)
        x0, x1, y0, y1 = np.uint64(i), np.uint64(i + 1), np.uint64(j), np.uint64(j + 1)
        near = raster[x0, y0] + (v - j) * (raster[x0, y1] - raster[x0, y0])
        far = raster[x1, y0] + (v - j) * (raster[x1, y1] - raster[x1, y0])
        level = near + (u - i) * (far - near)
        if not np.isfinite(level):  # All four nearly always are.
            total = level = 0.0
            for a in range(i, i + 2):
                for b in range(j, j + 2):
                    if np.isfinite(raster[a, b]):
                        weight = (1 - abs(u - a)) * (1 - abs(v - b))
                        total += weight
                        level += weight * raster[a, b]
            if total <= 0:
                continue
            level /= total
        values[n] = xyz[n, 2] - level if over else level
    return values


@inlined
def _rise(floor: Array, n: int) -> float:
    """From cell n of a line to the next. 0 for a fall, a void, or beyond the line."""
    is_known = 0 <= n < len(floor) - 1 and floor[n + 1] < np.inf
    return max(floor[n + 1] - floor[n], 0.0) if is_known else 0.0


@inlined
def _wall(floor: Array, n: int, stride: float) -> float:
    """How much of the rise from cell n of a line to the next is neither a stride nor a slope."""
    excess = _rise(floor, n) - stride
    if excess <= 0:
        return 0.0
    before, after = _rise(floor, n - 1), _rise(floor, n + 1)
    one_side = max(min(_rise(floor, n - 2), before), min(after, _rise(floor, n + 2)))
    # A slope on one side excuses a hill's foot or crest, but not a wall at the top of a ramp.
    return max(min(excess - min(before, after), _DISTRUST * (excess - one_side)), 0.0)


@inlined
def _climb_along(floor: Array, climbs: Array, stride: float) -> bool:
    """One walk along a line of cells. True if it found a lesser climb to any."""
    is_lowered = False
    for n in range(len(floor) - 1):
        if climbs[n] < climbs[n + 1] and floor[n + 1] < np.inf:
            climb = climbs[n] + _wall(floor, n, stride)
            if climb < climbs[n + 1]:
                climbs[n + 1], is_lowered = climb, True
    return is_lowered


@kernel
def least_climbs(floor: Array, starts: Array, stride: float) -> Array:
    """For each cell, the least sum of a walk's start and the walls on it. Voids bar the way."""
    climbs, is_lowered = starts.copy(), True
    while is_lowered:
        is_lowered = False
        for n in range(len(floor)):
            is_lowered |= _climb_along(floor[n], climbs[n], stride)
            is_lowered |= _climb_along(floor[n, ::-1], climbs[n, ::-1], stride)
            is_lowered |= _climb_along(floor[:, n], climbs[:, n], stride)
            is_lowered |= _climb_along(floor[::-1, n], climbs[::-1, n], stride)
    return climbs


@kernel
def relief(floor: Array, crop: int, reach: int) -> Array:
    """Without `crop` cells on each side: the first tercile of the distances in height from a cell
    to those within `reach`. Infinite where the floor is."""
    size = len(floor) - 2 * crop
    result, rises = np.full((size, size), np.inf), np.empty((2 * reach + 1) ** 2)
    for i in range(crop, crop + size):
        for j in range(crop, crop + size):
            if floor[i, j] == np.inf:
                continue
            count = 0
            for a in range(i - reach, i + reach + 1):
                for b in range(j - reach, j + reach + 1):
                    rises[count] = abs(floor[a, b] - floor[i, j])
                    count += floor[a, b] < np.inf
            result[i - crop, j - crop] = np.partition(rises[:count], count // 3)[count // 3]
    return result
