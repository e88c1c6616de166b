"""A fitted wire, before it has names and measurements."""

import functools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .catenary import ANY_WIRE, Belief, Catenary, fit_catenary
from .grid import Cell, cells_near

_LEAST_BUNDLE = 0.13  # A smaller spread is the laser's footprint and noise.
_LEAST_NOISE = 0.05
_UNIT = 100.0
_MANY = 60
_DENSE = 3.0  # Metres between points.
_SMOOTH = 0.14  # A larger error may be that of a kink which the curve runs through.
_OUTLINE_STEP = 4.0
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
    core: tuple[float, float]  # Beyond each s lie more of its points than chance would put there.
    belief: Belief  # That it was fitted with.
    covariance: np.ndarray  # (3, 3) Of a parabola in s / _UNIT.
    is_strung: bool = False  # It was found from the wires around it, and not traced by itself.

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
        outer = min(len(s) // 3, _MANY)
        error = float(np.sqrt(((residuals - conductors) ** 2).sum(axis=1).mean()))
        return cls(
            curve,
            start=s[0],
            end=s[-1],
            tolerance=tolerance,
            half_size=np.ptp(conductors, axis=0) / 2,
            error=error,
            points=len(xyz),
            longest_gap=np.diff(s).max(initial=0),
            core=(s[outer], s[-1 - outer]),
            belief=belief,
            covariance=_covariance(curve, s, max(error, _LEAST_NOISE), belief),
        )

    @property
    def surely_sags(self) -> bool:
        return bool(_UNIT**2 / (2 * self.curve.constant) > 3 * np.sqrt(self.covariance[2, 2]))

    def doubt_at(self, s: ArrayLike) -> np.ndarray:
        """The standard error of the curve itself."""
        basis = (np.asarray(s)[..., None] / _UNIT) ** np.arange(3)
        return np.sqrt(np.abs(((basis @ self.covariance) * basis).sum(axis=-1)))

    @property
    def length(self) -> float:
        return self.end - self.start

    @property
    def spacing(self) -> float:
        """The mean distance between its points."""
        return self.length / max(self.points, 1)

    def is_dense_at(self, s: ArrayLike) -> np.ndarray:
        """Whether it has so many points on both sides that a kink would show."""
        is_dense = self.spacing < _DENSE and self.error < _SMOOTH and not self.is_strung
        return is_dense & (np.asarray(s) > self.core[0]) & (np.asarray(s) < self.core[1])

    def between(self, start: float, end: float) -> 'Strand':
        return replace(self, start=start, end=end)

    def stations(self, step: float) -> np.ndarray:
        steps = int(self.length / step) + 1
        return self.start + np.arange(steps + 1) * (self.length / steps)

    def sample(self, step: float) -> np.ndarray:
        return self.curve.at(self.stations(step))

    @functools.cached_property
    def outline(self) -> np.ndarray:
        """Points along it, a few metres apart."""
        return self.sample(_OUTLINE_STEP)

    @functools.cached_property
    def _box(self) -> np.ndarray:
        return self.box_round(self.outline)

    def box_round(self, path: np.ndarray) -> np.ndarray:
        """Two corners, in the curve's frame."""
        local = self.curve.frame.to_local(path)
        return np.array([local.min(axis=0), local.max(axis=0)])

    def cells(self, radius: float) -> set[Cell]:
        """The cells within `radius` of it."""
        return cells_near(self.outline, radius + _OUTLINE_STEP / 2)

    def holds(self, xyz: np.ndarray, margin: float = _MARGIN) -> np.ndarray:
        """Which points are on it."""
        held = np.zeros(len(xyz), bool)
        near = self.curve.frame.near_box(xyz, self._box, self.tolerance.max() + margin + 0.1)
        if len(near):
            xyz = xyz[near]
            s = self.curve.along(xyz)
            left, up = (self.curve.residuals(xyz) / (self.tolerance + margin)).T
            held[near] = (
                (left**2 + up**2 < 1) & (s >= self.start - margin) & (s <= self.end + margin)
            )
        return held

    def nearest(self, xyz: np.ndarray) -> np.ndarray:
        """Its nearest point to each point. A bundle counts as the box round its conductors."""
        on_axis = self.curve.at(self.curve.nearest(xyz, self.start, self.end))
        across = self.curve.frame.axes[1:]
        return on_axis + ((xyz - on_axis) @ across.T).clip(-self.half_size, self.half_size) @ across


def _covariance(curve: Catenary, s: np.ndarray, noise: float, belief: Belief) -> np.ndarray:
    noises = np.append(np.full(len(s), noise), [pin.doubt for pin in belief.pins])
    s = np.append(s, [curve.along(pin.position) for pin in belief.pins])
    basis = np.vander(s / _UNIT, 3, increasing=True) / noises[:, None]
    bend_doubt = belief.constant_doubt * _UNIT**2 / (2 * min(belief.constant, curve.constant))
    return np.linalg.inv(basis.T @ basis + np.diag([1e-3, 1e-3, bend_doubt**-2]))


def _conductor_offsets(residuals: np.ndarray) -> np.ndarray:
    """From a bundle's axis to each point's conductor. Zero on an axis that has only one row."""
    offsets = np.zeros_like(residuals)
    for axis, values in enumerate(residuals.T):
        is_high = values > values.mean()
        if len(values) >= 8 and values.std() > _LEAST_BUNDLE:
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

    def hold(self, cells: set[Cell], xyz: np.ndarray, margin: float = _MARGIN) -> np.ndarray:
        """Which points of some cells are on any strand."""
        held = np.zeros(len(xyz), bool)
        for index in self.near(cells):
            held |= self.strands[index].holds(xyz, margin)
        return held

    def remove(self, index: int) -> None:
        """The others keep their indices."""
        for cell in self.strands[index].cells(self._radius):
            self.by_cell[cell].remove(index)

    def owners(self, cell: Cell, xyz: np.ndarray, margin: float = _MARGIN) -> np.ndarray:
        """The index of the strand that each point of a cell is on, or -1."""
        owners = np.full(len(xyz), -1)
        for index in self.by_cell.get(cell, []):
            owners[self.strands[index].holds(xyz, margin)] = index
        return owners
