"""What a survey costs the process that plans it, apart from the work on its points.

`python benchmarks/planning.py` prints the table alone. Each size runs in a process of its own.
"""

import json
import math
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness import Bench, print_table

COUNTS = (10_000, 100_000)
_DASK_SHARE = 10  # Only every tenth tile gets a task, which takes longer than all its planning.
_TILE_METRES = 1000
_MOST_LINKS = 1000  # To one file, on any file system.


def planning(bench: Bench) -> Iterator[list]:
    return rows(bench.scratch)


def rows(scratch: Path) -> Iterator[list]:
    columns = []
    for count in COUNTS:
        command = [sys.executable, __file__, str(count), scratch / str(count)]
        columns.append(json.loads(subprocess.check_output(command)))
    yield ['Planning', *(f'{count:,} tiles' for count in COUNTS), 'Ratio']
    for name in columns[0]:
        few, many = (column[name] for column in columns)
        yield [name, f'{round(few, 1):,}', f'{round(many, 1):,}', f'{many / few:.1f}x']


def measure(count: int, root: Path) -> dict[str, float]:
    from cfsa_seg import AIRBORNE_MODEL
    from cfsa_seg.fields import Statistics
    from cfsa_seg.io import Cloud, write_las
    from cfsa_seg.outputs import Guard
    from cfsa_seg.records import record_path
    from cfsa_seg.survey.job import Jobs, surveyor_for
    from cfsa_seg.survey.measure import Measurement
    from cfsa_seg.survey.neighbours import Outline
    from cfsa_seg.survey.plan import Settings, make_plan

    def timed(name: str, work: Callable) -> object:
        start = time.process_time()
        result = work()
        figures[f'{name} (s)'] = time.process_time() - start
        return result

    def make_jobs() -> None:
        jobs = Jobs(settings, surveyor, measurements)
        for tile in plan.tiles:
            pickle.dumps(jobs.of(tile))

    # A finished survey, as a rerun finds it: every tile has an output and a record to check.
    names, tile, done = [f'{n}.las' for n in range(count)], root / 'tile.las', root / 'done.las'
    write_las(tile, Cloud(np.eye(3), {}, None))
    with Guard().writing(done) as draft:
        shutil.copy(tile, draft)
    _link(tile, [root / 'in' / name for name in names])
    _link(done, [root / 'out' / name for name in names])
    _link(record_path(done), [record_path(root / 'out' / name) for name in names])
    settings, figures = Settings(AIRBORNE_MODEL, device='cpu'), {}
    surveyor = surveyor_for(settings, root / 'out', root)
    idle = _peak_megabytes()

    plan = timed(
        'Listing, headers, guard and records',
        lambda: make_plan([root / 'in'], root / 'out', settings),
    )
    # What the workers would have measured, had the tiles lain on a square.
    square, side = np.indices((2, 2)).reshape(2, -1).T, math.isqrt(count)
    origin, east, north = (
        Outline.around([(square + step) * _TILE_METRES]).limits for step in ((0, 0), (1, 0), (0, 1))
    )
    measurements = [
        Measurement(
            tile.source,
            str(index),
            None,
            Outline(origin + index // side * (east - origin) + index % side * (north - origin)),
            Statistics(1, {}, {}),
        )
        for index, tile in enumerate(plan.tiles)
    ]
    timed('Neighbours and pickled jobs', make_jobs)
    figures['Memory added (MB)'] = _peak_megabytes() - idle
    seconds, most = _dispatch(count // _DASK_SHARE, root)
    figures[f'An empty Dask task for one tile in {_DASK_SHARE} (s)'] = seconds
    figures['Most tasks in the scheduler at once'] = most
    return figures


def _dispatch(count: int, root: Path) -> tuple[float, int]:
    """The seconds of client, scheduler and worker, and the most tasks that the scheduler held."""
    from distributed import Client, LocalCluster

    from cfsa_seg.cluster import Cluster

    with (
        LocalCluster(
            n_workers=1,
            threads_per_worker=4,
            processes=False,  # So that this process's time has all of it.
            protocol='tcp://',
            host='127.0.0.1',
            dashboard_address=None,
            scheduler_kwargs={'dashboard_address': '127.0.0.1:0'},
            local_directory=root,
        ) as local,
        Client(local) as client,
    ):
        start, results = time.process_time(), Cluster(client, badge=root).map(abs, range(count))
        most = max(len(local.scheduler.tasks) for _ in results)
        return time.process_time() - start, most


def _link(model: Path, paths: list[Path]) -> None:
    paths[0].parent.mkdir()
    for index, path in enumerate(paths):
        if index % _MOST_LINKS:
            os.link(paths[index - 1], path)
        else:
            shutil.copy(model, path)


def _peak_megabytes() -> float:
    """Not `getrusage`, whose peak starts at that of the parent process."""
    status = Path('/proc/self/status').read_text()
    return int(re.search(r'VmHWM:\s+(\d+) kB', status)[1]) * 1024 / 1e6


if __name__ == '__main__':
    if sys.argv[1:]:
        print(json.dumps(measure(int(sys.argv[1]), Path(sys.argv[2]))))
    else:
        with tempfile.TemporaryDirectory() as folder:
            print_table('planning', rows(Path(folder)))
