"""Points on disk, in square cells, so that any place can be read without the rest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from math import floor
from pathlib import Path

import numpy as np

from ..compiling import kernel

CELL = 64.0
Cell = tuple[int, int]

# float32 is exact to 0.01 mm within a cell, and to 0.5 mm in height.
_RECORD = np.dtype([('xyz', 'f4', 3), ('code', 'i4'), ('file', 'u4')])


@dataclass(frozen=True)
class Points:
    xyz: np.ndarray
    codes: np.ndarray
    files: np.ndarray  # The index of each one's input file.

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, chosen: np.ndarray) -> 'Points':
        # `take` copies rows several times faster than indexing does.
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Points(self.xyz.take(rows, axis=0), self.codes[rows], self.files[rows])

    def has_code(self, codes: Iterable[int]) -> np.ndarray:
        return np.logical_or.reduce([self.codes == code for code in codes])

    @staticmethod
    def join(parts: Iterable['Points']) -> 'Points':
        parts = [Points(np.empty((0, 3)), np.empty(0, 'i4'), np.empty(0, 'u4')), *parts]
        return Points(
            np.concatenate([part.xyz for part in parts]),
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.files for part in parts]),
        )


class Grid:
    """A folder with one file for each cell that has points."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self.cells: set[Cell] = set()

    def add(self, points: Points) -> None:
        for cell, members in by_cell(points.xyz):
            records = np.empty(len(members), _RECORD)
            records['xyz'] = points.xyz.take(members, axis=0) - corner_of(cell)
            records['code'], records['file'] = points.codes[members], points.files[members]
            self.add_stored(cell, records.data)

    def load(self, cell: Cell) -> Points:
        if cell not in self.cells:
            return Points.join([])
        records = np.fromfile(self._path(cell), _RECORD)
        return Points(_shifted(records['xyz'], corner_of(cell)), records['code'], records['file'])

    def load_all(self, cells: Iterable[Cell]) -> Points:
        return Points.join(self.load(cell) for cell in sorted(self.cells.intersection(cells)))

    def stored(self, cell: Cell) -> bytes:
        """A cell's points, for `add_stored` of another grid."""
        return self._path(cell).read_bytes()

    def add_stored(self, cell: Cell, records: bytes | memoryview) -> None:
        with self._path(cell).open('ab') as out:
            out.write(records)
        self.cells.add(cell)

    def _path(self, cell: Cell) -> Path:
        return self._folder / f'{cell[0]}_{cell[1]}'


@kernel
def _shifted(offsets: np.ndarray, corner: np.ndarray) -> np.ndarray:
    """NumPy is slow along rows of three."""
    xyz = np.empty((len(offsets), 3))
    for i in range(len(xyz)):
        for axis in range(3):
            xyz[i, axis] = offsets[i, axis] + corner[axis]
    return xyz


def corner_of(cell: Cell) -> np.ndarray:
    return np.array([cell[0] * CELL, cell[1] * CELL, 0])


def by_cell(xyz: np.ndarray) -> Iterator[tuple[Cell, np.ndarray]]:
    """Each cell that points lie in, and their indices."""
    x, y = (np.floor(xyz[:, axis] / CELL).astype(np.int64) for axis in (0, 1))
    for members in groups_of(x * 2**32 + y):
        yield (int(x[members[0]]), int(y[members[0]])), members


def groups_of(keys: np.ndarray) -> list[np.ndarray]:
    """The indices that have each key, in order of key."""
    order = np.argsort(keys, kind='stable')
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def cells_near(xyz: np.ndarray, radius: float) -> set[Cell]:
    """The cells that come within `radius` of any of the points."""
    cells: set[Cell] = set()
    for left, bottom, right, top in set(_boxes_of_cells(np.ascontiguousarray(xyz), float(radius))):
        cells.update(product(range(left, right + 1), range(bottom, top + 1)))
    return cells


@kernel
def _boxes_of_cells(xyz: np.ndarray, radius: float) -> list[tuple[int, int, int, int]]:
    """The first and the last cell near each point, unless they are those of the point before."""
    boxes = [(0, 0, -1, -1)]
    for i in range(len(xyz)):
        x, y, reach = xyz[i, 0] / CELL, xyz[i, 1] / CELL, radius / CELL
        box = (floor(x - reach), floor(y - reach), floor(x + reach), floor(y + reach))
        if box != boxes[-1]:
            boxes.append(box)
    return boxes


@dataclass(frozen=True)
class Block:
    """A square of cells that is worked on at once, with a margin of cells for context."""

    first: Cell
    side: int

    def cells(self, margin: int = 0) -> list[Cell]:
        x, y = (range(start - margin, start + self.side + margin) for start in self.first)
        return list(product(x, y))

    def contains(self, xyz: np.ndarray) -> np.ndarray:
        offsets = xyz[..., :2] / CELL - self.first
        return ((offsets >= 0) & (offsets < self.side)).all(axis=-1)


def blocks_of(cells: Iterable[Cell], side: int) -> list[Block]:
    firsts = {(x - x % side, y - y % side) for x, y in cells}
    return [Block(first, side) for first in sorted(firsts)]
