"""Build the airborne model that ships in the package. docs/sample-data.md describes DATA.

The same command again resumes a build that was stopped.
"""

import argparse
import sys
from pathlib import Path

from cfsa_seg.cli import exit_code_of
from cfsa_seg.process import tune_process

CONFIG = Path(__file__).parents[1] / 'configs' / 'airborne.py'


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='the folder with ign/, ahn3/, corridor/ and world/')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/airborne'))
    parser.add_argument('--cfg-options', nargs='+', default=[], help='as for tools/train.py')
    args = parser.parse_args()
    tune_process()
    from cfsa_seg import airborne, cli
    from cfsa_seg.plugin import scripts

    prepared, run = args.work_dir / 'data', args.work_dir / 'run'
    airborne.prepare(args.data, prepared)
    options = [f'train_dataloader.dataset.data_root={prepared}', *args.cfg_options]
    scripts.train([str(CONFIG), '--work-dir', str(run), '--resume', '--cfg-options', *options])
    checkpoint = (run / 'last_checkpoint').read_text()
    return cli.main(['export', checkpoint, '-o', str(args.work_dir / 'airborne.safetensors')])


if __name__ == '__main__':
    sys.exit(exit_code_of(main))
