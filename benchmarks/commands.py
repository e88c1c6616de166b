"""Tables of what users wait for at the command line, start-up included."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import clouds
import laspy
import numpy as np

from cfsa_seg.fields import FieldSet
from cfsa_seg.io import Cloud, open_cloud, write_las
from cfsa_seg.scenes import Subsampled
from cfsa_seg.submissions import FORMATS
from cfsa_seg.synthetic import write_raw_s3dis

ROOT = Path(__file__).parents[1]
CLI = [Path(sys.executable).with_name('cfsa-seg')]
# A child starts with its parent's peak memory, so a small process in between does the measuring.
_MEASURE = (
    'import resource, subprocess, sys;'
    'subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);'
    'print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)'
)


def timed(*command: object, cwd: Path | None = None) -> tuple[float, float]:
    """Seconds, and peak resident memory in MB."""
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, '-S', '-c', _MEASURE, *map(str, command)], cwd=cwd
    )
    return time.perf_counter() - start, int(peak) / 1000


def start_up(data: Path, scratch: Path, *sides: object) -> Iterator[list]:
    yield ['Command', 'Seconds', 'Against `import torch`']
    write_las(
        scratch / 'tiny.las', Cloud(clouds.whole(data, 'airborne')[:1000].astype(float), {}, None)
    )
    commands = {
        '`import torch`': [sys.executable, '-c', 'import torch'],
        '`cfsa-seg --help`': [*CLI, '--help'],
        '`cfsa-seg predict`, 1,000 points': [
            *CLI,
            'predict',
            scratch / 'tiny.las',
            '-o',
            scratch / 'out.las',
        ],
    }
    runs = [[timed(*command)[0] for command in commands.values()] for _ in range(6)]
    medians = np.median(runs[1:], 0)
    yield from ([name, f'{s:.2f}', f'{s / medians[0]:.2f}x'] for name, s in zip(commands, medians))


def write_survey(data: Path, path: Path, count: int, shuffled: bool = False) -> None:
    """The airborne tile, repeated on a square. If `shuffled`, each million spans the whole area."""
    tile, random = laspy.read(data / clouds.AIRBORNE_TILE), np.random.default_rng(0)
    side = int(np.ceil(np.sqrt(count / len(tile))))
    order = random.permutation(count) if shuffled else np.arange(count)
    with laspy.open(path, 'w', header=tile.header) as writer:
        for start in range(0, count, 10**6):
            copy, rows = np.divmod(order[start : start + 10**6], len(tile))
            points = tile.points[rows]
            points.X += (copy // side * np.ptp(tile.X)).astype('i4')
            points.Y += (copy % side * np.ptp(tile.Y)).astype('i4')
            writer.write_points(points)


def any_size(data: Path, scratch: Path, *sides: object) -> Iterator[list]:
    yield ['`cfsa-seg predict`, LAZ to LAZ', 'Seconds', 'Microseconds a point', 'Peak memory (MB)']
    for count, shuffled in ((5_000_000, False), (50_000_000, False), (50_000_000, True)):
        write_survey(data, scratch / 'survey.laz', count, shuffled)
        seconds, peak = timed(*CLI, 'predict', scratch / 'survey.laz', '-o', scratch / 'out.laz')
        yield [
            f'{count:,} points{", shuffled" * shuffled}',
            f'{seconds:.1f}',
            f'{1e6 * seconds / count:.2f}',
            f'{peak:.0f}',
        ]


def _seconds(function: object, *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _file_jobs(data: Path, folder: Path, count: int) -> Iterator[tuple[str, float]]:
    write_survey(data, laz := folder / 'a.laz', count)
    cloud = open_cloud(laz).read()
    table, header = np.c_[cloud.xyz, cloud.labels], f'{count}\n'
    write_las(folder / 'a.las', cloud)
    np.save(folder / 'a.npy', cloud.xyz)
    (table - table[0]).astype('f4').tofile(folder / 'a.bin')
    np.savetxt(folder / 'a.txt', table, '%.2f %.2f %.2f %d', header='x y z label')
    properties = ''.join(f'property double {axis}\n' for axis in 'xyz')
    headers = {
        'ply': f'ply\nformat binary_little_endian 1.0\n'
        f'element vertex {header}{properties}end_header\n',
        'pcd': f'VERSION 0.7\nFIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nCOUNT 1 1 1\n'
        f'WIDTH {header}HEIGHT 1\nPOINTS {header}DATA binary\n',
    }
    for suffix, text in headers.items():
        (folder / f'a.{suffix}').write_bytes(text.encode() + cloud.xyz.tobytes())
    for suffix in ('las', 'laz', 'ply', 'pcd', 'npy', 'bin', 'txt'):
        file = open_cloud(folder / f'a.{suffix}')
        reading = _seconds(lambda file: sum(1 for _ in file.chunks()), file)
        yield (
            f'read and copy .{suffix}',
            reading
            + _seconds(file.write_labelled, folder / 'out' / file.output_name, cloud.labels),
        )
    yield (
        'subsample a .las',
        _seconds(Subsampled, open_cloud(folder / 'a.las').chunks(fields=()), 0.25, FieldSet()),
    )
    yield '`cfsa-seg info`', timed(*CLI, 'info', laz)[0]
    yield '`cfsa-seg score`', timed(*CLI, 'score', laz, laz)[0]
    yield '`cfsa-seg plot`', timed(*CLI, 'plot', laz, '-o', folder / 'a.png')[0]
    submission = FORMATS['semantic3d']
    yield (
        'write a submission',
        _seconds(
            lambda: submission.pack(
                folder,
                [submission.write_scan(folder, 'sg27_station3_', cloud.labels % 8)],
                folder / 'a.zip',
            )
        ),
    )


def _s3dis_jobs(folder: Path, count: int) -> Iterator[tuple[str, float]]:
    write_raw_s3dis(folder / 'raw', (1, 5), count // 500_000, 250_000)
    tools, config = ROOT / 'tools', ROOT / 'configs' / 'cfsa_s3dis.py'
    yield (
        '`create_data.py s3dis`',
        timed(
            sys.executable,
            tools / 'create_data.py',
            's3dis',
            '--root-path',
            'raw',
            '--out-dir',
            'data/s3dis',
            cwd=folder,
        )[0],
    )
    options = [
        'train_cfg.max_epochs=1', 'train_cfg.val_begin=2',
        'train_dataloader.sampler.num_samples=60',
        'train_dataloader.dataset.ann_files=s3dis_infos_Area_1.pkl',
        'default_hooks.logger.interval=1',
        'train_dataloader.dataset.scene_idxs=seg_info/Area_1_resampled_scene_idxs.npy',
        'log_processor.window_size=1',
    ]  # fmt: skip
    yield (
        '`train.py`, 10 steps of 6 crops',
        timed(sys.executable, tools / 'train.py', config, '--cfg-options', *options, cwd=folder)[0],
    )
    (log,) = folder.glob('work_dirs/*/*/vis_data/scalars.json')
    steps = [json.loads(line) for line in log.read_text().splitlines()][1:]
    yield (
        'of such a step, the percentage spent waiting for data',
        100 * statistics.mean(s['data_time'] / s['time'] for s in steps),
    )
    yield (
        '`test.py`, on half of the points',
        timed(
            sys.executable,
            tools / 'test.py',
            config,
            'work_dirs/cfsa_s3dis/epoch_1.pth',
            cwd=folder,
        )[0],
    )


def chores(data: Path, scratch: Path, *sides: object) -> Iterator[list]:
    yield ['Seconds to', '1 million points', '10 million']
    columns = []
    for count in (10**6, 10**7):
        os.mkdir(folder := scratch / 'chores')
        columns.append(dict([*_file_jobs(data, folder, count), *_s3dis_jobs(folder, count)]))
        shutil.rmtree(folder)
    yield from ([name, *(f'{column[name]:.2f}' for column in columns)] for name in columns[0])
