"""Class codes, and extra columns, on their way into and out of files."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..errors import InputError

UNLABELLED = -1  # The code of a point that has no class.
HEIGHT_FIELD = 'HeightAboveGround'  # PDAL's name for it.
_NO_HEIGHT = '-9999'  # In text, where PDAL refuses NaN in a PLY, and may read it as 0 in a table.
_PORTABLE_TYPES = ('u1', 'i1', 'u2', 'i2', 'u4', 'i4', 'f4')  # With f8, every format has these.


class Sliceable(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> Any: ...


def as_codes(values: np.ndarray) -> np.ndarray:
    """Return a label column as int64, with UNLABELLED where it is NaN or empty."""
    if values.dtype.kind != 'f':
        return values.astype(np.int64)
    with np.errstate(invalid='ignore'):
        values = np.where(np.isnan(values), UNLABELLED, values)
        codes = values.astype(np.int64)
        wrong = values[codes != values]
    if len(wrong):
        raise InputError(f'the label {wrong[0]:g} is not a class code; check --columns')
    return codes


def free_names(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Return `names`, numbered if need be: a scanner's own confidence must not be replaced."""
    used = {other.lower() for other in taken}
    numbers: dict[str, itertools.count] = {}
    result = []
    for name in names:
        free = name
        while free.lower() in used:
            free = f'{name}_{next(numbers.setdefault(name, itertools.count(2)))}'
        used.add(free.lower())
        result.append(free)
    return result


@dataclass(frozen=True)
class ExtraColumn:
    """One more number a point, for a writer to add."""

    name: str
    values: Sliceable
    dtype: np.dtype
    decimals: int | None = None  # In text. The default is as many as the value needs.
    blank: str = 'nan'  # What text has for NaN.

    @classmethod
    def of(cls, name: str, values: Sliceable) -> 'ExtraColumn':
        first = np.asarray(values[0:1])
        if first.ndim != 1 or first.dtype.kind not in 'biuf':
            raise InputError(f'the column {name} is not one number a point')
        dtype = next((kind for kind in _PORTABLE_TYPES if np.can_cast(first.dtype, kind)), 'f8')
        if name == HEIGHT_FIELD:
            return cls(name, values, np.dtype(dtype), decimals=3, blank=_NO_HEIGHT)
        return cls(name, values, np.dtype(dtype))

    @classmethod
    def confidence(cls, values: Sliceable) -> 'ExtraColumn':
        return cls('confidence', values, np.dtype('f4'), decimals=4)


@dataclass(frozen=True)
class NewValues:
    """What a writer is to put in one run of points."""

    codes: np.ndarray  # 0 where `keep` is set
    keep: np.ndarray  # The mask of the points whose class stays
    extra: list[np.ndarray]  # One for each extra column

    def store_codes(self, existing: np.ndarray) -> None:
        np.copyto(existing, self.codes, casting='unsafe', where=~self.keep)

    def extra_bytes(self, byte_order: str = '<') -> list[np.ndarray]:
        """Return each extra column as (N, size) bytes."""
        ordered = (values.astype(values.dtype.newbyteorder(byte_order)) for values in self.extra)
        return [values[:, None].view(np.uint8) for values in ordered]


class Labelling:
    """Hands a writer the new codes and extra columns, one run of points after another."""

    def __init__(
        self,
        labels: Sliceable,
        keep: Sliceable | None,
        extra: Sequence[ExtraColumn],
        check_codes: Callable[[Sequence[int]], None],
    ) -> None:
        for name, values in [('keep', keep), *((column.name, column.values) for column in extra)]:
            if values is not None and len(values) != len(labels):
                raise InputError(f'{len(values):,} {name} values for {len(labels):,} labels')
        self.count = len(labels)
        self.extra = extra
        self._labels = labels
        self._keep = keep
        self._check_codes = check_codes
        self._done = 0

    def added(
        self, taken: Iterable[str], label_type: str | None = None
    ) -> list[tuple[str, np.dtype]]:
        """Name and type the columns that a file gains: a label, given its type, and the extras."""
        columns = [] if label_type is None else [('label', np.dtype(label_type))]
        columns += [(column.name, column.dtype) for column in self.extra]
        names = free_names([name for name, _ in columns], taken)
        return [(name, dtype) for name, (_, dtype) in zip(names, columns)]

    def take(self, count: int) -> NewValues:
        """Return the values of the next `count` points."""
        span = slice(self._done, self._done + count)
        self._done += count
        if self._done > len(self._labels):
            raise InputError(f'has more points than the {len(self._labels):,} labels given')
        labels = np.asarray(self._labels[span], np.int64)
        keep = labels == UNLABELLED
        if self._keep is not None:
            keep |= np.asarray(self._keep[span], bool)
        codes = np.where(keep, 0, labels)
        self._check_codes([codes.max(initial=0), codes.min(initial=0)])
        extra = [np.asarray(column.values[span], column.dtype) for column in self.extra]
        return NewValues(codes, keep, extra)

    def check_finished(self) -> None:
        if self._done != len(self._labels):
            raise InputError(f'has {self._done:,} points, but {len(self._labels):,} labels given')
