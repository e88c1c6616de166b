"""Grid subsampling in constant memory, and the way back from voxels to every raw point."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from ..fields import FieldSet, Terrain
from ..io import CHUNK, Cloud
from ..ops.cpu.voxels import CUBE_CELLS
from ..table import Ranges, Table
from .context import Context
from .cubes import Cubes
from .scene import Scene, block_dtype, voxel_dtype
from .voxels import blocks_of, elect, merge

STRAY_POINTS = 15  # An island of no more than this cannot even fill one neighbourhood.


def in_chunks(cloud: Cloud) -> Iterator[Cloud]:
    starts = range(0, len(cloud.xyz), CHUNK)
    return (cloud.rows(slice(start, start + CHUNK)) for start in starts)


@dataclass
class RawPoints:
    """Some of the cloud's own points, all in one cube."""

    cloud: 'Subsampled'
    cube: int
    runs: Ranges  # Where they are stored.
    stored: np.ndarray
    voxels: np.ndarray  # Each one's voxel, counted from the cube's first.

    def details(self) -> np.ndarray:
        """(N, 3 + F): how each one's position, in voxels, and fields differ from its voxel's."""
        cloud, values = self.cloud, self.stored['values']
        details = np.hstack([values, cloud.heights(self.cube, values[:, :3])])
        details -= cloud.scene.voxels[cloud.voxels_of(self.cube)]['values'].take(self.voxels, 0)
        details[:, :3] /= cloud.grid
        return details


class Subsampled:
    """A cloud as a `scene` of voxels, each the mean of a cell's points, with all their fields.

    Args:
        num_labels: The chunks' labels from 0 up to this are voted on; others count as none.
        keep_rare: See `elect`.
        scratch: The folder for what does not fit in memory.
    """

    def __init__(
        self,
        chunks: Iterable[Cloud],
        grid: float,
        fields: FieldSet,
        *,
        context: Context | None = None,
        num_labels: int = 0,
        keep_rare: bool = False,
        scratch: Path | None = None,
    ) -> None:
        self.grid, self.fields, self.scratch = grid, fields, scratch
        self.cubes = Cubes(chunks, context.surroundings if context else (), grid, fields, scratch)
        self.terrain = Terrain(fields.heights, scratch)
        self._cells = Table('i4', scratch)  # Each voxel's cell in its cube.
        self._starts = [0]  # Each cube's first voxel, then the number of voxels.
        self.islands = self.cubes.islands()  # Of each cube.
        self.is_stray = np.bincount(self.islands, self.cubes.sizes()) <= STRAY_POINTS  # By island.
        self._scene = self._merge(num_labels, keep_rare)
        if context:
            self.terrain.add_overview(context.overview)

    def _merge(self, num_labels: int, keep_rare: bool) -> Scene:
        cubes, slot_of_cell = self.cubes, np.zeros(CUBE_CELLS**3, np.int32)
        voxels = Table(voxel_dtype(len(self.fields)), self.scratch)
        blocks = [np.empty(0, block_dtype(num_labels))]
        for column, stack in groupby(range(len(cubes)), cubes.column):
            lowest = []
            for cube in stack:
                pieces = chain(cubes.pieces(cube, own=True), cubes.pieces(cube, own=False))
                merged = merge((points for _, points in pieces), num_labels, slot_of_cell)
                rows = np.zeros(len(merged.cells), voxels.dtype)
                rows['values'][:, : merged.means.shape[1]] = merged.means
                rows['label'] = elect(merged.votes, keep_rare)
                origin = cubes.place(cube) * CUBE_CELLS * self.grid
                blocks.append(blocks_of(merged, rows['label'], origin, self.grid))
                blocks[-1]['start'] += len(voxels)
                blocks[-1]['island'] = self.islands[cube]
                voxels.append(rows)
                self._cells.append(merged.cells)
                self._starts.append(len(voxels))
                if self.fields.heights and not self.is_stray[self.islands[cube]]:
                    lowest.append(self._in_column(cube, merged.lowest))
            if lowest:
                self.terrain.add_column(column, np.concatenate(lowest))
        return Scene(voxels, np.concatenate(blocks))

    @functools.cached_property
    def scene(self) -> Scene:
        """Its heights are filled in on first use, since measuring a tile needs only the terrain."""
        if not self.fields.heights:
            return self._scene
        voxels = self._scene.voxels
        for cube in range(len(self.cubes)):
            span = self.voxels_of(cube)
            rows = voxels[span]
            heights = self.heights(cube, rows['values'][:, :3])
            rows['values'][:, -heights.shape[1] :] = heights
            voxels.write([(span.start, span.stop)], rows)
        return self._scene

    def _in_column(self, cube: int, xyz: np.ndarray) -> np.ndarray:
        """Metres within a cube, as `Terrain` counts them."""
        positions = xyz.astype(np.float64) / self.grid
        positions[:, 2] += self.cubes.place(cube)[2] * CUBE_CELLS
        return positions

    def heights(self, cube: int, xyz: np.ndarray) -> np.ndarray:
        if not self.fields.heights:
            return np.empty((len(xyz), 0), np.float32)
        return self.terrain.fields(self.cubes.column(cube), self._in_column(cube, xyz))

    def voxels_of(self, cube: int) -> slice:
        return slice(self._starts[cube], self._starts[cube + 1])

    def raw_points(self) -> Iterator[RawPoints]:
        """All the cloud's own usable points, cube by cube."""
        voxel_of_cell = np.empty(CUBE_CELLS**3, np.int32)
        for cube in range(len(self.cubes)):
            cells = self._cells[self.voxels_of(cube)]
            voxel_of_cell[cells] = np.arange(len(cells))
            for runs, points in self.cubes.pieces(cube, own=True):
                yield RawPoints(self, cube, runs, points, voxel_of_cell[points['cell']])

    def spread(self, decide: Callable[[RawPoints], np.ndarray], blank: np.ndarray) -> Table:
        """A row for each point, in order: what `decide` gives, or `blank` if unusable."""
        dtype = np.dtype((blank.dtype, blank.shape))
        by_cube = Table.zeros(self.cubes.own_points, dtype, self.scratch)
        for points in self.raw_points():
            by_cube.write(points.runs, decide(points))
        in_order, start = Table(dtype, self.scratch), 0
        for size, usable in self.cubes.chunk_sizes:
            results = np.full((size, *blank.shape), blank)
            results[self.cubes.rows[start : start + usable]] = by_cube[start : start + usable]
            in_order.append(results)
            start += usable
        return in_order
