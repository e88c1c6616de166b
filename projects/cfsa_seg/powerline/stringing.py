"""Carrying wires on from a tower into a span where they were missed, or mixed up.

A wire with a few points cannot be traced by itself. But it starts where the last span's wire ends,
and hangs as the others of its own span do.
"""

from collections import Counter, defaultdict, deque

import numpy as np
from scipy.spatial import KDTree

from . import codes
from .catenary import Frame
from .grid import Points
from .hanging import Hung, between_towers, to_survey_edge
from .joints import Face, Fixing, fixings_of, partners, pin_from
from .searches import MARGIN, REACH, Beside, Onward, Search
from .store import Store
from .strands import Strand, StrandIndex
from .supports import Support, Supports

_FIRM_POINTS = 12  # A wire with a partner and this many points is left as it is,
_DENSE = 1.5  # and so is any with points nearer than this.
_WORST_SOURCE = 0.25  # The standard error of its end.
# The worth of a point that is only airy, only labelled wire, or both.
_WORTHS = np.array([0.45, 0.7, 1.0])
_MOST_POINTS = 1500
_MOST_TRIES = 3  # At one face of a tower.
_POST = 2.0  # Tower points that rise this far may be a pole that holds no wire yet.


def restring(
    wires: list[Hung], supports: Supports, structures: list[Points], store: Store
) -> list[Hung] | None:
    """Return None if no wire was added."""
    tops = [support.top for support in supports]
    for xyz in (one.xyz for one in structures if np.ptp(one.xyz[:, 2]) > _POST):
        top = np.append(np.median(xyz[:, :2], axis=0), xyz[:, 2].max())
        if not supports.any_within(top, _POST):
            tops.append(top)
    stringer = _Stringer(supports, KDTree(np.reshape(tops, (-1, 3))), store)
    for wire in wires:
        stringer.add(wire)
    stringer.run()
    return list(stringer.wires.values()) if len(stringer.index.strands) > len(wires) else None


class _Stringer:
    def __init__(self, supports: Supports, tops: KDTree, store: Store) -> None:
        self.supports, self.tops, self.store = supports, tops, store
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
        tries: Counter[Face] = Counter()
        while queue:
            tries[face := queue.popleft()] += 1
            for wire in self._string(face) if tries[face] <= _MOST_TRIES else []:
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
            return has_partner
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
        strands = [one.end.strand for one in sources]
        pins = [pin_from(one, pairs, support) for one in sources]
        frame = Frame(support.frame.origin, way * support.frame.heading)
        search: Search
        if pairs:
            guide = max((leaving for _, leaving in pairs), key=lambda one: one.end.strand.length)
            search = Beside(strands, pins, frame, guide)
        else:
            tops = self.tops.data[self.tops.query_ball_point(support.top, REACH[1])]
            search = Onward(strands, pins, frame, tops - support.top)
        loose += [n for n in self.index.near(search.cells()) if all(self.wires[n].lost)]
        xyz, worths = self._free_points(search, support, loose)
        # A pole's wires are so alike that one point shows each. A tower's shield wires differ.
        least_own = _WORTHS[1] * (1 if support.is_pole else 2)
        strands = search.run(xyz, worths, least_own) if len(xyz) else []
        new = [wire for strand in strands if (wire := self._hung_from(tower, strand))]
        return self._replace(loose, new, xyz)

    def _free_points(
        self, search: Search, support: Support, loose: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        cells = search.cells()
        points, is_airy = self.store.wire_candidates(cells), self.store.are_airy(cells)
        kept = np.flatnonzero(search.could_hold(points.xyz) & ~points.has_code(codes.TOWERS))
        for number in self.index.near(cells):
            if number not in loose:
                kept = kept[~self.index.strands[number].holds(points.xyz.take(kept, axis=0))]
        kept = kept[~support.encloses(points.xyz[kept]) | support.is_pole]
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
        is_claimed = np.any([wire.strand.holds(xyz, MARGIN) for wire in new], axis=0)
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
