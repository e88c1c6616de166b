"""Plants that pass for something else: crowns as smooth as roofs, and thickets like ground."""

import numpy as np
from scipy import ndimage

from ..synthetic.geometry import log_uniform
from . import labels as lb
from .patch import Patch, ramp

_LOWEST_CROWN = 3  # Metres.
_LOWEST_PLANT = 0.25


def close_canopy(patch: Patch) -> None:
    """Summer leaves, or a weak scanner, let few pulses through the crowns."""
    rng = patch.rng
    canopy = patch.top(patch.xyz.compress(patch.has(lb.VEGETATION), axis=0))
    canopy = ndimage.grey_closing(canopy, 2 * int(1 + patch.frame.density**-0.5 / patch.cell) + 1)
    if rng.random() < 0.6:
        canopy = _smooth_crowns(patch, canopy)
    depth = patch.sample(canopy) - patch.xyz[:, 2]
    fading = np.exp(-depth.clip(0) / log_uniform(rng, 1.2, 6))
    patch.keep(rng.random(len(depth)) < np.maximum(fading, log_uniform(rng, 0.015, 0.3)))
    # What lay behind most of the first returns is gone, so they are now their pulses' last.
    shortened = rng.random(len(patch.xyz)) < 1.3 * rng.random()
    shortened &= patch.has(lb.VEGETATION)
    patch.returns[shortened, 1] = patch.returns[shortened, 0]


def _smooth_crowns(patch: Patch, canopy: np.ndarray) -> np.ndarray:
    """Bring the first returns of some trees onto domes, as broad leaves do. Gives the new top."""
    rng = patch.rng
    is_tree = canopy > patch.ground + _LOWEST_CROWN
    width = rng.uniform(1, 2.5) / patch.cell
    domes = ndimage.gaussian_filter(canopy * is_tree, width)
    domes /= ndimage.gaussian_filter(is_tree * 1.0, width).clip(1e-6)
    is_broad = is_tree & (patch.noise(log_uniform(rng, 15, 60)) > rng.uniform(-1.5, 0.5))
    domes = np.where(is_tree, domes, canopy)
    rows = np.flatnonzero(
        patch.has(lb.VEGETATION)
        & (patch.returns[:, 0] == 1)
        & (patch.sample(is_broad) > 0.8)
        & (patch.xyz[:, 2] > patch.sample(patch.ground) + _LOWEST_CROWN)
    )
    sinking = rng.exponential(log_uniform(rng, 0.15, 0.6), len(rows))
    patch.xyz[rows, 2] = patch.sample(domes, patch.xyz[rows]) - sinking
    return np.where(is_broad, domes, canopy)


def add_undergrowth(patch: Patch) -> None:
    """Ferns, scrub or a crop stop most of the pulses that reached the ground."""
    rng = patch.rng
    stands = ramp(3 * (patch.noise(log_uniform(rng, 10, 80)) - rng.uniform(-1.2, 0.6)))
    tops = log_uniform(rng, 0.5, 3) * stands * np.exp(0.3 * patch.noise(rng.uniform(2, 10)))
    rows = np.flatnonzero(patch.has(lb.GROUND))
    rows = rows[rng.random(len(rows)) > log_uniform(rng, 0.05, 0.5)]
    reach = 1 - rng.exponential(rng.uniform(0.15, 0.4), len(rows))
    height = patch.sample(tops, patch.xyz[rows]) * reach.clip(0)
    patch.xyz[rows, 2] += height
    patch.labels[rows[height > 0.05]] = lb.NEAR_GROUND
    patch.labels[rows[height > _LOWEST_PLANT]] = lb.VEGETATION
