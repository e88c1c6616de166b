"""Finding the wires of a survey, with no help from its towers.

Tracks are grown from many seeds and compete for the points. The first seeds are rows of points
labelled wire. Then come single points beside the wires found, and last rows of airy points.
"""

import heapq
from collections.abc import Iterable

import numpy as np

from . import codes, seeds
from .clusters import components
from .grid import Block, Cell, Points, blocks_of, groups_of
from .kinks import fit_between_kinks
from .store import Store
from .strands import Strand, StrandIndex
from .supports import TALLEST_POLE, Supports
from .tracks import TIGHT, Candidates, Gates, Track

_BLOCK = 16  # Cells. A wire is followed at least this far from the block where it is first seen.
_OVERSHOOT = 5  # Metres past a tower, which do a fit no harm.
_LEAST_LENGTH = 5.0
_STRETCH = 1.5  # Evidence is counted once in each stretch this long, so a clump is not a row.
_WEAK_POINT = 0.4  # The worth of a point that is labelled wire or airy, but not both.
_LEAST_EVIDENCE = 5.0
_LEAST_EVIDENCE_BESIDE = 3.0
_LONG_STRETCH = 5.0
_LEAST_BEND = 5e-5  # Of a catenary constant of 10 km.
_BUNDLE_STEP = 0.6  # From one of a bundle's conductors to the next,
_BUNDLE_WIDTH = 0.8  # and to the farthest.
_SPARSE = 2.0  # Metres between points.
_LEAST_GUIDE = 15.0
_LONGEST_RUNG = 50.0
_RUNG_GAP = 6.5
_SAME_GUIDE = 10.0  # A guide this near to one that was used would lead to the same wires.
_FAILURES_BESIDE = 5  # Seeds that come to nothing, before a guide is given up.


def trace_wires(store: Store) -> list[Strand]:
    found = StrandIndex([], radius=1)
    _trace(store, store.airy.cells | store.crowded_wire.cells, found, gates=None)
    return found.strands


def retrace_at_towers(store: Store, strands: list[Strand], towers: Supports) -> list[Strand] | None:
    """Trace again the wires that ran on through a tower, as they do at one that stands in a dip.

    Return None if none did.
    """
    kept, cells = StrandIndex([], radius=1), set()
    for strand in strands:
        s = strand.stations(1)[_OVERSHOOT:-_OVERSHOOT]
        if len(towers.gates(strand.curve.at(s), strand.is_dense_at(s))):
            cells |= strand.cells(1)
        else:
            kept.add(strand)
    if not cells:
        return None
    _trace(store, cells, kept, towers.gates)
    return kept.strands


def _trace(store: Store, cells: set[Cell], found: StrandIndex, gates: Gates | None) -> None:
    for block in blocks_of(cells, _BLOCK):
        points = load_candidates(store, cells.intersection(block.cells(margin=_BLOCK)), found)
        points.gates = gates
        tracks = _Search(points, block).run()
        for track in tracks:
            xyz = points.xyz[track.members]
            # The rims of crowns are often labelled wire, and a few of them always line up.
            is_leafy = track.length >= _SPARSE * len(xyz) and store.in_foliage(xyz).mean() >= 0.5
            if not (is_leafy or _is_rung(track, tracks, store)):
                for strand in fit_between_kinks(xyz, track.frame.heading, track.tolerance):
                    found.add(strand)


def _is_rung(track: Track, tracks: list[Track], store: Store) -> bool:
    """Whether it runs across a main line, along an arm or from wire to wire. No wire does."""
    if track.length > _LONGEST_RUNG:
        return False
    path = track.at(np.linspace(track.s[0], track.s[-1], 20))
    across = [
        other
        for other in tracks
        if other.length > _LONGEST_RUNG and abs(other.frame.heading @ track.frame.heading) < 0.5
    ]
    if not any(other.distances(path, beyond=_RUNG_GAP).min() < _RUNG_GAP for other in across):
        return False
    return bool(path[0, 2] - store.ground.elevation(path[:1])[0] > TALLEST_POLE)


def load_candidates(store: Store, cells: Iterable[Cell], known: StrandIndex) -> Candidates:
    """The points of some cells that may be wire, and are on no `known` strand."""
    parts, airy = [], [np.empty(0, bool)]
    for cell in sorted(cells):
        for grid in (store.airy, store.crowded_wire):
            if cell in grid.cells:
                part = grid.load(cell)
                parts.append(part[known.owners(cell, part.xyz) < 0])
                airy.append(np.full(len(parts[-1]), grid is store.airy))
    points = Points.join(parts)
    free = np.ones(len(points), bool)
    return Candidates(points.xyz, points.has_code(codes.WIRES), np.concatenate(airy), free)


class _Search:
    def __init__(self, points: Candidates, block: Block) -> None:
        self.points = points
        self.in_block = block.contains(points.xyz)
        self.tracks: list[Track] = []

    def run(self) -> list[Track]:
        points = self.points
        for _ in range(2):  # Rows show more clearly once the first wires are taken out.
            labelled = np.flatnonzero(self.in_block & points.free & points.labelled)
            self._from_rows(seeds.rows(points.xyz, labelled, neighbours=24, spacing=1.5, least=4))
        rest = np.flatnonzero(self.in_block & points.free)
        self._from_rows(seeds.rows(points.xyz, rest, neighbours=14, spacing=1, least=6))
        self.tracks.sort(key=lambda track: -len(track.members))
        tried = np.zeros(len(points.xyz), bool)
        used = np.empty((0, 3))
        for guide in self.tracks:  # Which grows: each new wire leads to others.
            if guide.length > _LEAST_GUIDE and not (guide.distances(used) < _SAME_GUIDE).any():
                used = np.vstack([used, guide.middle])
                self._from_guide(guide, tried)
                onward = seeds.ahead(points, guide)
                self._from_rows(seeds.rows(points.xyz, onward, neighbours=20, spacing=0.6, least=6))
        self._join_pieces()
        self._join_bundles()
        return [track for track in self.tracks if self._stands_out(track)]

    def _from_rows(self, rows: Iterable[np.ndarray]) -> None:
        tried: set[int] = set()
        grown = []
        for row in rows:
            if len(tried.intersection(row.tolist())) < len(row) / 2:
                grown.append(_grown(seeds.track_from_row(self.points, row)))
                tried.update(row.tolist(), grown[-1].members.tolist())
        self._choose([track for track in grown if self._is_wire(track)], _LEAST_EVIDENCE)

    def _from_guide(self, guide: Track, tried: np.ndarray) -> None:
        grown, failures = [], 0
        for index in seeds.beside(self.points, guide):
            if failures > _FAILURES_BESIDE:
                break
            if not tried[index]:
                track = _grown(seeds.track_beside(self.points, index, guide))
                tried[index] = tried[track.members] = True
                if track.length > 0.2 * guide.length and self._is_wire(track):
                    grown.append(track)
                else:
                    failures += 1
        self._choose(grown, _LEAST_EVIDENCE_BESIDE)

    def _join_pieces(self) -> None:
        """Join tracks that one curve fits."""
        whole: list[Track] = []
        for piece in sorted(self.tracks, key=lambda track: -len(track.members)):
            if not any(track.absorb(piece) for track in whole):
                whole.append(piece)
        self.tracks = whole

    def _join_bundles(self) -> None:
        """Join tracks that run so near each other, and no others, that they are one bundle."""
        tracks = self.tracks
        middles = np.array([track.middle for track in tracks]).reshape(-1, 3)
        apart = np.array([track.distances(middles) for track in tracks]).reshape(
            len(tracks), len(tracks)
        )
        apart = np.minimum(apart, apart.T)
        self.tracks = []
        for group in groups_of(components(len(tracks), np.argwhere(apart < _BUNDLE_STEP))):
            first, *others = (tracks[index] for index in group)
            is_narrow = (apart[np.ix_(group, group)] < _BUNDLE_WIDTH).all()
            if others and is_narrow and first.bundle_with(others):
                others = []
            self.tracks += [first, *others]

    def _choose(self, tracks: list[Track], least: float) -> None:
        """Accept tracks, the best first. One that loses points to a better one is grown again."""
        queue = [(-self._evidence(track), order, track) for order, track in enumerate(tracks)]
        heapq.heapify(queue)
        while queue and -queue[0][0] >= least:
            _, order, track = heapq.heappop(queue)
            free = self.points.free[track.members]
            if free.all() and len(free) >= 3 and track.length >= _LEAST_LENGTH:
                indices, _, residuals = track.near()
                on_it = np.hypot(*(residuals / track.tolerance).T) < 1.4
                self.points.free[indices[on_it]] = self.points.free[track.members] = False
                self.tracks.append(track)
            elif 0.5 < free.mean() < 1:
                track.fit(track.members[free])
                track.grow()
                heapq.heappush(queue, (-self._evidence(track), order, track))

    def _evidence(self, track: Track) -> float:
        is_sure = (self.points.labelled & self.points.airy)[track.members]
        stretches = np.floor(track.s / _STRETCH)
        sure = len(np.unique(stretches[is_sure]))
        # A curve that weaves between close wires meets more points than any has, but loosely.
        closeness = 1.25 - track.looseness if (track.tolerance == TIGHT).all() else 1
        return closeness * (sure + _WEAK_POINT * (len(np.unique(stretches)) - sure))

    def _is_wire(self, track: Track) -> bool:
        """A wire sags. An eave, a fence or a crane's jib does not."""
        bend, error = track.bend[1], track.bend_error
        if self.points.labelled[track.members].mean() > 0.25:
            return bend > -2 * error
        # Nor does foliage, though a curve through many crowns meets points in each.
        stretches = len(np.unique(track.s // _LONG_STRETCH))
        is_unbroken = stretches >= max(6, 0.6 * track.length / _LONG_STRETCH)
        if not (is_unbroken and len(track.s) >= 12 and bend > _LEAST_BEND + 3 * error):
            return False
        distances = np.hypot(*(track.near()[2] / track.tolerance).T)
        return ((distances > 1) & (distances < 2)).sum() < 0.3 * len(track.members)

    def _stands_out(self, track: Track) -> bool:
        """Among enough clutter, some points will always lie in a row."""
        indices, _, residuals = track.near()
        return self.points.free[indices[np.hypot(*residuals.T) < 1.5]].sum() <= 2 * len(
            track.members
        )


def _grown(track: Track) -> Track:
    track.grow()
    if track.length > _LEAST_LENGTH and len(track.members) >= 6 and track.widen():
        track.grow()
    return track
