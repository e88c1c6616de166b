"""Train on generated rooms, and label a generated corridor with the shipped model."""

import argparse
from pathlib import Path

from .options import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '-o', '--output', type=Path, default=Path('work_dirs/demo'), help='default: work_dirs/demo'
    )
    parser.add_argument(
        '--seconds', type=positive(float), default=45, help='of training (default: 45)'
    )


def run(args: argparse.Namespace) -> int:
    from .. import asprs, load
    from ..files import scratch_folder
    from ..io import write_las
    from ..report.pictures import draw_cloud, draw_comparison
    from ..synthetic import S3DIS_NAMES, corridor, room
    from . import main

    names = dict(enumerate(S3DIS_NAMES))
    with scratch_folder(args.output) as folder:
        for seed in range(25):
            write_las(folder / ('train' if seed else 'val') / f'room_{seed}.las', room(seed))
        command = ['train', folder / 'train', '--val', folder / 'val', '-o', folder / 'run']
        command += [
            '--time',
            f'{args.seconds}s',
            *(f'--name={i}={name}' for i, name in names.items()),
        ]
        if failure := main(list(map(str, command))):
            return failure
        model = (folder / 'run' / 'model.safetensors').replace(args.output / 'model.safetensors')
    unseen = room(0)
    assert unseen.labels is not None
    predicted = load(model).predict(unseen.xyz, fields=unseen.fields)
    draw_comparison(args.output / 'room.png', unseen.xyz, unseen.labels, predicted, names)
    print(f'These scores are for a generated room. See {args.output / "room.png"} and {model}')
    xyz = corridor(1003, (400, 90), 8, 1, 'village').xyz  # A seed that its training did not use.
    title = 'A generated corridor, labelled by the shipped model'
    draw_cloud(args.output / 'corridor.png', xyz, load().predict(xyz), asprs.NAMES, title)
    print(f'{title}: {args.output / "corridor.png"}')
    return 0
