"""A survey's points, read once and sorted into grids on disk."""

import functools
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ..compiling import kernel
from ..io import Cloud
from . import codes
from .airy import is_airy
from .catenary import Frame
from .grid import CELL, Cell, Grid, Points, by_cell, cells_near
from .ground import Ground

_BOUNDS = (1e8, 1e8, 2e4)  # No map has larger coordinates, in metres, and no land is higher.
_CROWD = 1.5  # Three points this near make foliage.
_PROP = 3.0
WALL = 2.5  # What is this near a building, in plan, may be part of it.
_WORLD = Frame(np.zeros(3), np.array([1.0, 0.0]))
EMPTY = 4.0  # A place with no point this near is outside the survey.
_CELLS_KEPT = 12
_ENOUGH_IN_CELL = 20_000  # To tell where the survey is.


def is_placed(cloud: Cloud) -> np.ndarray:
    """Which points are not withheld, and are somewhere on Earth."""
    x, y, z = (np.abs(axis) < bound for axis, bound in zip(cloud.xyz.T, _BOUNDS))
    return cloud.usable & x & y & z


class Store:
    def __init__(self, scratch: Path) -> None:
        self.ground = Ground(Grid(scratch / 'ground'))
        self.things = Grid(scratch / 'things')  # All but the ground.
        self.towers = Grid(scratch / 'towers')  # Labelled so.
        # Wires are sought among the points that hang in the air, or are labelled wire.
        self.airy = Grid(scratch / 'airy')
        self.crowded_wire = Grid(scratch / 'crowded_wire')  # Labelled wire, but not airy.
        self.points = self.left_out = 0
        # Each wire of a span asks for the same cells.
        self._candidates = functools.lru_cache(4 * _CELLS_KEPT)(self._load_candidates)
        self._plan = functools.lru_cache(_CELLS_KEPT)(self._load_plan)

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
        return Points.join(self._candidates(cell)[0] for cell in sorted(cells))

    def are_airy(self, cells: set[Cell]) -> np.ndarray:
        """For each of the `wire_candidates`."""
        return np.concatenate([self._candidates(cell)[1] for cell in sorted(cells)])

    def _load_candidates(self, cell: Cell) -> tuple[Points, np.ndarray]:
        airy, crowded = self.airy.load(cell), self.crowded_wire.load(cell)
        return Points.join([airy, crowded]), np.arange(len(airy) + len(crowded)) < len(airy)

    def _load_plan(self, cell: Cell) -> np.ndarray:
        plans = [grid.load(cell).xyz[:, :2] for grid in (self.ground.grid, self.things)]
        return np.concatenate([plan[:: 1 + len(plan) // _ENOUGH_IN_CELL] for plan in plans])

    def in_foliage(self, xyz: np.ndarray, radius: float = _CROWD) -> np.ndarray:
        """Which points have several near them that are not labelled as part of a line."""
        return self._have_near(xyz, radius, 3, ignored=codes.LINE_PARTS)

    def built_near(self, path: np.ndarray) -> np.ndarray:
        """The points of buildings round a path that are about as high as it, or higher."""
        things = self.things.load_all(cells_near(path, WALL))
        return things.xyz[things.has_code(codes.BUILT) & (things.xyz[:, 2] > path[:, 2].min() - 1)]

    def are_propped(self, xyz: np.ndarray) -> np.ndarray:
        """Which points have another just below them."""
        below = xyz - (0, 0, _PROP + 0.5)
        return self._have_near(below, _PROP, 1, ignored=codes.WIRES)

    def _have_near(
        self, xyz: np.ndarray, radius: float, count: int, ignored: tuple[int, ...]
    ) -> np.ndarray:
        found = np.zeros(len(xyz), bool)
        for cell, members in by_cell(xyz):
            things = self.things.load(cell)
            own = xyz[members]
            box = np.array([own.min(axis=0), own.max(axis=0)])
            things = things[_WORLD.near_box(things.xyz, box, radius)]
            tree = KDTree(
                things[~things.has_code(ignored)].xyz, balanced_tree=False, compact_nodes=False
            )
            found[members] = tree.query(own, [count], distance_upper_bound=radius)[0][:, 0] < radius
        return found

    def distances_to_survey(self, path: np.ndarray) -> np.ndarray:
        """In plan, from each point of a straight path to the nearest point, if within EMPTY."""
        step = path[-1, :2] - path[0, :2]
        distances = np.full(len(path), np.inf)
        for cell in cells_near(path, EMPTY):
            _bring_nearer(
                distances, np.ascontiguousarray(path), step / np.hypot(*step), self._plan(cell)
            )
        return distances

    def file_at(self, place: np.ndarray) -> int:
        """The index of the file whose point is nearest to a place, in plan."""
        for radius in (0, CELL, 4 * CELL):
            cells = cells_near(place[None], radius)
            points = self.things.load_all(cells) or self.ground.grid.load_all(cells)
            if points:
                x, y, _ = points.xyz.T
                return int(points.files[(np.abs(x - place[0]) + np.abs(y - place[1])).argmin()])
        return 0


@kernel
def _bring_nearer(
    distances: np.ndarray, path: np.ndarray, way: np.ndarray, plan: np.ndarray
) -> None:
    """Lower the `distances` of a path's points to those to the points of `plan`."""
    s = np.empty(len(path))
    for i in range(len(path)):
        s[i] = (path[i, 0] - path[0, 0]) * way[0] + (path[i, 1] - path[0, 1]) * way[1]
    for j in range(len(plan)):
        x, y = plan[j, 0] - path[0, 0], plan[j, 1] - path[0, 1]
        if abs(y * way[0] - x * way[1]) < EMPTY:
            along = x * way[0] + y * way[1]
            i = np.searchsorted(s, along - EMPTY)
            while i < len(s) and s[i] < along + EMPTY:
                square = (plan[j, 0] - path[i, 0]) ** 2 + (plan[j, 1] - path[i, 1]) ** 2
                if square < distances[i] ** 2:
                    distances[i] = np.sqrt(square)
                i += 1
