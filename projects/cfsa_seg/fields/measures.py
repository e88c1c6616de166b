"""The terrain's fields: heights over surfaces made of the floor, and the lie of the land.

Lengths are in voxels; the remarks in metres are for a 0.5 m grid. `surface` takes the lowest point
of each cell of a column and its `margin`, and `field` reads what that gave at the column's points.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..ops.cpu import surfaces

FLOOR_CELL = 2
OVERVIEW_CELL = 16

_LINEAR_HEIGHT = 0.2  # Up to here (10 cm) a field is linear in the height, and then logarithmic.
_COMPRESSION = 4  # Brings 10 m to about 1.3.
_STRIDE = 2.5  # A rise from cell to cell that is no wall yet.
_WIDEST_GAP = 7  # Cells. Anything wider may be the edge of the survey.


@dataclass(frozen=True)
class Plane:
    """The height over a plane that rests on the lowest points of a cell and the eight around it."""

    cell: int
    margin = 1

    def surface(self, lowest: np.ndarray) -> np.ndarray:
        return surfaces.resting_planes(lowest, float(self.cell))

    def field(self, surface: np.ndarray, xyz: np.ndarray) -> np.ndarray:
        return _compressed(surfaces.over_planes(surface, float(self.cell), xyz))


@dataclass(frozen=True)
class _Windowed:
    """A raster whose cells depend on a `window` of cells, and is interpolated between them."""

    cell: int
    window: int

    @property
    def margin(self) -> int:
        return self.window

    def field(self, surface: np.ndarray, xyz: np.ndarray) -> np.ndarray:
        return surfaces.from_raster(surface, float(self.cell), xyz, False)

    def _of_column(self, raster: np.ndarray) -> np.ndarray:
        crop = self.margin - 1
        return raster[crop:-crop, crop:-crop].copy()

    def _opened(self, floor: np.ndarray) -> np.ndarray:
        eroded = ndimage.minimum_filter(floor, self.window, mode='nearest')
        # A window must be centred on data, or a roof at the edge of a survey would hold it up.
        eroded[np.isinf(floor)] = -np.inf
        return ndimage.maximum_filter(eroded, self.window, mode='nearest')


class Opening(_Windowed):
    """The height over the floor without all that is narrower than the window."""

    def surface(self, lowest: np.ndarray) -> np.ndarray:
        return self._of_column(self._opened(lowest[..., 2]))

    def field(self, surface: np.ndarray, xyz: np.ndarray) -> np.ndarray:
        return _compressed(surfaces.from_raster(surface, float(self.cell), xyz, True))


class Walls(_Windowed):
    """The least that must be climbed up walls to get here from the opening.

    A hill and a hall may stand equally high over the opening, but a hill can be walked up.
    """

    def surface(self, lowest: np.ndarray) -> np.ndarray:
        floor = lowest[..., 2].copy()
        climbs = surfaces.least_climbs(floor, floor - self._opened(floor), _STRIDE)
        return _compressed(self._of_column(climbs))


class Relief(_Windowed):
    """How far up and down one must look to take in a third of the window's floor.

    Water is level over a width that no crop's neighbourhoods resolve.
    """

    def surface(self, lowest: np.ndarray) -> np.ndarray:
        return _compressed(
            surfaces.relief(lowest[..., 2].copy(), self.margin - 1, self.window // 2)
        )


class Gaps(_Windowed):
    """The share of the window's surveyed cells that are empty, as water leaves them."""

    def surface(self, lowest: np.ndarray) -> np.ndarray:
        is_filled = np.isfinite(lowest[..., 2])
        is_surveyed = ndimage.grey_closing(is_filled, _WIDEST_GAP)
        # Sums of whole numbers are exact, so a column's values do not depend on its place.
        empty, surveyed = (
            np.rint(ndimage.uniform_filter(mask * float(self.window**2), self.window))
            for mask in (is_surveyed & ~is_filled, is_surveyed)
        )
        return self._of_column(np.sqrt(empty / surveyed.clip(1)))


Measure = Plane | Opening | Walls | Relief | Gaps
MEASURES: dict[str, Measure] = {
    'height_2': Plane(FLOOR_CELL),  # 1 m
    'height_8': Plane(8),  # 4 m
    'height_28': Opening(4, 7),  # 14 m
    'height_76': Opening(4, 19),  # 38 m
    'height_240': Opening(OVERVIEW_CELL, 15),  # 120 m
    'height_720': Opening(OVERVIEW_CELL, 45),  # 360 m
    'walls_720': Walls(OVERVIEW_CELL, 45),
    'relief_240': Relief(OVERVIEW_CELL, 15),
    'gaps_60': Gaps(4, 15),  # 30 m
}


def _compressed(height: np.ndarray) -> np.ndarray:
    """An arcsinh. NumPy's own is five times slower, except with AVX-512."""
    x = height / _LINEAR_HEIGHT
    return np.copysign(np.log(np.abs(x) + np.sqrt(x * x + 1)), x) / _COMPRESSION
