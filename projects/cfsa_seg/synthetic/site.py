"""An outdoor site as three kinds of target for a laser: faces, bars and foliage."""

import numpy as np
from numpy.typing import ArrayLike

from .geometry import direction
from .terrain import Terrain
from .truth import Truth

_HEADROOM_CELL = 2.0


class Site:
    """Shapes on a terrain, and a map of the height still free above it."""

    def __init__(self, rng: np.random.Generator, terrain: Terrain, density: float) -> None:
        self.rng = rng
        self.terrain = terrain
        self.size = size = terrain.size
        self.density = density
        self.swing = 0.0  # The angle by which wind turns the wires from the vertical.
        self.truth = Truth()
        # Each list holds tuples of aligned arrays; see the `add_` methods.
        self.faces: list[tuple[np.ndarray, ...]] = []
        self.bars: list[tuple[np.ndarray, ...]] = []
        self.foliage: list[tuple[np.ndarray, ...]] = []
        self._headroom = np.full((size / _HEADROOM_CELL).astype(int) + 3, np.inf)
        self.add_faces(np.empty((0, 3, 3)), 0)
        self.add_bars(np.empty((0, 2, 3)), 0, 0)
        self.add_foliage(np.empty((0, 3)), 0, 0, 0)

    def add_faces(self, triangles: np.ndarray, code: int) -> None:
        """Add opaque triangles (T, 3, 3)."""
        self.faces.append((triangles, np.full(len(triangles), code)))

    def add_bars(self, segments: np.ndarray, width: ArrayLike, code: int) -> None:
        """Add segments (S, 2, 3) that return the pulses aimed within `width` / 2 of them.

        The laser's footprint, more than the metal, sets the width: 0.2 m for a 3 cm conductor.
        """
        count = len(segments)
        self.bars.append((segments, np.broadcast_to(width, count), np.full(count, code)))

    def add_foliage(
        self, centres: np.ndarray, radii: ArrayLike, layers: ArrayLike, opacity: ArrayLike
    ) -> None:
        """Add ellipsoids of leaves.

        A pulse through one meets `layers` leaves on average, and ends at each with probability
        `opacity`.
        """
        each = [np.broadcast_to(value, len(centres)) for value in (layers, opacity)]
        self.foliage.append((centres, np.broadcast_to(radii, centres.shape), *each))

    def contains(self, xy: np.ndarray, margin: float = 0) -> np.ndarray:
        return ((xy[..., :2] >= -margin) & (xy[..., :2] <= self.size + margin)).all(axis=-1)

    def scatter(self, per_hectare: float) -> np.ndarray:
        """Random positions (N, 2)."""
        count = self.rng.poisson(per_hectare * self.size.prod() / 1e4)
        return self.rng.random((count, 2)) * self.size

    def row(self, length: float, spacing: float, heading: float) -> np.ndarray:
        """Evenly spaced positions (N, 2) on a line through a random place."""
        along = np.arange(-length / 2, length / 2, spacing)[:, None]
        return self.rng.random(2) * self.size + along * direction(heading)

    def limit_headroom(self, xy: np.ndarray, height: ArrayLike) -> None:
        """Record that things placed later at `xy` should stay below `height` above the ground."""
        np.minimum.at(self._headroom, self._cells(xy), height)

    def occupy(self, xy: np.ndarray, radius: float, headroom: float = 0) -> None:
        """Keep later things out of a disc, but for those lower than `headroom`."""
        steps = np.arange(-radius, radius + 1)
        offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        self.limit_headroom(xy[:2] + offsets[np.hypot(*offsets.T) <= radius + 1], headroom)

    def headroom(self, xy: np.ndarray, radius: ArrayLike = 0) -> np.ndarray:
        """About the least free height within `radius` of positions (..., 2)."""
        spokes = np.stack([direction(angle) for angle in np.arange(8) * np.pi / 4])
        probes = np.concatenate([spokes * share for share in (0, 0.35, 0.7, 1)])
        around = xy[..., None, :2] + np.asarray(radius)[..., None, None] * probes
        return self._headroom[self._cells(around)].min(axis=-1)

    def _cells(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The map has a rim of one cell, which stands for everything outside.
        cells = np.floor(xy[..., :2] / _HEADROOM_CELL).astype(int) + 1
        cells = np.clip(cells, 0, np.array(self._headroom.shape) - 1)
        return cells[..., 0], cells[..., 1]
