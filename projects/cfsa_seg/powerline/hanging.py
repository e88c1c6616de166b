"""Hanging each strand between its towers, and fitting it again to the points there."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from . import codes
from .anchors import End
from .catenary import ANY_WIRE, Belief, Pin
from .grid import Points
from .store import EMPTY, WALL, Store
from .strands import Strand, StrandIndex
from .supports import TALLEST_POLE, Supports

_SHORTEST = 4.0
_REACH = 50.0  # A wire is carried on to a tower this far, or its own length,
_LONGEST_GAP = 18.0  # and to the survey's edge this far.
_SPAN_WIDTH = 25.0
_SIDE_BY_SIDE = 8.0  # From a wire that reaches no tower to the next of its span.
_LONGEST_ARM = 45.0  # A tower's arm is a row of airy points too.
_STEP = 0.5
_OVER_SURVEY = 1.5  # In plan, from the nearest point.
_KNOWN = 0.15  # A standard error.
_SAME_LEVEL = 0.6
_LONGEST_SCRAP = 30.0  # A shorter row may be a ledge.
_LONGEST_LEDGE = 80.0
_LEAST_SAG = 0.004  # As a share of the length.
_TAUTEST_STREET_WIRE = 5000.0
_LONG_STREET_SPAN = 100.0


@dataclass(frozen=True)
class Hung:
    strand: Strand
    towers: tuple[int | None, int | None]  # Indices of the supports at its start and end.
    seen: tuple[float, float] = (0, 0)  # The s of its first and last points, but for a tower's.
    lost: tuple[bool, bool] = (False, False)  # Whether it stops in the open, within the survey.
    is_labelled_shield: bool = False

    def beyond_edge(self, guide: Strand) -> Strand:
        """Carried past the survey's edge as far as it is known: trees inside may be near.

        `guide` is the longest wire of its span.
        """
        strand, extent = self.strand, [self.strand.start, self.strand.end]
        guided = strand.curve.along(guide.outline[[0, -1]])
        for which, side in enumerate((-1, 1)):
            if self.towers[which] is None and not self.lost[which]:
                reach = max(min(_REACH, strand.length), *(side * (guided - extent[which])))
                s = extent[which] + side * np.arange(reach)
                extent[which] = s[np.flatnonzero(strand.doubt_at(s) < _KNOWN).max(initial=0)]
        return strand.between(*extent)

    def fitted(self, new: Strand) -> 'Hung':
        """With a new fit, carried on to the same ends."""
        old = self.strand
        start, end = new.curve.along(old.curve.at([old.start, old.end]))
        gap = max(new.longest_gap, new.start - start, end - new.end)
        strand = replace(new, start=start, end=end, longest_gap=gap)
        if not old.is_strung:
            return replace(self, strand=strand, seen=(new.start, new.end))
        first, last = new.curve.along(old.curve.at(self.seen))
        strand = replace(strand, is_strung=True, half_size=old.half_size)
        return replace(self, strand=strand, seen=(min(first, new.start), max(last, new.end)))


def hang(strands: list[Strand], supports: Supports, store: Store) -> list[Hung]:
    wires: list[Hung] = []
    done = StrandIndex([], radius=1)
    pieces = [
        piece
        for strand in strands
        if not _is_arm(strand, supports)
        for piece in between_towers(strand, supports)
        if not _is_ledge(strand, piece, store)
    ]
    # The best seen go first, as later ones borrow from them.
    pieces.sort(key=lambda piece: (piece.seen[0] - piece.seen[1]) / piece.strand.spacing)
    for piece in pieces:
        others = [wires[index] for index in done.near(piece.strand.cells(_SPAN_WIDTH))]
        siblings = [other for other in others if _is_sibling(piece, other)]
        if wire := _refit(piece, siblings, store, done):
            wire = to_survey_edge(_follow(wire, siblings, supports, store, done), siblings, store)
            if (siblings or _hangs(wire, store)) and not _joins_streets(wire, store):
                wires.append(wire)
                done.add(wire.strand)
    return wires


def between_towers(strand: Strand, supports: Supports) -> list[Hung]:
    """Cut a strand at the towers that it passes, and carry it on to those that it nears."""
    reach = max(_REACH, strand.length)
    stops = []
    for index in supports.within(strand.between(strand.start - reach, strand.end + reach).cells(2)):
        s = supports[index].crossing(strand)
        if s is None:
            continue
        gap = max(strand.start - s, s - strand.end)
        # Over a long gap a curve that is ill known would put a wire where there is none.
        if gap < reach and (gap < _REACH + 8 * strand.spacing or strand.doubt_at(s) < 2 * _KNOWN):
            stops.append((s, index))
    pieces = []
    bounds: list[tuple[float, int | None]] = [(-np.inf, None), *sorted(stops), (np.inf, None)]
    for (start, first), (end, second) in pairwise(bounds):
        seen = (max(start, strand.start), min(end, strand.end))
        if seen[1] - seen[0] >= _SHORTEST:
            extent = (seen[0] if first is None else start, seen[1] if second is None else end)
            share = (seen[1] - seen[0]) / strand.length
            piece = replace(strand.between(*extent), points=max(1, round(strand.points * share)))
            pieces.append(Hung(piece, (first, second), seen))
    return pieces


def _is_arm(strand: Strand, supports: Supports) -> bool:
    """Whether it runs across a tower's head."""
    return strand.length < _LONGEST_ARM and any(
        abs(strand.curve.frame.heading @ supports[index].frame.heading) < 0.5
        and supports[index].encloses(strand.sample(1)).mean() > 0.6
        for index in supports.within(strand.cells(0))
    )


def _is_ledge(strand: Strand, piece: Hung, store: Store) -> bool:
    """Balconies and eaves are often labelled wire, and a roof's rim has air above and below."""
    is_straight = strand.length / (8 * strand.curve.constant) < _LEAST_SAG
    if strand.length > _LONGEST_LEDGE or strand.is_strung:
        return False
    if None not in piece.towers and not is_straight:
        return False
    built = store.built_near(strand.outline)
    is_own = strand.holds(built)
    walls = KDTree(built[~is_own, :2], balanced_tree=False)
    by_walls = (walls.query(strand.outline[:, :2])[0] < WALL).mean()
    if is_own.sum() > strand.points / 2 and not is_straight:
        return by_walls > 0.3
    return by_walls > 0.7 and (is_straight or piece.towers == (None, None))


def _is_sibling(piece: Hung, other: Hung) -> bool:
    """Whether two wires are of one span."""
    curve, towers = other.strand.curve, {*piece.towers} - {None}
    if abs(curve.frame.heading @ piece.strand.curve.frame.heading) < 0.99:
        return False
    middle = piece.strand.curve.at([np.mean(piece.seen)])
    if not other.strand.start < curve.along(middle)[0] < other.strand.end:
        return False
    if towers:
        return bool(towers & {*other.towers}) and len((towers | {*other.towers}) - {None}) <= 2
    return bool(np.hypot(*curve.residuals(middle)[0]) < _SIDE_BY_SIDE)


def _own_points(
    strand: Strand, margin: float, store: Store, done: StrandIndex
) -> tuple[Points, int]:
    """The points on a strand that are on no other, and how many are."""
    cells = strand.cells(1)
    points = store.wire_candidates(cells)
    points = points[strand.holds(points.xyz, margin)]
    is_taken = done.hold(cells, points.xyz, margin=0)
    return points[~is_taken], int(is_taken.sum())


def _refit(piece: Hung, siblings: list[Hung], store: Store, done: StrandIndex) -> Hung | None:
    """Return None for a piece of a wire that is already hung, which `done` indexes."""
    strand = piece.strand
    points, taken = _own_points(strand, 0.05, store, done)
    if len(points) < max(1 if strand.is_strung else 3, taken):
        return None
    is_tower = points.has_code(codes.TOWERS)
    if is_tower.mean() > 0.5 and piece.towers == (None, None) and strand.length < _LONGEST_ARM:
        return None
    belief = strand.belief if strand.is_strung else _belief(piece, siblings)
    return _fitted(piece, points, belief)


def fitted_again(wire: Hung, store: Store, belief: Belief, margin: float) -> Hung:
    """To the points now on it, where it was seen."""
    strand = wire.strand
    seen = strand.between(max(strand.start, wire.seen[0]), min(strand.end, wire.seen[1]))
    points = store.wire_candidates(strand.cells(1))
    points = points[seen.holds(points.xyz, margin)] if seen.length > 0 else Points.join([])
    return _fitted(wire, points, belief) if len(points) >= max(1, 3 - len(belief.pins)) else wire


def _fitted(piece: Hung, points: Points, belief: Belief) -> Hung:
    strand, is_tower = piece.strand, points.has_code(codes.TOWERS)
    if is_tower.mean() < 0.5 and (~is_tower).sum() >= 3:  # Those few are insulators.
        points = points[~is_tower]
    fitted = Strand.fit(points.xyz, strand.curve.frame.heading, strand.tolerance, belief)
    is_shield = points.has_code([codes.SHIELD_WIRE]).mean() > 0.5
    return replace(piece.fitted(fitted), is_labelled_shield=bool(is_shield))


def _belief(piece: Hung, siblings: list[Hung]) -> Belief:
    """The wires of a span swing alike, and those of one kind are strung alike."""
    if len(siblings) < 2:
        return ANY_WIRE
    own, curves = piece.strand.curve, [other.strand.curve for other in siblings]
    middle = own.at([np.mean(piece.seen)])
    above = np.array([curve.residuals(middle)[0, 1] for curve in curves])
    swings = [np.sign(curve.frame.heading @ own.frame.heading) * curve.swing for curve in curves]
    constants, is_level = np.array([curve.constant for curve in curves]), abs(above) < _SAME_LEVEL
    constant = float(np.median(constants[is_level] if is_level.any() else constants))
    # Only the wire at the top may be a shield wire, which is tauter.
    doubt = 0.04 if (above < _SAME_LEVEL).any() else 0.25
    return Belief(constant, doubt, float(np.median(swings)), np.radians(1.5))


def _follow(
    wire: Hung, siblings: list[Hung], supports: Supports, store: Store, done: StrandIndex
) -> Hung:
    """Look for more of a wire that stops where the others of its span go on."""
    if None not in wire.towers or not siblings:
        return wire
    strand, guide = wire.strand, max((one.strand for one in siblings), key=lambda one: one.length)
    ends = strand.curve.along(guide.curve.at([guide.start, guide.end]))
    start = strand.start if wire.towers[0] is not None else min(strand.start, ends.min())
    end = strand.end if wire.towers[1] is not None else max(strand.end, ends.max())
    if end - start < strand.length + _SHORTEST:
        return wire
    middle = strand.curve.at(np.mean(wire.seen))
    offset = middle - guide.curve.at(guide.curve.along(middle))
    pins = [
        Pin(guide.curve.at(s) + offset, 0.1 + 0.01 * abs(own - np.mean(wire.seen)))
        for s, own in zip((guide.start, guide.end), ends)
    ]
    points, _ = _own_points(strand, 0.05, store, done)
    if not len(points):
        return wire
    belief = replace(strand.belief, pins=(*strand.belief.pins, *pins))
    longer = _fitted(replace(wire, strand=strand.between(start, end)), points, belief)
    more, _ = _own_points(longer.strand, 0.15, store, done)
    if len(more) > len(points):
        longer = _fitted(longer, more, belief)
    pieces = between_towers(longer.strand.between(*longer.seen), supports)
    best = max(pieces, key=lambda piece: np.ptp(piece.seen), default=wire)
    return replace(best, is_labelled_shield=wire.is_labelled_shield)


def to_survey_edge(wire: Hung, siblings: list[Hung], store: Store) -> Hung:
    strand = wire.strand
    # A gap may hide a pole, unless the others of the span are seen to go on.
    is_led = any(None in other.towers and not any(other.lost) for other in siblings)
    gap = min(4 * strand.spacing, max(_LONGEST_GAP, strand.length / 4))
    reach = (2 if is_led else 1) * (_LONGEST_GAP + gap)
    far = np.array([strand.start, strand.end]) + np.array([-0.5, 0.5]) * strand.length
    if is_led and strand.doubt_at(far).max() < 2 * _KNOWN:  # It is hidden, but its curve is known.
        reach = max(reach, strand.length / 2)
    extent, lost = [strand.start, strand.end], [False, False]
    for which, side in enumerate((-1, 1)):
        if wire.towers[which] is None:
            s = End(strand, side).s + side * np.arange(0, reach + 3 * EMPTY, _STEP)
            distances = store.distances_to_survey(strand.curve.at(s))
            lost[which] = bool((distances[-int(2 * EMPTY / _STEP) :] < _OVER_SURVEY).any())
            if not lost[which]:
                extent[which] = s[np.flatnonzero(distances < 1).max(initial=0)]
    return replace(wire, strand=strand.between(*extent), lost=(lost[0], lost[1]))


def _hangs(wire: Hung, store: Store) -> bool:
    """A row of points that stops in the open must sag as a wire does."""
    strand = wire.strand
    if any(wire.lost) and strand.length < _LONGEST_SCRAP:
        is_sure = strand.is_strung or strand.surely_sags
        return is_sure or store.in_foliage(strand.outline, EMPTY).mean() < 0.3
    return True


def _joins_streets(wire: Hung, store: Store) -> bool:
    """A long, low row that is straight or mostly gaps joins points of several spans."""
    strand = wire.strand
    is_taut = any(wire.lost) and strand.curve.constant > _TAUTEST_STREET_WIRE
    is_gappy = strand.length > 1.5 * _LONG_STREET_SPAN and strand.longest_gap > strand.length / 3
    if strand.length < _LONG_STREET_SPAN or not (is_taut or is_gappy):
        return False
    heights = strand.outline[:, 2] - store.ground.elevation(strand.outline)
    return bool((heights < TALLEST_POLE).all())
