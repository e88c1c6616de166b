"""A model's IoU on the held-out airborne tiles, over the points whose true class is known."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import print_table

import cfsa_seg
from cfsa_seg.classes import class_indices
from cfsa_seg.io import Cloud, find_clouds, open_cloud
from cfsa_seg.report.scores import Scores, confusion_matrix
from cfsa_seg.synthetic import corridor

NAMES = ['ground', 'vegetation', 'building', 'wire', 'tower', 'other']
CLASSES = {2: 0, 3: 1, 4: 1, 5: 1, 6: 2, 14: 3, 15: 4}  # Code 1 may be anything, so is not known.


def row(name: str, model: object, clouds: list[Cloud], thinning: int = 1) -> list:
    truth, predicted = [], []
    for cloud in clouds:
        kept = np.random.default_rng(0).random(len(cloud.xyz)) < 1 / thinning
        truth.append(class_indices(cloud.labels[kept], CLASSES, len(NAMES)))
        predicted.append(class_indices(model.predict(cloud.xyz[kept]), CLASSES, 5))
    scores = Scores(
        confusion_matrix(np.concatenate(truth), np.concatenate(predicted), len(NAMES)), NAMES
    )
    cells = [
        f'{100 * iou:.1f}' if points else '' for iou, points in zip(scores.iou[:5], scores.points)
    ]
    lineless = [p for t, p in zip(truth, predicted) if not np.isin(t, (3, 4)).any()]
    return [
        name,
        *cells,
        f'{np.isin(np.concatenate(lineless), (3, 4)).mean():.3%}' if lineless else '',
    ]


def rows(data: Path, model: object) -> Iterator[list]:
    yield ['Tiles', *NAMES[:5], 'Called wire or tower where there is none']
    paths = find_clouds(sorted(data.glob('*/val')))
    clouds = [open_cloud(path).read() for path in paths]
    yield row('**All**', model, clouds)
    for path, cloud in zip(paths, clouds):
        yield row(f'`{path.parts[-3]}/{path.stem}`', model, [cloud])
    for thinning in (4, 16):
        yield row(f'All, thinned to 1/{thinning}', model, clouds, thinning)
    for density in (1, 100):
        scenes = [corridor(seed, (120, 60), density) for seed in range(1000, 1005)]
        yield row(f'Generated, {density} a m²', model, scenes)


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True)
    parser.add_argument('--model', type=Path, help='default: the shipped model')
    args = parser.parse_args()
    print_table('airborne scores', rows(args.data, cfsa_seg.load(args.model)))
