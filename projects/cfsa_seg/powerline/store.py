"""A survey's points, read once and sorted into grids on disk."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ..io import Cloud
from . import codes
from .airy import is_airy
from .grid import CELL, Cell, Grid, Points, by_cell, cells_near
from .ground import Ground

_BOUNDS = (1e8, 1e8, 2e4)  # No map has larger coordinates, in metres, and no land is higher.
_CROWD = 1.5  # Three points this near make foliage.
EMPTY = 4.0  # A place with no point this near is outside the survey.
_ENOUGH_IN_CELL = 20_000  # To tell where the survey is.


def is_placed(cloud: Cloud) -> np.ndarray:
    """Which points are not withheld, and are somewhere on Earth."""
    return cloud.usable & (np.abs(cloud.xyz) < _BOUNDS).all(axis=1)


class Store:
    def __init__(self, scratch: Path) -> None:
        self.ground = Ground(Grid(scratch / 'ground'))
        self.things = Grid(scratch / 'things')  # All but the ground.
        self.towers = Grid(scratch / 'towers')  # Labelled so.
        # Wires are sought among the points that hang in the air, or are labelled wire.
        self.airy = Grid(scratch / 'airy')
        self.crowded_wire = Grid(scratch / 'crowded_wire')  # Labelled wire, but not airy.
        self.points = self.left_out = 0

    def add(self, cloud: Cloud, file_index: int) -> None:
        assert cloud.labels is not None
        points = Points(cloud.xyz, cloud.labels, np.full(len(cloud.xyz), file_index))
        takes_part = is_placed(cloud) & ~points.has_code(codes.NOISE)
        is_ground = points.has_code(codes.GROUND)
        self.ground.grid.add(points[takes_part & is_ground])
        self.things.add(points[takes_part & ~is_ground])
        self.points += int(takes_part.sum())
        self.left_out += int((~takes_part).sum())

    def sort_out(self) -> None:
        """Fill the other grids, once all points are in."""
        for cell in self.things.cells:
            things = self.things.load(cell)
            airy = is_airy(things, self.ground.grid.load(cell))
            self.airy.add(things[airy])
            self.crowded_wire.add(things[things.has_code(codes.WIRES) & ~airy])
            self.towers.add(things[things.has_code(codes.TOWERS)])

    def wire_candidates(self, cells: set[Cell]) -> Points:
        return Points.join(grid.load_all(cells) for grid in (self.airy, self.crowded_wire))

    def in_foliage(self, xyz: np.ndarray) -> np.ndarray:
        """Which points have several near them that are not labelled as part of a line."""
        crowded = np.zeros(len(xyz), bool)
        for cell, members in by_cell(xyz):
            things = self.things.load(cell)
            low, high = xyz[members].min(axis=0) - _CROWD, xyz[members].max(axis=0) + _CROWD
            things = things[((things.xyz > low) & (things.xyz < high)).all(axis=1)]
            tree = KDTree(things.xyz[~things.has_code(codes.LINE_PARTS)], balanced_tree=False)
            crowded[members] = (
                tree.query(xyz[members], [3], distance_upper_bound=_CROWD)[0][:, 0] < _CROWD
            )
        return crowded

    def distances_to_survey(self, path: np.ndarray) -> np.ndarray:
        """In plan, from each point of a straight path to the nearest point, if within EMPTY."""
        step = path[-1, :2] - path[0, :2]
        left = np.array([-step[1], step[0]]) / np.hypot(*step)
        near = [np.empty((0, 2))]
        for cell in cells_near(path, EMPTY):
            for grid in (self.ground.grid, self.things):
                plan = grid.load(cell).xyz[:, :2]
                plan = plan[:: 1 + len(plan) // _ENOUGH_IN_CELL]
                near.append(plan[np.abs((plan - path[0, :2]) @ left) < EMPTY])
        return KDTree(np.concatenate(near), balanced_tree=False).query(path[:, :2])[0]

    def file_at(self, place: np.ndarray) -> int:
        """The index of the file whose point is nearest to a place, in plan."""
        for radius in (0, CELL, 4 * CELL):
            cells = cells_near(place[None], radius)
            points = self.things.load_all(cells) or self.ground.grid.load_all(cells)
            if points:
                return int(points.files[np.abs(points.xyz[:, :2] - place[:2]).sum(axis=1).argmin()])
        return 0
