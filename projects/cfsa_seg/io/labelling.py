"""Class codes on their way into and out of files."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from ..errors import InputError

UNLABELLED = -1  # The code of a point that has no class.
KEEP = -1


class Sliceable(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> Any: ...


def as_codes(values: np.ndarray) -> np.ndarray:
    """Return a label column as int64, with -1 where it is NaN or empty."""
    if values.dtype.kind != 'f':
        return values.astype(np.int64)
    with np.errstate(invalid='ignore'):
        values = np.where(np.isnan(values), -1, values)
        codes = values.astype(np.int64)
        wrong = values[codes != values]
    if len(wrong):
        raise InputError(f'the label {wrong[0]:g} is not a class code; check --columns')
    return codes


def free_name(name: str, taken: Iterable[str]) -> str:
    """Return `name`, numbered if need be: a scanner's own confidence must not be replaced."""
    used = {other.lower() for other in taken}
    numbered = (f'{name}_{number}' for number in itertools.count(2))
    return next(free for free in itertools.chain([name], numbered) if free not in used)


class Labelling:
    """Hands a writer the new codes and confidences, one run of points after another."""

    def __init__(
        self,
        labels: Sliceable,
        confidence: Sliceable | None,
        check_codes: Callable[[Sequence[int]], None],
    ) -> None:
        if confidence is not None and len(confidence) != len(labels):
            raise InputError(f'{len(confidence):,} confidences for {len(labels):,} labels')
        self.has_confidence = confidence is not None
        self._labels = labels
        self._confidence = confidence
        self._check_codes = check_codes
        self._done = 0

    def take(
        self, count: int, existing: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the next codes and confidences. KEEP becomes the `existing` value, or 0."""
        span = slice(self._done, self._done + count)
        self._done += count
        if self._done > len(self._labels):
            raise InputError(f'has more points than the {len(self._labels):,} labels given')
        codes = np.asarray(self._labels[span], np.int64)
        new = codes != KEEP
        if new.any():
            self._check_codes([codes.max(), codes.min(where=new, initial=0)])
        codes = np.where(new, codes, 0 if existing is None else existing)
        if self._confidence is None:
            return codes, None
        return codes, np.asarray(self._confidence[span], np.float32)

    def check_finished(self) -> None:
        if self._done != len(self._labels):
            raise InputError(f'has {self._done:,} points, but {len(self._labels):,} labels given')
