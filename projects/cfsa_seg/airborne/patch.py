"""A labelled piece of a survey while it is altered, with a raster of its ground."""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..synthetic.geometry import direction
from ..synthetic.terrain import Terrain, smooth_noise
from . import labels as lb

LEAST_GROUND = 100  # Points that a clip must leave, or nothing shows how high the rest is.
_RASTER_NODES = 40_000
_STEP = 12  # Metres.
_EARTH = (lb.GROUND, lb.WATER, lb.GROUND_OR_WATER)
_RIGID = (lb.BUILDING, lb.BUILDING_OR_OTHER, lb.MAN_MADE)


@dataclass(frozen=True)
class Frame:
    """A scene over `[0, size]`: a core around its middle, and thinner surroundings.

    The network learns from the core, but takes heights over the terrain from far around it.
    """

    size: np.ndarray
    core: np.ndarray  # Its size, which may be the whole scene's.
    density: float  # Pulses a square metre in the core.
    outer_share: float = 1  # Of that density, in the surroundings.

    def share_at(self, xy: np.ndarray) -> np.ndarray:
        in_core = (np.abs(xy[:, :2] - self.size / 2) <= self.core / 2).all(axis=1)
        return np.where(in_core, 1, self.outer_share)


class Patch:
    """Points with `labels` and `returns` (number, of how many). Rasters are indexed [x, y]."""

    def __init__(
        self,
        rng: np.random.Generator,
        frame: Frame,
        xyz: np.ndarray,
        labels: np.ndarray,
        returns: np.ndarray,
    ) -> None:
        self.rng, self.frame, self.size = rng, frame, frame.size
        self.xyz, self.labels, self.returns = xyz, labels, returns
        self.cell = max(0.6, float(np.sqrt(self.size.prod() / _RASTER_NODES)))
        nodes = (self.size / self.cell).astype(int) + 2
        self.shape = (int(nodes[0]), int(nodes[1]))
        self.x, self.y = (axis * self.cell for axis in np.ogrid[: nodes[0], : nodes[1]])
        self.ground = self._find_ground()
        # A file's outline may be ragged, and nothing should be added beyond it.
        reach = 2 * int(6 / self.cell) + 1
        self.surveyed = ndimage.maximum_filter(self.mask(xyz), reach)

    def _find_ground(self) -> np.ndarray:
        earth = self.xyz.compress(self.has(*_EARTH), axis=0)
        cells, length = self.cells(earth), self.shape[0] * self.shape[1]
        counts = np.bincount(cells, minlength=length).reshape(self.shape)
        means = np.bincount(cells, earth[:, 2], length).reshape(self.shape) / counts.clip(1)
        nearest = ndimage.distance_transform_cdt(
            counts == 0, return_distances=False, return_indices=True
        )
        return ndimage.uniform_filter(means[tuple(nearest)], 3)

    def has(self, *labels: int) -> np.ndarray:
        return lb.is_any(self.labels, *labels)

    def terrain(self) -> Terrain:
        """The ground as it now is, for `synthetic` to build on."""
        return Terrain(self.size, self.cell, self.ground.copy())

    def spot(self, spread: float = 0.5) -> np.ndarray:
        """A random place, at most `spread` of the core's side from its middle."""
        return self.size / 2 + self.frame.core * self.rng.uniform(-spread, spread, 2)

    def noise(self, wavelength: float) -> np.ndarray:
        return smooth_noise(self.rng, self.size, self.shape, max(wavelength, 1.5 * self.cell))

    def axes(self, origin: np.ndarray, heading: float) -> tuple[np.ndarray, np.ndarray]:
        """Rasters of the distances along a line and to its left."""
        cos, sin = direction(heading)
        x, y = self.x - origin[0], self.y - origin[1]
        return x * cos + y * sin, y * cos - x * sin

    def cells(self, xyz: np.ndarray) -> np.ndarray:
        """The flat index of each point's nearest node."""
        return _nearest(xyz, self.cell, *self.shape)

    def mask(self, xyz: np.ndarray) -> np.ndarray:
        """A raster of where there are points."""
        marked = np.zeros(self.shape, bool)
        marked.ravel()[self.cells(xyz)] = True
        return marked

    def top(self, xyz: np.ndarray) -> np.ndarray:
        """A raster of the highest point at each node, or of the ground."""
        top = self.ground.copy()
        np.maximum.at(top.ravel(), self.cells(xyz), xyz[:, 2])
        return top

    def sample(self, raster: np.ndarray, xyz: np.ndarray | None = None) -> np.ndarray:
        """A raster's values at the patch's points, or at others."""
        return _bilinear(np.asarray(raster, float), self.xyz if xyz is None else xyz, self.cell)

    def keep(self, wanted: np.ndarray) -> None:
        self.xyz, self.labels, self.returns = (
            column.compress(wanted, axis=0) for column in (self.xyz, self.labels, self.returns)
        )

    def keep_among(self, rows: np.ndarray, kept: np.ndarray) -> None:
        """Remove those of the points at `rows` that the mask `kept` leaves out."""
        wanted = np.ones(len(self.xyz), bool)
        wanted[rows] = kept
        self.keep(wanted)

    def append(self, xyz: np.ndarray, labels: ArrayLike, returns: ArrayLike = 1) -> None:
        labels = np.broadcast_to(labels, len(xyz)).astype(np.uint8)
        returns = np.broadcast_to(returns, (len(xyz), 2)).astype(np.uint8)
        self.xyz = np.concatenate([self.xyz, xyz])
        self.labels = np.concatenate([self.labels, labels])
        self.returns = np.concatenate([self.returns, returns])

    def covers(self, xyz: np.ndarray) -> np.ndarray:
        inside = ((xyz[:, :2] >= 0) & (xyz[:, :2] <= self.size)).all(axis=1)
        return inside & self.surveyed.take(self.cells(xyz))

    def seen(self, xyz: np.ndarray) -> np.ndarray:
        """Which of some points, made at the core's density, the survey would have."""
        return self.covers(xyz) & (self.rng.random(len(xyz)) < self.frame.share_at(xyz))

    def reshape(self, lift: np.ndarray) -> None:
        """Raise the ground by a raster, and all that stands on it. Buildings stay upright."""
        rise = self.sample(lift)
        rigid = self.has(*_RIGID)
        built = ndimage.maximum_filter(self.mask(self.xyz.compress(rigid, axis=0)), 3)
        blocks, count = ndimage.label(built)
        rows = np.flatnonzero(rigid | self.has(lb.STANDING, lb.ABOVE_GROUND))
        block = blocks.take(self.cells(self.xyz.take(rows, axis=0)))
        rows, block = rows[block > 0], block[block > 0]
        highest, lowest = np.full(count + 1, -1e9), np.full(count + 1, 1e9)
        np.maximum.at(highest, block, rise[rows])
        np.minimum.at(lowest, block, rise[rows])
        # A block is dug into its slope, and a long one is stepped down it.
        dug = np.minimum(highest - lowest, 4) * self.rng.uniform(0, 0.6, count + 1)
        steps = (highest[block] - rise[rows]) // _STEP
        rise[rows] = (highest - dug)[block] - _STEP * steps
        self.xyz[:, 2] += rise
        self.ground += lift
        self.keep_among(rows, self.xyz[rows, 2] > self.sample(self.ground, self.xyz[rows]))

    def resurface(self, rows: np.ndarray, z: np.ndarray | float, label: int) -> None:
        """Move the ends of the pulses at `rows` onto a hard surface. Their other returns go."""
        ends = self.returns[rows, 0] >= self.returns[rows, 1]
        self.xyz[rows, 2] = z + self.rng.normal(0, self.rng.uniform(0.005, 0.04), len(rows))
        self.labels[rows], self.returns[rows] = label, 1
        self.keep_among(rows, ends)


def ramp(values: np.ndarray) -> np.ndarray:
    """0 below 0, 1 above 1, and straight between."""
    return np.clip(values, 0, 1)


@numba.njit
def _nearest(xyz: np.ndarray, cell: float, columns: int, rows: int) -> np.ndarray:
    cells = np.empty(len(xyz), np.int64)
    for point in range(len(xyz)):
        i = min(max(int(xyz[point, 0] / cell + 0.5), 0), columns - 1)
        j = min(max(int(xyz[point, 1] / cell + 0.5), 0), rows - 1)
        cells[point] = i * rows + j
    return cells


@numba.njit
def _bilinear(raster: np.ndarray, xyz: np.ndarray, cell: float) -> np.ndarray:
    values = np.empty(len(xyz))
    for point in range(len(xyz)):
        x = min(max(xyz[point, 0] / cell, 0), raster.shape[0] - 1)
        y = min(max(xyz[point, 1] / cell, 0), raster.shape[1] - 1)
        i, j = min(int(x), raster.shape[0] - 2), min(int(y), raster.shape[1] - 2)
        south = raster[i, j] + (x - i) * (raster[i + 1, j] - raster[i, j])
        north = raster[i, j + 1] + (x - i) * (raster[i + 1, j + 1] - raster[i, j + 1])
        values[point] = south + (y - j) * (north - south)
    return values
