"""Score predicted classes against the true ones.

Files are compared point by point, in order. In folders, each true file needs a prediction of the
same relative name, with any suffix, and all their points are pooled. A class that is in neither
is left out of the means. Predicting an ignored code for a scored point is an error.
"""

import argparse
import json
from collections import Counter, defaultdict
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from cfsa_seg.errors import InputError

from .options import (
    add_class_options,
    add_read_options,
    class_map,
    read_options,
    refuse_overwriting,
)
from .progress import progress_bar

if TYPE_CHECKING:
    from cfsa_seg.io import ReadOptions
    from cfsa_seg.report.scores import Scores

_MAX_CLASSES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('predicted', type=Path, metavar='PREDICTED', help='a file or a folder')
    parser.add_argument('truth', type=Path, metavar='TRUTH', help='the same, with the true classes')
    parser.add_argument('--json', action='store_true', help='print JSON in place of the table')
    parser.add_argument(
        '--confusion', type=Path, metavar='PICTURE', help='draw the confusion matrix to this file'
    )
    add_class_options(parser)
    add_read_options(parser)


def run(args: argparse.Namespace) -> int:
    pairs = _matched_files(args.predicted, args.truth)
    if args.confusion:
        from cfsa_seg.report.pictures import check_picture_path, draw_confusion

        refuse_overwriting(args.confusion, (path for pair in pairs for path in pair))
        check_picture_path(args.confusion)
    scores, codes = _scores(_count_pairs(pairs, read_options(args)), args)
    if args.json:
        report = scores.as_dict()
        report['classes'] = [{'code': code, **row} for code, row in zip(codes, report['classes'])]
        print(json.dumps(report, indent=2))
    else:
        print(scores.table())
    if args.confusion:
        draw_confusion(args.confusion, scores)
    return 0


def _matched_files(predicted: Path, truth: Path) -> list[tuple[Path, Path]]:
    predictions, truths = _labelled_files(predicted), _labelled_files(truth)
    if predicted.is_dir() != truth.is_dir():
        raise InputError(f'{predicted} and {truth} must be two files or two folders')
    if not truth.is_dir():
        return [(predicted, truth)]

    def key(path: Path, folder: Path) -> str:
        return str(path.relative_to(folder).with_suffix('')).removesuffix('.copc')

    by_key = defaultdict(list)
    for path in predictions:
        by_key[key(path, predicted)].append(path)
    pairs = []
    for path in truths:
        matches, namesake = by_key[key(path, truth)], predicted / path.relative_to(truth)
        if namesake in matches:
            matches = [namesake]
        if len(matches) != 1:
            raise InputError(f'{predicted} has {len(matches) or "no"} predictions for {path}')
        pairs.append((matches[0], path))
    return pairs


def _labelled_files(path: Path) -> list[Path]:
    from cfsa_seg.io import find_clouds

    # A cloud brings its own file of labels, so such files count only where there is no cloud.
    files = find_clouds([path]) or sorted([*path.rglob('*.label'), *path.rglob('*.labels')])
    if not files:
        raise InputError(f'{path}: holds no point clouds or label files')
    return files


def _count_pairs(
    pairs: list[tuple[Path, Path]], options: 'ReadOptions'
) -> Counter[tuple[int, int]]:
    """How many points have each (true code, predicted code)."""
    from cfsa_seg.io import read_labels
    from cfsa_seg.report.summaries import count_codes

    counts = Counter[tuple[int, int]]()
    with progress_bar('scoring') as bar:
        for paths in pairs:
            for predicted, truth in zip_longest(*(read_labels(path, options) for path in paths)):
                if predicted is None or truth is None or len(predicted) != len(truth):
                    raise InputError(f'{paths[0]} and {paths[1]} differ in their number of points')
                true_codes = count_codes(truth)
                _check_few(len(true_codes), paths[1])
                for code in true_codes:
                    given = count_codes(predicted[truth == code])
                    _check_few(len(given), paths[0])
                    counts.update({(code, other): count for other, count in given.items()})
                bar.update(len(truth))
    return counts


def _check_few(codes: int, path: Path) -> None:
    if codes > _MAX_CLASSES:
        raise InputError(
            f'{path}: has over {_MAX_CLASSES:,} different labels, too many for classes'
        )


def _scores(
    counts: Counter[tuple[int, int]], args: argparse.Namespace
) -> tuple['Scores', tuple[int, ...]]:
    """The scores, and the code of each of their classes."""
    import numpy as np

    from cfsa_seg.report.scores import Scores

    scored = {pair: count for pair, count in counts.items() if pair[0] not in args.ignore}
    if not scored:
        raise InputError(f'{args.truth}: has no points to score')
    classes = class_map(args, {code for pair in scored for code in pair})
    size = len(classes.codes)
    matrix = np.zeros((size, size + 1), np.int64)  # The last column is for ignored codes.
    np.add.at(matrix, tuple(classes.indices(np.array(list(scored))).T), list(scored.values()))
    return Scores(
        matrix if matrix[:, size].any() else matrix[:, :size], classes.names
    ), classes.codes
