"""Comparing what `lines` found in a generated corridor with its truth."""

from dataclasses import dataclass, field

import numpy as np
from lines_corridors import Corridor
from scipy.spatial import KDTree

from cfsa_seg import asprs
from cfsa_seg.powerline.results import Findings, Wire
from cfsa_seg.synthetic.truth import TrueWire

TOWER_TOLERANCE = 1.0
EDGE = 3.0  # A tower this near the survey's edge is cut by it, and counts neither way.
LEAST_LENGTH = 15.0  # Nor does a wire with less than this in the survey.
WIRE_TOLERANCE = 0.3  # A found wire is this near the true one, over most of the length of each.
MOST = 0.8
ON_WIRE = 0.3  # A point this near a conductor is on it, and so is wire whatever its label.
MARGIN = 0.3  # An object this far inside the clearance must be found,
SAME_PLACE = 6.0  # by a row this near its nearest point that is no more than MARGIN farther.


@dataclass
class Score:
    """Each list has one item for each thing that counts. `faults` describes the misses."""

    kilometres: float = 0
    towers_found: list[bool] = field(default_factory=list)
    towers_right: list[bool] = field(default_factory=list)
    wires_found: list[bool] = field(default_factory=list)
    wire_points: list[int] = field(default_factory=list)
    wires_right: list[bool] = field(default_factory=list)
    kinds_right: list[bool] = field(default_factory=list)
    sag_errors: list[float] = field(default_factory=list)
    clearance_errors: list[float] = field(default_factory=list)
    objects_found: list[bool] = field(default_factory=list)
    objects_own_row: list[bool] = field(default_factory=list)
    objects_flagged: list[bool] = field(default_factory=list)
    rows_right: list[bool] = field(default_factory=list)
    unchecked: int = 0
    faults: list[str] = field(default_factory=list)


class Scorer:
    def __init__(self, corridor: Corridor, findings: Findings, score: Score) -> None:
        self.corridor, self.findings, self.score = corridor, findings, score
        self.truth, self.cloud = corridor.truth, corridor.cloud

    def run(self) -> None:
        self.score.kilometres += self.corridor.size[0] / 1000
        self.score.unchecked += len(self.findings.unchecked)
        self._towers()
        self._wires()
        self._objects()

    def _note(self, passed: bool, results: list[bool], what: str, place: np.ndarray) -> None:
        results.append(bool(passed))
        if not passed:
            self.score.faults.append(f'{self.corridor.seed}: {what} at {place.round(1).tolist()}')

    def _is_inside(self, xyz: np.ndarray, margin: float = 0) -> np.ndarray:
        plan = xyz[..., :2]
        return ((plan > margin) & (plan < np.array(self.corridor.size) - margin)).all(axis=-1)

    def _towers(self) -> None:
        true = np.array([tower.position for tower in self.truth.towers]).reshape(-1, 3)
        found = np.array([tower.position for tower in self.findings.towers]).reshape(-1, 3)
        apart = np.linalg.norm(true[:, None, :2] - found[:, :2], axis=2)
        counts = self._is_inside(true, EDGE)
        for place, miss in zip(true[counts], apart.min(axis=1, initial=np.inf)[counts]):
            what = f'tower missed by {miss:.1f} m'
            self._note(miss < TOWER_TOLERANCE, self.score.towers_found, what, place)
        for place, distances in zip(found, apart.T):
            if not (distances[~counts] < 15).any():
                is_right = (distances < TOWER_TOLERANCE).any()
                self._note(is_right, self.score.towers_right, 'false tower', place)

    def _path(self, wire: TrueWire, step: float) -> np.ndarray:
        return wire.at(np.linspace(0, 1, int(np.linalg.norm(wire.end - wire.start) / step) + 2))

    def _wires(self) -> None:
        score, found = self.score, self.findings.wires
        trees = [KDTree(_finer(wire.curve)) for wire in found]
        wire_points = KDTree(self.cloud.xyz[self.cloud.labels == asprs.WIRE])
        is_right = np.zeros(len(found), bool)
        for true in self.truth.wires:
            path = self._path(true, 0.1)
            seen = path[self._is_inside(path)]
            if not len(seen):
                continue
            whole, match = KDTree(path), None
            for index, (wire, tree) in enumerate(zip(found, trees)):
                if _share_near(whole, wire.curve) > MOST:
                    is_right[index] = True
                    match = wire if _share_near(tree, seen[::10]) > MOST else match
            if len(seen) * 0.1 < LEAST_LENGTH:
                continue
            reach = 0.25 + np.linalg.norm(true.offsets, axis=1).max()
            points = len(set().union(*wire_points.query_ball_point(seen[::2], reach)))
            score.wire_points.append(points)
            what = f'wire of {points} points in {len(seen) // 10} m missed'
            self._note(match is not None, score.wires_found, what, seen[len(seen) // 2])
            if match:
                self._measures(true, match, points)
        for wire, right in zip(found, is_right):
            what = f'false wire of {wire.points} points in {wire.length:.0f} m'
            self._note(right, score.wires_right, what, wire.curve[len(wire.curve) // 2])

    def _measures(self, true: TrueWire, wire: Wire, points: int) -> None:
        score = self.score
        self._note(wire.is_shield == true.is_shield, score.kinds_right, 'wrong kind', true.start)
        if self._is_inside(np.array([true.start, true.end])).all():
            error = wire.sag - true.sag
            score.sag_errors.append(abs(error))
            what = f'sag of {true.sag:.1f} m off by {error:.2f} m, from {points} points'
            self._note(abs(error) < 0.1, [], what, true.start)

    def _distances(self, xyz: np.ndarray) -> np.ndarray:
        """To the nearest true conductor."""
        paths = [
            self._path(wire, 0.2) + offset for wire in self.truth.wires for offset in wire.offsets
        ]
        samples = np.concatenate([np.empty((0, 3)), *paths])
        tree = KDTree(samples[self._is_inside(samples, -10)], leafsize=64, compact_nodes=True)
        return tree.query(xyz, distance_upper_bound=self.findings.clearance + 1)[0]

    def _objects(self) -> None:
        score, clearance, rows = self.score, self.findings.clearance, self.findings.encroachments
        solid = ~np.isin(self.cloud.labels, (asprs.WIRE, asprs.TOWER, asprs.NOISE))
        xyz, owners = self.cloud.xyz[solid], self.corridor.owners[solid]
        distances = self._distances(xyz)
        near = np.isfinite(distances) & (distances > ON_WIRE)
        xyz, owners, distances = xyz[near], owners[near], distances[near]
        places = np.array([row.position for row in rows]).reshape(-1, 3)
        reported = np.array([row.distance for row in rows])

        # A row is right if its point is an object's, and within the clearance.
        apart, nearest = KDTree(xyz).query(places)
        for row, gap, index in zip(rows, apart, nearest):
            is_right = gap < 0.5 and distances[index] < clearance + MARGIN
            what = (
                f'false {row.class_name} of {row.points} points, {row.distance:.1f} m from a wire'
            )
            self._note(is_right, score.rows_right, what, row.position)
            if is_right:
                around = np.linalg.norm(xyz - row.position, axis=1) < 0.5
                score.clearance_errors.append(abs(row.distance - distances[around].min()))
        row_owners = set(owners[nearest[apart < 0.5]].tolist())

        for owner in np.unique(owners[(distances < clearance - MARGIN) & (owners >= 0)]):
            own = np.flatnonzero(owners == owner)
            point = own[distances[own].argmin()]
            is_beside = np.hypot(*(places - xyz[point])[:, :2].T) < SAME_PLACE
            is_on_it = KDTree(xyz[own]).query(places)[0] < 1.5
            is_found = ((is_beside | is_on_it) & (reported < distances[point] + MARGIN)).any()
            code = self.truth.objects[owner][0]
            what = f'object of class {code} missed, {distances[point]:.1f} m from a wire'
            self._note(is_found, score.objects_found, what, xyz[point])
            score.objects_own_row.append(owner in row_owners)
            score.objects_flagged.append(is_found or self._is_unchecked(xyz[point]))

    def _is_unchecked(self, place: np.ndarray) -> bool:
        """Whether a place that is listed as unchecked lies within 15 m."""
        paths = [np.linspace(one.start, one.end, 200) for one in self.findings.unchecked]
        return any((np.linalg.norm(path - place, axis=1) < 15).any() for path in paths)


def _finer(curve: np.ndarray) -> np.ndarray:
    return np.linspace(curve[:-1], curve[1:], 10).reshape(-1, 3)


def _share_near(tree: KDTree, xyz: np.ndarray) -> float:
    return float(np.isfinite(tree.query(xyz, distance_upper_bound=WIRE_TOLERANCE)[0]).mean())
