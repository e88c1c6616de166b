"""A fitted wire, before it has names and measurements."""

from dataclasses import dataclass, replace

import numpy as np

from .catenary import ANY_WIRE, Belief, Catenary, fit_catenary
from .grid import Cell, cells_near

_LEAST_BUNDLE = 0.13  # A smaller spread is the laser's footprint and noise.
_MARGIN = 0.12  # Added to a wire's tolerance, to tell its last points from an obstacle.


@dataclass(frozen=True)
class Strand:
    curve: Catenary
    start: float  # Its extent, as the curve's s.
    end: float
    tolerance: np.ndarray  # Its points lie within this, sideways and in height.
    half_size: np.ndarray  # From a bundle's axis to its conductors, likewise.
    error: float  # Root mean square.
    points: int
    longest_gap: float

    @classmethod
    def fit(
        cls, xyz: np.ndarray, heading: np.ndarray, tolerance: np.ndarray, belief: Belief = ANY_WIRE
    ) -> 'Strand':
        curve = fit_catenary(xyz, heading, tolerance / 3, belief)
        conductors = _conductor_offsets(curve.residuals(xyz))
        if conductors.any():
            centred = xyz - conductors @ curve.frame.axes[1:]
            curve = fit_catenary(centred, heading, tolerance / 6, belief)
        residuals = curve.residuals(xyz)
        conductors = _conductor_offsets(residuals)
        s = np.sort(curve.along(xyz))
        return cls(
            curve,
            start=s[0],
            end=s[-1],
            tolerance=tolerance,
            half_size=np.ptp(conductors, axis=0) / 2,
            error=float(np.sqrt(((residuals - conductors) ** 2).sum(axis=1).mean())),
            points=len(xyz),
            longest_gap=np.diff(s).max(),
        )

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def spacing(self) -> float:
        """The mean distance between its points."""
        return self.length / self.points

    def between(self, start: float, end: float) -> 'Strand':
        return replace(self, start=start, end=end)

    def stations(self, step: float) -> np.ndarray:
        return np.linspace(self.start, self.end, int(self.length / step) + 2)

    def sample(self, step: float) -> np.ndarray:
        return self.curve.at(self.stations(step))

    def cells(self, radius: float) -> set[Cell]:
        """The cells within `radius` of it."""
        return cells_near(self.sample(4), radius + 2)

    def holds(self, xyz: np.ndarray, margin: float = _MARGIN) -> np.ndarray:
        """Which points are on it."""
        s = self.curve.along(xyz)
        held = (s >= self.start - margin) & (s <= self.end + margin)
        scaled = self.curve.residuals(xyz[held]) / (self.tolerance + margin)
        held[held] = (scaled**2).sum(axis=1) < 1
        return held

    def nearest(self, xyz: np.ndarray) -> np.ndarray:
        """Its nearest point to each point. A bundle counts as the box round its conductors."""
        on_axis = self.curve.at(self.curve.nearest(xyz, self.start, self.end))
        across = self.curve.frame.axes[1:]
        return on_axis + ((xyz - on_axis) @ across.T).clip(-self.half_size, self.half_size) @ across


def _conductor_offsets(residuals: np.ndarray) -> np.ndarray:
    """From a bundle's axis to each point's conductor. Zero on an axis that has only one row."""
    offsets = np.zeros_like(residuals)
    for axis, values in enumerate(residuals.T):
        is_high = values > values.mean()
        if values.std() > _LEAST_BUNDLE and len(values) >= 8:
            offsets[:, axis] = np.where(is_high, values[is_high].mean(), values[~is_high].mean())
    return offsets


class StrandIndex:
    """Strands, by the cells that they come within `radius` of."""

    def __init__(self, strands: list[Strand], radius: float) -> None:
        self.strands: list[Strand] = []
        self.by_cell: dict[Cell, list[int]] = {}
        self._radius = radius
        for strand in strands:
            self.add(strand)

    def add(self, strand: Strand) -> None:
        for cell in strand.cells(self._radius):
            self.by_cell.setdefault(cell, []).append(len(self.strands))
        self.strands.append(strand)

    def near(self, cells: set[Cell]) -> list[int]:
        return sorted({index for cell in cells for index in self.by_cell.get(cell, [])})

    def owners(self, cell: Cell, xyz: np.ndarray, margin: float = _MARGIN) -> np.ndarray:
        """The index of the strand that each point of a cell is on, or -1."""
        owners = np.full(len(xyz), -1)
        for index in self.by_cell.get(cell, []):
            owners[self.strands[index].holds(xyz, margin)] = index
        return owners
