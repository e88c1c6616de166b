"""The curve of a hanging wire.

In the plane that holds its chord and its load, which wind turns from the vertical,

    height(s) = c (cosh(s / c + asinh(slope)) - cosh(asinh(slope)))

where s runs along the span and c is the catenary constant.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import leastsq

from ..compiling import kernel

_CONSTANTS = (5.0, 1e5)


@dataclass(frozen=True)
class Pin:
    """A place that a wire is thought to pass, though it has no point there."""

    position: np.ndarray
    doubt: float


@dataclass(frozen=True)
class Belief:
    """What is expected of a wire, with standard deviations. It matters where points are few."""

    constant: float = 800.0
    constant_doubt: float = 1.5  # As a natural logarithm.
    swing: float = 0.0
    swing_doubt: float = np.radians(15)
    drift: float = 0.0
    drift_doubt: float = 1.0
    pins: tuple[Pin, ...] = ()


ANY_WIRE = Belief()


@dataclass(frozen=True)
class Frame:
    """Axes along a level heading, to its left, and up."""

    origin: np.ndarray
    heading: np.ndarray  # A unit vector (2,).

    @functools.cached_property
    def axes(self) -> np.ndarray:
        x, y = self.heading
        return np.array([[x, y, 0], [-y, x, 0], [0, 0, 1]])

    def to_local(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz - self.origin) @ self.axes.T

    def to_world(self, local: np.ndarray) -> np.ndarray:
        return local @ self.axes + self.origin

    def near_box(self, xyz: np.ndarray, box: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
        """The indices of the points within `reach` of a box, given by two local corners (2, 3)."""
        reach = np.full(len(xyz), reach, float)
        return _near_box(np.ascontiguousarray(xyz), self.origin, *self.heading, box, reach)


@kernel
def _near_box(
    xyz: np.ndarray, origin: np.ndarray, cos: float, sin: float, box: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    found, count = np.empty(len(xyz), np.int64), 0
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - origin[0], xyz[i, 1] - origin[1], xyz[i, 2] - origin[2]
        square = 0.0
        for axis, value in enumerate((x * cos + y * sin, y * cos - x * sin, z)):
            square += max(box[0, axis] - value, value - box[1, axis], 0.0) ** 2
        found[count] = i
        count += square <= reach[i] ** 2
    return found[:count]


@dataclass(frozen=True)
class Catenary:
    frame: Frame
    offset: np.ndarray  # Left and up, at s = 0.
    drift: float  # The slope of its plane to the frame's heading.
    slope: float  # At s = 0.
    constant: float
    swing: float  # Radians; positive to the left.

    @functools.cached_property
    def _shape(self) -> np.ndarray:
        return _shape_of(*self.offset, self.drift, self.slope, self.constant, self.swing)

    def at(self, s: ArrayLike) -> np.ndarray:
        s = np.asarray(s, float)
        frame = self.frame
        return _world(self._shape, s.flatten(), frame.origin, *frame.heading).reshape(*s.shape, 3)

    def tangent(self, s: ArrayLike) -> np.ndarray:
        """The change of position for each metre of s."""
        before, after = self.at([np.subtract(s, 0.5), np.add(s, 0.5)])
        return after - before

    def along(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz[..., :2] - self.frame.origin[:2]) @ self.frame.heading

    def residuals(self, xyz: np.ndarray) -> np.ndarray:
        """How far points lie to the left of the curve and above it, (N, 2)."""
        return _residuals(self._shape, self.frame.to_local(xyz))

    def nearest(self, xyz: np.ndarray, start: float, end: float) -> np.ndarray:
        """The s of the curve's nearest point to each point, between `start` and `end`."""
        return _nearest(self._shape, self.frame.to_local(xyz), float(start), float(end))

    def sag(self, start: float, end: float) -> float:
        """The greatest distance from the chord, in the direction of the load."""
        _, left, up = _local(self._shape, np.linspace(start, end, 201)).T
        height = up * np.cos(self.swing) - left * np.sin(self.swing)
        return float((np.linspace(height[0], height[-1], len(height)) - height).max())


@kernel
def _shape_of(
    left: float, up: float, drift: float, slope: float, constant: float, swing: float
) -> np.ndarray:
    rate = np.hypot(1, drift) / constant / 2
    cos, sin = np.cos(swing), np.sin(swing)
    return np.array((left, up, drift, np.arcsinh(slope), constant, rate, cos, sin))


@kernel
def _across(shape: np.ndarray, s: float) -> tuple[float, float]:
    """Left and up."""
    left, up, drift, phase = shape[0], shape[1], shape[2], shape[3]
    constant, rate, cos, sin = shape[4], shape[5], shape[6], shape[7]
    half = min(max(s * rate, -20.0), 20.0)
    # The difference of two cosh, in a form that keeps its digits for a taut wire.
    height = 2 * constant * np.sinh(phase + half) * np.sinh(half)
    return left + drift * s * cos - height * sin, up + drift * s * sin + height * cos


@kernel
def _local(shape: np.ndarray, s: np.ndarray) -> np.ndarray:
    local = np.empty((len(s), 3))
    for i in range(len(s)):
        local[i, 0] = s[i]
        local[i, 1], local[i, 2] = _across(shape, s[i])
    return local


@kernel
def _world(
    shape: np.ndarray, s: np.ndarray, origin: np.ndarray, cos: float, sin: float
) -> np.ndarray:
    xyz = np.empty((len(s), 3))
    for i in range(len(s)):
        left, up = _across(shape, s[i])
        xyz[i, 0] = origin[0] + s[i] * cos - left * sin
        xyz[i, 1] = origin[1] + s[i] * sin + left * cos
        xyz[i, 2] = origin[2] + up
    return xyz


@kernel
def _residuals(shape: np.ndarray, local: np.ndarray) -> np.ndarray:
    residuals = np.empty((len(local), 2))
    for i in range(len(local)):
        left, up = _across(shape, local[i, 0])
        residuals[i, 0], residuals[i, 1] = local[i, 1] - left, local[i, 2] - up
    return residuals


@kernel
def _nearest(shape: np.ndarray, local: np.ndarray, start: float, end: float) -> np.ndarray:
    """The curve is so nearly straight that one step along its tangent is enough."""
    found = np.empty(len(local))
    for i in range(len(local)):
        s = min(max(local[i, 0], start), end)
        (left, up), (next_left, next_up) = _across(shape, s), _across(shape, s + 0.01)
        drift, slope = (next_left - left) / 0.01, (next_up - up) / 0.01
        step = local[i, 0] - s + (local[i, 1] - left) * drift + (local[i, 2] - up) * slope
        found[i] = min(max(s + step / (1 + drift**2 + slope**2), start), end)
    return found


def fit_catenary(
    xyz: np.ndarray, heading: np.ndarray, noise: ArrayLike, belief: Belief = ANY_WIRE
) -> Catenary:
    """Fit three or more points and pins. `noise` is the points' spread, or that sideways and up."""
    pin_noise = [(pin.doubt, pin.doubt) for pin in belief.pins]
    weights = 1 / np.vstack([np.full((len(xyz), 2), noise), *pin_noise])
    xyz = np.vstack([xyz, *(pin.position for pin in belief.pins)])
    frame = Frame(xyz.mean(axis=0), heading)
    local = frame.to_local(xyz)
    s, across = local[:, 0], local[:, 1:]
    offset, (drift, slope), (bow, bend) = np.linalg.lstsq(np.vander(s, 3, True), across, None)[0]
    constant = np.hypot(1, slope) / (2 * bend) if bend > 0 else belief.constant
    swing = np.clip(np.arctan2(-bow, bend), -0.5, 0.5) if bend > 0 else belief.swing

    expected = np.array([np.log(belief.constant), belief.swing, belief.drift])
    doubts = np.array([belief.constant_doubt, belief.swing_doubt, belief.drift_doubt])
    start = [*offset, drift, slope, np.log(np.clip(constant, 20, 2e4)), swing]
    # With its full output, a fit that stops early gives no warning.
    fit = leastsq(_misfit, start, (local, weights, expected, doubts), full_output=True, ftol=1e-3)
    left, up, drift, slope, log_constant, swing = fit[0]
    return Catenary(frame, np.array([left, up]), drift, slope, _constant(log_constant), swing)


@kernel
def _constant(logarithm: float) -> float:
    return min(max(np.exp(min(logarithm, 20.0)), _CONSTANTS[0]), _CONSTANTS[1])


@kernel
def _misfit(
    values: np.ndarray,
    local: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
    doubts: np.ndarray,
) -> np.ndarray:
    """Each point's two residuals, then the surprise at the constant, the swing and the drift."""
    shape = _shape_of(values[0], values[1], values[2], values[3], _constant(values[4]), values[5])
    residuals, count = _residuals(shape, local), 2 * len(local)
    misfit = np.empty(count + 3)
    for i in range(count):
        misfit[i] = residuals[i // 2, i % 2] * weights[i // 2, i % 2]
    for i, value in enumerate((values[4], values[5], values[2])):
        misfit[count + i] = (value - expected[i]) / doubts[i]
    return misfit
