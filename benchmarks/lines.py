"""Score `cfsa-seg lines` on generated corridors, with their true labels or through `predict`.

python benchmarks/lines.py --work DIR [--model airborne] [--faults]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from lines_corridors import make_corridor
from lines_scoring import Score, Scorer

import cfsa_seg
from cfsa_seg.records import fingerprint

FIRST_UNSEEN = 910_000  # The method was tuned on 5000 to 5039, and 900,000 to 900,299.
FEW_POINTS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--work', type=Path, required=True, help='a folder to keep clouds in')
    parser.add_argument('--model', help="a model file, or 'airborne' (default: the true labels)")
    parser.add_argument('--first', type=int, default=FIRST_UNSEEN, help='the first seed')
    parser.add_argument('--count', type=int, default=50)
    parser.add_argument('--faults', action='store_true', help='describe each miss')
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)

    score, predicting, inspecting = Score(), 0.0, 0.0
    for seed in range(args.first, args.first + args.count):
        corridor = make_corridor(seed, args.work)
        path = corridor.path
        if args.model:
            path, seconds = predicted(path, args.model)
            predicting += seconds
        start = time.process_time()
        findings = cfsa_seg.lines(path, args.work / 'inspection', quiet=True)
        inspecting += time.process_time() - start
        Scorer(corridor, findings, score).run()
    if args.faults:
        print(*score.faults, sep='\n')
    print(table(score))
    print(f'Processor seconds: lines {inspecting:.0f}, predict {predicting:.0f}')


def predicted(path: Path, name: str) -> tuple[Path, float]:
    """A model's labels, kept for the next run, and the processor time that they took."""
    model = cfsa_seg.AIRBORNE_MODEL if name == 'airborne' else Path(name)
    output = path.parent / fingerprint([model], folder=path.parent)[:8] / path.name
    timing = output.with_suffix('.seconds')
    if not timing.exists():
        loaded = cfsa_seg.load(model, 'cpu')
        start = time.process_time()
        loaded.predict(path, output)
        timing.write_text(str(time.process_time() - start))
    return output, float(timing.read_text())


def table(score: Score) -> str:
    has_points = np.array(score.wire_points) >= FEW_POINTS
    false_rows = score.rows_right.count(False)
    rows = {
        'Towers found within 1 m': _share(score.towers_found),
        'Listed towers that are right': _share(score.towers_right),
        'Wires found': _share(score.wires_found),
        f'... of those with {FEW_POINTS} points or more': _share(
            np.array(score.wires_found)[has_points]
        ),
        'Listed wires that are right': _share(score.wires_right),
        'Conductor or shield wire told rightly': _share(score.kinds_right),
        'Sag error, 95th percentile': _percentile(score.sag_errors),
        'Clearance error, 95th percentile': _percentile(score.clearance_errors),
        'Objects found': _share(score.objects_found),
        '... or in a place listed as unchecked': _share(score.objects_flagged),
        '... with a row of their own': _share(score.objects_own_row),
        'False objects in 10 km': f'{10 * false_rows / score.kilometres:.1f} '
        f'({false_rows} of {len(score.rows_right):,} rows, in {score.kilometres:.1f} km)',
        'Unchecked places in 1 km': f'{score.unchecked / score.kilometres:.1f}',
    }
    return '\n'.join(f'| {name} | {value} |' for name, value in rows.items())


def _share(passed: list[bool] | np.ndarray) -> str:
    return f'{np.mean(passed):.1%} ({np.sum(passed):,} of {len(passed):,})'


def _percentile(errors: list[float]) -> str:
    return f'{np.percentile(errors, 95):.3f} m (of {len(errors):,})'


if __name__ == '__main__':
    main()
