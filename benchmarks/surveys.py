"""Tables of `cfsa-seg predict` with the shipped model, LAZ to LAZ, start-up included."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import clouds
import laspy
import numpy as np
from commands import CLI, Cost, timed
from harness import Bench

POINTS = 4_742_058  # 19 copies of `clouds.BRIDGE`.
MANY_POINTS = 20_000_000
SPARSE_POINTS = 1_000_000
SMALL_TILES, SMALL_TILE_METRES, SMALL_TILE_POINTS = 2000, 50, 2500
ROUNDS = 3

_COPY = """
import laspy, pathlib, sys
source, output = map(pathlib.Path, sys.argv[1:])
for path in sorted(source.glob('*.laz')) if source.is_dir() else [source]:
    laspy.read(path).write(output)
"""


def _copy(source: Path, scratch: Path) -> Cost:
    return timed(sys.executable, '-c', _COPY, source, scratch / 'copy.laz')


def _predict(source: Path, scratch: Path) -> Cost:
    """Into an empty folder, so that no run finds an earlier one's work."""
    (folder := scratch / 'out').mkdir()
    cost = timed(*CLI, 'predict', source, '-o', folder / source.name)
    shutil.rmtree(folder)
    return cost


def side_by_side(bench: Bench) -> Iterator[list]:
    yield [
        f'{POINTS:,} points',
        'Seconds',
        'Against the copy',
        'Processor seconds',
        'Peak memory (MB)',
    ]
    source, scratch = bench.scratch / 'bridge.laz', bench.scratch
    clouds.write_survey(bench.data / clouds.BRIDGE, source, POINTS)
    smrf = [
        bench.pdal,
        'translate',
        source,
        scratch / 'smrf.laz',
        'smrf',
        '--writers.las.forward=all',
    ]
    entries = {
        'laspy, reading and writing': lambda: _copy(source, scratch),
        '`cfsa-seg predict`': lambda: _predict(source, scratch),
        "PDAL's SMRF, ground only": lambda: timed(*smrf),
    }
    runs = [[run() for run in entries.values()] for _ in range(1 + ROUNDS)]
    costs = [Cost(*median) for median in np.median(runs[1:], 0)]
    for name, cost in zip(entries, costs):
        seconds, ratio = f'{cost.seconds:.2f}', f'{cost.seconds / costs[0].seconds:.1f}x'
        yield [name, seconds, ratio, f'{cost.cpu_seconds:.1f}', f'{cost.memory / 1e6:,.0f}']


def any_size(bench: Bench) -> Iterator[list]:
    yield [
        'Points',
        'Seconds',
        'Microseconds a point',
        'Peak memory (MB)',
        'Scratch disk (bytes a point)',
    ]
    source = bench.scratch / 'survey.laz'
    for count, shuffled in ((POINTS, False), (MANY_POINTS, False), (MANY_POINTS, True)):
        clouds.write_survey(bench.data / clouds.BRIDGE, source, count, shuffled)
        cost = _predict(source, bench.scratch)
        yield [
            f'{count:,}{", shuffled" * shuffled}',
            f'{cost.seconds:.1f}',
            f'{1e6 * cost.seconds / count:.2f}',
            f'{cost.memory / 1e6:,.0f}',
            f'{cost.scratch / count:.0f}',
        ]


def any_shape(bench: Bench) -> Iterator[list]:
    yield [
        'Input',
        'Points',
        'Seconds',
        'Microseconds a point',
        'Against the copy',
        'Peak memory (MB)',
        'Scratch disk (bytes a point)',
    ]
    source, scratch = bench.scratch / 'survey.laz', bench.scratch

    def row(name: str, source: Path, count: int) -> list[str]:
        copy, cost = _copy(source, scratch), _predict(source, scratch)
        return [
            name,
            f'{count:,}',
            f'{cost.seconds:.1f}',
            f'{1e6 * cost.seconds / count:.2f}',
            f'{cost.seconds / copy.seconds:.1f}x',
            f'{cost.memory / 1e6:,.0f}',
            f'{cost.scratch / count:.0f}',
        ]

    for name, tile, count, layers in (
        ('sparse, 0.3 a m²', clouds.SPARSE, SPARSE_POINTS, 1),
        ('forest, 32 a m²', clouds.FOREST, POINTS, 1),
        ('dense, 84 a m²', clouds.DENSE, POINTS, 1),
        ('very dense, 1,000 a m²', clouds.DENSE, POINTS, 12),
    ):
        clouds.write_survey(bench.data / tile, source, count, layers=layers)
        yield row(name, source, count)
    count = SMALL_TILES * SMALL_TILE_POINTS
    write_small_tiles(bench.data / clouds.DENSE, scratch / 'tiles', source)
    yield row(f'{SMALL_TILES:,} tiles of {SMALL_TILE_METRES} m', scratch / 'tiles', count)
    yield row('the same in one file', source, count)


def write_small_tiles(tile: Path, folder: Path, joined: Path) -> None:
    """Samples of a tile of that size, side by side: in a file each, and all in one."""
    folder.mkdir()
    whole, random = laspy.read(tile), np.random.default_rng(0)
    side, step = int(np.ceil(np.sqrt(SMALL_TILES))), SMALL_TILE_METRES / whole.header.scales[0]
    with laspy.open(joined, 'w', header=whole.header) as writer:
        for index in range(SMALL_TILES):
            small = whole[np.sort(random.choice(len(whole), SMALL_TILE_POINTS, replace=False))]
            small.X += round(index // side * step)
            small.Y += round(index % side * step)
            small.write(folder / f'{index}.laz')
            writer.write_points(small.points)
