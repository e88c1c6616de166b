"""Train a model on labelled point clouds.

It finds the class codes, the fields and a fitting grid from the data, and leaves
RUN_DIR/model.safetensors. The same command again resumes a run that was stopped.

  cfsa-seg train labelled/ --val held_out/ -o run --time 20m --merge 3,4,5 --ignore 7
"""

import argparse
import re
from dataclasses import asdict
from pathlib import Path

from .. import train
from .options import (
    add_class_options,
    add_overwrite_option,
    add_read_options,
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
        metavar='MODEL',
        help="adapt this model, or the shipped one with 'airborne'",
    )
    parser.add_argument(
        '--keep-classes',
        action=argparse.BooleanOptionalAction,
        help="keep the classes of --init and what it knows, or start over with the files' classes "
        '(default: keep them, unless the files mean other things by their codes)',
    )
    parser.add_argument('--grid', type=positive(float), help='the voxel size in metres')
    parser.add_argument(
        '--fields',
        type=_fields,
        metavar='NAMES',
        help='any that the files have, such as intensity,ndvi, or none '
        '(default: the colour, intensity and returns that every file has)',
    )
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument(
        '--either', type=_either, action='append', default=[], metavar='[PATH:]1=1,15',
        help='below PATH, points with this code may truly be any of these; can be repeated',
    )  # fmt: skip
    add_class_options(parser)
    add_read_options(parser)
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    train(
        args.inputs,
        args.output,
        val=args.val,
        seconds=args.time,
        steps=args.steps,
        init=args.init,
        keep_classes=args.keep_classes,
        grid=args.grid,
        fields=args.fields,
        seed=args.seed,
        either=args.either,
        merge=args.merge,
        ignore=args.ignore,
        names=dict(args.name),
        overwrite=args.overwrite,
        **asdict(read_options(args)),
    )
    return 0


def _fields(text: str) -> list[str]:
    return [] if text == 'none' else text.split(',')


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
