"""Adapt an airborne model to a real patch, and score it there and elsewhere, before and after.

The western 60% of the patch is trained on, and the rest is held out. The other places are a square
of each of some held-out files. `cfsa_seg.airborne.scoring` states the rules.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from airborne_samples import Sample, load
from harness import print_table

import cfsa_seg
from cfsa_seg.airborne import labels as lb
from cfsa_seg.airborne.sources import SOURCES
from cfsa_seg.io import write_las

ELSEWHERE = (
    'bat', 'st_barth_100m', 'ahn3_cropped_2', 'ahn_2397_9705', '12AN2_20',
    'france_alsace_forest_edge', 'usa_arizona_williams', 'usa_mountain_lake',
)  # fmt: skip
SHOWN = (lb.GROUND, lb.VEGETATION, lb.BUILDING, lb.WATER, lb.BRIDGE, lb.WIRE, lb.TOWER)
TRAINED_SHARE = 0.6
SQUARE_POINTS = 80_000


def overlaps(model: Path, samples: dict[str, Sample]) -> dict[str, np.ndarray]:
    predict = cfsa_seg.load(model).predict
    return {
        name: sample.truth.overlaps(predict(sample.cloud.xyz, fields=sample.cloud.fields))
        for name, sample in samples.items()
    }


def rows(before: dict, after: dict, places: list[str]) -> Iterator[list[str]]:
    def row(title: str, names: list[str]) -> list[str]:
        old, new = (sum(results[name] for name in names) for results in (before, after))
        cells = [
            f'{100 * old[0, i] / old[1, i]:.1f} → {100 * new[0, i] / new[1, i]:.1f}'
            if old[1, i]
            else ''
            for i in SHOWN
        ]
        return [title, *cells]

    yield ['Place', *(lb.NAMES[index] for index in SHOWN)]
    yield row("**The patch's held-out part**", ['patch'])
    yield row('**Elsewhere** (target: at most 3 lost)', places)
    yield from (row(f'`{name}`', [name]) for name in places)


def main() -> None:
    sources = {source.name: source for source in SOURCES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='see docs/sample-data.md')
    parser.add_argument('--model', type=Path, default=cfsa_seg.AIRBORNE_MODEL)
    parser.add_argument('--patch', choices=sources, default='usa_north_california', metavar='NAME')
    parser.add_argument('--steps', type=int, default=150)
    parser.add_argument('--work', type=Path, default=Path('work_dirs/airborne_scores'))
    args = parser.parse_args()

    places = [name for name in ELSEWHERE if name != args.patch]
    samples = {
        name: load(args.data, sources[name], args.work).window(SQUARE_POINTS) for name in places
    }
    patch = load(args.data, sources[args.patch], args.work).window(5 * SQUARE_POINTS)
    eastings = patch.cloud.xyz[:, 0]
    is_trained = eastings < np.quantile(eastings, TRAINED_SHARE)
    samples['patch'] = patch.part(~is_trained)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, 'patch.las')
        write_las(file, patch.part(is_trained).cloud)
        trained = cfsa_seg.train(file, Path(folder, 'run'), init=args.model, steps=args.steps)
        before, after = (overlaps(model, samples) for model in (args.model, trained.model))
    print_table(f'IoU before and after adapting to `{args.patch}`', rows(before, after, places))


if __name__ == '__main__':
    main()
