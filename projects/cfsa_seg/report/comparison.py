"""Predicted files against true ones, point by point."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..classes import MAX_SCORED_CLASSES, ClassChoices, count_classes
from ..errors import InputError
from ..io import UNLABELLED, ReadOptions, open_cloud, read_labels, search_clouds
from ..listing import list_clouds
from .scores import Scores

_LABEL_SUFFIXES = ('.label', '.labels')
# Another program may have stored the same point to the centimetre, or as float32.
_ROUNDING_METRES = 0.02
_ROUNDING_SHARE = float(np.finfo(np.float32).eps)


class Pair(NamedTuple):
    predicted: Path
    truth: Path


class _Chunk(NamedTuple):
    codes: np.ndarray
    xyz: np.ndarray | None  # A file of labels alone has none.


def match_files(predicted: Path, truth: Path) -> tuple[list[Pair], list[Path]]:
    """Each true file with its prediction, and the predictions that have no truth."""
    predictions, truths = _labelled_files(predicted, truth), _labelled_files(truth, predicted)
    if predicted.is_dir() != truth.is_dir():
        raise InputError(f'{predicted} and {truth} must be two files or two folders')
    if not truth.is_dir():
        return [Pair(predicted, truth)], []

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
        pairs.append(Pair(matches[0], path))
    return pairs, sorted(set(predictions) - {pair.predicted for pair in pairs})


def _labelled_files(path: Path, other: Path) -> list[Path]:
    """What is under `path`, but not under the `other` folder if that lies within it."""
    if not path.is_dir():
        return list_clouds([path]).clouds
    inner = other.resolve()
    is_nested = other.is_dir() and path.resolve() in inner.parents

    def outside(files: list[Path]) -> list[Path]:
        return [file for file in files if not (is_nested and inner in file.resolve().parents)]

    # A cloud brings its own file of labels, so such files count only where there is no cloud.
    search = search_clouds([path])
    labels = outside([file for file in search.passed_over if file.suffix in _LABEL_SUFFIXES])
    if labels and not outside(search.clouds):
        return labels
    clouds = outside(list_clouds([path]).clouds)
    if not clouds:
        raise InputError(f'{path}: holds no point clouds or label files outside {other}')
    return clouds


class Comparison:
    """Pools the points of any number of pairs."""

    def __init__(self, choices: ClassChoices, options: ReadOptions) -> None:
        self.choices, self.options = choices, options
        self.counts = Counter[tuple[int, int]]()  # By true code and predicted code.
        self._asprs_truth = True
        self._asprs_predictions = False

    def add(self, pair: Pair) -> Iterator[int]:
        """Count a pair's points, and yield their number chunk by chunk."""
        self._asprs_truth &= self._has_asprs_codes(pair.truth)
        self._asprs_predictions |= self._has_asprs_codes(pair.predicted)
        predictions = self._chunks(pair.predicted, zero_is_class=True)
        truths = self._chunks(pair.truth, self.choices.zero_is_class)
        done = 0
        for predicted, truth in zip_longest(predictions, truths):
            if predicted is None or truth is None or len(predicted.codes) != len(truth.codes):
                raise InputError(
                    f'{pair.predicted} and {pair.truth} differ in their number of points'
                )
            if (moved := _first_moved(predicted, truth)) is not None:
                raise InputError(
                    f'{pair.predicted} and {pair.truth} differ in the coordinates of point '
                    f'{done + moved + 1:,}; they must hold the same points, in one order and unit'
                )
            for code in count_classes(truth.codes, pair.truth):
                given = count_classes(predicted.codes[truth.codes == code], pair.predicted)
                self.counts.update({(code, other): count for other, count in given.items()})
            done += len(truth.codes)
            yield len(truth.codes)

    def scores(self, name: Path) -> tuple[Scores, tuple[int, ...]]:
        """The scores, and the code of each of their classes."""
        scored, left_out = {}, Counter[int]()
        for (code, predicted), count in self.counts.items():
            if code == UNLABELLED or code in self.choices.ignore:
                left_out[code] += count
            else:
                scored[code, predicted] = count
        if not scored:
            raise InputError(f'{name}: has no points to score')
        predicted_codes = {predicted for _, predicted in scored}
        if self._asprs_predictions and not self.choices.zero_is_class:
            predicted_codes.discard(0)  # A point left unclassified is a miss, and makes no class.
        true_codes = {code for code, _ in scored}
        classes = self.choices.classes_of(true_codes | predicted_codes, self._asprs_truth)
        size = len(classes.codes)
        if size > MAX_SCORED_CLASSES:
            raise InputError(f'{name}: has {size:,} different labels, too many for classes')
        matrix = np.zeros((size, size + 1), np.int64)  # The last column is for no class.
        rows, columns = classes.indices(np.array(list(scored))).T
        np.add.at(matrix, (rows, columns), list(scored.values()))
        if not matrix[:, size].any():
            matrix = matrix[:, :size]
        return Scores(matrix, classes.names, left_out), classes.codes

    def _has_asprs_codes(self, path: Path) -> bool:
        return not _is_label_file(path) and open_cloud(path, self.options).asprs_codes

    def _chunks(self, path: Path, zero_is_class: bool) -> Iterator[_Chunk]:
        if _is_label_file(path):
            return (_Chunk(codes, None) for codes in read_labels(path, self.options))
        clouds = open_cloud(path, self.options).chunks(fields=())
        return (_Chunk(cloud.truth(zero_is_class), cloud.xyz) for cloud in clouds)


def _is_label_file(path: Path) -> bool:
    return path.suffix.lower() in _LABEL_SUFFIXES


def _first_moved(predicted: _Chunk, truth: _Chunk) -> int | None:
    if predicted.xyz is None or truth.xyz is None or np.array_equal(predicted.xyz, truth.xyz):
        return None
    is_close = np.isclose(predicted.xyz, truth.xyz, _ROUNDING_SHARE, _ROUNDING_METRES)
    moved = np.flatnonzero(np.isfinite(truth.xyz).all(axis=1) & ~is_close.all(axis=1))
    return int(moved[0]) if len(moved) else None
