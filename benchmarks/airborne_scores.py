"""Score an airborne model on the held-out files and on hard terrain.

`cfsa_seg.airborne.scoring` states the rules. Only one row leaves out the parts whose labels are
wrong, and `--pictures` draws those too. The model is given coordinates, and returns where the file
has them; PDAL's SMRF is given the same. Files are thinned point by point, at random. `--quick`
scores one square of each file, around a rare class, and only generated terrain, so its figures
compare models with each other and not with the targets.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from airborne_pictures import draw_worst
from airborne_samples import THINNED, Sample, load, named_trials, smrf
from harness import print_table

import cfsa_seg
from cfsa_seg.airborne import labels as lb
from cfsa_seg.airborne.scoring import CONFIDENT
from cfsa_seg.airborne.sources import VALIDATION
from cfsa_seg.airborne.trials import TRIALS
from cfsa_seg.io import Cloud

TARGETS = {
    lb.GROUND: 97, lb.VEGETATION: 90, lb.BUILDING: 92, lb.WATER: 70,
    lb.BRIDGE: 50, lb.WIRE: 99, lb.TOWER: 90,
}  # fmt: skip
MOVE = (1013.37, -507.71, 103.19)  # Metres: no multiple of any grid.


@dataclass
class Result:
    """What the model and SMRF make of one sample."""

    sample: Sample
    codes: np.ndarray
    confidence: np.ndarray
    smrf: np.ndarray

    def part(self, rows: np.ndarray) -> 'Result':
        columns = (self.codes, self.confidence, self.smrf)
        return Result(self.sample.part(rows), *(column[rows] for column in columns))

    def ground_errors(self) -> np.ndarray:
        """Counts: our missed and false ground, SMRF's errors, and all points."""
        missed, false = self.sample.truth.ground_errors(self.codes)
        theirs = np.sum(self.sample.truth.ground_errors(self.smrf))
        return np.array([missed.sum(), false.sum(), theirs, len(missed)])


class Benchmark:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.model = cfsa_seg.load(args.model, args.device)
        self.dense: dict[str, Result] = {}
        self.sparse: dict[str, Result] = {}
        for source in VALIDATION:
            sample = load(args.data, source, args.work)
            thinned = sample.thinned()
            if args.quick:
                sample, thinned = sample.window(45_000), thinned.window(15_000)
            self.dense[source.name] = self.run(sample, source.name)
            self.sparse[source.name] = self.run(thinned, f'{source.name}_thinned')

    def predict(self, cloud: Cloud) -> tuple[np.ndarray, np.ndarray]:
        return self.model.predict(cloud.xyz, fields=cloud.fields, confidence=True)

    def draw(self, name: str, *columns: np.ndarray) -> None:
        if self.args.pictures:
            draw_worst(self.args.pictures / f'{name}.png', *columns)

    def run(self, sample: Sample, name: str) -> Result:
        codes, confidence = self.predict(sample.cloud)
        truth = sample.truth
        classes = truth.classes(codes)
        self.draw(name, sample.cloud.xyz, truth.labels, classes, truth.rules_out(classes))
        return Result(sample, codes, confidence, smrf(sample.cloud, self.args.work, self.args.pdal))

    def without_wrong_labels(self) -> Iterator[Result]:
        for name, result in self.dense.items():
            sample, wrong = result.sample, result.sample.wrongly_labelled()
            if wrong.any():
                classes = sample.truth.classes(result.codes)
                self.draw(f'{name}_labels', sample.cloud.xyz, sample.truth.labels, classes, wrong)
            yield result.part(~wrong)

    def classes(self) -> Iterator[list[str]]:
        def row(name: str, results: list[Result]) -> list[str]:
            hits, union = sum(each.sample.truth.overlaps(each.codes) for each in results)
            lines = [each.sample.truth.false_lines(each.codes) for each in results]
            sure = [r.sample.truth.confident_rights(r.codes, r.confidence) for r in results]
            return [
                name,
                *(f'{100 * hits[i] / union[i]:.1f}' if union[i] else '' for i in TARGETS),
                share(lines, decimals=3),
                share([each.confidence > CONFIDENT for each in results]),
                share(sure),
            ]

        names = [lb.NAMES[index] for index in TARGETS]
        yield ['File', *names, 'False wire or tower', f'Confidence over {CONFIDENT}', 'Those right']
        yield ['Target', *map(str, TARGETS.values()), '0.020%', '', '']
        yield row('**All**', list(self.dense.values()))
        if not self.args.quick:
            yield row('All, less the wrong labels', list(self.without_wrong_labels()))
        yield row(f'All at {THINNED} a m²', list(self.sparse.values()))
        for name, result in self.dense.items():
            yield row(f'`{name}`', [result])

    def ground(self) -> Iterator[list[str]]:
        def cells(counts: np.ndarray) -> list[str]:
            missed, false, theirs = 100 * counts[:3] / counts[3]
            ours = f'{missed + false:.2f} ({missed:.2f} + {false:.2f})'
            return [ours + (' **worse**' if missed + false > theirs else ''), f'{theirs:.2f}']

        yield ['File', 'Ours (missed + false)', 'SMRF', f'Ours at {THINNED} a m²', 'SMRF']
        dense, sparse = (
            np.array([result.ground_errors() for result in results.values()])
            for results in (self.dense, self.sparse)
        )
        yield ['**All** (target: half of SMRF)', *cells(dense.sum(0)), *cells(sparse.sum(0))]
        # One huge roof can decide the pooled figure, so each file is also given an equal say.
        yield [
            'Mean of the files',
            *chain(*(cells((c / c[:, 3:]).sum(0)) for c in (dense, sparse))),
        ]
        for name, as_is, thinned in zip(self.dense, dense, sparse):
            yield [f'`{name}`', *cells(as_is), *cells(thinned)]

    def terrain(self) -> Iterator[list[str]]:
        yield ['Scene', 'Right (target: 97%, and 95% of noise)']
        generated = ((name, make()) for name, make in TRIALS.items())
        named = () if self.args.quick else named_trials(self.args.data)
        for name, trial in chain(generated, named):
            codes, _ = self.predict(trial.cloud)
            cells = [
                f'{label} {right:.1%}' + (' **missed**' if right < target else '')
                for label, (right, target) in trial.results(codes).items()
            ]
            labels, classes = trial.cloud.labels, lb.classes_of(codes)
            wrong = lb.is_any(labels, *trial.judged) & (classes != labels)
            self.draw(Path(name).stem.replace(' ', '_'), trial.cloud.xyz, labels, classes, wrong)
            yield [name, ', '.join(cells)]

    def moved(self) -> Iterator[list[str]]:
        yield ['File', 'Codes that change (target: under 1.5%)']
        changes = []
        for name, result in list(self.dense.items())[:: 5 if self.args.quick else 1]:
            cloud = result.sample.cloud
            codes, _ = self.predict(Cloud(cloud.xyz + MOVE, cloud.fields, None))
            changes.append(codes != result.codes)
            yield [f'`{name}`', share(changes[-1:])]
        yield ['**All**', share(changes)]


def share(flags: list[np.ndarray], decimals: int = 1) -> str:
    joined = np.concatenate(flags)
    return f'{joined.mean():.{decimals}%}' if len(joined) else ''


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='see docs/sample-data.md')
    parser.add_argument('--model', type=Path, help='default: the shipped model')
    parser.add_argument('--device', help='default: a GPU if there is one')
    parser.add_argument('--work', type=Path, default=Path('work_dirs/airborne_scores'))
    parser.add_argument('--pdal', default='pdal', help='the program; not run once it is cached')
    parser.add_argument('--quick', action='store_true', help='score a square of each file')
    parser.add_argument('--pictures', type=Path, help='a folder for pictures of the worst errors')
    benchmark = Benchmark(parser.parse_args())
    print_table('IoU on the held-out files', benchmark.classes())
    print_table('Ground errors, in % of all points', benchmark.ground())
    print_table('Terrain', benchmark.terrain())
    print_table('Moving the cloud', benchmark.moved())


if __name__ == '__main__':
    main()
