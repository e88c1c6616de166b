"""Generate labelled power-line corridors, to train on beside your own tiles.

They have ASPRS codes: 1 other, 2 ground, 3-5 vegetation, 6 building, 7 noise, 14 wire, 15 tower.
"""

import argparse
from pathlib import Path

from ..errors import InputError
from .options import add_overwrite_option, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('-o', '--output', type=Path, required=True, help='the folder to fill')
    parser.add_argument('--count', type=positive(int), default=100, help='scenes (default: 100)')
    parser.add_argument(
        '--density', type=positive(float), help='pulses a square metre (default: varied)'
    )
    parser.add_argument('--seed', type=positive(int), default=1, help="the first scene's number")
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from ..io import write_las
    from ..outputs import Guard
    from ..synthetic import corridor

    if args.density and args.density > 1000:
        raise InputError(f'--density can be at most 1000, not {args.density:g}')
    seeds = range(args.seed, args.seed + args.count)
    outputs = {seed: args.output / f'generated_{seed:04}.laz' for seed in seeds}
    guard = Guard(overwrite=args.overwrite)
    guard.check(outputs.values())
    for seed, output in tqdm(outputs.items(), unit='scene', disable=None):
        with guard.writing(output, is_result=False) as draft:
            write_las(draft, corridor(seed, density=args.density))
    print(f'Scenes: {len(outputs):,} written to {args.output}')
    return 0
