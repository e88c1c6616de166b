"""From metres to the numbers of an SVG drawing. The templates hold the markup."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

WIDTH = 900  # Of every drawing, in units that are about a pixel each.
_LABEL_SIZE = (40, 14)


class Tick(NamedTuple):
    at: float
    text: str


class Mark(NamedTuple):
    """A named thing at (x, y), perhaps with a line to (x2, y2)."""

    name: str
    x: float
    y: float
    x2: float
    y2: float
    is_labelled: bool


@dataclass(frozen=True)
class Canvas:
    """Stretches the corners `low` and `high`, in metres, over a box whose y points down."""

    low: np.ndarray
    high: np.ndarray
    left: float
    top: float
    right: float
    bottom: float

    @property
    def units_a_metre(self) -> np.ndarray:
        return np.array([self.right - self.left, self.bottom - self.top]) / (self.high - self.low)

    def place(self, points: np.ndarray) -> np.ndarray:
        placed = (points - self.low) * self.units_a_metre * (1, -1) + (self.left, self.bottom)
        return placed.round(1)

    def polyline(self, points: np.ndarray) -> str:
        return ' '.join(f'{x:g},{y:g}' for x, y in self.place(points).tolist())

    def ticks(self, axis: int, most: int) -> list[Tick]:
        low, high = self.low[axis], self.high[axis]
        numbers = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
        inside = [number for number in numbers if low <= number <= high]
        return [Tick(self.place(np.full(2, number))[axis], f'{number:g}') for number in inside]


class Labels:
    """Gives out room for labels, first come first served, so that none covers another."""

    def __init__(self) -> None:
        self._taken: dict[tuple[int, int], tuple[float, float]] = {}  # By cell of a label's size.

    def mark(self, name: str, placed: np.ndarray) -> Mark:
        """`placed` has one point of the drawing, or the two ends of a line."""
        (x, y), (x2, y2) = placed[0].tolist(), placed[-1].tolist()
        return Mark(name, x, y, x2, y2, self.has_room(x, y))

    def has_room(self, x: float, y: float) -> bool:
        width, height = _LABEL_SIZE
        column, row = int(x // width), int(y // height)
        around = [(column + right, row + down) for right in (-1, 0, 1) for down in (-1, 0, 1)]
        others = [self._taken[cell] for cell in around if cell in self._taken]
        if any(abs(x - x2) < width and abs(y - y2) < height for x2, y2 in others):
            return False
        self._taken[column, row] = (x, y)
        return True
