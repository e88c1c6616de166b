"""The part of a cloud to draw, and the axes to draw it in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..io import CloudFile
from .raster import along_main_axis, view_limits, with_margin, within


class Axis(NamedTuple):
    """How to number an axis whose points are placed in metres."""

    label: str
    origin: float = 0.0  # The number at 0 m.
    unit: float = 1.0  # In metres.

    def number_at(self, metres: np.ndarray) -> np.ndarray:
        return self.origin + metres / self.unit

    def metres_at(self, number: np.ndarray) -> np.ndarray:
        return (number - self.origin) * self.unit


Z_AXIS = Axis('z (m)')


class Frame(NamedTuple):
    xyz: np.ndarray  # The points shown: metres along the region's axes, with x and y near 0.
    shown: np.ndarray  # The mask of those points among all.
    limits: np.ndarray  # (2, 3) the low and the high corner of the view.

    @property
    def caption(self) -> str:
        return '' if self.shown.all() else 'stray points not shown'


class Region:
    """A whole cloud, turned along its main axis, less the strays that would shrink the rest."""

    x_axis, y_axis = Axis('along (m)'), Axis('across (m)')
    caption = ''
    is_whole = True
    has_plan = True

    def contains(self, xyz: np.ndarray) -> np.ndarray:
        return np.ones(len(xyz), bool)

    def frame(self, xyz: np.ndarray) -> Frame:
        shown = np.isfinite(xyz).all(axis=1)
        turned = along_main_axis(xyz[shown])
        limits = view_limits(turned)
        inside = within(turned, limits)
        shown[shown] = inside
        return Frame(turned[inside], shown, limits)


class Window(Region):
    """Everything between two corners, given as x1, y1, x2, y2 in the file's own coordinates."""

    is_whole = False

    def __init__(self, file: CloudFile, corners: Sequence[float]) -> None:
        self._file = file
        self._corners = np.sort(np.reshape(corners, (2, 2)), axis=0)
        (west, south), (east, north) = self._corners
        if west == east or south == north:
            raise InputError('--window has no area: give two opposite corners, as X1 Y1 X2 Y2')
        corner, *others = _in_metres(file, [(west, south), (east, south), (west, north)])
        width, height = np.linalg.norm(others - corner, axis=1)
        self.x_axis = Axis('x', west, width / (east - west))
        self.y_axis = Axis('y', south, height / (north - south))
        self.caption = f'window from {_place(west, south)} to {_place(east, north)}'

    def contains(self, xyz: np.ndarray) -> np.ndarray:
        return within(self._file.to_file_coordinates(xyz)[:, :2], self._corners)

    def frame(self, xyz: np.ndarray) -> Frame:
        x, y, _ = self._file.to_file_coordinates(xyz).T
        placed = np.column_stack([self.x_axis.metres_at(x), self.y_axis.metres_at(y), xyz[:, 2]])
        limits = with_margin(placed.min(axis=0), placed.max(axis=0))
        return Frame(placed, np.ones(len(xyz), bool), limits)


class Section(Region):
    """A slice `width` metres thick, from x1, y1 to x2, y2 in the file's own coordinates."""

    x_axis = Axis('from the start (m)')
    is_whole = False
    has_plan = False

    def __init__(self, file: CloudFile, ends: Sequence[float], width: float) -> None:
        start, end = np.reshape(ends, (2, 2))
        if (start == end).all():
            raise InputError('--section has no length: give its two ends, as X1 Y1 X2 Y2')
        self._start, far_end = _in_metres(file, [start, end])
        length = np.linalg.norm(far_end - self._start)
        cos, sin = (far_end - self._start) / length
        self._turn = np.array([[cos, -sin], [sin, cos]])
        self._corners = np.array([[0, -width / 2], [length, width / 2]])
        self.caption = f'section {width:g} m wide, from {_place(*start)} to {_place(*end)}'

    def contains(self, xyz: np.ndarray) -> np.ndarray:
        return within(self._along_and_across(xyz), self._corners)

    def frame(self, xyz: np.ndarray) -> Frame:
        heights = xyz[:, 2]
        low, high = np.column_stack([self._corners, [heights.min(), heights.max()]])
        placed = np.column_stack([self._along_and_across(xyz), heights])
        return Frame(placed, np.ones(len(xyz), bool), with_margin(low, high))

    def _along_and_across(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz[:, :2] - self._start) @ self._turn


def _in_metres(file: CloudFile, places: Sequence) -> np.ndarray:
    xyz = file.from_file_coordinates(np.column_stack([places, np.zeros(len(places))]))
    # A height of 0 stays 0, unless the file's x and y are geocentric.
    if not np.isfinite(xyz).all() or not np.allclose(xyz[:, 2], 0):
        raise InputError(f'{file.path}: the x and y given are not places on a map in its CRS')
    return xyz[:, :2]


def _place(x: float, y: float) -> str:
    return f'({x:.12g}, {y:.12g})'
