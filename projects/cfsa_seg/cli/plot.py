"""Draw a cloud, or part of it, as a picture or as a 3D view for a web browser.

A picture has a plan and a profile. An output that ends in .html is a view that turns and zooms, in
one file that needs no network. A large file is thinned, common classes first, so that wires and
mistakes stay visible. A file without classes is coloured by height.
"""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from .options import (
    add_class_options,
    add_overwrite_option,
    add_read_options,
    positive,
    read_options,
)
from .progress import progress_bar

if TYPE_CHECKING:
    from ..io import CloudFile
    from ..report.painting import Painting
    from ..report.regions import Region

_SECTION_WIDTH = 5.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('file', type=Path, metavar='FILE', help='a point cloud')
    parser.add_argument(
        '-o', '--output', type=Path, required=True, help='such as picture.png, or view.html for 3D'
    )
    add_overwrite_option(parser)

    part = parser.add_argument_group("the part to draw (x and y in the file's own coordinates)")
    shape = part.add_mutually_exclusive_group()
    for flag, meaning in [
        ('--window', 'only what is between these opposite corners'),
        ('--section', 'a cross-section between these two ends'),
    ]:
        shape.add_argument(
            flag, type=_coordinate, nargs=4, metavar=('X1', 'Y1', 'X2', 'Y2'), help=meaning
        )
    part.add_argument(
        '--width',
        type=positive(float),
        metavar='METRES',
        help=f'how thick the section is (default: {_SECTION_WIDTH:g})',
    )

    colours = parser.add_argument_group('colours (default: by class)')
    colour = colours.add_mutually_exclusive_group()
    colour.add_argument(
        '--confidence', action='store_true', help='by the field that predict --confidence wrote'
    )
    colour.add_argument(
        '--truth', type=Path, help='by where the classes differ from those of this file'
    )
    add_class_options(parser)
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..io import open_cloud
    from ..outputs import Guard
    from ..report import pictures, viewer

    file = open_cloud(args.file, read_options(args))
    region = _region(file, args)
    is_page = args.output.suffix.lower() == '.html'
    if not is_page:
        pictures.check_picture_path(args.output)
    guard = Guard([file.path, file.sidecar, args.truth], args.overwrite)
    with guard.writing(args.output) as draft:
        if is_page:
            viewer.write_view(draft, _paint(file, region, viewer.MAX_POINTS, args), region, file)
        else:
            painting = _paint(file, region, pictures.MAX_POINTS, args)
            pictures.draw_painting(draft, painting, region, file.path.name)
    print(f'Wrote {args.output}')
    return 0


def _region(file: CloudFile, args: argparse.Namespace) -> Region:
    from ..report.regions import Region, Section, Window

    if args.section:
        return Section(file, args.section, args.width or _SECTION_WIDTH)
    if args.width:
        raise InputError('--width is that of a section, so it needs --section')
    return Window(file, args.window) if args.window else Region()


def _paint(file: CloudFile, region: Region, size: int, args: argparse.Namespace) -> Painting:
    from ..classes import ClassChoices
    from ..report.painter import Painter

    choices = ClassChoices.of(args.merge, args.ignore, dict(args.name))
    with progress_bar(file.path.name, file.count) as bar:
        painter = Painter(file, region, choices, size, on_progress=bar.update)
        if args.truth:
            return painter.by_mistakes(args.truth)
        return painter.by_confidence() if args.confidence else painter.by_class()


def _coordinate(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise argparse.ArgumentTypeError(f'expected a coordinate, not {text!r}')
    return value
