"""A straight street line as a whole: one cross-section, moved along a chain of parabolas."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.optimize import leastsq

from . import walks
from .catenary import Frame
from .strips import HALF_WIDTH, STEP, SURE, Strip
from .tangles import densities
from .walks import PIXEL

TOLERANCE = np.array([0.25, 0.2])  # Sideways and in height.
SEEN_POST = 3.5  # The log odds.
_NOISE = 0.06
_BLUR = 0.08
_ENOUGH = 240  # Points.
_TWO_SHORT = 1.45  # Times the usual span.
_TURNS = np.linspace(-1.8, 1.8, 61)  # Sideways, from end to end.
_BOWS = np.linspace(-0.6, 0.6, 25)
_HALF_HEIGHT = 3.0  # Of a cross-section.
_LEAST_SHARE = 0.3  # Of the best seen wire's points, that another has.
_LEAST_UNLABELLED = 5
_AROUND = (2.5, 0.8)  # Most points labelled wire this near a span's wires must be on them.
_PAST_TURN = 3.0
_BY_POLE = 0.8  # Points this near are of its arms.
_CHANCE = np.random.default_rng(0).random((1000, 8))
_EDGES = [np.arange(-half, half + PIXEL / 2, PIXEL) for half in (HALF_WIDTH, _HALF_HEIGHT)]


@dataclass(frozen=True)
class Chain:
    frame: Frame
    s: np.ndarray  # Of the poles, or of the survey's edge at an end that `is_cut`.
    z: np.ndarray
    bends: np.ndarray  # Half the second derivative, in each span.
    bow: float  # To the left, for each metre of sag.
    wires: np.ndarray  # (K, 2) Left and up, from the curve.
    is_cut: tuple[bool, bool] = (False, False)

    @property
    def is_pole(self) -> np.ndarray:
        return ~np.array([self.is_cut[0], *[False] * (len(self.s) - 2), self.is_cut[1]])

    @property
    def middle(self) -> float:
        return float(self.wires[:, 0].min() + self.wires[:, 0].max()) / 2

    @property
    def reach(self) -> float:
        return float(np.ptp(self.wires[:, 0])) / 2

    @property
    def usual_span(self) -> float:
        whole = np.diff(self.s[self.is_pole])
        return float(np.median(whole if len(whole) else np.diff(self.s)))

    def usual_height(self, strip: Strip) -> float:
        return float(np.median((self.z - strip.ground_at(self.s))[self.is_pole]))

    def spans_of(self, s: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.s[1:-1], s)

    def _poles_of(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The s at both ends. Wind bows a cut span as if it were of the usual length."""
        poles = self.s.copy()
        if self.is_cut[0]:
            poles[0] = min(poles[0], poles[1] - self.usual_span)
        if self.is_cut[1]:
            poles[-1] = max(poles[-1], poles[-2] + self.usual_span)
        return poles[spans], poles[spans + 1]

    def _sag_at(self, s: np.ndarray) -> np.ndarray:
        first, second = self._poles_of(spans := self.spans_of(s))
        return self.bends[spans] * (s - first) * (second - s)

    def at(self, s: np.ndarray) -> np.ndarray:
        """Along, left and up (N, 3)."""
        up = _heights(self.s, self.z, self.bends, s)
        return np.column_stack([s, self.bow * self._sag_at(s), up])

    def offsets(self, local: np.ndarray) -> np.ndarray:
        return (local - self.at(local[:, 0]))[:, 1:]

    def owners(self, local: np.ndarray) -> np.ndarray:
        """The wire that each point is on, or -1."""
        misses = self._misses(local)
        is_on = (misses.min(axis=1) < 1) & self.in_the_open(local[:, 0])
        return np.where(is_on, misses.argmin(axis=1), -1)

    def _misses(self, local: np.ndarray) -> np.ndarray:
        """From each point to each wire, as the square of a share of the tolerance."""
        left, up = (self.offsets(local) / TOLERANCE).T[..., None]
        wires = self.wires / TOLERANCE
        return (left - wires[:, 0]) ** 2 + (up - wires[:, 1]) ** 2

    def in_the_open(self, s: np.ndarray, margin: float = _BY_POLE) -> np.ndarray:
        """Which places are in a span, and this far from its poles."""
        spans, margins = self.spans_of(s), margin * self.is_pole
        return (s > (self.s + margins)[spans]) & (s < (self.s - margins)[spans + 1])

    def shown(self, strip: Strip) -> np.ndarray:
        """Which spans are borne out: by labels, or by points on the wires and few beside them."""
        xyz, count = strip.points.xyz, len(self.bends)
        misses = self._misses(xyz).min(axis=1)
        # Where a line turns, its first points are still near the straight course.
        spans, counts = self.spans_of(xyz[:, 0]), self.in_the_open(xyz[:, 0], _PAST_TURN)
        low, high = self.wires.min(axis=0) - _AROUND, self.wires.max(axis=0) + _AROUND
        is_around = ((self.offsets(xyz) > low) & (self.offsets(xyz) < high)).all(axis=1)
        on, sure, around, beside = (
            np.bincount(spans[counts & chosen], minlength=count)
            for chosen in (
                misses < 1,
                (misses < 1) & (strip.worths == SURE),
                is_around & (strip.worths == SURE),
                (misses > 1.5) & (misses < 5),
            )
        )
        is_bounded = np.convolve(self.odds_of_posts(strip) > SEEN_POST, [1, 1], 'valid') == 2
        is_stub = ~(self.is_pole[:-1] & self.is_pole[1:]) & (np.diff(self.s) < self.usual_span / 2)
        is_bounded |= is_stub & (sure == around) & (np.diff(self.s) > walks.SHORTEST)
        is_labelled = (sure >= np.where(is_bounded, 1, 2)) & (on > beside / 2)
        return (is_labelled | (on - 2 * beside >= _LEAST_UNLABELLED)) & (2 * sure + 3 >= around)

    def is_even(self, strip: Strip) -> bool:
        """Whether its wires share each span's points. If not, they are made of several others."""
        xyz = strip.points.xyz[strip.worths > 0]
        owners = self.owners(xyz)
        counts = np.zeros((len(self.bends), len(self.wires)))
        np.add.at(counts, (self.spans_of(xyz[owners >= 0, 0]), owners[owners >= 0]), 1)
        counts = counts[self.shown(strip)]
        by_chance = np.exp(-counts.mean(axis=1)).sum() * len(self.wires)
        return bool((counts == 0).sum() <= by_chance + 0.1 * counts.size + 1)

    def swung(self, strip: Strip) -> 'Chain':
        """With the heading and the bow that put the points in the sharpest columns."""
        xyz = strip.points.xyz
        is_level = np.abs(self.offsets(xyz)[:, 1:] - self.wires[:, 1]).min(axis=1) < TOLERANCE[1]
        is_level &= self.in_the_open(xyz[:, 0]) & (strip.worths > 0)
        if (is_level & (strip.worths == SURE)).sum() > _ENOUGH / 4:
            is_level &= strip.worths == SURE
        s, left, _ = xyz[is_level][:: 1 + is_level.sum() // _ENOUGH].T
        if len(s) < _LEAST_UNLABELLED:
            return self
        sags, length, turn = self._sag_at(s), np.ptp(s) + 1, 0.0
        # A traced wire that weaves from one wire to another has a wrong heading, so look widely.
        for shifts, trials in ((_TURNS * 5, _BOWS[2::5]), (_TURNS[::3], _BOWS)):
            turns, bows = (one.ravel() for one in np.meshgrid(turn + shifts / length, trials))
            views = left - np.outer(turns, s - s.mean()) - np.outer(bows, sags)
            sharpness = (densities(views, PIXEL) ** 2).sum(axis=1)
            best = (sharpness * (1 - 0.1 * np.abs(bows))).argmax()
            turn = turns[best]
        return self._turned(-turn * s.mean(), turn, bows[best])

    def pruned(self, strip: Strip) -> 'Chain':
        """Without the poles that have no post, where one span fits as well as two short ones."""
        chain, xyz = self, strip.points.xyz[strip.worths > 0]
        is_weak = self.odds_of_posts(strip)[1:-1] < SEEN_POST
        is_crowded = self.s[2:] - self.s[:-2] < _TWO_SHORT * self.usual_span
        for pole in np.flatnonzero(is_weak & is_crowded)[::-1] + 1:
            s, z = np.delete(chain.s, pole), np.delete(chain.z, pole)
            bends = np.delete(chain.bends, pole)
            bends[pole - 1] = chain.bends[pole - 1 : pole + 1].min()
            fewer = replace(chain, s=s, z=z, bends=bends).fitted(strip).fitted(strip)
            if (fewer.owners(xyz) >= 0).sum() >= (chain.owners(xyz) >= 0).sum() - 2:
                chain = fewer if len(s) > 2 else chain
        return chain

    def folded(self, strip: Strip) -> 'Chain':
        """With the wires that show when all the points are seen along it."""
        counts = self.in_the_open(strip.points.xyz[:, 0]) & (strip.worths > 0)
        offsets, worths = self.offsets(strip.points.xyz[counts]), strip.worths[counts] / SURE
        picture = np.histogramdd(offsets, _EDGES, weights=worths)[0]
        sharp, wide = (
            ndimage.gaussian_filter(picture, blur / PIXEL) for blur in (_BLUR, 4 * _BLUR)
        )
        points = (sharp - wide) * 2 * np.pi * (_BLUR / PIXEL) ** 2
        is_peak = (points == ndimage.maximum_filter(points, (11, 21))) & (points > 1.1)
        is_peak &= points > _LEAST_SHARE * points.max()
        wires = (np.argwhere(is_peak) + 0.5) * PIXEL - (HALF_WIDTH, _HALF_HEIGHT)
        return replace(self, wires=wires) if len(wires) else self

    def walked(self, strip: Strip) -> 'Chain':
        """Found afresh, both ways from the middle of its best seen span."""
        xyz, height = strip.points.xyz, self.usual_height(strip)
        best = np.bincount(self.spans_of(xyz[self.owners(xyz) >= 0, 0]), minlength=1).argmax()
        start = int(np.searchsorted(strip.stations, self.s[best : best + 2].mean()))
        start = min(max(start, 1), len(strip.stations) - 2)
        origin, poles = strip.stations[start], np.ravel(self._poles_of(np.array([best])))
        before, z, after = self.at(origin + np.array([-0.5, 0, 0.5]))[:, 2]
        is_near = np.abs(xyz[:, 1] - self.middle) < self.reach + 0.5 + 3 * abs(self.bow)
        is_near &= xyz[:, 2] - strip.ground_at(xyz[:, 0]) > 0.35 * height + self.wires[:, 1].min()
        points = np.column_stack([xyz, strip.worths])[strip.sample(is_near)]
        odds, places = strip.posts(self.middle, self.reach)
        stations = np.column_stack([strip.ground, odds])
        usual, section = np.array([self.usual_span, height, self.bow]), self._section()
        halves, is_cut = [], []
        for way in (-1, 1):
            ahead = (points[::way] - (origin, 0, 0, 0)) * (way, 1, 1, 1)
            first = [z, way * (after - before), self.bends[best], *(way * (poles - origin))[::way]]
            own = np.ascontiguousarray(stations[start::way])
            levels = self.wires[:, 1].copy()
            found = walks.walk(ahead, own, section, levels, usual, np.array(first), _CHANCE)
            steps = found[:, 0].astype(int)
            is_cut.append(bool(steps[-1] == len(own)))
            found[:, 0] = places[start + way * steps.clip(max=len(own) - 1)]
            found[-1, 0] += way * STEP * is_cut[-1]
            halves.append(found[::way])
        s, z, bends = np.vstack(halves).T
        bends = np.delete(bends, len(halves[0]))
        return replace(self, s=s, z=z, bends=bends, is_cut=(is_cut[0], is_cut[1]))

    def _section(self) -> np.ndarray:
        """The score of a point at each offset. That of points strewn evenly adds up to nothing."""
        left, up = (
            (edges[:-1, None] + PIXEL / 2 - self.wires[:, axis]) / TOLERANCE[axis]
            for axis, edges in enumerate(_EDGES)
        )
        misses = (left[:, None] ** 2 + up**2).min(axis=2)
        return np.where(misses < 1, 1 - misses, (misses < 4) / -6)

    def odds_of_posts(self, strip: Strip) -> np.ndarray:
        odds = ndimage.maximum_filter1d(strip.posts(self.middle, self.reach)[0], 3)
        return np.interp(self.s, strip.stations, odds)

    def fitted(self, strip: Strip) -> 'Chain':
        """To the points on its wires, in profile."""
        xyz = strip.points.xyz
        xyz = xyz[strip.sample(self.owners(xyz) >= 0)]
        s, up = xyz[:, 0], xyz[:, 2] - self.wires[self.owners(xyz), 1]
        is_fixed = self.odds_of_posts(strip) > SEEN_POST
        doubts = np.where(is_fixed, 0.2, 3.0)
        doubts[[0, -1]] = 0.01
        height, ground = self.usual_height(strip), strip.ground_at(self.s)
        lengths = np.subtract(*self._poles_of(np.arange(len(self.bends)))[::-1])
        usual = 4 * walks.SAG / lengths

        def misfit(values: np.ndarray) -> np.ndarray:
            poles, z, bends = np.split(values, [len(self.s), 2 * len(self.s)])
            misses = (up - _heights(poles, z, usual * np.exp(bends), s)) / _NOISE
            tall = ((z - ground) / height - 1) / walks.HEIGHT_DOUBT * (0.01 + self.is_pole)
            return np.concatenate(
                [misses, (poles - self.s) / doubts, tall, bends / walks.SAG_DOUBT]
            )

        start = np.concatenate([self.s, self.z, np.log(self.bends / usual)])
        values = leastsq(misfit, start, full_output=True, ftol=1e-2, diag=np.ones(len(start)))[0]
        poles, z, bends = np.split(values, [len(self.s), 2 * len(self.s)])
        if (np.diff(poles) < 1).any():
            return self
        return replace(self, s=poles, z=z, bends=usual * np.exp(bends))

    def aimed(self, strip: Strip) -> 'Chain':
        """Fitted in plan, which turns its frame."""
        owners = self.owners(strip.points.xyz)
        xyz, owners = strip.points.xyz[owners >= 0], owners[owners >= 0]
        terms = np.column_stack([np.ones(len(xyz)), xyz[:, 0], self._sag_at(xyz[:, 0])])
        misses = self.offsets(xyz)[:, 0] - self.wires[owners, 0]
        shift, turn, bow = np.linalg.solve(terms.T @ terms + np.eye(3) / 10, terms.T @ misses)
        return self._turned(shift, turn, self.bow + bow)

    def _turned(self, shift: float, turn: float, bow: float) -> 'Chain':
        origin, ahead = self.frame.to_world(np.array([[0, shift, 0], [1, shift + turn, 0]]))
        frame = Frame(origin, (ahead - origin)[:2] / np.hypot(1, turn))
        return replace(self, frame=frame, bow=bow)


def _heights(poles: np.ndarray, z: np.ndarray, bends: np.ndarray, s: np.ndarray) -> np.ndarray:
    spans = np.searchsorted(poles[1:-1], s)
    past, left = s - poles[spans], poles[spans + 1] - s
    return (z[spans] * left + z[spans + 1] * past) / (past + left) - bends[spans] * past * left
