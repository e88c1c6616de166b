"""Files of labels alone: SemanticKITTI's .label and Semantic3D's .labels."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from ..errors import InputError
from .binary_rows import BinaryRows
from .text_rows import open_text

KITTI_CLASS_MASK = 0xFFFF  # The high bits number the instances.


def kitti_labels(path: Path) -> BinaryRows:
    count, spare = divmod(path.stat().st_size, 4)
    if spare:
        raise InputError(f'{path.name} is truncated: it is not a whole number of uint32 labels')
    return BinaryRows(path, 0, np.dtype('<u4'), count)


class LabelLines:
    """An open file with one class code a line."""

    def __init__(self, path: Path) -> None:
        self._name = path.name
        self._file = open_text(path)
        self._lines = filter(str.strip, self._file)
        self._done = 0

    def close(self) -> None:
        self._file.close()

    def _next(self, size: int) -> np.ndarray:
        lines = list(islice(self._lines, size))
        self._done += len(lines)
        try:
            return np.array(lines, np.int64)
        except (ValueError, OverflowError):
            raise InputError(f'{self._name} has a line that is not one class code') from None

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        while len(codes := self._next(size)):
            yield codes

    def take(self, count: int) -> np.ndarray:
        """Return the codes of the next `count` points."""
        codes = self._next(count)
        if len(codes) < count:
            raise InputError(f'has more points than the {self._done:,} labels in {self._name}')
        return codes

    def check_finished(self) -> None:
        if next(self._lines, None):
            raise InputError(f'has {self._done:,} points, but {self._name} has more labels')
