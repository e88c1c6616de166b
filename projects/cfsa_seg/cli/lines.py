"""Find towers, wires and what is too near them, in classified clouds.

It writes towers.csv, wires.csv, encroachments.csv, unchecked.csv, lines.gpkg and report.html.
All the files count as one survey, so a span may cross from one to another.

  cfsa-seg lines classified/ -o inspection/ --clearance 4
"""

import argparse

from ..powerline.command import DEFAULT_CLEARANCE, lines
from .options import add_overwrite_option, add_places, add_read_options, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_places(parser, 'a folder, or its URL', 'DIR')
    parser.add_argument(
        '--clearance',
        type=positive(float),
        default=DEFAULT_CLEARANCE,
        metavar='METRES',
        help='list the objects that are nearer than this to a wire (default: %(default)g)',
    )
    parser.add_argument(
        '--mend',
        action='store_true',
        help='also write copies to DIR/mended, with wires as 14, shield wires as 13, towers as 15',
    )
    add_overwrite_option(parser)
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    lines(
        args.inputs,
        args.output,
        clearance=args.clearance,
        mend=args.mend,
        units=args.units,
        z_units=args.z_units,
        columns=args.columns,
        overwrite=args.overwrite,
        scheduler=args.scheduler,
    )
    return 0
