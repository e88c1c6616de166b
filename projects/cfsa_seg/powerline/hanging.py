"""Hanging each strand between its towers, and fitting it again to the points there."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from . import codes
from .anchors import End
from .catenary import ANY_WIRE, Belief
from .store import EMPTY, Store
from .strands import Strand, StrandIndex
from .supports import Support

_SHORTEST = 4.0
_REACH = 50.0  # A wire is carried on to a tower or the survey's edge this far, or its own length.
_SPAN_WIDTH = 25.0
_LONGEST_ARM = 45.0  # A tower's arm is a row of airy points too.
_STEP = 0.5
_STRUNG_ALIKE = 0.12  # Shield wires differ by more, as a logarithm of the catenary constant.


@dataclass(frozen=True)
class Hung:
    strand: Strand
    towers: tuple[int | None, int | None]  # Indices of the supports at its start and end.
    seen: tuple[float, float] = (0, 0)  # The s of its first and last points, but for a tower's.
    lost: tuple[bool, bool] = (False, False)  # Whether it stops in the open, within the survey.
    is_labelled_shield: bool = False

    def fitted(self, new: Strand) -> 'Hung':
        """With a new fit, carried on to the same ends."""
        old = self.strand
        start, end = new.curve.along(old.curve.at([old.start, old.end]))
        gap = max(new.longest_gap, new.start - start, end - new.end)
        strand = replace(new, start=start, end=end, longest_gap=gap)
        return replace(self, strand=strand, seen=(new.start, new.end))


def hang(strands: list[Strand], supports: list[Support], store: Store) -> list[Hung]:
    feet = KDTree(np.array([support.frame.origin[:2] for support in supports]).reshape(-1, 2))
    pieces = [piece for strand in strands for piece in _pieces(strand, supports, feet)]
    done = StrandIndex([], radius=1)
    wires: list[Hung] = []
    # The best seen go first, as later ones borrow from them.
    pieces.sort(key=lambda piece: (piece.seen[0] - piece.seen[1]) / piece.strand.spacing)
    for piece in pieces:
        if wire := _refit(piece, store, wires, done):
            wires.append(_to_survey_edge(wire, store))
            done.add(wires[-1].strand)
    return wires


def _pieces(strand: Strand, supports: list[Support], feet: KDTree) -> list[Hung]:
    """Cut a strand at the towers that it passes, and carry it on to those that it nears."""
    reach = max(_REACH, strand.length)
    middle = strand.curve.at((strand.start + strand.end) / 2)[:2]
    stops = []
    for index in feet.query_ball_point(middle, strand.length / 2 + reach + _SPAN_WIDTH + 5):
        s = supports[index].crossing(strand)
        if s is not None and strand.start - reach < s < strand.end + reach:
            stops.append((s, index))
    pieces = []
    bounds: list[tuple[float, int | None]] = [(-np.inf, None), *sorted(stops), (np.inf, None)]
    for (start, first), (end, second) in pairwise(bounds):
        seen = (max(start, strand.start), min(end, strand.end))
        if seen[1] - seen[0] >= _SHORTEST:
            extent = (seen[0] if first is None else start, seen[1] if second is None else end)
            share = (extent[1] - extent[0]) / strand.length
            piece = replace(strand.between(*extent), points=max(1, round(strand.points * share)))
            pieces.append(Hung(piece, (first, second), seen))
    return pieces


def _refit(piece: Hung, store: Store, hung: list[Hung], done: StrandIndex) -> Hung | None:
    """Return None for a piece of a wire that is already `hung`, which `done` indexes."""
    strand, cells = piece.strand, piece.strand.cells(1)
    points = store.wire_candidates(cells)
    points = points[strand.holds(points.xyz, margin=0.05)]
    is_new = np.ones(len(points), bool)
    for index in done.near(cells):
        is_new &= ~done.strands[index].holds(points.xyz, margin=0)
    if is_new.sum() < max(3, 0.5 * len(points)):
        return None
    points = points[is_new]
    is_tower = points.has_code(codes.TOWERS)
    if is_tower.mean() > 0.5 and piece.towers == (None, None) and strand.length < _LONGEST_ARM:
        return None
    if is_tower.mean() < 0.5 and (~is_tower).sum() >= 3:  # Those few are insulators.
        points = points[~is_tower]
    belief = _belief(piece, [hung[index] for index in done.near(strand.cells(_SPAN_WIDTH))])
    fitted = Strand.fit(points.xyz, strand.curve.frame.heading, strand.tolerance, belief)
    is_shield = points.has_code([codes.SHIELD_WIRE]).mean() > 0.5
    return replace(piece.fitted(fitted), is_labelled_shield=bool(is_shield))


def _belief(piece: Hung, others: list[Hung]) -> Belief:
    """The wires of a span swing alike, and those of one kind are strung alike."""
    own = piece.strand.curve
    middle = own.at((piece.strand.start + piece.strand.end) / 2)
    swings, constants = [], []
    for other in others:
        curve = other.strand.curve
        alignment = curve.frame.heading @ own.frame.heading
        is_beside = other.strand.start < curve.along(middle) < other.strand.end
        if is_beside and abs(alignment) > 0.99 and {*piece.towers} == {*other.towers} != {None}:
            swings.append(np.sign(alignment) * curve.swing)
            constants.append(curve.constant)
    if len(swings) < 2:
        return ANY_WIRE
    constant = float(np.median(constants))
    is_alike = abs(np.log(own.constant / constant)) < _STRUNG_ALIKE
    return Belief(constant, 0.03 if is_alike else 0.3, float(np.median(swings)), np.radians(1.5))


def _to_survey_edge(wire: Hung, store: Store) -> Hung:
    strand = wire.strand
    extent, lost = [strand.start, strand.end], [False, False]
    for which, side in enumerate((-1, 1)):
        if wire.towers[which] is None:
            reach = min(_REACH, max(strand.length, 10)) + 5 * strand.spacing
            s = End(strand, side).s + side * np.arange(0, reach + 3 * EMPTY, _STEP)
            distances = store.distances_to_survey(strand.curve.at(s))
            lost[which] = bool((distances[-int(2 * EMPTY / _STEP) :] < EMPTY).any())
            if not lost[which]:
                extent[which] = s[np.flatnonzero(distances < 1).max(initial=0)]
    return replace(wire, strand=strand.between(*extent), lost=(lost[0], lost[1]))
