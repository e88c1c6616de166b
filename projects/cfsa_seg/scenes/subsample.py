"""Grid subsampling in constant memory, and the way back from voxels to every raw point."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from ..fields import FieldSet, Terrain
from ..fields.terrain import ColumnPlace, Surfaces, floor_of
from ..io import CHUNK, Cloud
from ..ops.cpu.voxels import CUBE_CELLS, differences, scaled_positions
from ..table import Ranges, Table
from .context import Context
from .cubes import Cubes
from .scene import Scene, block_dtype, voxel_dtype
from .voxels import blocks_of, elect, merge, voxels_at
from .workers import in_order

STRAY_POINTS = 15  # An island of no more than this cannot even fill one neighbourhood.
_POINTS_AT_ONCE = 16384  # So that the arrays of each step stay in the processor's cache.
_SPREADERS = 3  # Each holds up to two chunks of points, and more would wait for the tables.


def in_chunks(cloud: Cloud) -> Iterator[Cloud]:
    starts = range(0, len(cloud.xyz), CHUNK)
    return (cloud.rows(slice(start, start + CHUNK)) for start in starts)


@dataclass
class RawPoints:
    """Some of the points, all in one cube. Any thread may use them."""

    cloud: 'Subsampled'
    cube: int
    runs: Ranges  # Where they are stored.
    stored: np.ndarray
    voxels: np.ndarray  # Each one's voxel, counted from the cube's first.
    means: np.ndarray  # The values of the cube's voxels.
    surfaces: Surfaces

    def batches(self) -> Iterator['RawPoints']:
        """Parts of a size that is quick to work on. Their `runs` are still the whole's."""
        for rows in _batches(len(self.voxels)):
            yield replace(self, stored=self.stored[rows], voxels=self.voxels[rows])

    def xyz(self) -> np.ndarray:
        return self.cloud.corner_of(self.cube) + self.stored['values'][:, :3]

    def heights(self) -> np.ndarray:
        return self.surfaces.fields(self.cloud.in_column(self.cube, self.stored['values']))

    def details(self) -> np.ndarray:
        """(N, 3 + F): how each one's position, in voxels, and fields differ from its voxel's."""
        values, grid = self.stored['values'], self.cloud.grid
        return differences(values, self.heights(), self.means, self.voxels, grid)


def _batches(count: int) -> Iterator[slice]:
    return (slice(start, start + _POINTS_AT_ONCE) for start in range(0, count, _POINTS_AT_ONCE))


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
        self.terrain = Terrain(fields.measures, scratch)
        self._cells = Table('i4', scratch)  # Each voxel's cell in its cube.
        self._starts = [0]  # Each cube's first voxel, then the number of voxels.
        self.islands = self.cubes.islands()  # Of each cube.
        self.is_stray = np.bincount(self.islands, self.cubes.sizes()) <= STRAY_POINTS  # By island.
        self._voxels = Table(voxel_dtype(len(fields)), scratch)
        self._blocks = [np.empty(0, block_dtype(num_labels))]
        columns = self._merged_columns(num_labels, keep_rare)
        for column, floor in in_order(lambda column, lowest: (column, floor_of(lowest)), columns):
            self.terrain.add_column(column, floor)
        if context:
            self.terrain.add_overview(context.overview)

    def _merged_columns(
        self, num_labels: int, keep_rare: bool
    ) -> Iterator[tuple[ColumnPlace, np.ndarray]]:
        """Store each cube's voxels. If heights are wanted, yield each column's lowest points."""
        cubes, voxels, blocks = self.cubes, self._voxels, self._blocks
        for column, stack in groupby(range(len(cubes)), cubes.column):
            lowest = []
            for cube in stack:
                pieces = chain(cubes.pieces(cube, own=True), cubes.pieces(cube, own=False))
                merged = merge((points for _, points in pieces), num_labels)
                rows = np.zeros(len(merged.cells), voxels.dtype)
                rows['values'][:, : merged.means.shape[1]] = merged.means
                rows['label'] = elect(merged.votes, keep_rare)
                blocks.append(blocks_of(merged, rows['label'], self.corner_of(cube), self.grid))
                blocks[-1]['start'] += len(voxels)
                blocks[-1]['island'] = self.islands[cube]
                voxels.append(rows)
                self._cells.append(merged.cells)
                self._starts.append(len(voxels))
                if self.fields.measures and not self.is_stray[self.islands[cube]]:
                    lowest.append(self.in_column(cube, merged.lowest))
            if lowest:
                yield column, np.concatenate(lowest)

    @functools.cached_property
    def scene(self) -> Scene:
        """Its heights are filled in on first use, since measuring a tile needs only the terrain."""
        if self.fields.measures:
            spans = [self.voxels_of(cube) for cube in range(len(self.cubes))]
            jobs = (
                (cube, self._voxels[span], self._surfaces(cube)) for cube, span in enumerate(spans)
            )
            for cube, rows in enumerate(in_order(self._with_heights, jobs, _SPREADERS)):
                self._voxels.write([(spans[cube].start, spans[cube].stop)], rows)
        return Scene(self._voxels, np.concatenate(self._blocks))

    def _with_heights(self, cube: int, voxels: np.ndarray, surfaces: Surfaces) -> np.ndarray:
        for rows in _batches(len(voxels)):
            values = voxels['values'][rows]
            values[:, -len(surfaces.measures) :] = surfaces.fields(self.in_column(cube, values))
        return voxels

    def _surfaces(self, cube: int) -> Surfaces:
        return self.terrain.surfaces(self.cubes.column(cube))

    def in_column(self, cube: int, values: np.ndarray) -> np.ndarray:
        """Rows that begin with metres within a cube, as the positions that `Terrain` takes."""
        return scaled_positions(values, self.grid, self.cubes.place(cube)[2] * CUBE_CELLS)

    def corner_of(self, cube: int) -> np.ndarray:
        return self.cubes.place(cube) * CUBE_CELLS * self.grid

    def voxels_of(self, cube: int) -> slice:
        return slice(self._starts[cube], self._starts[cube + 1])

    def raw_points(self, own: bool = True) -> Iterator[RawPoints]:
        """All the cloud's own usable points, or else those of its surroundings, cube by cube."""
        for cube in range(len(self.cubes)):
            span = self.voxels_of(cube)
            cells = self._cells[span]
            means, surfaces = self.scene.voxels[span]['values'].copy(), self._surfaces(cube)
            for runs, points in self.cubes.pieces(cube, own):
                voxels = voxels_at(points['cell'], cells)
                yield RawPoints(self, cube, runs, points, voxels, means, surfaces)

    def spread(
        self,
        decide: Callable[[RawPoints, np.ndarray], np.ndarray],
        by_voxel: Table,
        blank: np.ndarray,
        parallel: bool = True,
    ) -> Table:
        """A row for each point, in order: what `decide` gives, or `blank` if unusable.

        It is given points, and the rows of `by_voxel` for their cube.
        """
        dtype = np.dtype((blank.dtype, blank.shape))
        by_cube = Table.zeros(self.cubes.own_points, dtype, self.scratch)
        jobs = ((points, by_voxel[self.voxels_of(points.cube)]) for points in self.raw_points())
        workers = _SPREADERS if parallel else 0
        for runs, results in in_order(lambda p, rows: (p.runs, decide(p, rows)), jobs, workers):
            by_cube.write(runs, results)
        ordered, start = Table(dtype, self.scratch), 0
        for size, usable in self.cubes.chunk_sizes:
            # Gathered, since NumPy is slow to scatter records. The last row is the blank.
            places, span = np.full(size, usable), slice(start, start + usable)
            places[self.cubes.rows[span]] = np.arange(usable)
            rows = np.append(by_cube[span].view(np.uint8), blank.reshape(-1).view(np.uint8))
            results = np.frombuffer(rows.data, dtype).take(places, 0)
            ordered.append(results)
            start += usable
        return ordered
