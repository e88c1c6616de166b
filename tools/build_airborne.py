"""Build the airborne model that ships in the package. docs/sample-data.md describes DATA.

The same command again resumes a build that was stopped.
"""

import argparse
import sys
from pathlib import Path

from cfsa_seg.cli import exit_code_of
from cfsa_seg.process import tune_process

CONFIG = Path(__file__).parents[1] / 'configs' / 'airborne.py'
# Added to the logits. Training's `emphasis` makes towers seem commoner than they are, and water
# rarer. The sizes were chosen on the validation files.
SHIFTS = {'water': 1.0, 'tower': -2.0}


def shift_logits(path: Path) -> None:
    from cfsa_seg.model import load_model, save_model

    spec, network = load_model(path)
    weights = network.state_dict()
    for name, shift in SHIFTS.items():
        weights['decode_head.decoder.classifier.bias'][spec.names.index(name)] += shift
    save_model(path, spec, weights)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='the folder with ign/, ahn3/, corridor/ and world/')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/airborne'))
    parser.add_argument('--cfg-options', nargs='+', default=[], help='as for tools/train.py')
    args = parser.parse_args()
    tune_process()
    from cfsa_seg import airborne
    from cfsa_seg.model import export
    from cfsa_seg.outputs import Guard
    from cfsa_seg.plugin import scripts

    prepared, run = args.work_dir / 'data', args.work_dir / 'run'
    airborne.prepare(args.data, prepared)
    options = [f'train_dataloader.dataset.data_root={prepared}', *args.cfg_options]
    scripts.train([str(CONFIG), '--work-dir', str(run), '--resume', '--cfg-options', *options])
    output = args.work_dir / 'airborne.safetensors'
    with Guard().writing(output) as draft:
        export(Path((run / 'last_checkpoint').read_text()), draft)
        shift_logits(draft)
    print(f'Wrote {output}')
    return 0


if __name__ == '__main__':
    sys.exit(exit_code_of(main))
