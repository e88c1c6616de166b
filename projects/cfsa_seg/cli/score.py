"""Score predicted classes against the true ones.

Files are compared point by point, in order. In folders, each true file needs a prediction of the
same relative name, with any suffix, and all their points are pooled. A class that is in neither
is left out of the means. Unlabelled and withheld points are not scored, nor is LAS's code 0 unless
it is named or merged. A scored point that is predicted as no class, or an ignored one, is a miss.
"""

import argparse
import json
from pathlib import Path

from .options import add_class_options, add_overwrite_option, add_read_options, read_options
from .progress import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('predicted', type=Path, metavar='PREDICTED', help='a file or a folder')
    parser.add_argument('truth', type=Path, metavar='TRUTH', help='the same, with the true classes')
    parser.add_argument('--json', action='store_true', help='print JSON in place of the table')
    parser.add_argument(
        '--confusion', type=Path, metavar='PICTURE', help='draw the confusion matrix to this file'
    )
    add_class_options(parser)
    add_read_options(parser)
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    from ..classes import ClassChoices
    from ..listing import some_of
    from ..outputs import Guard
    from ..report.comparison import Comparison, match_files

    pairs, without_truth = match_files(args.predicted, args.truth)
    guard = Guard([path for pair in pairs for path in pair], args.overwrite)
    if args.confusion:
        from ..report.pictures import check_picture_path, draw_confusion

        guard.check([args.confusion])
        check_picture_path(args.confusion)

    choices = ClassChoices.of(args.merge, args.ignore, dict(args.name))
    comparison = Comparison(choices, read_options(args))
    with progress_bar('scoring') as bar:
        for pair in pairs:
            for points in comparison.add(pair):
                bar.update(points)
    scores, codes = comparison.scores(args.truth)

    if args.json:
        report = scores.as_dict()
        report['classes'] = [{'code': code, **row} for code, row in zip(codes, report['classes'])]
        report.update(files=len(pairs), without_truth=list(map(str, without_truth)))
        print(json.dumps(report, indent=2))
    else:
        print(scores.table())
        print(f'Scored {scores.points.sum():,} points of {len(pairs):,} files.')
        if without_truth:
            print(f'Passed over, as they have no truth: {some_of(without_truth)}')
    if args.confusion:
        with guard.writing(args.confusion) as draft:
            draw_confusion(draft, scores)
    return 0
