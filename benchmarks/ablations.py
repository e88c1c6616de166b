"""The papers' modules on real scans, over three seeds, at equal steps and at equal time.

Each finished run is added to the `--record`, and a rerun skips those that are there. Several
processes can share a record, each with its own `--samples` or `--seeds`.
"""

import argparse
import csv
import statistics
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from harness import print_table

from cfsa_seg.process import tune_process

COLUMNS = ('sample', 'variant', 'budget', 'seed', 'miou', 'steps', 'seconds')


def recorded(path: Path, sample: str, variant: str, budget: str) -> dict[int, float]:
    """The mIoU of each seed."""
    with path.open(newline='') as file:
        runs = list(csv.DictReader(file, COLUMNS))
    wanted = {'sample': sample, 'variant': variant, 'budget': budget}
    return {int(run['seed']): float(run['miou']) for run in runs if wanted.items() <= run.items()}


def table(args: argparse.Namespace) -> Iterator[list[str]]:
    columns = list(product(args.samples, args.budgets))
    yield ['Network', *(f'{sample}, {budget}' for sample, budget in columns)]
    for variant in args.only:
        scores = [recorded(args.record, s, variant, budget).values() for s, budget in columns]
        yield [variant, *map(_with_spread, map(list, scores))]


def _with_spread(scores: list[float]) -> str:
    spread = f' ± {statistics.stdev(scores):.1f}' if len(scores) > 1 else ''
    return f'{statistics.mean(scores):.1f}{spread}'


def main() -> None:
    tune_process()
    from ablation_parts import VARIANTS
    from ablation_runs import SAMPLES, train_and_score

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True)
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/ablations'))
    parser.add_argument('--record', type=Path, default=Path('work_dirs/ablations/runs.csv'))
    parser.add_argument('--budgets', nargs='+', default=['1000 steps', '240 s'])
    parser.add_argument('--samples', nargs='+', choices=SAMPLES, default=list(SAMPLES))
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2])
    parser.add_argument('--only', nargs='+', choices=VARIANTS, default=list(VARIANTS))
    args = parser.parse_args()
    args.record.parent.mkdir(parents=True, exist_ok=True)
    args.record.touch()
    for seed, sample, budget, variant in product(args.seeds, args.samples, args.budgets, args.only):
        if seed in recorded(args.record, sample, variant, budget):
            continue
        folders = args.data.resolve(), args.work_dir.resolve()
        result = train_and_score(*folders, sample, VARIANTS[variant], budget, seed)
        with args.record.open('a', newline='') as file:
            csv.writer(file).writerow([sample, variant, budget, seed, *result.values()])
    print_table('mIoU, mean ± standard deviation', table(args))


if __name__ == '__main__':
    main()
