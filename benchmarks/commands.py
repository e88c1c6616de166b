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
from typing import NamedTuple

import clouds
import numpy as np
from harness import Bench

from cfsa_seg.fields import FieldSet
from cfsa_seg.io import Cloud, open_cloud, write_las
from cfsa_seg.scenes import Subsampled
from cfsa_seg.submissions import FORMATS
from cfsa_seg.synthetic import write_raw_s3dis

ROOT = Path(__file__).parents[1]
CLI = [Path(sys.executable).with_name('cfsa-seg')]
CHORE_POINTS = (1_000_000, 4_000_000)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    memory: float  # Bytes at the peak, as is the next.
    scratch: float


def timed(*command: object, cwd: Path | None = None) -> Cost:
    watch = [sys.executable, '-S', Path(__file__).with_name('watch.py')]
    # An installed package has its bytecode, so a checkout must be allowed to keep it too.
    env = {**os.environ, 'PYTHONDONTWRITEBYTECODE': ''}
    printed = subprocess.check_output([*watch, *map(str, command)], cwd=cwd, env=env)
    return Cost(*json.loads(printed))


def start_up(bench: Bench) -> Iterator[list]:
    data, scratch = bench.data, bench.scratch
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
    runs = [[timed(*command).seconds for command in commands.values()] for _ in range(4)]
    medians = np.median(runs[1:], 0)
    yield from ([name, f'{s:.2f}', f'{s / medians[0]:.2f}x'] for name, s in zip(commands, medians))


def _seconds(function: object, *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _file_jobs(data: Path, folder: Path, count: int) -> Iterator[tuple[str, float]]:
    clouds.write_survey(data / clouds.AIRBORNE_TILE, laz := folder / 'a.laz', count)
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
    yield '`cfsa-seg info`', timed(*CLI, 'info', laz).seconds
    yield '`cfsa-seg score`', timed(*CLI, 'score', laz, laz).seconds
    yield '`cfsa-seg plot`', timed(*CLI, 'plot', laz, '-o', folder / 'a.png').seconds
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
        ).seconds,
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
        timed(
            sys.executable, tools / 'train.py', config, '--cfg-options', *options, cwd=folder
        ).seconds,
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
        ).seconds,
    )


def chores(bench: Bench) -> Iterator[list]:
    yield ['Seconds to', *(f'{count:,} points' for count in CHORE_POINTS)]
    columns = []
    for count in CHORE_POINTS:
        os.mkdir(folder := bench.scratch / 'chores')
        columns.append(dict([*_file_jobs(bench.data, folder, count), *_s3dis_jobs(folder, count)]))
        shutil.rmtree(folder)
    yield from ([name, *(f'{column[name]:.2f}' for column in columns)] for name in columns[0])
