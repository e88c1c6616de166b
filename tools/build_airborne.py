"""Build the airborne model that ships in the package. docs/sample-data.md describes DATA.

The same command again resumes a build that was stopped.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from cfsa_seg import cli
from cfsa_seg.asprs import BUILDING, GROUND, HIGH_VEGETATION, TOWER, WIRE
from cfsa_seg.process import tune_process

OTHER, VEGETATION = 1, HIGH_VEGETATION


def generate(folder: Path, seeds: range, *options: str) -> None:
    if not (folder / f'generated_{seeds[-1]:04}.laz').exists():
        counted = [f'--seed={seeds[0]}', f'--count={len(seeds)}']
        if failure := cli.main(['generate', '-o', str(folder), *counted, *options]):
            raise SystemExit(failure)


def train(
    run: Path, data: Path, generated: list[Path], init: Path | None, steps: int, lr: float
) -> Path:
    from cfsa_seg.classes import ClassMap
    from cfsa_seg.io import ReadOptions
    from cfsa_seg.plugin.folder_run import folder_config, train_to_model

    ign, ahn, corridor = (data / source / 'train' for source in ('ign', 'ahn3', 'corridor'))
    classes = ClassMap.build(
        [OTHER, GROUND, VEGETATION, BUILDING, WIRE, TOWER],
        merge=[[VEGETATION, 3, 4], [OTHER, 7, 65]],
        names={OTHER: 'other'},
    )
    either = [
        *((source, OTHER, [OTHER, VEGETATION]) for source in (ign, ahn)),
        # The terms of the corridor's tower labels are not stated, so they must teach nothing:
        # both codes become one label.
        *((corridor, code, [OTHER, VEGETATION, BUILDING, TOWER]) for code in (OTHER, TOWER)),
        *((None, code, [GROUND, OTHER]) for code in (9, 17, 26)),  # Water and bridges.
    ]
    folders = [ign, ahn, corridor, *generated]
    config = folder_config(run, folders, [], classes, either, [], 0.3, ReadOptions(), init)
    config.randomness = {'seed': 1 if init else 0}
    if not init:
        channels = config.model.decode_head.in_channels
        config.model.neck = {'type': 'HFF', 'in_channels': channels, 'levels': [3, 4, 5]}
        config.model.decode_head.in_channels = [*channels[:-1], channels[-1] + 128]
    config.optim_wrapper.optimizer.lr = lr
    config.model.test_cfg.crop_points = 20480
    config.train_dataloader.dataset.pipeline[0].update(crop_points=20480, thinning=10)
    config.train_dataloader.dataset.update(balance=0.6, weights=[[str(ign), 6], [str(ahn), 6]])
    train_to_model(config, None, steps)
    return run / 'model.safetensors'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='the folder with ign/, ahn3/ and corridor/')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/airborne'))
    args = parser.parse_args()
    tune_process()
    from cfsa_seg.inference.model_file import load_model, save_model

    varied, dense = args.work_dir / 'generated', args.work_dir / 'dense'
    generate(varied, range(1, 261))
    generate(varied, range(261, 301), '--density=1')
    # Close conductors of a dense survey look like a roof, and the varied scenes have too few.
    generate(dense, range(301, 341), '--density=50')
    generate(dense, range(341, 401), '--density=100')
    model = args.work_dir / 'run' / 'model.safetensors'
    if not model.exists():
        train(model.parent, args.data, [varied], None, 14000, 0.01)
    model = train(args.work_dir / 'tuning', args.data, [varied, dense], model, 4000, 0.003)

    spec, network = load_model(model)
    banded = replace(spec, height_bands=[0.5, 1.5])
    save_model(args.work_dir / 'airborne.safetensors', banded, network.state_dict())


if __name__ == '__main__':
    main()
