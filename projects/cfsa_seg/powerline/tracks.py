"""Following one wire from a seed.

A track is a cubic to the side and a cubic in height, fitted with a prior. The fit knows how unsure
it is ahead of its last point, so it takes in only the points that it can tell from a neighbour's.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..compiling import kernel
from . import cubics
from .catenary import Frame
from .columns import Columns
from .cubics import UNIT

# How far a wire's points may lie from it, sideways and in height.
TIGHT = np.array([0.21, 0.18])
BUNDLE = 0.6
_SHELL = 1.1  # A bundle has next to nothing between its own radius and this.
_SURE = 0.1  # Where the track's own error is below this, it takes all points within tolerance.
_UNSURE = 0.45  # Up to this it takes them one at a time.
_GAPS = (45.0, 120.0)  # It jumps as far as it is long, within these bounds.
_PROBE_STEP = 3.0
_PROBE_RADIUS = 2.3
_MOST_STEPS = 60

Gates = Callable[[np.ndarray], np.ndarray]


@dataclass
class Candidates:
    """Points that may be wire."""

    xyz: np.ndarray
    labelled: np.ndarray  # As wire.
    airy: np.ndarray
    free: np.ndarray  # Not yet part of a wire.
    # Where a path (N, 3) passes through known towers, as fractional indices. No track does.
    gates: Gates | None = None

    def __post_init__(self) -> None:
        self.columns = Columns(self.xyz)


@dataclass(frozen=True)
class Prior:
    """The means and standard deviations (2, 4) of a track's coefficients."""

    mean: np.ndarray
    doubt: np.ndarray

    @classmethod
    def of(
        cls, slope: float, slope_doubt: float, bend: np.ndarray, bend_doubt: np.ndarray
    ) -> 'Prior':
        """`bend` is half the second derivative, sideways and up."""
        # A steep catenary departs from a parabola by a cubic term of about this size.
        cubic = (abs(bend[1]) + 3e-4) ** 2 * abs(slope) / 2 + 1e-10
        mean = [[0, 0, bend[0], 0], [0, slope, bend[1], 0]]
        doubt = [[1, slope_doubt, bend_doubt[0], 1e-10], [1, slope_doubt, bend_doubt[1], cubic]]
        scale = UNIT ** np.arange(4)
        return cls(np.array(mean) * scale, np.array(doubt) * scale)


class Track:
    def __init__(self, points: Candidates, frame: Frame, prior: Prior, members: np.ndarray) -> None:
        self.points, self.frame, self.prior = points, frame, prior
        self.tolerance = TIGHT
        self.fit(members)

    def fit(self, members: np.ndarray) -> None:
        local = self._local(members)
        order = local[:, 0].argsort()
        self.members, self.s = members[order], local[order, 0]
        self._coefficients, self._covariance = cubics.fit(
            local, self.tolerance, self.prior.mean, self.prior.doubt
        )

    @property
    def length(self) -> float:
        return float(self.s[-1] - self.s[0])

    @property
    def bend(self) -> np.ndarray:
        return self._coefficients[:, 2] / UNIT**2

    @property
    def bend_error(self) -> float:
        return float(np.sqrt(self._covariance[1, 2, 2])) / UNIT**2

    def at(self, s: np.ndarray) -> np.ndarray:
        return self.frame.to_world(cubics.points(self._coefficients, s.copy()))

    @property
    def looseness(self) -> float:
        """The mean distance of its points, as a share of its tolerance."""
        return float(np.hypot(*(self._residuals(self.members) / self.tolerance).T).mean())

    @property
    def middle(self) -> np.ndarray:
        return self.at(self.s[[0, -1]].mean(keepdims=True))[0]

    def distances(self, xyz: np.ndarray, beyond: float = 0) -> np.ndarray:
        """From each point to it, or infinity farther `beyond` its ends."""
        s = self.frame.to_local(xyz)[:, 0]
        is_beside = (s > self.s[0] - beyond) & (s < self.s[-1] + beyond)
        return np.where(is_beside, np.linalg.norm(xyz - self.at(s), axis=1), np.inf)

    def near(self, beyond: float = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points within about 1.5 m of it: their indices, their s and their residuals."""
        low, high = self.s[0] - beyond - 0.01, self.s[-1] + beyond + 0.01
        probes = np.arange(low, high + _PROBE_STEP, _PROBE_STEP)
        probes = probes[np.maximum(*self._error(probes)) < 1.5 * _UNSURE]
        path = self.at(probes)
        if self.points.gates and len(path) > 1:
            gates = np.interp(self.points.gates(path), np.arange(len(path)), probes)
            low = gates[gates < 0].max(initial=low)
            high = gates[gates >= 0].min(initial=high)
        indices = self.points.columns.near(path, _PROBE_RADIUS, also=self.members)
        local = self._local(indices)
        s = local[:, 0]
        reached = (s > low) & (s < high)
        residuals = cubics.residuals(self._coefficients, local.compress(reached, axis=0))
        return indices[reached], s[reached], residuals

    def grow(self) -> None:
        """Take in points at both ends until there are no more."""
        seen = set()
        for _ in range(_MOST_STEPS):
            indices, s, residuals = self.near(beyond=float(np.clip(self.length, *_GAPS)))
            taken = _next_members(
                np.maximum(self.s[0] - s, s - self.s[-1]),
                residuals,
                self._error(s),
                self.tolerance,
                self.points.free[indices],
                self.points.labelled[indices],
            )
            if not taken.any() or np.array_equal(indices[taken], np.sort(self.members)):
                break
            self.fit(indices[taken])
            state = (self.members[0], self.members[-1])
            if state in seen:
                break
            seen.add(state)
        self._drop_tails()

    def widen(self) -> bool:
        """Take in the rest of its bundle or footprint, unless other wires run that near."""
        members = self.members
        indices, s, residuals = self.near()
        indices, residuals = indices[np.argsort(s)], residuals[np.argsort(s)]
        for radius in (_SHELL - 0.2, BUNDLE, BUNDLE):
            inside = (np.hypot(*residuals.T) < radius) & self.points.free[indices]
            if inside.sum() < 3:
                break
            # From each point to the next, so that a bad fit is not taken for a bundle.
            steps = np.diff(residuals[inside], axis=0)
            self.tolerance = (3 * np.sqrt((steps**2).mean(axis=0) / 2)).clip(TIGHT, BUNDLE)
            self.fit(indices[inside])
            residuals = self._residuals(indices)
        distances = np.hypot(*residuals.T)
        own = (distances < BUNDLE - 0.05) & self.points.free[indices]
        others = (distances < _SHELL) & ~own
        if (self.tolerance > TIGHT).any() and others.sum() <= 0.15 * own.sum():
            return True
        self.tolerance = TIGHT
        self.fit(members)
        return False

    def absorb(self, other: 'Track') -> bool:
        """Take in another track's points, if one curve fits both."""
        if abs(self.frame.heading @ other.frame.heading) < 0.97:
            return False
        middle = self.points.xyz[other.members[len(other.members) // 2]]
        s, left, _ = self.frame.to_local(middle)
        gap = max(self.s[0] - s, s - self.s[-1]) - other.length / 2
        if gap > _GAPS[1] or abs(left) > 10 + 0.1 * abs(s):
            return False
        miss = np.linalg.norm(self.at(np.array([s]))[0] - middle)
        if miss > BUNDLE + 4 * self._error(np.array([s])).max():
            return False
        members, tolerance = self.members, self.tolerance
        self.tolerance = np.maximum(tolerance, other.tolerance)
        self.fit(np.union1d(members, other.members))
        is_one_span = not (self.points.gates and len(self.points.gates(self.at(self.s[1:-1]))))
        if is_one_span and min(map(self._share_held, (members, other.members))) > 0.9:
            return True
        self.tolerance = tolerance
        self.fit(members)
        return False

    def bundle_with(self, others: list['Track']) -> bool:
        """Take in the points of tracks beside it, if all then lie within one bundle."""
        members = self.members
        self.fit(np.concatenate([members, *(other.members for other in others)]))
        residuals = self._residuals(self.members)
        if np.hypot(*residuals.T).max() > BUNDLE:
            self.fit(members)
            return False
        self.tolerance = (3 * residuals.std(axis=0)).clip(TIGHT, BUNDLE)
        return True

    def _local(self, indices: np.ndarray) -> np.ndarray:
        return cubics.to_local(self.points.xyz, indices, self.frame.origin, self.frame.heading)

    def _residuals(self, indices: np.ndarray) -> np.ndarray:
        return cubics.residuals(self._coefficients, self._local(indices))

    def _share_held(self, indices: np.ndarray) -> float:
        return float((np.hypot(*(self._residuals(indices) / self.tolerance).T) < 1).mean())

    def _error(self, s: np.ndarray) -> np.ndarray:
        return cubics.errors(self._covariance, s)

    def _drop_tails(self) -> None:
        """Drop a few points far beyond the rest, which the curve met by chance."""
        while len(self.s) > 3:
            gaps = np.diff(self.s)
            before = np.arange(1, len(self.s))
            tail = np.minimum(before, len(self.s) - before)
            # The points that each gap would hold at the wire's own density.
            missing = gaps / (np.mean(np.sort(gaps)[: max(2, int(0.9 * len(gaps)))]) * 1.35 + 1e-3)
            is_few = (missing > 6 * tail) & (tail <= 3)
            # Past its tower, the curve may cut across a wire of the next span.
            tail_length = np.minimum(self.s[:-1] - self.s[0], self.s[-1] - self.s[1:])
            is_crossing = (missing > 5) & (tail_length < gaps) & (tail < 0.15 * len(self.s))
            is_chance = (gaps > 2) & (is_few | (is_crossing & (tail_length < 6)))
            if not is_chance.any():
                return
            cut = before[np.argmax(np.where(is_chance, missing / tail, 0))]
            self.fit(self.members[:cut] if cut > len(self.s) / 2 else self.members[cut:])


@kernel
def _next_members(
    ahead: np.ndarray,
    residuals: np.ndarray,
    errors: np.ndarray,
    tolerance: np.ndarray,
    is_free: np.ndarray,
    is_labelled: np.ndarray,
) -> np.ndarray:
    """Which points a track is sure of. If none is beyond its ends, it risks the nearest."""
    taken, has_grown, nearest = np.zeros(len(ahead), np.bool_), False, -1
    for i in range(len(ahead)):
        miss, error = 0.0, max(errors[0, i], errors[1, i])
        for axis in range(2):
            miss += residuals[i, axis] ** 2 / (tolerance[axis] ** 2 + (2.5 * errors[axis, i]) ** 2)
        if miss >= 1 or not is_free[i]:
            continue
        if error < _SURE or ahead[i] < 0.01:
            taken[i] = True
            has_grown |= ahead[i] > 0.01
        elif error < (_UNSURE if is_labelled[i] else 2 * _SURE):
            nearest = i if nearest < 0 or ahead[i] < ahead[nearest] else nearest
    if nearest >= 0 and not has_grown:
        taken[nearest] = True
    return taken
