"""Kernels of `cfsa_seg.ops.sampling`."""

import numpy as np

from .threads import kernel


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
