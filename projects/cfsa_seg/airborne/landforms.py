"""Steep and sharp shapes that are still ground. Each is a raster of metres to raise it by."""

import numpy as np
from scipy import ndimage

from ..synthetic.geometry import log_uniform
from . import labels as lb
from .patch import Patch, ramp


def add_relief(patch: Patch) -> None:
    """Warp one or two landforms into a patch."""
    forms = [slope, hills, rough_hills, cliff, plateau, quarry, terraces, embankment]
    odds = np.array([3, 3, 4, 3, 2, 2, 1.5, 2])
    chosen = patch.rng.choice(len(forms), patch.rng.integers(1, 3), False, odds / odds.sum())
    lift = np.sum([forms[index](patch) for index in chosen], axis=0)
    _add_face_points(patch, lift)
    patch.reshape(lift)


def clear_land(patch: Patch) -> None:
    """Water's opposite: a bare, smooth plain that returns every pulse."""
    rng = patch.rng
    plain = log_uniform(rng, 0.03, 0.5) * patch.noise(log_uniform(rng, 20, 120))
    plain += rng.choice([0, log_uniform(rng, 0.01, 0.2)]) * slope(patch) / 5
    patch.resurface(np.arange(len(patch.xyz)), patch.sample(plain), lb.GROUND)
    patch.ground = plain


def slope(patch: Patch) -> np.ndarray:
    along, _ = patch.axes(patch.size / 2, patch.rng.uniform(0, 2 * np.pi))
    return along * patch.rng.uniform(0.05, 1)


def hills(patch: Patch) -> np.ndarray:
    wavelength = log_uniform(patch.rng, 25, 200)
    steepness = patch.rng.uniform(0.03, 0.35)
    return steepness * wavelength * (patch.noise(wavelength) + 0.15 * patch.noise(wavelength / 3))


def rough_hills(patch: Patch) -> np.ndarray:
    """Ridges, gullies and knolls at every scale."""
    rng = patch.rng
    steepness, fading = rng.uniform(0.08, 0.35), rng.uniform(0.55, 0.9)
    wavelength, lift = rng.uniform(60, 160), np.zeros(patch.shape)
    while wavelength > 3:
        noise = patch.noise(wavelength)
        creased = rng.choice([-1, 1]) * 1.4 * np.abs(noise)
        lift += steepness * wavelength * (creased if rng.random() < 0.4 else noise)
        wavelength, steepness = wavelength / 2.5, steepness * fading
    return lift


def cliff(patch: Patch) -> np.ndarray:
    along, _ = patch.axes(patch.spot(0.3), patch.rng.uniform(0, 2 * np.pi))
    return _face(patch, along + _ragged(patch), log_uniform(patch.rng, 3, 45))


def plateau(patch: Patch) -> np.ndarray:
    """A hall's opposite: as wide and as high, but with a ragged outline and sloping sides."""
    return _face(patch, inside_blob(patch, 12, 150), log_uniform(patch.rng, 3, 40))


def quarry(patch: Patch) -> np.ndarray:
    rng = patch.rng
    inside, depth, bench = inside_blob(patch, 20, 150), rng.uniform(3, 15), rng.uniform(8, 25)
    return -np.sum([_face(patch, inside - bench * i, depth) for i in range(rng.integers(1, 5))], 0)


def terraces(patch: Patch) -> np.ndarray:
    rng = patch.rng
    step, riser = log_uniform(rng, 1, 6), rng.uniform(0.1, 0.4)
    level = (0.4 * slope(patch) + 0.4 * hills(patch)) / step
    return step * (np.floor(level) + ramp(level % 1 / riser))


def embankment(patch: Patch) -> np.ndarray:
    """A bridge's opposite, with earth under it; or a cutting."""
    rng = patch.rng
    _, across = patch.axes(patch.spot(0.3), rng.uniform(0, np.pi))
    height, half_width = log_uniform(rng, 1.5, 14), log_uniform(rng, 1.5, 18)
    across = np.abs(across + rng.uniform(0, 10) * patch.noise(150))
    bank = height * rng.uniform(0.7, 2.2)
    return rng.choice([1, 1, -1]) * height * ramp(1 - (across - half_width) / bank)


def valley(patch: Patch, across: np.ndarray, half_width: float, depth: float) -> np.ndarray:
    """A valley where the raster `across` is near zero, with a floor of a random width."""
    rng = patch.rng
    across = across + 0.08 * half_width * (patch.noise(half_width + 10) + 0.3 * patch.noise(12))
    side = ramp((1 - np.abs(across) / half_width) / rng.uniform(0.3, 0.95))
    return -depth * (side if rng.random() < 0.5 else np.sin(side * np.pi / 2) ** 2)


def levelling(patch: Patch, inside: np.ndarray, level: float | np.ndarray) -> np.ndarray:
    """Cut and fill that bring the ground to `level` where the distance `inside` is positive."""
    gap = level - ndimage.uniform_filter(patch.ground, 5)
    bank = 2 + np.abs(gap[inside > 0]).max(initial=0) * patch.rng.uniform(1, 3)
    return gap * ramp(1 + inside / bank)


def inside_blob(patch: Patch, least: float, most: float) -> np.ndarray:
    """About the distance inside a ragged oval of a random radius, whose rim crosses the core."""
    rng = patch.rng
    radius, heading = log_uniform(rng, least, most), rng.uniform(0, 2 * np.pi)
    along, across = patch.axes(patch.spot(0.3), heading)
    along = along - radius * rng.random()
    power = rng.choice([2, 2, 4])  # The higher one is nearly a rectangle.
    distance = (np.abs(along) ** power + np.abs(across * rng.uniform(1, 2)) ** power) ** (1 / power)
    lobes = radius * rng.uniform(0.05, 0.25) * patch.noise(radius)
    return radius - distance + lobes + _ragged(patch)


def _ragged(patch: Patch) -> np.ndarray:
    amount = log_uniform(patch.rng, 0.15, 1.5)
    return amount * (7 * patch.noise(45) + 2 * patch.noise(12) + 0.5 * patch.noise(3))


def _face(patch: Patch, inside: np.ndarray, height: float) -> np.ndarray:
    """A step of 35 to 80 degrees, sometimes with scree at its foot."""
    rng = patch.rng
    width = max(height / np.tan(np.radians(rng.triangular(35, 78, 82))), patch.cell)
    scree = rng.choice([0, rng.uniform(0.1, 0.4)])
    foot = scree * ramp(1 + inside / (1.5 * scree * height + 1))
    return height * (foot + (1 - scree) * ramp(inside / width))


def _add_face_points(patch: Patch, lift: np.ndarray) -> None:
    """Slanted pulses land more densely, in plan, on a steep face that is turned towards them."""
    rng = patch.rng
    east, north = np.gradient(lift, patch.cell)
    lean = rng.normal(0, 0.25, 2)
    gain = np.abs(east * lean[0] + north * lean[1]) * (np.hypot(east, north) > 1.2)
    rows = np.flatnonzero((gain.take(patch.cells(patch.xyz)) > 0) & patch.has(lb.GROUND))
    xyz = patch.xyz[rows]
    xyz = np.repeat(xyz, rng.poisson(patch.sample(gain, xyz).clip(0, 2)), axis=0)
    before = patch.sample(patch.ground, xyz)
    xyz[:, :2] += rng.normal(0, 0.5 * patch.frame.density**-0.5, (len(xyz), 2))
    xyz[:, 2] += patch.sample(patch.ground, xyz) - before
    patch.append(xyz, lb.GROUND)
