"""Train on generated rooms, and label a generated corridor with the shipped model."""

import argparse
import shutil
from pathlib import Path

from .options import add_overwrite_option, positive

_UNSEEN_ROOM = 0
_CORRIDOR_TITLE = 'A generated corridor, labelled by the shipped model'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '-o', '--output', type=Path, default=Path('work_dirs/demo'), help='default: work_dirs/demo'
    )
    parser.add_argument(
        '--seconds', type=positive(float), default=45, help='of training (default: 45)'
    )
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    from ..extras import require_openmmlab
    from ..files import scratch_folder
    from ..outputs import Guard

    require_openmmlab()
    model, room_picture, corridor_picture = (
        args.output / name for name in ('model.safetensors', 'room.png', 'corridor.png')
    )
    guard = Guard(overwrite=args.overwrite)
    guard.check([model, room_picture, corridor_picture])
    with scratch_folder(args.output) as folder:
        trained = _train_on_rooms(folder, args.seconds)
        with guard.writing(model) as draft:
            shutil.copyfile(trained, draft)
    with guard.writing(room_picture) as draft:
        _draw_room(draft, model)
    print(f'These scores are for a generated room. See {room_picture} and {model}')
    with guard.writing(corridor_picture) as draft:
        _draw_corridor(draft)
    print(f'{_CORRIDOR_TITLE}: {corridor_picture}')
    return 0


def _train_on_rooms(folder: Path, seconds: float) -> Path:
    from .. import train
    from ..io import write_las
    from ..synthetic import S3DIS_NAMES, room

    for seed in range(25):
        split = 'val' if seed == _UNSEEN_ROOM else 'train'
        write_las(folder / split / f'room_{seed}.las', room(seed))
    run, names = folder / 'run', dict(enumerate(S3DIS_NAMES))
    train([folder / 'train'], run, val=[folder / 'val'], seconds=seconds, names=names)
    return run / 'model.safetensors'


def _draw_room(picture: Path, model: Path) -> None:
    from .. import load
    from ..report.pictures import draw_comparison
    from ..synthetic import S3DIS_NAMES, room

    unseen = room(_UNSEEN_ROOM)
    assert unseen.labels is not None
    predicted = load(model).predict(unseen.xyz, fields=unseen.fields)
    draw_comparison(picture, unseen.xyz, unseen.labels, predicted, dict(enumerate(S3DIS_NAMES)))


def _draw_corridor(picture: Path) -> None:
    from .. import asprs, load
    from ..report.pictures import draw_cloud
    from ..synthetic import corridor

    xyz = corridor(1003, (400, 90), 8, 1, 'village').xyz  # A seed that its training did not use.
    draw_cloud(picture, xyz, load().predict(xyz), asprs.NAMES, _CORRIDOR_TITLE)
