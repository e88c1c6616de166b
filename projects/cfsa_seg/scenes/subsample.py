"""Grid subsampling in constant memory, and the way back from voxels to every raw point."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..ops.cpu.voxels import TILE_CELLS, accumulate, assign_slots, block_starts
from .fields import FieldScaler
from .points import Points
from .scene import Scene, block_dtype, voxel_dtype
from .table import Table
from .tiles import Tiles


@dataclass
class Subsampled:
    scene: Scene
    tiles: Tiles
    cells: Table  # Each voxel's cell in its tile.
    tile_starts: list[int]  # Each tile's first voxel, then the number of voxels.
    scratch: Path | None

    def spread(
        self, per_voxel: Table, convert: Callable[[np.ndarray], np.ndarray], blank: np.ndarray
    ) -> Table:
        """Give each raw point `convert` of its voxel's row, or `blank` if it is not finite."""
        dtype = np.dtype((blank.dtype, blank.shape))
        by_tile = Table.zeros(len(self.tiles.points), dtype, self.scratch)
        voxel_of_cell = np.empty(TILE_CELLS**3, np.int32)
        for tile, (start, stop) in enumerate(zip(self.tile_starts, self.tile_starts[1:])):
            results = convert(per_voxel[start:stop])
            voxel_of_cell[self.cells[start:stop]] = np.arange(stop - start)
            for runs in self.tiles.pieces(tile):
                by_tile.write(
                    runs, results.take(voxel_of_cell[self.tiles.points.read(runs)['cell']], 0)
                )
        in_order, start = Table(dtype, self.scratch), 0
        for size, finite in self.tiles.chunk_sizes:
            results = np.full((size, *blank.shape), blank)
            results[self.tiles.rows[start : start + finite]] = by_tile[start : start + finite]
            in_order.append(results)
            start += finite
        return in_order


def subsample(
    chunks: Iterable[Points],
    grid: float,
    fields: Iterable[str],
    name: object = 'the cloud',
    num_classes: int = 0,
    keep_rare: bool = False,
    scratch: Path | None = None,
) -> Subsampled:
    """Average the points of each cell of the grid, with their features scaled.

    A voxel takes its points' commonest label, or `num_classes` if none has one. With `keep_rare`, a
    point's vote is divided by the root of its class's count in the tile, so a wire outvotes leaves.
    """
    scaler = FieldScaler(list(fields))
    tiles = Tiles(chunks, grid, scaler, name, scratch)
    scaler.settled().check(name)
    voxels, cells = Table(voxel_dtype(len(scaler.fields)), scratch), Table('i4', scratch)
    blocks, tile_starts = [np.empty(0, block_dtype(num_classes))], [0]
    slot_of_cell = np.zeros(TILE_CELLS**3, np.int32)
    for tile, island in enumerate(tiles.islands() if len(tiles.keys) else []):
        tile_cells, means, votes = _merge(tiles, tile, scaler, num_classes, slot_of_cell)
        rows = np.empty(len(means), voxels.dtype)
        rows['values'], rows['label'] = means, _winners(votes, keep_rare)
        starts = block_starts(tile_cells)
        blocks.append(_describe(rows, starts, num_classes, tiles.origin(tile), grid))
        blocks[-1]['island'], blocks[-1]['start'] = island, starts + len(voxels)
        voxels.append(rows)
        cells.append(tile_cells)
        tile_starts.append(len(voxels))
    return Subsampled(Scene(voxels, np.concatenate(blocks)), tiles, cells, tile_starts, scratch)


def _merge(
    tiles: Tiles, tile: int, scaler: FieldScaler, num_classes: int, slot_of_cell: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A tile's cells in Morton order, with their mean values and their votes for each class."""
    cells = np.empty(0, np.int32)
    sums, votes = np.zeros((0, 4 + len(scaler.fields))), np.zeros((0, num_classes), np.int32)
    for runs in tiles.pieces(tile):
        points = tiles.points.read(runs)
        values = points['values'].copy()
        values[:, 3:] = scaler(values[:, 3:])
        slots, fresh = assign_slots(points['cell'].copy(), slot_of_cell, len(cells))
        cells = np.append(cells, fresh)
        sums = np.vstack([sums, np.zeros((len(fresh), sums.shape[1]))])
        votes = np.vstack([votes, np.zeros((len(fresh), num_classes), np.int32)])
        accumulate(slots, values, points['label'].copy(), sums, votes)
    cells.sort()
    order = slot_of_cell[cells] - 1
    slot_of_cell[cells] = 0
    sums = sums.take(order, 0)
    return cells, sums[:, :-1] / sums[:, -1:], votes.take(order, 0)


def _winners(votes: np.ndarray, keep_rare: bool) -> np.ndarray | int:
    if not votes.size:
        return 0
    weighted = votes / np.sqrt(votes.sum(0) + 1) if keep_rare else votes
    return np.where(votes.any(1), weighted.argmax(1), votes.shape[1])


def _describe(
    rows: np.ndarray, starts: np.ndarray, num_classes: int, origin: np.ndarray, grid: float
) -> np.ndarray:
    blocks = np.zeros(len(starts), block_dtype(num_classes))
    blocks['origin'], blocks['count'] = origin, np.diff(starts, append=len(rows))
    xyz = np.ascontiguousarray(rows['values'][:, :3].T)
    # The padding gives every box a volume, and keeps rounding from putting a voxel outside it.
    blocks['box'][:, 0] = origin + np.minimum.reduceat(xyz, starts, 1).T - grid / 4
    blocks['box'][:, 1] = origin + np.maximum.reduceat(xyz, starts, 1).T + grid / 4
    pairs = np.repeat(np.arange(len(starts)), blocks['count']) * (num_classes + 1) + rows['label']
    counts = np.bincount(pairs, minlength=len(starts) * (num_classes + 1))
    blocks['classes'] = counts.reshape(len(starts), -1)
    return blocks
