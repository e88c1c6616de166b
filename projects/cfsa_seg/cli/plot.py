"""Draw a cloud's classes in plan and profile.

A large file is thinned, common classes first, so that wires stay visible. A file without classes
is coloured by height.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .options import add_class_options, add_overwrite_option, add_read_options, read_options
from .progress import chunks_with_progress

if TYPE_CHECKING:
    from ..io import CloudFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('file', type=Path, metavar='FILE', help='a point cloud')
    parser.add_argument(
        '-o', '--output', type=Path, required=True, metavar='PICTURE', help='such as picture.png'
    )
    add_overwrite_option(parser)
    add_class_options(parser)
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..io import open_cloud
    from ..outputs import Guard
    from ..report.pictures import check_picture_path

    file = open_cloud(args.file, read_options(args))
    check_picture_path(args.output)
    with Guard([file.path, file.sidecar], args.overwrite).writing(args.output) as draft:
        _draw(file, draft, args)
    print(f'Wrote {args.output}')
    return 0


def _draw(file: CloudFile, picture: Path, args: argparse.Namespace) -> None:
    import numpy as np

    from ..classes import ClassChoices
    from ..report.pictures import draw_cloud
    from ..report.summaries import BalancedSample

    sample = BalancedSample()
    for chunk in chunks_with_progress(file):
        codes = np.zeros(len(chunk.xyz), np.int64) if chunk.labels is None else chunk.labels
        usable = chunk.usable
        sample.add(chunk.xyz[usable], codes[usable])

    # A LAS file always has the field, and holds 0 in it until it is classified.
    if all(code <= 0 for code in sample.counts):
        draw_cloud(picture, sample.xyz, None, {}, file.path.name)
        return
    choices = ClassChoices.of(args.merge, args.ignore, dict(args.name))
    classes = choices.classes_of(sample.counts, file.asprs_codes)
    counts = dict.fromkeys(range(len(classes.codes)), 0)
    for code, index in classes.mapping.items():
        counts[index] += sample.counts[code]
    labels = classes.indices(sample.codes)
    kept = labels < len(classes.codes)
    names = dict(enumerate(classes.names))
    draw_cloud(picture, sample.xyz[kept], labels[kept], names, file.path.name, counts)
