"""Street lines, whose wires are too close and too sparse to be traced one by one.

Along a straight stretch the poles are alike, so all its points show one cross-section, and all of a
span's points one curve. Each span of such a chain replaces the traced wires if it fits as well.
"""

from dataclasses import replace

import numpy as np

from . import codes
from .catenary import Belief, Frame, Pin
from .chains import SEEN_POST, Chain
from .grid import cells_near
from .hanging import Hung
from .store import Store
from .strands import Strand, StrandIndex
from .strips import HALF_WIDTH, Strip
from .supports import Support, Supports
from .tracks import TIGHT
from .walks import SAG, SHORTEST

_REACHES = (150.0, 400.0, 1000.0)  # A longer stretch needs a heading from a shorter one.
_TALLEST = 21.0
_WIDEST = 3.2  # From a pole to the end of its arm.
_LEAST_SEED = 5  # Points.
_SURE_KINKS = 5
_LEAST_ODDS = 2.5
_PARALLEL = 0.985
_WILDEST_BOW = 0.7  # A swing of 35 degrees.
_SURELY_SEEN = 5  # A wire with no points is not there, if the others have this many each.
_MOST_UNSEEN = 2  # Spans in a row.
_SCRAP = 4.0  # An ill-fitted wire may pass this far above or below the others.
_SAME_POLE = 2.5
_LAST_POLE = 10.0  # How far a chain's end may be from the pole that the traced wires show.


def straighten(wires: list[Hung], supports: Supports, store: Store) -> tuple[list[Hung], Supports]:
    """The supports keep their indices, and the new poles follow them."""
    streets = _Streets(wires, list(supports), store)
    seeds = [number for number, wire in enumerate(wires) if _is_seed(wire, supports)]
    seeds.sort(key=lambda number: (None in wires[number].towers, -wires[number].strand.points))
    sure = [one for one in supports if one.is_in_street or one.kinks >= _SURE_KINKS]
    poles, tried = np.reshape([one.frame.origin for one in sure], (-1, 3)), set()
    for number in seeds:
        span = frozenset(wires[number].towers)
        if number in streets.traced and span not in tried and not streets.has(wires[number].strand):
            tried.add(span)
            if found := _chain_from(wires[number], poles, store):
                streets.take(*found)
    return [*streets.traced_wires(), *streets.wires], Supports(streets.supports)


def _is_seed(wire: Hung, supports: Supports) -> bool:
    strand, poles = wire.strand, [supports[tower] for tower in wire.towers if tower is not None]
    is_slack = SAG / 3 < strand.length / 8 / strand.curve.constant < 2.5 * SAG
    is_seen = strand.points >= _LEAST_SEED and strand.length > SHORTEST
    is_low = all(pole.height < _TALLEST and pole.reach < _WIDEST for pole in poles)
    is_single = not strand.half_size.any()
    return is_slack and is_seen and is_low and is_single and any(one.is_pole for one in poles)


def _chain_from(seed: Hung, poles: np.ndarray, store: Store) -> tuple[Chain, Strip] | None:
    strand = seed.strand
    first, middle, last = strand.curve.at(np.linspace(strand.start, strand.end, 3))
    half = np.hypot(*(last - first)[:2]) / 2
    frame = Frame((first + last) / 2, (last - first)[:2] / (2 * half))
    _, left, up = frame.to_local(middle)
    chain = Chain(
        frame,
        s=np.array([-half, half]),
        z=frame.to_local(np.array([first, last]))[:, 2],
        bends=np.array([-up / half**2]),
        bow=left / -up,
        wires=np.zeros((1, 2)),
        is_cut=(seed.towers[0] is None, seed.towers[1] is None),
    )
    height = np.max([first[2], last[2]] - store.ground.elevation(np.array([first, last])))
    if not (3 < height < _TALLEST and up < 0):
        return None
    for reach in _REACHES:
        strip = Strip.load(store, chain.frame, reach + half, height + 2, poles)
        chain = chain.folded(strip).walked(strip)
        if not chain.is_pole.any() or np.diff(chain.s).min() < 0.1:
            return None
        chain = chain.fitted(strip).swung(strip)
        strip = strip.turned(chain.frame)
        chain = chain.folded(strip).fitted(strip).aimed(strip)
        if not _has_posts(chain, strip):
            return None
        is_whole = np.abs(chain.s).max() < reach - chain.usual_span
        if reach > _REACHES[0] and is_whole:
            break
    if abs(chain.bow) > _WILDEST_BOW or chain.usual_span < 1.5 * SHORTEST:
        return None
    strip = strip.turned(chain.frame)
    chain = chain.folded(strip).fitted(strip).pruned(strip)
    return (chain, strip) if chain.is_even(strip) else None


def _has_posts(chain: Chain, strip: Strip) -> bool:
    """Enough parabolas fit any row of points, so some of the poles themselves must show."""
    holds_wires = np.convolve(chain.shown(strip), [1, 1]) > 0
    odds = chain.odds_of_posts(strip)[chain.is_pole & holds_wires]
    return bool(len(odds) and odds.mean() > _LEAST_ODDS)


class _Streets:
    def __init__(self, wires: list[Hung], supports: list[Support], store: Store) -> None:
        self.traced = dict(enumerate(wires))
        self.wires: list[Hung] = []
        self.supports, self._store = supports, store
        self._old = Supports(list(supports))
        self._index = StrandIndex([wire.strand for wire in wires], HALF_WIDTH)
        self._done = StrandIndex([], radius=1)
        self._poles: dict[tuple[int, int], list[int]] = {}

    def traced_wires(self) -> list[Hung]:
        """Those that are left, on the new poles."""

        def moved(tower: int | None) -> int | None:
            new = None if tower is None else self._pole_at(self.supports[tower].frame.origin)
            return tower if new is None else new

        return [
            replace(wire, towers=(moved(wire.towers[0]), moved(wire.towers[1])))
            for wire in self.traced.values()
        ]

    def _rivals(self, chain: Chain, xyz: np.ndarray, is_on: np.ndarray) -> dict[int, np.ndarray]:
        """The traced wires that a chain would replace, and which of some points each holds."""
        rivals = {}
        for number in self.traced.keys() & self._index.near(cells_near(xyz[is_on], 0)):
            strand = self._index.strands[number]
            offsets = chain.offsets(chain.frame.to_local(strand.outline)) - (chain.middle, 0)
            is_among = (np.median(np.abs(offsets), axis=0) < (chain.reach + 1, _SCRAP)).all()
            if is_among and abs(strand.curve.frame.heading @ chain.frame.heading) > _PARALLEL:
                held = strand.holds(xyz, 0)
                # One with many points of its own is another wire. A scrap has next to none.
                if is_on[held].sum() >= 0.4 * strand.points - _LEAST_SEED:
                    rivals[number] = held
        return rivals

    def take(self, chain: Chain, strip: Strip) -> None:
        if self._is_on_towers(chain):
            return
        chain, is_known = self._with_known_ends(chain, strip)
        local = strip.points.xyz[strip.worths > 0]
        local = local[chain.in_the_open(local[:, 0])]
        xyz, owners = chain.frame.to_world(local), chain.owners(local)
        spans, rivals = chain.spans_of(local[:, 0]), self._rivals(chain, xyz, owners >= 0)
        was_held = np.any([np.zeros(len(xyz), bool), *rivals.values()], axis=0)
        is_taken = np.zeros(len(chain.bends), bool)
        # A span or two without points may lie between others, but not at an end.
        shown = np.flatnonzero(chain.shown(strip))
        for span in np.flatnonzero(is_known[:-1] & is_known[1:]):
            own = (spans == span) & (owners >= 0)
            before, after = shown[shown <= span], shown[shown >= span]
            is_shown = len(before) and len(after) and after[0] - before[-1] <= _MOST_UNSEEN + 1
            # Curves that are fitted one by one also meet a few points by chance.
            traced = was_held[spans == span].sum()
            is_as_good = own.sum() >= traced - np.sqrt(traced) - 2
            if is_shown and is_as_good and not self._is_done(chain, span):
                is_taken[span] = True
                self._string(chain, strip, span, xyz[own], owners[own])
        for number in rivals:
            wire = self.traced[number]
            s = chain.frame.to_local(wire.strand.curve.at(np.linspace(*wire.seen, 9)))[:, 0]
            if (is_taken[chain.spans_of(s)] & (s > chain.s[0]) & (s < chain.s[-1])).mean() > 0.5:
                del self.traced[number]

    def _is_on_towers(self, chain: Chain) -> bool:
        """A few of the wires of small towers also form a chain."""
        places = chain.frame.to_world(chain.at(chain.s[chain.is_pole]) + (0, chain.middle, 0))
        is_on = np.zeros(len(places), bool)
        for index in self._old.within(cells_near(places, 0)):
            if (old := self._old[index]).is_tiered:
                along, across, _ = np.abs(old.frame.to_local(places)).T
                is_on |= (along < _SAME_POLE) & (across < old.reach + 1)
        return bool(is_on.mean() > 0.4)

    def has(self, strand: Strand) -> bool:
        return self._runs_at(strand.outline[[len(strand.outline) // 2]], strand.curve.frame.heading)

    def _is_done(self, chain: Chain, span: int) -> bool:
        local = chain.at(chain.s[span : span + 2].mean(keepdims=True)) + (0, chain.middle, 0)
        return self._runs_at(chain.frame.to_world(local), chain.frame.heading)

    def _runs_at(self, middle: np.ndarray, heading: np.ndarray) -> bool:
        """Whether a chain already runs this way by a place (1, 3)."""
        strands = [self._done.strands[n] for n in self._done.near(cells_near(middle, _SAME_POLE))]
        return any(
            abs(strand.curve.frame.heading @ heading) > _PARALLEL
            and np.linalg.norm(strand.nearest(middle) - middle) < _SAME_POLE
            for strand in strands
        )

    def _with_known_ends(self, chain: Chain, strip: Strip) -> tuple[Chain, np.ndarray]:
        """Where a line turns or stops, only a post or the traced wires tell where its pole is."""
        s, z, is_known = chain.s.copy(), chain.z.copy(), np.ones(len(chain.s), bool)
        for end, odds in zip((0, -1), chain.odds_of_posts(strip)[[0, -1]]):
            if chain.is_cut[end]:
                is_known[end] = abs(s[end]) < _REACHES[-1]
            elif odds < SEEN_POST:
                place = np.array([s[end], chain.middle, 0])
                near = self._old.within(cells_near(chain.frame.to_world(place[None]), _LAST_POLE))
                feet = np.reshape([self._old[index].frame.origin for index in near], (-1, 3))
                along, across, _ = (chain.frame.to_local(feet) - place).T
                along = along[(np.abs(along) < _LAST_POLE) & (np.abs(across) < _SAME_POLE)]
                is_known[end] = len(along) and np.diff(s)[end] > _LAST_POLE + 1
                if is_known[end]:
                    s[end] += along[np.abs(along).argmin()]
                    z[end] = chain.at(s[[end]])[0, 2]
        return replace(chain, s=s, z=z), is_known

    def _string(
        self, chain: Chain, strip: Strip, span: int, xyz: np.ndarray, owners: np.ndarray
    ) -> None:
        first, second = (
            self._pole(chain, strip, end) if chain.is_pole[end] else None
            for end in (span, span + 1)
        )
        curve = chain.at(np.linspace(chain.s[span], chain.s[span + 1], 3))
        slope = np.diff(chain.z)[span] / np.diff(chain.s)[span]
        constant = np.hypot(1, slope) / (2 * chain.bends[span] * np.hypot(1, chain.bow))
        for number, offset in enumerate(chain.wires):
            own = xyz[owners == number]
            if not len(own) and len(xyz) > _SURELY_SEEN * len(chain.wires):
                continue
            path = chain.frame.to_world(curve + (0, *offset))
            pins = [
                Pin(place, 0.3 if tower is None else 0.05)
                for place, tower in zip(path[::2], (first, second))
            ]
            belief = Belief(constant, 0.04, np.arctan(chain.bow), np.radians(2), pins=tuple(pins))
            strand = Strand.fit(own if len(own) else path[1:2], chain.frame.heading, TIGHT, belief)
            strand = replace(strand, points=len(own), half_size=np.zeros(2), is_strung=True)
            extent = strand.curve.along(path[::2])
            if None in (first, second):
                s = np.arange(extent[0] - HALF_WIDTH, extent[1] + HALF_WIDTH, 0.5)
                s = s[self._store.distances_to_survey(strand.curve.at(s)) < 1]
                if not len(s):
                    continue
                extent = np.where([first is None, second is None], s[[0, -1]], extent)
            if extent[1] - extent[0] > 3:
                wire = Hung(strand.between(*extent), (first, second)).fitted(strand)
                self.wires.append(wire)
                self._done.add(wire.strand)

    def _pole_at(self, place: np.ndarray) -> int | None:
        for cell in sorted(cells_near(place[None], _SAME_POLE)):
            for index in self._poles.get(cell, []):
                if np.hypot(*(self.supports[index].frame.origin - place)[:2]) < _SAME_POLE:
                    return index
        return None

    def _pole(self, chain: Chain, strip: Strip, number: int) -> int:
        foot = np.array([chain.s[number], chain.middle, strip.ground_at(chain.s[number])])
        frame = Frame(chain.frame.to_world(foot), chain.frame.heading)
        if (known := self._pole_at(frame.origin)) is not None:
            return known
        wires = chain.z[number] + chain.wires[:, 1] - foot[2]
        for index in self._old.within(cells_near(frame.origin[None], 0)):
            old = self._old[index]
            is_taller = old.stands and old.bends and old.height > wires.max() + _SAME_POLE
            if is_taller and np.hypot(*(old.frame.origin - frame.origin)[:2]) < 1:
                return index  # A tower, whose lower wires these are.
        points = strip.points.xyz[strip.points.has_code(codes.TOWERS)] - foot
        points = points[
            (np.abs(points) < (0.6, max(chain.reach, 1.5) + 0.7, wires.max() + 2)).all(axis=1)
        ]
        reach = max(chain.reach, np.abs(points[points[:, 2] > wires.min() - 1, 1]).max(initial=0))
        pole = Support(
            frame,
            courses=frame.heading[None],
            wire_reach=chain.reach + 1.5,
            height=max(wires.max(), points[:, 2].max(initial=0)),
            lowest_wire=wires.min(),
            reach=reach,
            half_base=np.array([0.3, max(0.3, 0.6 * reach)]),
            labelled=frame.to_world(points),
            is_in_street=True,
        )
        (cell,) = cells_near(frame.origin[None], 0)
        self._poles.setdefault(cell, []).append(len(self.supports))
        self.supports.append(pole)
        return len(self.supports) - 1
