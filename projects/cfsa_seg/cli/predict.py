"""Classify point clouds of any size.

Each file comes back with only its classes changed. With several files, or a folder, OUTPUT is a
folder: adjacent files give each other context, a rerun skips the finished ones, and under torchrun
or srun the ranks share them.

  cfsa-seg predict survey.laz -o classified.laz
  cfsa-seg predict tiles/ -o classified/ --model run/model.safetensors --keep 2,7
  cfsa-seg predict tiles/ -o classified/ --trust-ground --relabel 0-1 --map-codes 17=26 --report
  cfsa-seg predict s3://bucket/tiles -o s3://bucket/classified --scheduler tcp://host:8786
"""

from __future__ import annotations

import argparse
from dataclasses import fields
from pathlib import Path

from .. import AIRBORNE_MODEL
from ..errors import InputError
from ..process import importing
from ..urls import Location, locate_all, locate_output
from .options import (
    add_import_option,
    add_overwrite_option,
    add_places,
    add_read_options,
    code_map,
    code_ranges,
    positive,
    read_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_places(parser, 'a file or a folder, or its URL')
    parser.add_argument(
        '--model',
        type=Path,
        default=AIRBORNE_MODEL,
        help='a model.safetensors file (default: the shipped model, for airborne surveys)',
    )
    add_import_option(parser)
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
    _add_controls(parser)
    _add_additions(parser)
    add_read_options(parser)


def _add_controls(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group('what changes (lists take ranges, and can be repeated)')

    def add_list(flag: str, example: str, purpose: str) -> None:
        group.add_argument(flag, type=code_ranges, action='extend', metavar=example, help=purpose)

    add_list('--keep', '2,7', 'points that have one of these codes keep it')
    add_list('--relabel', '0-1', 'only points that have one of these codes may change')
    add_list('--classes', '2,3-5', "write only these of the model's classes")
    group.add_argument(
        '--other',
        type=int,
        metavar='CODE',
        help='for a point whose class is not written, and that has none to keep (default: 1)',
    )
    group.add_argument(
        '--map-codes',
        type=code_map,
        action='extend',
        metavar='17=26,3-5=4',
        help="write the model's classes with these codes",
    )
    group.add_argument(
        '--trust-ground',
        action='store_true',
        help="keep the file's ground, add none, and measure heights from it",
    )
    add_list(
        '--ground-codes', '2,8', "the file's codes for ground (default: 2, or its mapped code)"
    )


def _add_additions(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group('what is added')
    for flag, purpose in {
        '--confidence': 'a field confidence, from 0 to 1',
        '--probabilities': 'a field probability_CODE for each class',
        '--height-above-ground': "a field HeightAboveGround, in the unit of the file's z",
        '--report': 'a file OUTPUT.report.json beside each output: counts, model and options',
    }.items():
        group.add_argument(flag, action='store_true', help=purpose)


def run(args: argparse.Namespace) -> int:
    from ..io.las_ahead import unpacking_ahead

    inputs, output = locate_all(args.inputs), locate_output(args.output)
    match inputs, output, args.scheduler:
        case [Path() as source], Path() as target, None:
            with unpacking_ahead(source, target if target.is_dir() else target.parent):
                return _predict(inputs, output, args)
    return _predict(inputs, output, args)


def _predict(inputs: list[Location], output: Location, args: argparse.Namespace) -> int:
    with importing():
        from ..inference.request import Request
        from ..survey import job  # noqa: F401  # It brings torch, which `started` imports late.
        from ..survey.command import started
        from ..survey.plan import Settings
        from . import report_error
        from .account import report

    settings = Settings(
        model=args.model,
        options=read_options(args),
        request=Request.of(**{field.name: getattr(args, field.name) for field in fields(Request)}),
        imports=tuple(args.imports),
        device=args.device,
        overwrite=args.overwrite,
    )
    with started(inputs, output, settings, args.scheduler) as run:
        try:
            exit_code = report(run.outcomes, run.plan, run.place)
        except (InputError, OSError) as error:
            report_error(error)
            exit_code = 1
        if exit_code:
            run.wait_for_others()
    return exit_code
