"""Carrying wires on from a tower into a span where they were missed, or mixed up.

A wire with a few points cannot be traced by itself. But it starts where the last span's wire ends,
and hangs as the others of its own span do.
"""

from collections import defaultdict, deque
from dataclasses import dataclass, replace

import numpy as np

from . import codes
from .catenary import Belief, Frame, Pin
from .grid import Cell, cells_near
from .hanging import Hung, between_towers, to_survey_edge
from .joints import Face, Fixing, fixings_of, partners, pin_from
from .patterns import Pattern
from .store import Store
from .strands import Strand, StrandIndex
from .supports import Support, Supports

_FIRM_POINTS = 12  # A wire with a partner and this many points is left as it is,
_DENSE = 1.5  # and so is any with points nearer than this.
_WORST_SOURCE = 0.25  # The standard error of its end.
_REACH = (70.0, 250.0)  # Into a span of unknown length: 1.6 times the last one, within these.
_STEEPEST_TURN = 1.4  # As a tangent.
_MARGIN = 0.07  # Added to a wire's tolerance.
# The worth of a point that is only airy, only labelled wire, or both.
_WORTHS = np.array([0.45, 0.7, 1.0])
_LEAST_WORTH = 3.2
_LEAST_WORTH_BESIDE = 1.2
_MOST_POINTS = 1500


def restring(wires: list[Hung], supports: Supports, store: Store) -> list[Hung] | None:
    """Return None if no wire was added."""
    stringer = _Stringer(supports, store)
    for wire in wires:
        stringer.add(wire)
    stringer.run()
    return list(stringer.wires.values()) if len(stringer.index.strands) > len(wires) else None


@dataclass(frozen=True)
class _View:
    """Axes that look from a tower into a span. A guide, if there is one, is straight in them."""

    frame: Frame
    guide: np.ndarray  # (N, 3) Its path in the frame, from its own start.

    @property
    def length(self) -> float:
        return self.guide[-1, 0]

    def _bent(self, s: np.ndarray) -> np.ndarray:
        along, left, up = self.guide.T
        return np.column_stack([0 * s, np.interp(s, along, left), np.interp(s, along, up)])

    def to_local(self, xyz: np.ndarray) -> np.ndarray:
        local = self.frame.to_local(xyz)
        return local - self._bent(local[:, 0])

    def to_world(self, local: np.ndarray) -> np.ndarray:
        return self.frame.to_world(local + self._bent(local[:, 0]))


class _Stringer:
    def __init__(self, supports: Supports, store: Store) -> None:
        self.supports, self.store = supports, store
        self.wires: dict[int, Hung] = {}
        self.index = StrandIndex([], radius=1)
        self._fixings: dict[Face, list[Fixing]] = defaultdict(list)

    def add(self, wire: Hung) -> int:
        number = len(self.index.strands)
        self.wires[number] = wire
        self.index.add(wire.strand)
        for face, fixing in fixings_of(number, wire, self.supports):
            self._fixings[face].append(fixing)
        return number

    def run(self) -> None:
        """From the best seen spans outwards."""
        seen = {
            face: sum(self.wires[one.wire].strand.points for one in self._at(face))
            for face in self._fixings
        }
        queue = deque((tower, -way) for tower, way in sorted(seen, key=lambda face: -seen[face]))
        while queue:
            for wire in self._string(face := queue.popleft()):
                number = self.add(wire)
                # What remains of this span now has a guide, and the next span a start.
                ends = [
                    (tower, -way)
                    for (tower, way), _ in fixings_of(number, wire, self.supports)
                    if tower != face[0]
                ]
                queue.extendleft(other for other in [*ends, face] if other not in queue)

    def _at(self, face: Face) -> list[Fixing]:
        return [one for one in self._fixings.get(face, []) if one.wire in self.wires]

    def _is_firm(self, number: int, has_partner: bool) -> bool:
        wire = self.wires[number]
        if wire.strand.is_strung:
            return True
        if wire.strand.points < _FIRM_POINTS:
            return False
        return wire.strand.spacing < _DENSE or (has_partner and not any(wire.lost))

    def _string(self, face: Face) -> list[Hung]:
        """New wires that leave one face of a tower. Those that they replace are removed."""
        tower, way = face
        support, own = self.supports[tower], self._at(face)
        sources = self._at((tower, -way))
        pairs = [
            pair for pair in partners(sources, own, support) if self._is_firm(pair[1].wire, True)
        ]
        settled = {fixing.wire for pair in pairs for fixing in pair}
        sources = [one for one in sources if one.wire not in settled and one.doubt < _WORST_SOURCE]
        if not sources:
            return []
        loose = [one.wire for one in own if not self._is_firm(one.wire, one.wire in settled)]
        guide = max(
            (leaving for _, leaving in pairs), key=lambda one: one.end.strand.length, default=None
        )
        search = _Search(
            sources, [pin_from(one, pairs, support) for one in sources], guide, support, way
        )
        loose += [n for n in self.index.near(search.cells()) if all(self.wires[n].lost)]
        xyz, worths = self._free_points(search, loose)
        strands = search.run(xyz, worths) if len(xyz) else []
        new = [wire for strand in strands if (wire := self._hung_from(tower, strand))]
        return self._replace(loose, new, xyz)

    def _free_points(self, search: '_Search', loose: list[int]) -> tuple[np.ndarray, np.ndarray]:
        cells = search.cells()
        points, is_airy = self.store.wire_candidates(cells), self.store.are_airy(cells)
        kept = np.flatnonzero(search.could_hold(points.xyz) & ~points.has_code(codes.TOWERS))
        for number in self.index.near(cells):
            if number not in loose:
                kept = kept[~self.index.strands[number].holds(points.xyz.take(kept, axis=0))]
        kept = kept[~search.support.encloses(points.xyz[kept]) | search.support.is_pole]
        worths = _WORTHS[points[kept].has_code(codes.WIRES) * (1 + is_airy[kept])]
        order = np.lexsort([np.random.default_rng(0).random(len(kept)), -worths])[:_MOST_POINTS]
        return points.xyz[kept[order]], worths[order]

    def _hung_from(self, tower: int, strand: Strand) -> Hung | None:
        pieces = [one for one in between_towers(strand, self.supports) if one.towers[0] == tower]
        return to_survey_edge(pieces[0], [], self.store) if pieces else None

    def _replace(self, loose: list[int], new: list[Hung], xyz: np.ndarray) -> list[Hung]:
        """New wires take the place of the old ones that they cross, if they hold their points."""
        if not new:
            return []
        is_claimed = np.any([wire.strand.holds(xyz, _MARGIN) for wire in new], axis=0)
        held = {number: self.wires[number].strand.holds(xyz, 0) for number in loose}
        crossed = [n for n, own in held.items() if is_claimed[own].sum() >= max(1, 0.3 * own.sum())]
        if crossed:
            was_held = np.any([held[number] for number in crossed], axis=0)
            if is_claimed.sum() < 0.85 * was_held.sum():
                return []
        for number in crossed:
            del self.wires[number]
            self.index.remove(number)
        return new


class _Search:
    """For the wires that start at `pins`, and hang as the guide does or else like the `sources`."""

    def __init__(
        self,
        sources: list[Fixing],
        pins: list[Pin],
        guide: Fixing | None,
        support: Support,
        way: int,
    ) -> None:
        self.support, self._pins, self._guide = support, pins, guide
        self._sources = [source.end.strand for source in sources]
        model = guide.end.strand if guide else max(self._sources, key=lambda one: one.points)
        frame = Frame(support.frame.origin, way * support.frame.heading)
        if guide:
            path = frame.to_local(model.sample(2)[:: -guide.end.side])
            path -= path[0]
        else:
            path = np.outer((0, np.clip(1.6 * model.length, *_REACH)), (1, 0, 0))
        self._view = _View(frame, path)
        self._bend = 1 / (2 * model.curve.constant)
        self._swing = model.curve.swing * np.sign(model.curve.frame.heading @ frame.heading)
        starts = frame.to_local(np.array([pin.position for pin in pins]))[:, 1:]
        tolerance = np.median([one.tolerance for one in self._sources], axis=0) + _MARGIN
        self._pattern = Pattern(starts, tolerance, -np.tan(self._swing))
        if guide:
            self._from_guide = starts - frame.to_local(guide.position)[1:]

    def cells(self) -> set[Cell]:
        if self._guide:
            return self._guide.end.strand.cells(np.abs(self._from_guide[:, 0]).max() + 3)
        half = self._view.length / 2
        return cells_near(self._view.frame.to_world(np.array([[half, 0, 0]])), half)

    def could_hold(self, xyz: np.ndarray) -> np.ndarray:
        s, left, up = self._view.to_local(xyz).T
        (right_most, lowest), (left_most, highest) = (
            self._pattern.starts.min(axis=0),
            self._pattern.starts.max(axis=0),
        )
        if self._guide:
            aside, above = 1.5, 1.5 + 0.2 * self._bend * s * max(self._view.length, 200)
        else:
            aside, above = 1 + _STEEPEST_TURN * s, 1 + 0.7 * s
        is_between = (left > right_most - aside) & (left < left_most + aside)
        return (
            (s > 0.5)
            & (s < self._view.length)
            & is_between
            & (up > lowest - above)
            & (up < highest + above)
        )

    def _surprise(self, shapes: np.ndarray) -> np.ndarray:
        drift, slope, bend = shapes.T
        length = self._view.length
        if not self._guide:
            ratio = np.log(np.maximum(bend / (1 + drift**2), 1e-9) / self._bend)
            is_possible = (np.abs(drift) < _STEEPEST_TURN) & (np.abs(ratio) < 1.6)
            return np.where(is_possible, 0.3 * ratio**2 + 0.4 * (np.abs(drift) > 0.03), np.inf)
        aside, above = np.abs(self._from_guide).max(axis=0)
        # A wire above the guide may be a shield wire, which is tauter.
        bend_doubt = self._bend * (0.2 if self._from_guide[:, 1].max() > 1 else 0.04)
        # Where the guide is cut, so is the chord along which a tauter wire would agree with it.
        end_doubt = 0.1 + 0.03 * above + 0.5 * bend_doubt * length * max(0, 250 - length)
        misfits = [
            (drift + self._pattern.bow * bend * length)
            * length
            / (0.1 + 0.05 * aside + end_doubt * abs(self._pattern.bow)),
            (slope + bend * length) * length / end_doubt,
            bend / bend_doubt,
        ]
        costs = 0.25 * np.log1p(np.square(misfits)).sum(axis=0)
        return np.where(np.abs(misfits).max(axis=0) < 8, costs, np.inf)

    def _guesses(self) -> np.ndarray:
        """The guide's own shape, and that with more or less sag."""
        if not self._guide:
            return np.empty((0, 3))
        bend = self._bend * np.linspace(-0.35, 0.1, 46)
        return np.outer(bend, (-self._pattern.bow * self._view.length, -self._view.length, 1))

    def run(self, xyz: np.ndarray, worths: np.ndarray) -> list[Strand]:
        view, pattern, local = self._view, self._pattern, self._view.to_local(xyz)
        shape, worth = pattern.search(local, worths, self._surprise, self._guesses())
        # Among unlabelled points, some always line up.
        chance = 0.5 * np.log1p((worths < 1).sum() / 4)
        if worth < (_LEAST_WORTH_BESIDE if self._guide else _LEAST_WORTH) + chance:
            return []
        owners = pattern.owners(shape, local)
        s = np.linspace(0, local[owners >= 0, 0].max(), 3)
        strands = []
        for number, (source, start) in enumerate(zip(self._sources, self._pins)):
            is_own = owners == number
            if worths[is_own].sum() < _WORTHS[1] * (1 if self.support.is_pole else 2):
                continue
            path = view.to_world(
                np.column_stack([s, pattern.starts[number] + pattern.offsets(shape, s)])
            )
            heading = (path[-1] - path[0])[:2] / np.hypot(*(path[-1] - path[0])[:2])
            bend = shape[2] + self._bend if self._guide else shape[2] / (1 + shape[0] ** 2)
            pins = (start, Pin(path[1], 0.1), Pin(path[2], 0.1))
            belief = Belief(1 / (2 * max(bend, 1e-5)), 0.2, self._swing, np.radians(3), pins=pins)
            strand = Strand.fit(xyz[is_own], heading, source.tolerance, belief)
            strand = strand.between(*strand.curve.along(path[[0, -1]]))
            strands.append(replace(strand, half_size=source.half_size, is_strung=True))
        return strands
