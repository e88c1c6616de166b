"""Towers and poles: the room that each takes, and which wires it could hold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .anchors import OVERSHOOT
from .catenary import Frame
from .grid import Cell, cells_near
from .strands import Strand

SLACK = 0.7  # For noise, and for the error in a tower's position.
_POLE_ARM = 3.2
_SHORT_ARM = 2.2
_POLE_HEAD = 4.5
_TIMBER = 0.45
HALF_ARM = 0.04  # Along the line, as a share of a tower's height.
_HALF_NECK = 0.03
TALLEST_POLE = 18.0
_INSULATOR = 0.18  # In strain and with its jumper, as a share of a tower's height,
_POLE_INSULATOR = 0.03  # and of a pole's.
_SAME_COURSE = np.cos(np.radians(8))
_FARTHEST_ASIDE = 10.0
_LONG_OVERSHOOT = 40.0
_LEAST_ALIGNED = 0.55  # The cosine of the sharpest angle between a wire and its tower.


@dataclass(frozen=True, eq=False)
class Support:
    frame: Frame  # At its foot, heading along the line.
    courses: np.ndarray  # The headings (N, 2) of the wires that it holds.
    wire_reach: float  # Its own wires are within this, across the line.
    height: float
    lowest_wire: float  # Above its foot.
    reach: float  # Of its arms.
    half_base: np.ndarray  # Along the line and across it.
    labelled: np.ndarray  # Those of its points (N, 3) that are labelled tower.
    bends: bool = False  # Its own wires do so sharply, and one that runs straight on is another's.
    kinks: int = 0  # How many of its wires show one.
    is_in_street: bool = False  # It is known to be one of a row of poles.

    @property
    def top(self) -> np.ndarray:
        return self.frame.origin + (0, 0, self.height)

    @property
    def radius(self) -> float:
        return max(self.reach, *self.half_base) + _INSULATOR * self.height + SLACK

    @property
    def is_pole(self) -> bool:
        is_small = self.half_base[0] < 1 and self.height < TALLEST_POLE and self.reach < _POLE_ARM
        return (is_small and not self.is_tiered) or self.is_in_street

    @property
    def is_tiered(self) -> bool:
        """Whether it has long arms far below its top, as no pole has."""
        return self.height - self.lowest_wire > _POLE_HEAD and self.reach > _SHORT_ARM

    def is_insulated(self, position: np.ndarray) -> bool:
        """Whether a wire there has a long insulator. A shield wire is fixed straight to the top."""
        return not self.is_pole and position[2] - self.frame.origin[2] < 0.92 * self.height

    @property
    def stands(self) -> bool:
        """Whether points labelled tower run from well down up to its wires."""
        z = self.labelled[:, 2] - self.frame.origin[2]
        return len(z) >= 4 and z.min() < 0.45 * self.height and z.max() > self.height - 1.5

    def encloses(self, xyz: np.ndarray) -> np.ndarray:
        """Which points lie where its body, arms or insulators may be."""
        local = self.frame.to_local(xyz)
        plan, z = np.abs(local[:, :2]), local[:, 2]
        in_body = (plan < self.half_base + SLACK).all(axis=1)
        # A pole has short insulators, and often stands among trees.
        length = self.height * (_POLE_INSULATOR if self.is_pole else _INSULATOR)
        # Where the line turns, strain insulators point out past the arms' ends.
        in_head = (plan[:, 0] < length + SLACK) & (plan[:, 1] < self.reach + SLACK + plan[:, 0] / 2)
        in_head &= z > self.lowest_wire - 0.8 * length - SLACK
        return (in_body | in_head) & (z < self.height + 2 * SLACK)

    def is_clear_of(self, place: np.ndarray) -> bool:
        """Whether a place is off its body, and below its wires or beyond its insulators."""
        local = self.frame.to_local(place)
        is_off_body = (np.abs(local[:2]) > self.half_base + SLACK).any()
        return is_off_body and (local[2] < self.lowest_wire or np.hypot(*local[:2]) > self.radius)

    def is_own(self, xyz: np.ndarray) -> np.ndarray:
        """Which points lie on its arms or its upper body. They are often labelled as leaves.

        A tree that grows through the arms is about as near to the wires just beside them.
        """
        along, across, z = np.abs(self.frame.to_local(xyz)).T
        is_head, is_low = z > self.lowest_wire - 1, z < self.height + SLACK
        if not self.is_pole:
            depth = HALF_ARM * self.height * (1 - across / (2 * self.reach + SLACK))  # Arms taper.
            is_arm = is_head & (along < depth) & (across < self.reach + SLACK)
            neck = np.minimum(self.half_base[0], _HALF_NECK * self.height)
            half = np.interp(z, [0, self.lowest_wire], [self.half_base[0], neck]) + _TIMBER
            is_body = (np.maximum(along, across) < half) & (z > 0.5 * self.lowest_wire)
            return is_low & (is_arm | is_body)
        width = np.where(is_head, self.reach, self.half_base[1] * self.is_in_street) + _TIMBER
        return is_low & (along < _TIMBER) & (across < width)

    def crossing(self, strand: Strand) -> float | None:
        """The s at which a strand's curve passes through its arms, if it does."""
        curve = strand.curve
        if abs(curve.frame.heading @ self.frame.heading) < _LEAST_ALIGNED:
            return None
        s = float(curve.along(self.frame.origin))
        if abs(curve.residuals(self.frame.origin[None])[0, 0]) > self.reach + _FARTHEST_ASIDE:
            return None
        for _ in range(2):
            s -= self.frame.to_local(curve.at(s))[0] / (curve.tangent(s)[:2] @ self.frame.heading)
        beyond = max(0, strand.start - s, s - strand.end)
        local = self.frame.to_local(curve.at(s))
        past = min(s - strand.start, strand.end - s)
        # Its own wire's track may go on for a while too, over the points of the next span.
        is_straight = self.bends and past > _LONG_OVERSHOOT and strand.is_dense_at(s)
        if is_straight or (past > OVERSHOOT and not self.carries(curve.frame.heading, local[1])):
            return None
        return s if self.could_hold(local, 0.03 * beyond) else None

    def carries(self, course: np.ndarray, across: float) -> bool:
        """Whether a wire that runs on through it is of its own line, and not of another."""
        is_parallel = np.abs(self.courses @ course).max() > _SAME_COURSE * np.hypot(*course)
        return is_parallel and abs(across) < self.wire_reach

    def could_hold(self, local: np.ndarray, error: float = 0) -> bool:
        """Whether a wire could be fixed at a point in the plane of its arms."""
        _, across, z = local
        slack = 1.5 + error
        lowest = min(self.lowest_wire - slack, 0.4 * self.height)
        return abs(across) < self.reach + slack and lowest < z < self.height + slack


class Supports:
    """Supports, by place."""

    def __init__(self, supports: list[Support]) -> None:
        self._supports = supports
        self._by_cell: dict[Cell, list[int]] = {}
        for index, support in enumerate(supports):
            for cell in cells_near(support.frame.origin[None], support.radius):
                self._by_cell.setdefault(cell, []).append(index)

    def __getitem__(self, index: int) -> Support:
        return self._supports[index]

    def __iter__(self) -> Iterator[Support]:
        return iter(self._supports)

    def within(self, cells: set[Cell]) -> list[int]:
        return sorted({index for cell in cells for index in self._by_cell.get(cell, [])})

    def near(self, cell: Cell) -> list[Support]:
        return [self[index] for index in self.within({cell})]

    def any_within(self, place: np.ndarray, distance: float, with_arms: bool = True) -> bool:
        """Whether a tower comes this near to a place, in plan."""
        return any(
            np.hypot(*(one.frame.origin - place)[:2]) < with_arms * one.reach + distance
            for one in map(self.__getitem__, self.within(cells_near(place[None], distance)))
        )

    def enclose(self, cell: Cell, xyz: np.ndarray) -> np.ndarray:
        """Which points of a cell lie within the outline of a tower."""
        inside = np.zeros(len(xyz), bool)
        for support in self.near(cell):
            inside |= support.encloses(xyz)
        return inside

    def gates(self, path: np.ndarray, is_dense: np.ndarray | None = None) -> np.ndarray:
        """Where a path (N, 3) passes through the arms of a tower, as fractional indices."""
        found = []
        for support in map(self.__getitem__, self.within(cells_near(path, 0))):
            local = support.frame.to_local(path)
            for index in np.flatnonzero(np.diff(local[:, 0] > 0)):
                if support.bends and is_dense is not None and is_dense[index]:
                    continue
                step = local[index + 1] - local[index]
                share = -local[index, 0] / step[0]
                is_ahead = support.carries((path[index + 1] - path[index])[:2], local[index, 1])
                if is_ahead and support.could_hold(local[index] + share * step):
                    found.append(index + share)
        return np.array(found)
