"""Our recipe against Open3D-ML's, with the same time and inputs, on one thread each."""

import argparse
import json
import os
import subprocess
import sys
from itertools import chain
from pathlib import Path

import numpy as np
from commands import CLI, ROOT
from harness import print_table
from mmengine.config import Config

from cfsa_seg.classes import class_indices
from cfsa_seg.io import open_cloud, search_clouds
from cfsa_seg.prepare import prepare_semantickitti
from cfsa_seg.report.scores import Scores, confusion_matrix

KITTI_CONFIG = ROOT / 'configs' / 'recipe_semantickitti.py'


def vehicle(data: Path, folder: Path, seconds: float) -> tuple:
    prepare_semantickitti(data / 'semantickitti', folder / 'data' / 'semantickitti')
    scans = sorted(data.glob('semantickitti/sequences/*/velodyne/*.bin'))
    files = {
        'train': [s for s in scans if s.parts[-3] != '08'],
        'val': [s for s in scans if s.parts[-3] == '08'],
    }
    mapping = Config.fromfile(
        KITTI_CONFIG, import_custom_modules=False
    ).dataset.metainfo.seg_label_mapping
    command = [
        sys.executable,
        ROOT / 'tools' / 'train.py',
        KITTI_CONFIG,
        '--work-dir',
        'run',
        '--cfg-options',
    ]
    command += [
        f'train_cfg.seconds={seconds}',
        'train_dataloader.num_workers=0',
        'randomness.seed=0',
        'val_evaluator.out_file=run/scores.json',
    ]
    return files, mapping, 19, 0.06, command


def airborne(data: Path, folder: Path, seconds: float) -> tuple:
    files = {split: search_clouds([data / 'ign' / split]).clouds for split in ('train', 'val')}
    command = [
        *CLI,
        'train',
        data / 'ign' / 'train',
        '--val',
        data / 'ign' / 'val',
        '-o',
        'run',
        '--fields=none',
    ]
    command += [
        f'--time={seconds}s',
        '--grid=0.3',
        '--merge=5,3,4',
        '--ignore=0,1,7,9,17,64,65,66,67',
    ]
    return files, {2: 0, 3: 1, 4: 1, 5: 1, 6: 2}, 3, 0.3, command


def compare(kind: object, args: argparse.Namespace) -> list:
    folder = args.work_dir.resolve() / kind.__name__
    folder.mkdir(parents=True)
    files, mapping, classes, grid, ours = kind(args.data.resolve(), folder, args.seconds)
    truth = []
    for split, paths in files.items():
        for number, path in enumerate(paths):
            cloud = open_cloud(path).read()
            labels = class_indices(cloud.labels, mapping, classes)
            # The peer keeps heights as they are, in float32, and calls unlabelled points 0.
            scene = {'point': cloud.xyz, 'label': (labels + 1) % (classes + 1)}
            if kind is vehicle:
                scene['feat'] = cloud.fields['intensity'][:, None]
            else:
                scene['point'] = cloud.xyz - np.median(cloud.xyz, 0)
            np.savez(folder / f'{split}_{number:02}', **scene)
            truth += [labels] * (split == 'val')
    peer = [
        os.path.abspath(args.peer_python),
        Path(__file__).resolve().with_name('peer_training.py'),
        folder,
        classes,
        grid,
        args.seconds,
    ]
    env = {**os.environ, 'OMP_NUM_THREADS': '1'}
    for command in (peer, ours):
        subprocess.run(
            [*map(str, command)], cwd=folder, env=env, stdout=subprocess.DEVNULL, check=True
        )
    theirs = [
        Scores(
            confusion_matrix(np.concatenate(truth), np.load(folder / name), classes), [''] * classes
        ).miou
        for name in ('as_trained.npy', 'fresh_statistics.npy')
    ]
    mine = json.loads((folder / 'run' / 'scores.json').read_text())['miou']
    return [
        kind.__name__,
        *(f'{100 * miou:.1f}' for miou in (mine, *theirs)),
        (folder / 'steps').read_text(),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True)
    parser.add_argument('--peer-python', required=True)
    parser.add_argument(
        '--work-dir', type=Path, default=Path('work_dirs/recipe'), help='a new folder'
    )
    parser.add_argument('--seconds', type=float, default=600)
    args = parser.parse_args()
    header = ['Data', 'Our mIoU', 'Open3D-ML', 'With fresh batch statistics', 'Its steps']
    print_table('recipe', chain([header], (compare(kind, args) for kind in (vehicle, airborne))))


if __name__ == '__main__':
    main()
