"""Kernels of grid subsampling. A cube has CUBE_CELLS cells a side, in Morton order."""

import numpy as np

from .threads import inlined, kernel

CUBE_CELLS = 256
CUBE_BITS = (23, 23, 17)  # Of x, y and z in a cube's key.
BLOCK_VOXELS = 256
_MOST_STEPS = 2.0**50  # Past this, float64 cannot place a point within its cell.
Array = np.ndarray


@inlined
def _spread_bits(value: int) -> int:
    value = (value | value << 8) & 0x00F00F
    value = (value | value << 4) & 0x0C30C3
    return (value | value << 2) & 0x249249


@kernel
def locate(
    xyz: Array, grid: float, anchor: Array, cubes: Array, cells: Array, local: Array
) -> bool:
    """Find each point's cube, cell and place in the cube. False if one is too far from `anchor`.

    The grid is fixed in the world, so it does not depend on the points' order or extent.
    """
    for i in range(len(xyz)):
        key = cell = 0
        for axis in range(3):
            steps = np.floor(xyz[i, axis] / grid)
            cube = np.floor(steps / CUBE_CELLS)
            shifted = cube - anchor[axis]
            if not (0 <= shifted < 1 << CUBE_BITS[axis] and abs(steps) < _MOST_STEPS):
                return False
            key = key << CUBE_BITS[axis] | int(shifted)
            cell |= _spread_bits(int(steps - cube * CUBE_CELLS)) << axis
            local[i, axis] = xyz[i, axis] - cube * CUBE_CELLS * grid
        cubes[i], cells[i] = key, cell
    return True


@kernel
def assign_slots(cells: Array, slot_of_cell: Array, used: int) -> tuple[Array, Array]:
    """Each point's slot, and the cells that got a new one. The table holds slots plus one."""
    slots, fresh = np.empty(len(cells), np.int32), np.empty(len(cells), np.int32)
    count = 0
    for i, cell in enumerate(cells):
        if slot_of_cell[cell] == 0:
            fresh[count] = cell
            count += 1
            slot_of_cell[cell] = used + count
        slots[i] = slot_of_cell[cell] - 1
    return slots, fresh[:count]


@kernel
def accumulate(
    slots: Array, values: Array, labels: Array, sums: Array, votes: Array, lowest: Array
) -> None:
    """Add each point's values, and 1, to its slot's sums and its label to the votes, and keep the
    lowest position."""
    for i, slot in enumerate(slots):
        if sums[slot, -1] == 0 or values[i, 2] < lowest[slot, 2]:
            for axis in range(3):
                lowest[slot, axis] = values[i, axis]
        for column in range(values.shape[1]):
            sums[slot, column] += values[i, column]
        sums[slot, -1] += 1
        if 0 <= labels[i] < votes.shape[1]:
            votes[slot, labels[i]] += 1


@kernel
def scaled_positions(values: Array, grid: float, lift: float) -> Array:
    """(N, 3) in cells, and `lift` higher, of rows that begin with a position."""
    positions = np.empty((len(values), 3))
    for i in range(len(values)):
        for axis in range(3):
            positions[i, axis] = np.float64(values[i, axis]) / grid
        positions[i, 2] += lift
    return positions


@kernel
def differences(values: Array, heights: Array, means: Array, voxels: Array, grid: float) -> Array:
    """Each point's values, then its heights, less its voxel's `means`. Positions are in cells."""
    carried, out = values.shape[1], np.empty((len(values), means.shape[1]), np.float32)
    for i, voxel in enumerate(voxels):
        for column in range(3):
            out[i, column] = (values[i, column] - means[voxel, column]) / np.float32(grid)
        for column in range(np.uint64(3), np.uint64(carried)):
            out[i, column] = values[i, column] - means[voxel, column]
        for height in range(heights.shape[1]):
            place = np.uint64(carried + height)
            out[i, place] = heights[i, height] - means[voxel, place]
    return out


@kernel
def first_of_each(voxels: Array, count: int, places: int) -> Array:
    """The first `places` points of each of `count` voxels, in the order of the voxels."""
    winners, taken = np.full((count, places), -1), np.zeros(count, np.int64)
    for i, voxel in enumerate(voxels):
        if taken[voxel] < places:
            winners[voxel, taken[voxel]] = i
            taken[voxel] += 1
    return winners.ravel()[winners.ravel() >= 0]


@kernel
def block_starts(cells: Array) -> Array:
    """Cut sorted cells into disjoint boxes of at most BLOCK_VOXELS, by halving space."""
    starts, start = [0], 0
    stops = [len(cells)]
    while stops:
        stop = stops[-1]
        if stop - start <= BLOCK_VOXELS:
            start = stops.pop()
            starts.append(start)
        else:
            bit = int(np.log2(np.float64(cells[start] ^ cells[stop - 1])))
            stops.append(start + np.searchsorted(cells[start:stop], cells[stop - 1] >> bit << bit))
    return np.array(starts[:-1])


@kernel
def box_distances(boxes: Array, box: Array) -> tuple[Array, Array]:
    """The squared distance from `box` to the nearest and the farthest place in each of `boxes`."""
    near, far = np.zeros(len(boxes)), np.zeros(len(boxes))
    for i in range(len(boxes)):
        for axis in range(3):
            near[i] += (
                max(boxes[i, 0, axis] - box[1, axis], box[0, axis] - boxes[i, 1, axis], 0) ** 2
            )
            far[i] += (
                max(boxes[i, 1, axis] - box[1, axis], box[0, axis] - boxes[i, 0, axis], 0) ** 2
            )
    return near, far


@kernel
def place_around(values: Array, origins: Array, counts: Array, half_size: Array) -> Array:
    """Shift runs of rows by their origins, and return their distances from a box around zero."""
    distances, i = np.empty(len(values), np.float32), 0
    for run, count in enumerate(counts):
        for _ in range(count):
            square = 0.0
            for axis in range(3):
                position = values[i, axis] + origins[run, axis]
                values[i, axis] = position
                square += max(abs(position) - half_size[axis], 0) ** 2
            distances[i] = np.sqrt(square)
            i += 1
    return distances
