"""The points near the wires, and how near each is."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial import KDTree

from . import codes
from .clusters import voxel_keys
from .grid import CELL, Cell, Points, corner_of, groups_of
from .store import Store
from .strands import StrandIndex
from .supports import Supports

CONTEXT = 3.0  # Points this far outside the clearance help to tell what an object is.
VOXEL = 1.0
_JUMPER = 2.0  # Its depth.
_ON_WIRE = 0.33  # Any point this near a conductor is its own,
_ON_BUNDLE = 0.4  # or this near the box round a bundle,
_LABELLED_ON_WIRE = 0.55  # or this near and labelled so.
_LEAF = 0.65  # But a point this near another that is not the wire's is of the same twig.
WIRE_NOISE = 0.7  # A few of its own points may stray this far.


@dataclass(frozen=True)
class Hardware:
    """The fitted wires and towers, by place."""

    wires: StrandIndex
    towers: Supports


@dataclass(frozen=True)
class Voxels:
    """For each cube near a wire, its nearest point."""

    xyz: np.ndarray
    codes: np.ndarray
    files: np.ndarray
    wires: np.ndarray  # The index of the nearest strand,
    distances: np.ndarray  # and the distance to it.
    counts: np.ndarray  # Of the cube's points within the clearance.
    in_tower: np.ndarray  # Within a tower's outline, though not labelled as tower.

    def __getitem__(self, chosen: np.ndarray) -> 'Voxels':
        return Voxels(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @staticmethod
    def join(parts: list['Voxels']) -> 'Voxels':
        names = [field.name for field in fields(Voxels)]
        return Voxels(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


class Nearness:
    def __init__(self, store: Store, hardware: Hardware, clearance: float) -> None:
        self._store, self._hardware, self._clearance = store, hardware, clearance
        self._reach = clearance + CONTEXT
        strands = hardware.wires.strands
        self._noises = np.array(
            [max(3 * one.error, _ON_BUNDLE if one.half_size.any() else _ON_WIRE) for one in strands]
        ).clip(max=WIRE_NOISE)
        self.index = StrandIndex(hardware.wires.strands, self._reach)

    def voxels(self, cell: Cell) -> Voxels:
        """Of the points of a cell that are neither on a wire nor plainly a tower's."""
        things = self._store.things.load(cell)
        points = Points.join([things, self._store.ground.grid.load(cell)])
        is_ground = np.arange(len(points)) >= len(things)
        wires, distances = self._nearest_wires(
            cell, points.xyz, np.where(is_ground, self._clearance, self._reach)
        )
        near = np.flatnonzero(np.isfinite(distances))
        near = near[distances[near] > _ON_WIRE]
        is_line_part = points[near].has_code(codes.LINE_PARTS)
        is_own = distances[near] <= self._noises[wires[near]]
        is_own |= is_line_part & (distances[near] < _LABELLED_ON_WIRE)
        leaves = near[~is_own & ~is_line_part & (distances[near] < WIRE_NOISE + _LEAF)]
        is_own[is_own] = KDTree(points.xyz[leaves]).query(points.xyz[near[is_own]])[0] > _LEAF
        near = near[~is_own]
        for support in self._hardware.towers.near(cell):
            near = near[~support.is_own(points.xyz[near]) | is_ground[near]]
        in_tower = self._hardware.towers.enclose(cell, points.xyz[near]) & ~is_ground[near]
        is_foreign = ~(in_tower & points[near].has_code(codes.LINE_PARTS))
        is_foreign[in_tower] &= ~self._are_fittings(
            points.xyz[near[in_tower]], wires[near[in_tower]]
        )
        near, in_tower = near[is_foreign], in_tower[is_foreign]

        order = np.argsort(distances[near])
        near, in_tower = near[order], in_tower[order]
        # The ground, and what may be a tower, must not stand in for other points in their cubes.
        keys = 4 * voxel_keys(points.xyz[near], VOXEL) + 2 * is_ground[near] + in_tower
        _, first, cube = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.bincount(cube, distances[near] < self._clearance).astype(int)
        kept = near[first]
        chosen = points[kept]
        return Voxels(
            chosen.xyz,
            chosen.codes,
            chosen.files,
            wires[kept],
            distances[kept],
            counts,
            in_tower[first],
        )

    def _are_fittings(self, xyz: np.ndarray, wires: np.ndarray) -> np.ndarray:
        """Which points in a tower lie past their wire's clamp, on its insulator or jumper."""
        found = np.zeros(len(xyz), bool)
        for members in groups_of(wires):
            strand = self.index.strands[wires[members[0]]]
            s, (left, up) = strand.curve.along(xyz[members]), strand.curve.residuals(xyz[members]).T
            is_past = (s < strand.start) | (s > strand.end)
            found[members] = is_past & (np.abs(left) < WIRE_NOISE) & (up > -_JUMPER) & (up < 1)
        return found

    def _nearest_wires(
        self, cell: Cell, xyz: np.ndarray, reach: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's nearest strand and the distance, which is infinite beyond its `reach`."""
        wires, distances = np.zeros(len(xyz), int), reach.copy()
        low = corner_of(cell)[:2] - self._reach - 2
        high = low + CELL + 2 * (self._reach + 2)
        paths = {}
        for number in self.index.by_cell[cell]:
            path = self.index.strands[number].sample(1)
            path = path[((path[:, :2] > low) & (path[:, :2] < high)).all(axis=1)]
            if len(path):
                paths[number] = path
        # The lowest first: few points are then nearer to the others.
        order = sorted(paths, key=lambda number: paths[number][:, 2].min())
        floor = paths[order[0]][:, 2].min() - 1 if order else np.inf
        tall = np.flatnonzero(xyz[:, 2] + reach > floor)
        xyz, least = xyz[tall], reach[tall]
        for number in order:
            strand = self.index.strands[number]
            box = strand.box_round(paths[number]) + np.outer((-1, 1), (1, *strand.half_size + 0.1))
            near = strand.curve.frame.near_box(xyz, box, least)
            offsets = xyz[near] - strand.nearest(xyz[near])
            found = np.sqrt(np.einsum('ij,ij->i', offsets, offsets))
            is_nearer = found < least[near]
            wires[tall[near[is_nearer]]], least[near[is_nearer]] = number, found[is_nearer]
        distances[tall] = least
        return wires, np.where(distances < reach, distances, np.inf)
