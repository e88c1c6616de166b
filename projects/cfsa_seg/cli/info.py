"""Show a cloud's count, extent, density, CRS, fields and classes.

The extent is that of the points, in metres, whatever the file's header says. Withheld and
non-finite points are counted, and are no part of the rest.
"""

import argparse
from collections import Counter
from pathlib import Path

from .. import asprs
from .options import add_read_options, read_options
from .progress import chunks_with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('file', type=Path, metavar='FILE', help='a point cloud')
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..io import open_cloud
    from ..report.summaries import Footprint, count_codes

    file = open_cloud(args.file, read_options(args))
    total = withheld = 0
    footprint, classes = Footprint(), Counter[int]()
    for chunk in chunks_with_progress(file, fields=()):
        total += len(chunk.xyz)
        footprint.add(chunk.xyz.compress(chunk.usable, axis=0))
        if chunk.withheld is not None:
            withheld += int(chunk.withheld.sum())
        if chunk.labels is not None:
            classes.update(count_codes(chunk.labels[chunk.labelled(zero_is_class=True)]))

    rows = {'file': str(file.path), 'points': f'{total:,}'}
    if withheld:
        rows['withheld'] = f'{withheld:,}'
    if non_finite := total - withheld - footprint.count:
        rows['non-finite'] = f'{non_finite:,}'
    if file.has_labels and (unlabelled := footprint.count - classes.total()):
        rows['unlabelled'] = f'{unlabelled:,}'
    if footprint.count:
        for axis, low, high in zip('xyz', footprint.low, footprint.high):
            rows[axis] = f'{low:.3f} to {high:.3f} ({high - low:,.3f} m)'
        area = footprint.area()
        rows['density'] = f'{footprint.count / area:,.1f} points/m2 over about {area:,.0f} m2'
    rows['CRS'] = file.crs or 'none'
    rows['fields'] = ', '.join(file.fields) or 'none'
    if others := [name for name in file.all_fields if name not in file.fields]:
        rows['more fields'] = ', '.join(others)
    rows['classes'] = str(len(classes) or 'none')
    for title, value in rows.items():
        print(f'{title:<11} {value}')
    for code, count in sorted(classes.items()):
        name = asprs.name_of(code) if file.asprs_codes else f'class {code}'
        print(f'{code:>5}  {name:<18} {count:>14,} {count / footprint.count:>8.2%}')
    return 0
