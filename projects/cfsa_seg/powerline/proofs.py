"""Telling a tower from a crane, a tree or a flaw in the tracing.

There are three proofs: its wires kink, it stands among them all, or they end at it.
"""

from dataclasses import replace

import numpy as np

from .anchors import OVERSHOOT, Anchor, Hold
from .clusters import linked
from .grid import cells_near
from .store import Store
from .strands import Strand, StrandIndex
from .supports import SLACK, TALLEST_POLE, Support

LEAST_HEIGHT = 3.5
_PEAK = 1.4  # Of the highest wire's height.
_BASE = 0.27  # Likewise.
_ONE_WIRE = 0.6
_LEAST_PASS = 4.0
_PARALLEL = 0.97
_SLENDER = 1.2  # A pole's extent along the line.
_TOP = 2.5  # From the highest wire to the highest point.
_LOWEST_TOWER = 12.0
_CLEAR = 2.0  # Round a tower that only its own points show.
_TOO_MANY_FOR_TREE = 6  # Wires.
_LEAST_IN_ARM = 15  # Points.


def is_tower(support: Support, anchors: list[Anchor], index: StrandIndex, store: Store) -> bool:
    if support.height < LEAST_HEIGHT:
        return False
    cells = cells_near(support.frame.origin[None], 0)
    strands = [index.strands[number] for number in index.near(cells)]
    kinks = sum(anchor.kind is Hold.KINK for anchor in anchors)
    if kinks >= 3 and len(support.labelled) >= 5:
        return True
    passing = _passing(support, anchors, strands)
    # Two scraps of one wire also meet in a kink, but the wires beside them then show none.
    if kinks > passing and (
        kinks > 2 or len(support.labelled) >= 3 or 3 * kinks >= _count(_abreast(support, strands))
    ):
        return True
    if index.hold(cells, support.labelled).sum() >= 0.7 * len(support.labelled):
        return False
    sight = _Sight(support, anchors, store)
    return sight.ends_wires(passing) or sight.stands_among(_abreast(support, strands))


def _passing(support: Support, anchors: list[Anchor], strands: list[Strand]) -> int:
    """How many wires run on past it, as they do where one is lost by a crane or a tree."""
    has_kinks = any(anchor.kind is Hold.KINK for anchor in anchors)
    room = support
    if support.height > TALLEST_POLE and not (support.stands and has_kinks):
        reach = support.reach + 0.2 * support.height  # It would hold the wires around too.
        room = replace(support, reach=reach, wire_reach=reach, height=1.3 * support.height)
    passing = 0
    for strand in strands:
        inner = min(OVERSHOOT if has_kinks else _LEAST_PASS, 0.15 * strand.length)
        if strand.start + inner < strand.curve.along(support.frame.origin) < strand.end - inner:
            passing += room.crossing(strand) is not None
    return max(passing, sum(anchor.kind is Hold.PASS and anchor.is_dense for anchor in anchors))


def _abreast(support: Support, strands: list[Strand]) -> np.ndarray:
    """Where the wires of its line are (N, 3), whether they seem to be held or not."""
    frame, places = support.frame, []
    for strand in strands:
        s = strand.curve.along(frame.origin)
        is_parallel = abs(strand.curve.frame.heading @ frame.heading) > _PARALLEL
        if is_parallel and strand.start - _LEAST_PASS < s < strand.end + _LEAST_PASS:
            places.append(strand.curve.at(s))
    local = frame.to_local(np.reshape(places, (-1, 3)))
    return local[np.abs(local[:, 1]) < support.height / 2]


def _count(wires: np.ndarray) -> int:
    """Each wire may be traced in several pieces."""
    return int(linked(wires[:, 1:], _ONE_WIRE).max(initial=-1)) + 1


class _Sight:
    """The points labelled tower, and the wires that meet them."""

    def __init__(self, support: Support, anchors: list[Anchor], store: Store) -> None:
        self.support, self.store = support, store
        frame = support.frame
        self.kinks = sum(anchor.kind is Hold.KINK for anchor in anchors)
        self.ends = sum(anchor.kind in (Hold.END, Hold.LOOSE) for anchor in anchors)
        self.wires = frame.to_local(np.array([one.abreast_of(frame.origin) for one in anchors]))
        self.top = self.wires[:, 2].max()
        along, self.across, self.z = frame.to_local(support.labelled).T
        self.depth = np.ptp(np.percentile(along, [10, 90]))

    def _in_foliage(self, *radius: float) -> float:
        """Narrow crowns are often labelled tower."""
        upper = self.support.labelled[self.z > min(self.support.height / 2, self.z.max() - 1)]
        return float(self.store.in_foliage(upper[:: 1 + len(upper) // 50], *radius).mean())

    def ends_wires(self, passing: int) -> bool:
        support, kinks, ends, z = self.support, self.kinks, self.ends, self.z
        is_slender = self.depth < _SLENDER
        if ends > passing and support.height > TALLEST_POLE and z.min() > 0.7 * self.top:
            # The survey's edge may leave only an arm.
            is_arm = len(z) >= _LEAST_IN_ARM and self.depth < 2 * _SLENDER
            is_arm &= np.abs(self.wires[:, 1:2] - self.across).min(axis=1).max() < SLACK
            if is_arm and self._in_foliage(_CLEAR) < 0.25:
                return True
        # Its foot may be hidden.
        is_head = ends > passing and (ends >= 3 or (is_slender and len(z) >= 3 and np.ptp(z) > 2))
        if not (support.stands or is_head):
            return False
        is_pole = is_slender and support.height < self.top + _TOP
        if (self.top < _LOWEST_TOWER and not is_pole) or self._in_foliage() > 0.5:
            return 2 * kinks > passing or (is_slender and ends >= 3 and not passing)
        return 2 * kinks + ends > max(passing, 0 if support.height < TALLEST_POLE else 1)

    def stands_among(self, abreast: np.ndarray) -> bool:
        """In a dip the wires show no kink. But a tower is between them, and as high as they are."""
        top, z, across = self.top, self.z, self.wires[:, 1]
        highest = top + _TOP if top < _LOWEST_TOWER else _PEAK * top
        is_tall = len(z) >= 5 and np.ptp(z) > 0.45 * top and top - _TOP < z.max() < highest
        is_between = across.min() < SLACK and across.max() > -SLACK
        if not (is_tall and is_between and self.depth < max(_SLENDER, _BASE * top)):
            return False
        held = _count(self.wires)
        if abreast[:, 2].max(initial=0) > top + _TOP and held < 0.6 * _count(abreast):
            return False
        if held >= _TOO_MANY_FOR_TREE:
            return True
        holds_most = held >= min(4, 0.6 * _count(abreast))
        return holds_most and self._in_foliage(_CLEAR) <= 0.25
