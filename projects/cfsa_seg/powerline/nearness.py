"""The points near the wires, and how near each is."""

from dataclasses import dataclass, fields

import numpy as np

from . import codes
from .clusters import voxel_keys
from .grid import Cell, Points
from .store import Store
from .strands import StrandIndex
from .supports import Supports

CONTEXT = 3.0  # Points this far outside the clearance help to tell what an object is.
VOXEL = 1.0
WIRE_NOISE = 0.7  # A wire's own points stray this far from it.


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
        near = near[self._hardware.wires.owners(cell, points.xyz[near]) < 0]
        near = near[~(points[near].has_code(codes.WIRES) & (distances[near] < WIRE_NOISE))]
        in_tower = self._hardware.towers.enclose(cell, points.xyz[near]) & ~is_ground[near]
        is_foreign = ~(in_tower & points[near].has_code(codes.LINE_PARTS))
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

    def _nearest_wires(
        self, cell: Cell, xyz: np.ndarray, reach: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's nearest strand and the distance, which is infinite beyond its `reach`."""
        wires, distances = np.zeros(len(xyz), int), reach.copy()
        if not len(xyz):
            return wires, distances
        low, high = xyz.min(axis=0) - self._reach - 2, xyz.max(axis=0) + self._reach + 2
        for number in self.index.by_cell[cell]:
            strand = self.index.strands[number]
            path = strand.sample(1)
            path = path[((path > low) & (path < high)).all(axis=1)]
            if not len(path):
                continue
            # First rule out the points that are too far from the box round this part of the wire.
            near = np.flatnonzero(xyz[:, 2] + distances > path[:, 2].min() - 1)
            frame = strand.curve.frame
            local, box = frame.to_local(xyz[near]), frame.to_local(path)
            outside = local - local.clip(box.min(axis=0) - 1, box.max(axis=0) + 1)
            near = near[np.einsum('ij,ij->i', outside, outside) < distances[near] ** 2]
            found = np.linalg.norm(xyz[near] - strand.nearest(xyz[near]), axis=1)
            is_nearer = found < distances[near]
            wires[near[is_nearer]], distances[near[is_nearer]] = number, found[is_nearer]
        return wires, np.where(distances < reach, distances, np.inf)
