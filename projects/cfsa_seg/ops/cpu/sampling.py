"""Kernels of `cfsa_seg.ops.sampling` and `cfsa_seg.ops.cells`."""

import numpy as np

from .threads import kernel

CURVE_BITS = 16  # Of each axis, in a key.
# Each step moves the upper half of every group of bits up, until two zeros follow each bit.
CURVE_SPREADS = ((16, 0xFF0000FF), (8, 0x00F00F00F00F), (4, 0x0C30C30C30C3), (2, 0x249249249249))
SHORTEST_EDGE = 1e-12  # Of a bounding cube, since all its points may be equal.


@kernel
def take_up_to(keys: np.ndarray, threshold: float, out: np.ndarray) -> None:
    """Fill `out` with the places of the keys below `threshold` and of the first equal ones."""
    ties, taken = len(out) - (keys < threshold).sum(), 0
    for i in range(len(keys)):
        if taken == len(out):
            break
        is_tie = (keys[i] == threshold) & (ties > 0)
        out[taken] = i
        taken += (keys[i] < threshold) | is_tie
        ties -= is_tie


@kernel
def first_kept(
    first: int, last: int, neighbours: np.ndarray, places: np.ndarray, out: np.ndarray
) -> None:
    for i in range(np.uint64(first), np.uint64(last)):
        found = -1
        for j in range(neighbours.shape[1] - 1, -1, -1):  # Backwards, so that no branch is needed.
            place = places[np.uint64(neighbours[i, np.uint64(j)])]
            found = place if place >= 0 else found
        out[i] = found


@kernel
def curve_keys(xyz: np.ndarray, corners: np.ndarray, out: np.ndarray) -> None:
    """For one sample, given its (2, 3) bounds. It rounds just as the definition does."""
    number = xyz.dtype.type
    edge = max((corners[1] - corners[0]).max(), number(SHORTEST_EDGE))
    for i in range(len(xyz)):
        key = 0
        for axis in range(3):
            steps = int((xyz[i, axis] - corners[0, axis]) / edge * number(2**CURVE_BITS - 1))
            for shift, mask in CURVE_SPREADS:
                steps = (steps | steps << shift) & mask
            key |= steps << axis
        out[i] = key


@kernel
def nearest_to_means(xyz: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, 4))
    for i, cell in enumerate(cells):
        for axis in range(3):
            sums[cell, axis] += xyz[i, axis]
        sums[cell, 3] += 1
    nearest, least = np.zeros(count, np.int64), np.full(count, np.inf, np.float32)
    for i, cell in enumerate(cells):
        square = 0.0
        for axis in range(3):
            square += (xyz[i, axis] - sums[cell, axis] / sums[cell, 3]) ** 2
        if np.float32(square) < least[cell]:
            nearest[cell], least[cell] = i, square
    return nearest
