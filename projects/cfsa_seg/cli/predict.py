"""Classify point clouds of any size.

Each file comes back with only its classes changed. With several files, or a folder, OUTPUT is a
folder: adjacent files give each other context, a rerun skips the finished ones, and under torchrun
or srun the ranks share them.

  cfsa-seg predict survey.laz -o classified.laz
  cfsa-seg predict tiles/ -o classified/ --model run/model.safetensors --keep 2,7
"""

from __future__ import annotations

import argparse
from pathlib import Path

from .. import AIRBORNE_MODEL
from .options import add_read_options, code_list, positive, read_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('inputs', nargs='+', type=Path, metavar='INPUT', help='files or folders')
    parser.add_argument('-o', '--output', type=Path, required=True, help='a file, or a folder')
    parser.add_argument(
        '--model',
        type=Path,
        default=AIRBORNE_MODEL,
        help='a model.safetensors file (default: the shipped model, for airborne surveys)',
    )
    parser.add_argument(
        '--keep',
        type=code_list,
        action='extend',
        default=[],
        metavar='2,7',
        help='points that have one of these codes keep it',
    )
    parser.add_argument(
        '--confidence', action='store_true', help='add a confidence field, from 0 to 1'
    )
    parser.add_argument(
        '--votes', type=positive(int), default=1, help='passes to average (default: 1)'
    )
    parser.add_argument('--device', help='cpu, cuda, cuda:1 ... (default: a GPU if there is one)')
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..inference.batch import Settings, label_files, plan
    from ..inference.model import Model, Summary
    from . import report_error

    jobs, is_folder = plan(args.inputs, args.output, args.model)
    settings = Settings(read_options(args), args.votes, tuple(args.keep), args.confidence)
    failed = False
    for output, outcome in label_files(
        Model(args.model, args.device), jobs, settings, args.output if is_folder else None
    ):
        if isinstance(outcome, Summary):
            left = f', {outcome.not_finite:,} without a position left as they were'
            print(
                f'{output}: {outcome.points:,} points{left if outcome.not_finite else ""}',
                flush=True,
            )
        elif outcome is None:
            print(f'{output}: already done', flush=True)
        else:
            report_error(outcome)
            failed = True
    return int(failed)
