"""Show a cloud's count, extent, density, CRS, fields and classes.

The extent is that of the points, in metres, whatever the file's header says.
"""

import argparse
from collections import Counter
from pathlib import Path

from cfsa_seg import asprs

from .options import add_read_options, read_options
from .progress import chunks_with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('file', type=Path, metavar='FILE', help='a point cloud')
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from cfsa_seg.io import open_cloud
    from cfsa_seg.report.summaries import Footprint, count_codes

    file = open_cloud(args.file, read_options(args))
    total, footprint, classes = 0, Footprint(), Counter[int]()
    for chunk in chunks_with_progress(file):
        total += len(chunk.xyz)
        footprint.add(chunk.xyz[np.isfinite(chunk.xyz).all(axis=1)])
        if chunk.labels is not None:
            classes.update(count_codes(chunk.labels))

    rows = {'file': str(file.path), 'points': f'{total:,}'}
    if footprint.count < total:
        rows['non-finite'] = f'{total - footprint.count:,}'
    if footprint.count:
        for axis, low, high in zip('xyz', footprint.low, footprint.high):
            rows[axis] = f'{low:.3f} to {high:.3f} ({high - low:,.3f} m)'
        area = footprint.area()
        rows['density'] = f'{footprint.count / area:,.1f} points/m2 over about {area:,.0f} m2'
    rows['CRS'] = file.crs or 'none'
    rows['fields'] = ', '.join(file.fields) or 'none'
    rows['classes'] = str(len(classes) or 'none')
    for title, value in rows.items():
        print(f'{title:<11} {value}')
    for code, count in sorted(classes.items()):
        print(f'{code:>5}  {asprs.name_of(code):<18} {count:>14,} {count / total:>8.2%}')
    return 0
