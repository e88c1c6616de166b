"""The curve of a hanging wire.

In the plane that holds its chord and its load, which wind turns from the vertical,

    height(s) = c (cosh(s / c + asinh(slope)) - cosh(asinh(slope)))

where s runs along the span and c is the catenary constant.
"""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

_CONSTANTS = (5.0, 1e5)


@dataclass(frozen=True)
class Belief:
    """What is expected of a wire, with standard deviations. It matters where points are few."""

    constant: float = 800.0
    constant_doubt: float = 1.5  # As a natural logarithm.
    swing: float = 0.0
    swing_doubt: float = np.radians(15)
    drift: float = 0.0
    drift_doubt: float = 1.0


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


@dataclass(frozen=True)
class Catenary:
    frame: Frame
    offset: np.ndarray  # Left and up, at s = 0.
    drift: float  # The slope of its plane to the frame's heading.
    slope: float  # At s = 0.
    constant: float
    swing: float  # Radians; positive to the left.

    def at(self, s: ArrayLike) -> np.ndarray:
        return self.frame.to_world(self.local(np.asarray(s, float)))

    def tangent(self, s: ArrayLike) -> np.ndarray:
        """The change of position for each metre of s."""
        return self.at(np.add(s, 0.5)) - self.at(np.subtract(s, 0.5))

    def along(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz[..., :2] - self.frame.origin[:2]) @ self.frame.heading

    def residuals(self, xyz: np.ndarray) -> np.ndarray:
        """How far points lie to the left of the curve and above it, (N, 2)."""
        local = self.frame.to_local(xyz)
        return (local - self.local(local[:, 0]))[:, 1:]

    def nearest(self, xyz: np.ndarray, start: float, end: float) -> np.ndarray:
        """The s of the curve's nearest point to each point, between `start` and `end`."""
        s = self.along(xyz).clip(start, end)
        # The curve is so nearly straight that one step along its tangent is enough.
        here = self.at(s)
        tangent = (self.at(s + 0.01) - here) / 0.01
        step = ((xyz - here) * tangent).sum(axis=1) / (tangent**2).sum(axis=1)
        return (s + step).clip(start, end)

    def sag(self, start: float, end: float) -> float:
        """The greatest distance from the chord, in the direction of the load."""
        s = np.linspace(start, end, 201)
        height = self._height(s)
        return float((np.linspace(height[0], height[-1], len(s)) - height).max())

    def _height(self, s: np.ndarray) -> np.ndarray:
        constant = self.constant / np.hypot(1, self.drift)
        half = (s / constant / 2).clip(-20, 20)
        # The difference of two cosh, in a form that keeps its digits for a taut wire.
        return 2 * self.constant * np.sinh(np.arcsinh(self.slope) + half) * np.sinh(half)

    def local(self, s: np.ndarray) -> np.ndarray:
        height, aside = self._height(s), self.drift * s
        cos, sin = np.cos(self.swing), np.sin(self.swing)
        left = self.offset[0] + aside * cos - height * sin
        up = self.offset[1] + aside * sin + height * cos
        return np.stack([s, left, up], axis=-1)


def fit_catenary(
    xyz: np.ndarray, heading: np.ndarray, noise: ArrayLike, belief: Belief = ANY_WIRE
) -> Catenary:
    """Fit three or more points of one wire. `noise` is their spread, or that sideways and up."""
    frame = Frame(xyz.mean(axis=0), heading)
    local = frame.to_local(xyz)
    s, across = local[:, 0], local[:, 1:]
    offset, (drift, slope), (bow, bend) = np.linalg.lstsq(np.vander(s, 3, True), across, None)[0]
    constant = np.hypot(1, slope) / (2 * bend) if bend > 0 else belief.constant
    swing = np.clip(np.arctan2(-bow, bend), -0.5, 0.5) if bend > 0 else belief.swing

    def curve(values: np.ndarray) -> Catenary:
        left, up, drift, slope, log_constant, swing = values
        constant = float(np.clip(np.exp(min(log_constant, 20)), *_CONSTANTS))
        return Catenary(frame, np.array([left, up]), drift, slope, constant, swing)

    def misfit(values: np.ndarray) -> np.ndarray:
        _, _, drift, _, log_constant, swing = values
        surprise = [
            (log_constant - np.log(belief.constant)) / belief.constant_doubt,
            (swing - belief.swing) / belief.swing_doubt,
            (drift - belief.drift) / belief.drift_doubt,
        ]
        return np.append((across - curve(values).local(s)[:, 1:]) / noise, surprise)

    start = [*offset, drift, slope, np.log(np.clip(constant, 20, 2e4)), swing]
    return curve(least_squares(misfit, start, method='lm', x_scale='jac', ftol=1e-3).x)
