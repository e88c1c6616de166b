"""Train and test on each S3DIS area in turn, and score the sum of the six confusion matrices.

A rerun resumes the unfinished fold. Further arguments go to both train.py and test.py.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from cfsa_seg.cli import exit_code_of
from cfsa_seg.outputs import Guard
from cfsa_seg.report.scores import Scores


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('config', type=Path)
    parser.add_argument('--work-dir', type=Path, help='default: work_dirs/CONFIG_six_fold')
    parser.add_argument('--ranks', type=int, default=1, help='GPUs or processes for each fold')
    args, rest = parser.parse_known_args()
    root = args.work_dir or Path('work_dirs', f'{args.config.stem}_six_fold')
    guard = Guard(overwrite='--overwrite' in rest)
    guard.check([root / 'scores.json'])
    tools, folds = Path(__file__).parent, []
    launch = (
        [sys.executable]
        if args.ranks == 1
        else ['bash', tools / 'launch.sh', 'torchrun', str(args.ranks)]
    )

    def run(area: int, script: str, *arguments: object) -> None:
        env = {**os.environ, 'S3DIS_TEST_AREA': str(area), 'PYTHON': sys.executable}
        command = [*launch, tools / script if args.ranks == 1 else script, args.config, *arguments]
        if code := subprocess.call([*command, '--work-dir', root / f'area_{area}', *rest], env=env):
            sys.exit(code)

    for area in range(1, 7):
        run(area, 'train.py', '--resume')
        run(area, 'test.py', (root / f'area_{area}' / 'last_checkpoint').read_text())
        folds.append(json.loads((root / f'area_{area}' / 'scores.json').read_text()))
    names = [row['name'] for row in folds[0]['classes']]
    scores = Scores(np.sum([fold['matrix'] for fold in folds], 0), names)
    with guard.writing(root / 'scores.json') as draft:
        draft.write_text(json.dumps(scores.as_dict()))
    print(scores.table())
    return 0


if __name__ == '__main__':
    sys.exit(exit_code_of(main))
