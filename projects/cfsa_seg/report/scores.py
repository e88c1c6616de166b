"""Segmentation scores from a confusion matrix."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..io import UNLABELLED


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, num_classes: int) -> np.ndarray:
    """Count points by true class (rows) and predicted class (columns).

    Points whose truth is outside `0..num_classes - 1` are left out.
    """
    if truth.shape != predicted.shape:
        raise ValueError(f'{predicted.size:,} predictions for {truth.size:,} true labels')
    scored = (truth >= 0) & (truth < num_classes)
    rows, columns = truth[scored].astype(np.int64), predicted[scored].astype(np.int64)
    if ((columns < 0) | (columns >= num_classes)).any():
        raise ValueError(f'a predicted class is outside 0..{num_classes - 1}')
    counts = np.bincount(rows * num_classes + columns, minlength=num_classes**2)
    return counts.reshape(num_classes, num_classes).astype(np.int64)


class Scores:
    """Scores as fractions. One that is undefined, as for an absent class, is NaN.

    `matrix` has a row and a column for each name. It may have one more column, for points that
    were given none of these classes: they count as misses. `left_out` counts, by their true code,
    the points that were not scored.
    """

    def __init__(
        self, matrix: np.ndarray, names: Sequence[str], left_out: Mapping[int, int] | None = None
    ) -> None:
        self.left_out = dict(sorted((left_out or {}).items()))
        self.matrix = np.asarray(matrix, dtype=np.int64)
        self.names = tuple(names)
        count = len(self.names)
        if self.matrix.shape not in {(count, count), (count, count + 1)}:
            raise ValueError(f'a matrix of shape {self.matrix.shape} for {count} classes')
        hits = self.matrix.diagonal()
        predicted = self.matrix.sum(axis=0)[:count]
        self.points = self.matrix.sum(axis=1)
        with np.errstate(invalid='ignore'):
            self.iou = hits / (self.points + predicted - hits)
            self.recall = hits / self.points
            self.precision = hits / predicted
            self.oa = float(hits.sum() / self.points.sum())
        self.macc = _mean_of_defined(self.recall)
        self.miou = _mean_of_defined(self.iou)
        # SemanticKITTI's official rule.
        self.miou_absent_as_zero = _mean_of_defined(np.nan_to_num(self.iou))

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> 'Scores':
        """Undo `as_dict`."""
        left_out = {int(code): count for code, count in stored.get('left_out', {}).items()}
        return cls(stored['matrix'], [row['name'] for row in stored['classes']], left_out)

    def table(self) -> str:
        """One row a class, in percent, then the summary."""
        width = max(len(name) for name in ('class', *self.names))
        row = f'{{:<{width}}}  {{:>13}}  {{:>6}}  {{:>9}}  {{:>6}}'.format
        lines = [row('class', 'points', 'IoU', 'precision', 'recall')]
        for name, points, iou, precision, recall in self._classes():
            shown = 'absent' if np.isnan(iou) else _percent(iou)
            lines.append(row(name, f'{points:,}', shown, _percent(precision), _percent(recall)))
        if self.left_out:
            lines += ['', f'Not scored: {describe_left_out(self.left_out)}']
        return '\n'.join([*lines, '', self.summary()])

    def summary(self) -> str:
        """The three overall scores, in percent."""
        return f'mIoU {_percent(self.miou)}  mAcc {_percent(self.macc)}  OA {_percent(self.oa)}'

    def as_dict(self) -> dict[str, Any]:
        """Everything as strict JSON values, with None for NaN."""
        return {
            'oa': _or_none(self.oa),
            'macc': _or_none(self.macc),
            'miou': _or_none(self.miou),
            'miou_absent_as_zero': _or_none(self.miou_absent_as_zero),
            'classes': [
                {
                    'name': name,
                    'points': int(points),
                    'iou': _or_none(iou),
                    'precision': _or_none(precision),
                    'recall': _or_none(recall),
                }
                for name, points, iou, precision, recall in self._classes()
            ],
            'matrix': self.matrix.tolist(),
            'left_out': {str(code): count for code, count in self.left_out.items()},
        }

    def _classes(self) -> list[tuple[str, int, float, float, float]]:
        return list(zip(self.names, self.points, self.iou, self.precision, self.recall))


def describe_left_out(counts: Mapping[int, int]) -> str:
    return '; '.join(
        f'{count:,} points '
        + ('unlabelled, withheld or not finite' if code == UNLABELLED else f'of code {code}')
        for code, count in sorted(counts.items())
    )


def _mean_of_defined(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def _percent(fraction: float) -> str:
    return '-' if np.isnan(fraction) else f'{100 * fraction:.2f}'


def _or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
