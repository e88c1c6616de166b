"""The papers' modules on real airborne tiles, at equal steps, over three seeds.

A rerun skips the runs that are finished.
"""

import argparse
import json
import statistics
from pathlib import Path

from harness import print_table

from cfsa_seg.process import tune_process

RECIPE = Path(__file__).parents[1] / 'configs' / 'recipe_folder.py'
HFF = {'neck': {'_delete_': True, 'type': 'HFF', 'levels': (3, 4, 5)}}
ATTENTIVE = {'backbone.pooling': {'type': 'AttentivePooling'}}
ABSOLUTE = {'backbone.encoding.absolute': True, 'backbone.stem_axes': 'xyz'}
# Changes to the recipe's network. The papers' own, with absolute positions, learn too slowly for
# runs of minutes to tell their modules apart.
VARIANTS = {
    'RandLA-Net baseline': ATTENTIVE,
    'CFSA': {},
    'HFF': ATTENTIVE | HFF,
    'CFSA and HFF': HFF,
    'CFSA, `neighbour` reading': {'backbone.pooling.reading': 'neighbour'},
    'SA-FEE and SA-FSP': {
        'backbone.encoding': {'_delete_': True, 'type': 'SAFEE'},
        'backbone.pooling': {'type': 'SAFSP'},
    },
    'CFSA and HFF, absolute positions': HFF | ABSOLUTE,
}


def score(data: Path, folder: Path, variant: str, seed: int, steps: int) -> dict:
    from mmengine.config import Config

    from cfsa_seg.plugin.scripts import build_runner

    if not (folder / 'scores.json').exists():
        config = Config.fromfile(RECIPE)
        classes = {'classes': ['ground', 'vegetation', 'building'], 'codes': [2, 5, 6]}
        for loader in (config.train_dataloader, config.val_dataloader):
            loader.dataset.update(
                data_root=str(data / 'ign'), metainfo=classes, merged=[(3, 1), (4, 1)]
            )
            loader.num_workers = 0
        # Beside tiles that are 40 times sparser, no variant learns buildings in so few steps.
        dense = [str(path) for path in data.glob('ign/train/*') if 'decimated' not in path.name]
        config.train_dataloader.dataset.update(paths=dense, balance=1.0)
        config.train_dataloader.dataset.pipeline[0].update(
            grid=0.5, crop_points=8192, cache_dir=str(folder.parent / 'cache')
        )
        config.merge_from_dict({
            'work_dir': str(folder), 'log_level': 'ERROR', 'randomness.seed': seed,
            'default_hooks.checkpoint': None,
            'model.decode_head.num_classes': 3,
            'model.test_cfg': {'grid': 0.5, 'crop_points': 8192, 'fields': []},
            'train_cfg.max_epochs': 1, 'train_dataloader.batch_size': 2,
            'train_dataloader.sampler.num_samples': 2 * steps,
            'val_evaluator.out_file': str(folder / 'scores.json'),
            **{f'model.{key}': value for key, value in VARIANTS[variant].items()},
        })  # fmt: skip
        build_runner(config).train()
    return json.loads((folder / 'scores.json').read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True)
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/ablations'))
    parser.add_argument('--steps', type=int, default=300)
    parser.add_argument('--only', nargs='+', choices=VARIANTS, default=list(VARIANTS))
    args = parser.parse_args()
    tune_process()

    def rows():
        yield ['Network', 'mIoU, mean ± standard deviation', 'Seeds 0, 1, 2']
        for variant in args.only:
            number = list(VARIANTS).index(variant)
            folders = [args.work_dir / f'{args.steps}_{number}_{seed}' for seed in range(3)]
            runs = [
                100 * score(args.data.resolve(), folder, variant, seed, args.steps)['miou']
                for seed, folder in enumerate(folders)
            ]
            yield [
                variant,
                f'{statistics.mean(runs):.1f} ± {statistics.stdev(runs):.1f}',
                ', '.join(f'{run:.1f}' for run in runs),
            ]

    print_table('ablations', rows())


if __name__ == '__main__':
    main()
