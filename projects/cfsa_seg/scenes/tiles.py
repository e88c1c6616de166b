"""Points regrouped by tile, whatever their order and however many they are."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..errors import InputError
from ..ops.cpu.voxels import TILE_BITS, TILE_CELLS, locate
from .fields import FieldScaler
from .points import CHUNK, Points
from .table import Table

# Each tile costs time of its own, so a cloud may have only so many nearly empty ones.
_FREE_TILES = 5000
_POINTS_PER_TILE = 20
_SHIFTS = np.array([TILE_BITS[1] + TILE_BITS[2], TILE_BITS[2], 0])


class Tiles:
    """Each chunk's finite points, sorted by tile into one table, and where each tile's runs are."""

    def __init__(
        self,
        chunks: Iterable[Points],
        grid: float,
        scaler: FieldScaler,
        name: object,
        scratch: Path | None,
    ) -> None:
        self.grid, self.name = grid, name
        values = ('values', 'f4', (3 + len(scaler.fields),))
        self.points = Table([values, ('cell', 'i4'), ('label', 'i4')], scratch)
        self.rows = Table('i4', scratch)  # Each stored point's row in its chunk.
        self.chunk_sizes: list[tuple[int, int]] = []  # All points, and the finite ones.
        self._anchor: np.ndarray | None = None
        keys, runs = [np.empty(0, np.int64)], [np.empty((0, 2), np.int64)]
        self.keys = keys[0]
        for chunk in chunks:
            scaler.observe(chunk.features)
            chunk_keys, chunk_runs = self._store(chunk)
            keys.append(chunk_keys)
            runs.append(chunk_runs)
            self.keys = np.union1d(self.keys, chunk_keys)
            if len(self.keys) > _FREE_TILES + len(self.points) // _POINTS_PER_TILE:
                raise InputError(
                    f'{name}: its points are too far apart for a {grid:g} m grid; '
                    'if it is not in metres, set --units'
                )
        all_keys = np.concatenate(keys)
        order = np.argsort(all_keys, kind='stable')
        self._runs = np.concatenate(runs)[order]
        self._first_runs = np.append(np.searchsorted(all_keys[order], self.keys), len(order))

    def _store(self, chunk: Points) -> tuple[np.ndarray, np.ndarray]:
        xyz = np.ascontiguousarray(chunk.xyz, np.float64)
        rows = np.arange(len(xyz), dtype=np.int32)
        if not np.isfinite(xyz).all():
            rows = rows[np.isfinite(xyz).all(1)]
            xyz = xyz[rows]
        self.chunk_sizes.append((len(chunk.xyz), len(rows)))
        if not len(rows):
            return np.empty(0, np.int64), np.empty((0, 2), np.int64)
        if self._anchor is None:
            self._anchor = xyz[0] // (TILE_CELLS * self.grid) - 2.0 ** (np.array(TILE_BITS) - 1)
        tiles, cells = np.empty(len(rows), np.int64), np.empty(len(rows), np.int32)
        local = np.empty((len(rows), 3), np.float32)
        if not locate(xyz, self.grid, self._anchor, tiles, cells, local):
            across, _, up = 2.0 ** (np.array(TILE_BITS) - 1) * TILE_CELLS * self.grid / 1000
            raise InputError(
                f'{self.name}: has points over {across:,.0f} km apart, or {up:,.0f} km in height'
            )
        order = np.argsort(tiles, kind='stable')
        tiles, rows = tiles[order], rows[order]
        points = np.empty(len(rows), self.points.dtype)
        points['values'][:, :3] = local.take(order, 0)
        points['values'][:, 3:] = chunk.features.take(rows, 0)
        points['cell'] = cells[order]
        points['label'] = -1 if chunk.labels is None else chunk.labels[rows]
        starts = np.flatnonzero(np.diff(tiles, prepend=-1))
        runs = len(self.points) + np.stack([starts, np.append(starts[1:], len(rows))], 1)
        self.points.append(points)
        self.rows.append(rows)
        return tiles[starts], runs

    def origin(self, tile: int) -> np.ndarray:
        steps = (self.keys[tile] >> _SHIFTS) % (1 << np.array(TILE_BITS))
        return (steps + self._anchor) * TILE_CELLS * self.grid

    def pieces(self, tile: int) -> Iterator[list[tuple[int, int]]]:
        """The tile's runs, about a chunk's worth at a time: one tile can hold most of a scan."""
        runs = self._runs[self._first_runs[tile] : self._first_runs[tile + 1]]
        piece = np.cumsum(runs[:, 1] - runs[:, 0]) // CHUNK
        for part in np.split(runs, np.flatnonzero(np.diff(piece)) + 1):
            yield part.tolist()

    def islands(self) -> np.ndarray:
        """A number for each tile, shared by tiles that touch, directly or through others."""
        steps = (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ (1 << _SHIFTS)
        wanted = self.keys[:, None] + steps[:13]
        found = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        tiles, sides = np.nonzero(self.keys[found] == wanted)
        links = coo_array(
            (np.ones(len(tiles)), (tiles, found[tiles, sides])), (len(self.keys),) * 2
        )
        return connected_components(links, directed=False)[1]
