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
from ..errors import InputError
from .options import add_overwrite_option, add_read_options, code_list, positive, read_options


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
        '--probabilities', action='store_true', help='add a field probability_CODE for each class'
    )
    parser.add_argument(
        '--import',
        dest='imports',
        action='append',
        default=[],
        metavar='MODULE',
        help='a module that registers parts of the model; can be repeated',
    )
    parser.add_argument(
        '--votes', type=positive(int), default=1, help='passes to average (default: 1)'
    )
    parser.add_argument('--device', help='cpu, cuda, cuda:1 ... (default: a GPU if there is one)')
    parser.add_argument(
        '--assume-airborne',
        action='store_true',
        help='give an airborne model even a cloud that seems Y-up, or scanned from the ground',
    )
    add_overwrite_option(parser)
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..inference.request import Request
    from ..ranks import Place, place
    from ..survey.job import TileJob
    from ..survey.plan import Settings, make_plan
    from ..survey.run import attempt, run_share
    from ..survey.team import Team
    from . import report_error
    from .account import report

    settings = Settings(
        model=args.model,
        options=read_options(args),
        request=Request(
            votes=args.votes,
            keep=tuple(sorted(set(args.keep))),
            confidence=args.confidence,
            probabilities=args.probabilities,
            assume_airborne=args.assume_airborne,
        ),
        imports=tuple(args.imports),
        device=args.device,
        overwrite=args.overwrite,
    )
    plan, here = make_plan(args.inputs, args.output, settings), place()
    if plan.is_one_file:  # A rank that is given one file does it, whatever its number.
        return report([attempt(TileJob(plan.tiles[0], settings))], plan, Place())
    with Team(plan.folder) as team:
        try:
            exit_code = report(run_share(plan, settings, here, team.scratch), plan, here)
        except (InputError, OSError) as error:
            report_error(error)
            exit_code = 1
        # torchrun and mpirun kill every rank as soon as one ends in failure.
        if exit_code and here.size > 1:
            team.wait_for_others(here.size)
    return exit_code
