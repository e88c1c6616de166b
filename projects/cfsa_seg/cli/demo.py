"""Train on generated rooms, score another, and draw it. Takes about a minute."""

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
    from .. import load
    from ..files import scratch_folder
    from ..io import write_las
    from ..report.pictures import draw_comparison
    from ..synthetic import S3DIS_NAMES, room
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
    return 0
