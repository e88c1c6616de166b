"""Build the airborne model that ships in the package. docs/airborne-model.md describes DATA."""

import argparse
from dataclasses import replace
from pathlib import Path

from cfsa_seg.asprs import BUILDING, GROUND, HIGH_VEGETATION, TOWER, WIRE
from cfsa_seg.process import tune_process

OTHER, VEGETATION = 1, HIGH_VEGETATION
VARIED_SCENES, SPARSE_SCENES = 260, 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='the folder with ign/, ahn3/ and corridor/')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/airborne'))
    parser.add_argument('--steps', type=int, default=14000)
    args = parser.parse_args()

    tune_process()
    from cfsa_seg import cli
    from cfsa_seg.classes import ClassMap
    from cfsa_seg.inference.model_file import load_model, save_model
    from cfsa_seg.io import ReadOptions
    from cfsa_seg.plugin.folder_run import folder_config, train_to_model

    ign, ahn, corridor = (args.data / source / 'train' for source in ('ign', 'ahn3', 'corridor'))
    generated = args.work_dir / 'generated'
    if len(list(generated.glob('*.laz'))) < VARIED_SCENES + SPARSE_SCENES:
        generate = ['generate', '-o', str(generated)]
        cli.main([*generate, f'--count={VARIED_SCENES}'])
        cli.main(
            [*generate, f'--count={SPARSE_SCENES}', '--density=1', f'--seed={VARIED_SCENES + 1}']
        )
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
    run, folders = args.work_dir / 'run', [ign, ahn, corridor, generated]
    config = folder_config(run, folders, [], classes, either, [], 0.3, ReadOptions(), None)
    config.randomness = {'seed': 0}
    channels = config.model.decode_head.in_channels
    config.model.neck = {'type': 'HFF', 'in_channels': channels, 'levels': [3, 4, 5]}
    config.model.decode_head.in_channels = [*channels[:-1], channels[-1] + 128]
    config.model.test_cfg.crop_points = 20480
    config.train_dataloader.dataset.pipeline[0].update(crop_points=20480, thinning=10)
    config.train_dataloader.dataset.update(balance=0.6, weights=[[str(ign), 6], [str(ahn), 6]])
    train_to_model(config, None, args.steps)

    spec, network = load_model(run / 'model.safetensors')
    banded = replace(spec, height_bands=[0.5, 1.5])
    save_model(args.work_dir / 'airborne.safetensors', banded, network.state_dict())


if __name__ == '__main__':
    main()
