"""One cube's points merged into voxels, and those into a scene's blocks."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..ops.cpu.voxels import CUBE_CELLS, accumulate, assign_slots, block_starts
from .scene import block_dtype

_spare_tables: list[np.ndarray] = []


class Merged(NamedTuple):
    """A cube's voxels in Morton order."""

    cells: np.ndarray
    means: np.ndarray  # (V, 3 + F) of their points' values
    votes: np.ndarray  # (V, labels)
    lowest: np.ndarray  # (V, 3)


@contextmanager
def cell_table() -> Iterator[np.ndarray]:
    """Lend a zero for each cell of a cube, to be left so. A new table outweighs a small tile."""
    try:
        table = _spare_tables.pop()
    except IndexError:
        table = np.zeros(CUBE_CELLS**3, np.int32)
    yield table
    _spare_tables.append(table)  # Not after an error, which may have left it written.


def merge(pieces: Iterable[np.ndarray], num_labels: int) -> Merged:
    with cell_table() as slot_of_cell:
        return _merge(pieces, num_labels, slot_of_cell)


def _merge(pieces: Iterable[np.ndarray], num_labels: int, slot_of_cell: np.ndarray) -> Merged:
    cells, totals = np.empty(0, np.int32), list[np.ndarray]()
    for points in pieces:
        values = points['values']
        slots, fresh = assign_slots(points['cell'], slot_of_cell, len(cells))
        cells = np.append(cells, fresh)
        room: list[np.ndarray] = [
            np.zeros((len(fresh), values.shape[1] + 1)),  # The sums, then the count.
            np.zeros((len(fresh), num_labels), np.int32),
            np.zeros((len(fresh), 3), np.float32),
        ]
        totals = [np.vstack(pair) for pair in zip(totals, room)] if totals else room
        accumulate(slots, values, points['label'], *totals)
    cells.sort()
    order = slot_of_cell[cells] - 1
    slot_of_cell[cells] = 0
    sums, votes, lowest = (total.take(order, 0) for total in totals)
    return Merged(cells, sums[:, :-1] / sums[:, -1:], votes, lowest)


def voxels_at(cells: np.ndarray, voxel_cells: np.ndarray) -> np.ndarray:
    """The place of each of `cells` among those of a cube's voxels."""
    with cell_table() as voxel_of_cell:
        voxel_of_cell[voxel_cells] = np.arange(len(voxel_cells))
        voxels = voxel_of_cell.take(cells)
        voxel_of_cell[voxel_cells] = 0
    return voxels


def elect(votes: np.ndarray, keep_rare: bool) -> np.ndarray:
    """Each voxel's commonest label, or the number of labels if none of its points has one.

    With `keep_rare`, a vote is divided by the root of its label's count, so a wire outvotes leaves.
    """
    if not votes.size:
        return np.zeros(len(votes), np.int32)
    weighted = votes / np.sqrt(votes.sum(0) + 1) if keep_rare else votes
    return np.where(votes.any(1), weighted.argmax(1), votes.shape[1])


def blocks_of(merged: Merged, labels: np.ndarray, origin: np.ndarray, grid: float) -> np.ndarray:
    """The cube's blocks, with `start` counted from its first voxel."""
    starts, kinds = block_starts(merged.cells), merged.votes.shape[1] + 1
    blocks = np.zeros(len(starts), block_dtype(kinds - 1))
    blocks['origin'], blocks['start'] = origin, starts
    blocks['count'] = np.diff(starts, append=len(labels))
    xyz = np.ascontiguousarray(merged.means[:, :3].T, np.float32)
    # The padding gives every box a volume, and keeps rounding from putting a voxel outside it.
    blocks['box'][:, 0] = origin + np.minimum.reduceat(xyz, starts, 1).T - grid / 4
    blocks['box'][:, 1] = origin + np.maximum.reduceat(xyz, starts, 1).T + grid / 4
    pairs = np.repeat(np.arange(len(starts)), blocks['count']) * kinds + labels
    blocks['classes'] = np.bincount(pairs, minlength=len(starts) * kinds).reshape(-1, kinds)
    return blocks
