"""Draw a cloud's classes in plan and profile.

A large file is thinned, common classes first, so that wires stay visible. A file without classes
is coloured by height.
"""

import argparse
from pathlib import Path

from .options import (
    add_class_options,
    add_read_options,
    class_map,
    read_options,
    refuse_overwriting,
)
from .progress import chunks_with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('file', type=Path, metavar='FILE', help='a point cloud')
    parser.add_argument(
        '-o', '--output', type=Path, required=True, metavar='PICTURE', help='such as picture.png'
    )
    add_class_options(parser)
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from cfsa_seg.io import open_cloud
    from cfsa_seg.report.pictures import check_picture_path, draw_cloud
    from cfsa_seg.report.summaries import BalancedSample

    file = open_cloud(args.file, read_options(args))
    refuse_overwriting(args.output, [file.path])
    check_picture_path(args.output)
    sample = BalancedSample()
    for chunk in chunks_with_progress(file):
        codes = np.zeros(len(chunk.xyz), np.int64) if chunk.labels is None else chunk.labels
        sample.add(chunk.xyz, codes)

    # A LAS file always has the field, and holds 0 in it until it is classified.
    if set(sample.counts) <= {0}:
        draw_cloud(args.output, sample.xyz, None, {}, file.path.name)
        return 0
    classes = class_map(args, sample.counts)
    counts = dict.fromkeys(range(len(classes.codes)), 0)
    for code, index in classes.mapping.items():
        counts[index] += sample.counts[code]
    labels = classes.indices(sample.codes)
    kept = labels < len(classes.codes)
    names = dict(enumerate(classes.names))
    draw_cloud(args.output, sample.xyz[kept], labels[kept], names, file.path.name, counts)
    return 0
