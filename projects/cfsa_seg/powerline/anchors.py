"""Places where wires seem to be held: where two meet in a kink, or one ends at tower points."""

import functools
from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from .clusters import close_pairs, linked, thinned
from .grid import Grid, Points, blocks_of, groups_of
from .strands import Strand, StrandIndex

_STRUCTURE_LINK = 4.0  # In plan, between tower points.
_UPWARD_LINK = 14.0
OVERSHOOT = 14.0  # How far a track may run on past its tower.
_LOOK_AHEAD = (22.0, 50.0)  # Past its last point, for dense and for sparse wires.
_INSULATOR = 8.0  # The longest.
_MEETING = 1.5  # Strain insulators keep two spans' curves about this far apart.
_LEAST_STEP = 2.0
_ON_CURVE = 0.3  # Past a kink, a track takes the next span's points while they are this near.
_LEAST_KINK = 0.02  # Radians.
_KINK_DOUBT = 0.35  # Along the line, however well its wires are known.


@dataclass(frozen=True)
class End:
    """One end of a strand."""

    strand: Strand
    side: int  # -1 for its start, 1 for its end.

    @property
    def s(self) -> float:
        return self.strand.end if self.side > 0 else self.strand.start

    @functools.cached_property
    def tangent(self) -> np.ndarray:
        """Away from the strand, for each metre in plan."""
        tangent = self.strand.curve.tangent(self.s)
        return self.side * tangent / np.hypot(*tangent[:2])

    @property
    def outward(self) -> np.ndarray:
        return self.tangent[:2]

    def path(self) -> np.ndarray:
        """Points of the curve where its tower may be."""
        ahead = np.clip(8 * self.strand.spacing, *_LOOK_AHEAD)
        steps = np.arange(-min(OVERSHOOT, self.strand.length / 2), ahead, 0.25)
        return self.strand.curve.at(self.s + self.side * steps)


class Hold(Enum):
    KINK = 'two wires meet at an angle'
    END = 'a wire ends at tower points'
    LOOSE = 'a wire ends, with no tower points near'
    PASS = 'a wire runs through tower points'


@dataclass(frozen=True)
class Anchor:
    position: np.ndarray
    tangents: np.ndarray  # (N, 3) Of its wires, for each metre in plan.
    kind: Hold
    structure: int | None  # The index of the tower points that it is at.
    doubt: float = 3.0  # Of its position, along the line.
    angle: float = 0  # Of a kink.
    is_dense: bool = False  # Its wire has so many points that a kink would show.

    @property
    def courses(self) -> np.ndarray:
        return self.tangents[:, :2]

    @functools.cached_property
    def _direction(self) -> np.ndarray:
        direction = self.tangents[0] - self.tangents[1:].sum(axis=0)
        return direction / np.hypot(*direction[:2])

    @property
    def heading(self) -> np.ndarray:
        """Of the line there, one way or the other."""
        return self._direction[:2]

    def abreast_of(self, place: np.ndarray) -> np.ndarray:
        """Where its wire passes a place. On a slope that is at quite another height."""
        return self.position + self._direction * ((place - self.position)[:2] @ self.heading)


def find_structures(towers: Grid, strands: list[Strand]) -> list[Points]:
    """The clusters of the points that are labelled tower, thinned, but for those in mid-span."""
    middles = [one.between(one.start + _INSULATOR, one.end - _INSULATOR) for one in strands]
    wires = StrandIndex([middle for middle in middles if middle.length > 0], radius=1)
    structures = []
    for block in blocks_of(towers.cells, side=4):
        parts = [(cell, towers.load(cell)) for cell in block.cells(margin=1)]
        points = Points.join(part[wires.owners(cell, part.xyz) < 0] for cell, part in parts)
        points = points[thinned(points.xyz, 0.4)]
        for members in groups_of(
            linked(points.xyz * (1, 1, _STRUCTURE_LINK / _UPWARD_LINK), _STRUCTURE_LINK)
        ):
            if block.contains(points.xyz[members].mean(axis=0)):
                structures.append(points[members])
    return structures


def find_anchors(strands: list[Strand], structures: list[Points]) -> list[Anchor]:
    ends = [End(strand, side) for strand in strands for side in (-1, 1)]
    if not ends:
        return []
    paths = [end.path() for end in ends]
    nearby = _Structures(structures)
    anchors = []
    paired: set[int] = set()
    for _, first, second, position, angle in sorted(_kinks(ends, paths), key=lambda kink: kink[:3]):
        if not paired & {first, second}:
            paired |= {first, second}
            structure = next((number for number, _ in nearby.passed_by(position[None])), None)
            tangents = np.array([ends[first].tangent, ends[second].tangent])
            strands_met = [ends[first].strand, ends[second].strand]
            if angle > _LEAST_KINK:
                errors = [one.doubt_at(one.curve.along(position)) for one in strands_met]
                doubt = float(np.hypot(_KINK_DOUBT, np.hypot(*errors) / angle))
                anchors.append(Anchor(position, tangents, Hold.KINK, structure, doubt, angle))
            elif structure is not None:  # It is one wire, which was cut here.
                is_dense = all(one.is_dense_at(np.mean(one.core)) for one in strands_met)
                anchors.append(
                    Anchor(position, tangents[:1], Hold.PASS, structure, is_dense=is_dense)
                )
    for index in sorted(set(range(len(ends))) - paired):
        end, passed = ends[index], nearby.passed_by(paths[index])
        structure, position = passed[0] if passed else (None, end.strand.curve.at(end.s))
        kind = Hold.END if passed else Hold.LOOSE
        anchors.append(Anchor(position, end.tangent[None], kind, structure))
    for strand in strands:
        for structure, position in nearby.passed_by(strand.sample(1)[8:-8]):
            s = strand.curve.along(position)
            tangents, is_dense = strand.curve.tangent(s)[None], bool(strand.is_dense_at(s))
            anchors.append(Anchor(position, tangents, Hold.PASS, structure, is_dense=is_dense))
    return anchors


def _kinks(
    ends: list[End], paths: list[np.ndarray]
) -> list[tuple[float, int, int, np.ndarray, float]]:
    """For the ends whose curves meet: how badly, their indices, where, and at what angle."""
    kinks = []
    middles = np.array([path[len(path) // 2] for path in paths])
    halves = np.array([np.linalg.norm(path[-1] - path[0]) / 2 for path in paths])
    outward = np.array([end.outward for end in ends])
    pairs = close_pairs(middles, 2 * halves.max() + _MEETING)
    within_reach = (
        np.linalg.norm(np.subtract(*middles[pairs.T]), axis=1)
        < halves[pairs].sum(axis=1) + _MEETING
    )
    # A street's line may turn a right angle at a pole.
    face_to_face = np.multiply(*outward[pairs.T]).sum(axis=1) < 0.3
    for first, second in pairs[within_reach & face_to_face].tolist():
        if ends[first].strand is ends[second].strand:
            continue
        one, other = paths[first], paths[second]
        if cdist(one[::8], other[::8]).min() > _MEETING + 2:
            continue
        distances = cdist(one, other, 'sqeuclidean')
        i, j = np.unravel_index(distances.argmin(), distances.shape)
        # Curves that are still closing where a path stops do not meet there.
        if distances[i, j] > (
            _MEETING**2 if 0 < i < len(one) - 1 and 0 < j < len(other) - 1 else 0.1
        ):
            continue
        arriving, leaving = (
            one[max(i, 1)] - one[max(i, 1) - 1],
            other[max(j, 1) - 1] - other[max(j, 1)],
        )
        turn = arriving / np.linalg.norm(arriving) - leaving / np.linalg.norm(leaving)
        angle = float(np.linalg.norm(turn))
        last_points = np.array([ends[k].strand.curve.at(ends[k].s) for k in (first, second)])
        if angle > _LEAST_KINK or distances[i, j] < 0.1:
            place = (one[i] + other[j]) / 2 if angle > _LEAST_KINK else last_points.mean(axis=0)
            # Stacked wires also cross each other's curves, but farther from their last points.
            misfit = (
                np.sqrt(distances[i, j]) + 0.1 * np.linalg.norm(place - last_points, axis=1).sum()
            )
            # Strain insulators on a slope make a step, and the curves then cross far from it.
            past = ((last_points - place)[:, :2] @ outward[first]) * (1, -1)
            if past.prod() < 0 and np.abs(past).min() > _LEAST_STEP + _ON_CURVE / (angle + 1e-9):
                place = last_points.mean(axis=0)
            kinks.append((float(misfit), first, second, place, angle))
    return kinks


class _Structures:
    def __init__(self, structures: list[Points]) -> None:
        self._tree = KDTree(Points.join(structures).xyz)
        self._owner = np.repeat(np.arange(len(structures)), [len(one) for one in structures])
        # An insulator may return no points, and its length goes with the tower's.
        self._reach = np.array([2 + 0.1 * np.ptp(one.xyz[:, 2]) for one in structures])

    def passed_by(self, path: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """The structures that a path comes near, each with its nearest point, the nearest first."""
        distances, nearest = self._tree.query(path, distance_upper_bound=self._reach.max(initial=1))
        order = np.argsort(distances)[: np.isfinite(distances).sum()]
        order = order[distances[order] < self._reach[self._owner[nearest[order]]]]
        _, first = np.unique(self._owner[nearest[order]], return_index=True)
        return [(int(self._owner[nearest[i]]), path[i]) for i in order[np.sort(first)]]
