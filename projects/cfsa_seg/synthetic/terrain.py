"""Bare ground, from polder to mountainside."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from .geometry import direction, log_uniform


class Terrain:
    """A height map over `[0, size]`, with a node every `cell` metres, level beyond its edges."""

    def __init__(self, size: np.ndarray, cell: float, heights: np.ndarray) -> None:
        self.size = size
        self.cell = cell
        self.heights = heights
        self.ponds = np.zeros(heights.shape, bool)  # Where still water swallows the pulses.

    def elevation(self, xy: ArrayLike) -> np.ndarray:
        """The ground's z below points (..., 2 or 3)."""
        return self._sample(self.heights, xy, order=1)

    def on_ground(self, xy: ArrayLike) -> np.ndarray:
        """The ground's points (..., 3) at positions (..., 2)."""
        return np.concatenate([np.asarray(xy), self.elevation(xy)[..., None]], axis=-1)

    def is_pond(self, xy: np.ndarray) -> np.ndarray:
        return self._sample(self.ponds, xy, order=0)

    def patches(self, rng: np.random.Generator, xy: np.ndarray, wavelength: float) -> np.ndarray:
        """Values of a new smooth random field of about unit spread, to lay out woods or fields."""
        return self._sample(smooth_noise(rng, self.size, self.heights.shape, wavelength), xy, 0)

    def _sample(self, grid: np.ndarray, xy: ArrayLike, order: int) -> np.ndarray:
        xy = np.asarray(xy)[..., :2]
        cells = xy.reshape(-1, 2).T / self.cell
        values = ndimage.map_coordinates(grid, cells, order=order, mode='nearest')
        return values.reshape(xy.shape[:-1])


def smooth_noise(
    rng: np.random.Generator, size: np.ndarray, shape: tuple[int, ...], wavelength: float
) -> np.ndarray:
    """A raster of `shape` over `[0, size]`: a smooth random field of about unit spread."""
    knots = rng.standard_normal((size / wavelength).astype(int) + 2)
    for axis, cells in enumerate(shape):
        at = np.linspace(0, size[axis] / wavelength, cells)
        before = at.astype(int)
        blend = np.expand_dims(np.sin(np.pi / 2 * (at - before)) ** 2, 1 - axis)
        knots = knots.take(before, axis) * (1 - blend) + knots.take(before + 1, axis) * blend
    return knots


class RandomTerrain(Terrain):
    """Ground of a random steepness and roughness, with earthworks and sometimes ponds."""

    def __init__(self, rng: np.random.Generator, size: np.ndarray) -> None:
        cell = max(0.3, float(np.sqrt(size.prod())) / 400)
        self._rng = rng
        self._xy = np.meshgrid(*(np.arange(0, side + cell, cell) for side in size), indexing='ij')
        super().__init__(size, cell, np.zeros(self._xy[0].shape))
        slope = rng.choice([0.004, 0.04, 0.15, 0.45], p=[0.35, 0.25, 0.25, 0.15])
        self.slope = float(slope * rng.uniform(0.5, 1.6))
        heights = self.slope * (self._offset_from_a_line(0) + 12 * self._noise(70))
        heights += self.slope * (1.5 * self._noise(15) + rng.uniform(0, 0.6) * self._noise(3))
        heights += log_uniform(rng, 0.01, 0.1) * self._noise(5)
        heights += log_uniform(rng, 0.004, 0.04) * self._noise(0.8)
        if self.slope > 0.1 and rng.random() < 0.25:  # Terraces.
            step = rng.uniform(1, 3)
            heights += step / (2 * np.pi) * np.sin(2 * np.pi * heights / step)
        self.heights = heights + self._earthworks()
        self.ponds = self._noise(35) > (1 if self.slope < 0.05 and rng.random() < 0.2 else np.inf)

    def _noise(self, wavelength: float) -> np.ndarray:
        return smooth_noise(self._rng, self.size, self.heights.shape, wavelength)

    def _offset_from_a_line(self, meander: float) -> np.ndarray:
        """Each cell's signed distance from a random line across the scene."""
        x, y = self._rng.random(2) * self.size
        cos, sin = direction(self._rng.uniform(0, 2 * np.pi))
        return (self._xy[0] - x) * cos + (self._xy[1] - y) * sin + meander * self._noise(30)

    def _earthworks(self) -> np.ndarray:
        """Ditches, dykes, cuttings and cliffs: sharp shapes that are still ground."""
        rng = self._rng
        change = np.zeros(self._xy[0].shape)
        for _ in range(rng.poisson(2)):
            offset = self._offset_from_a_line(rng.choice([0, 0, 4]))
            kind = rng.random()
            if kind < 0.6:
                rise, half_width = -rng.uniform(0.4, 2), rng.uniform(0.2, 1.5)
            elif kind < 0.85:
                rise, half_width = rng.uniform(-3, 5), rng.uniform(1, 8)
            else:
                rise, half_width = rng.uniform(0.5, 2 + 25 * self.slope), 1000
                offset = offset + half_width
            bank = abs(rise) * log_uniform(rng, 0.3, 2.5)
            change += rise * np.clip(1 - (np.abs(offset) - half_width) / bank, 0, 1)
        return change
