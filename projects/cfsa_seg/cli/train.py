"""Train a model on labelled point clouds.

It finds the class codes, the fields and a fitting grid from the data, and leaves
RUN_DIR/model.safetensors. The same command again resumes a run that was stopped.

  cfsa-seg train labelled/ --val held_out/ -o run --time 20m --merge 3,4,5 --ignore 0,7
"""

from __future__ import annotations

import argparse
import json
import re
from collections import Counter
from pathlib import Path

from .. import AIRBORNE_MODEL
from ..errors import InputError
from .options import (
    add_class_options,
    add_read_options,
    class_map,
    code_list,
    positive,
    read_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'inputs', nargs='+', type=Path, metavar='TRAIN_DIR', help='folders or files'
    )
    parser.add_argument('-o', '--output', type=Path, required=True, metavar='RUN_DIR')
    parser.add_argument(
        '--val', nargs='+', type=Path, default=[], metavar='DIR', help='score these at the end'
    )
    parser.add_argument(
        '--time',
        type=_seconds,
        metavar='20m',
        help='how long to train: 90s, 20m, 2h (default: 20m)',
    )
    parser.add_argument('--steps', type=positive(int), help='train for this many steps instead')
    parser.add_argument(
        '--init',
        type=lambda text: AIRBORNE_MODEL if text == 'airborne' else Path(text),
        metavar='MODEL',
        help="start from this model, or from the shipped one with 'airborne'; classes may differ",
    )
    parser.add_argument('--grid', type=positive(float), help='the voxel size in metres')
    parser.add_argument(
        '--fields',
        metavar='NAMES',
        help='such as intensity,red,green,blue, or none (default: those that every file has)',
    )
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument(
        '--either', type=_either, action='append', default=[], metavar='[PATH:]1=1,15',
        help='below PATH, points with this code may truly be any of these; can be repeated',
    )  # fmt: skip
    add_class_options(parser)
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from ..inference.model_file import load_model
    from ..io import find_clouds, open_cloud
    from ..report.scores import Scores
    from ..scenes.points import require_fields
    from ..scenes.profile import fitting_grid, profile

    start = args.init and load_model(args.init)[0]
    train_paths = find_clouds(args.inputs)
    paths = train_paths + (find_clouds(args.val) if args.val else [])
    bar = tqdm(paths, 'reading', unit='file', leave=False, disable=None)
    profiles = [profile(open_cloud(path, read_options(args))) for path in bar]
    training = profiles[: len(train_paths)]

    fields = [name for name in profiles[0].fields if all(name in p.fields for p in profiles)]
    if args.fields:
        fields = [] if args.fields == 'none' else args.fields.lower().split(',')
    if start and args.fields and fields != start.fields:
        raise InputError(f'{args.init}: takes the fields {start.fields}, not {fields}')
    fields = start.fields if start else fields
    for path, found in zip(paths, profiles):
        require_fields(path, found.fields, fields)
    grid = args.grid or (start.grid if start else fitting_grid(training))
    counts: Counter = sum((p.codes for p in training), Counter())
    classes = class_map(args, [*counts, *(code for _, _, codes in args.either for code in codes)])
    if not 2 <= len(classes.codes) <= 255:
        raise InputError(
            f'{args.inputs[0]}: training needs 2 to 255 classes, not {len(classes.codes)}'
        )

    print(f'{len(train_paths)} files; grid {grid:g} m; fields: {", ".join(["xyz", *fields])}')
    for index, (code, name) in enumerate(zip(classes.codes, classes.names)):
        points = sum(counts[old] for old, new in classes.mapping.items() if new == index)
        print(f'{code:>5}  {name:<24}{points:>14,} points', flush=True)

    from ..plugin.folder_run import folder_config, train_to_model

    config = folder_config(
        args.output,
        args.inputs,
        args.val,
        classes,
        args.either,
        fields,
        grid,
        read_options(args),
        args.init,
    )
    config.randomness = {'seed': args.seed}
    train_to_model(config, args.time or (None if args.steps else 1200), args.steps)
    if args.val:
        matrix = json.loads((args.output / 'scores.json').read_text())['matrix']
        print(Scores(matrix, classes.names).table())
    print(f'Wrote {args.output / "model.safetensors"}')
    return 0


def _seconds(text: str) -> float:
    match = re.fullmatch(r'(\d+\.?\d*) ?(s|m|min|h)', text.lower())
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f'expected a time like 90s, 20m or 2h, not {text!r}')
    return float(match[1]) * {'s': 1, 'm': 60, 'h': 3600}[match[2][0]]


def _either(text: str) -> tuple[Path | None, int, list[int]]:
    match = re.fullmatch(r'(?:(.+):)?(\d+)=([\d,]+)', text)
    if not match:
        raise argparse.ArgumentTypeError(f'expected something like tiles/old:1=1,15, not {text!r}')
    return Path(match[1]) if match[1] else None, int(match[2]), code_list(match[3])
