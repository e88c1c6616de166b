"""From a file of any size to a painting of bounded size, which keeps what is rare or wrong."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..classes import ClassChoices, count_classes
from ..errors import InputError
from ..io import UNLABELLED, CloudFile, read_labels
from .colours import DOUBTFUL_TO_SURE
from .comparison import Comparison, Pair
from .mistakes import Confusions, paint_mistakes
from .painting import Painting, Scale, paint_classes, paint_heights
from .regions import Region
from .summaries import BalancedSample

# Points of less confidence are thinned as a class of their own, and drawn over the others.
_DOUBTFUL = 0.7


@dataclass(frozen=True)
class Painter:
    """Reads a file in chunks, and keeps at most `size` of the points in `region`."""

    file: CloudFile
    region: Region
    choices: ClassChoices
    size: int
    on_progress: Callable[[int], object]  # Is told the number of points in each chunk.

    def by_class(self) -> Painting:
        return self._paint(confidence_field=None)

    def by_confidence(self) -> Painting:
        # `predict` numbers its field where the name is taken, so the last one is the latest.
        fields = [name for name in self.file.all_fields if re.fullmatch(r'confidence(_\d+)?', name)]
        if not fields:
            raise InputError(f'{self.file.path}: has no confidence; run predict with --confidence')
        return self._paint(fields[-1])

    def by_mistakes(self, truth_path: Path) -> Painting:
        """Compare with a file of the true classes, as `score` does."""
        if not self.file.has_labels:
            raise InputError(f'{self.file.path}: has no classes to compare')
        sample, confusions = BalancedSample(self.size), Confusions()
        options = self.file.options
        # Each step of this refuses a chunk whose points differ, before it is used below.
        checks = Comparison(self.choices, options).add(Pair(self.file.path, truth_path))
        truths = read_labels(truth_path, options, zero_is_class=self.choices.zero_is_class)
        for count, chunk, truth in zip(checks, self.file.chunks(fields=()), truths):
            # A point that only the prediction withholds is a miss, so it is drawn.
            kept = self._inside(chunk.xyz, chunk.usable | (truth != UNLABELLED))
            predicted = chunk.truth(zero_is_class=True)
            sample.add(chunk.xyz[kept], confusions.numbers(truth[kept], predicted[kept]))
            self.on_progress(count)
        self._check_not_empty(sample)
        outcomes = confusions.outcomes(self.choices, self.file.asprs_codes)
        return paint_mistakes(sample, outcomes, truth_path)

    def _paint(self, confidence_field: str | None) -> Painting:
        sample = self._sample(confidence_field)
        counts = Counter[int]()
        for kind, count in sample.counts.items():
            counts[kind // 2] += count
        # A LAS file always has the field, and holds 0 in it until it is classified.
        if all(code <= 0 for code in counts):
            painting = paint_heights(sample.xyz, counts.total())
        else:
            painting = self._paint_codes(sample.xyz, sample.codes // 2, counts)
        if confidence_field is None:
            return painting
        doubtful = sum(count for kind, count in sample.counts.items() if kind % 2)
        return replace(
            painting,
            scale=Scale(confidence_field, sample.values, (0, 1), DOUBTFUL_TO_SURE),
            on_top=sample.values < _DOUBTFUL,
            caption=f'{doubtful:,} of {counts.total():,} points are under {_DOUBTFUL}',
            shows_faults=True,
        )

    def _sample(self, confidence_field: str | None) -> BalancedSample:
        """A point's kind is twice its code, plus 1 if it is doubtful."""
        sample = BalancedSample(self.size)
        for chunk in self.file.chunks(fields=[confidence_field] if confidence_field else []):
            count = len(chunk.xyz)
            codes = np.zeros(count, np.int64) if chunk.labels is None else chunk.labels
            count_classes(codes, self.file.path)
            confidence = chunk.fields[confidence_field] if confidence_field else np.ones(count)
            kept = self._inside(chunk.xyz, chunk.usable & ~np.isin(codes, self.choices.ignore))
            confidence = np.nan_to_num(confidence[kept])  # A point that has none is in doubt.
            if ((confidence < 0) | (confidence > 1)).any():
                raise InputError(f'{self.file.path}: its {confidence_field} is not from 0 to 1')
            sample.add(chunk.xyz[kept], 2 * codes[kept] + (confidence < _DOUBTFUL), confidence)
            self.on_progress(count)
        self._check_not_empty(sample)
        return sample

    def _paint_codes(self, xyz: np.ndarray, codes: np.ndarray, counts: Counter[int]) -> Painting:
        classes = self.choices.classes_of(counts, self.file.asprs_codes)
        sizes = Counter[int]()
        for index, count in zip(classes.indices(np.array(list(counts))).tolist(), counts.values()):
            sizes[index] += count
        names = dict(enumerate([*classes.names, 'unlabelled']))
        return paint_classes(xyz, classes.indices(codes), names, sizes)

    def _inside(self, xyz: np.ndarray, usable: np.ndarray) -> np.ndarray:
        inside = usable.copy()
        inside[usable] = self.region.contains(xyz[usable])
        return inside

    def _check_not_empty(self, sample: BalancedSample) -> None:
        if not sample.counts and not self.region.is_whole:
            raise InputError(
                f'{self.file.path}: has no points to draw in the {self.region.caption}; '
                "give x and y in the file's own coordinates"
            )
