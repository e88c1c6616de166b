"""Tables of fixed-size binary rows: the bodies of PLY, PCD and structured .npy files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .cloud import Columns
from .headers import miscount
from .labelling import Labelling


@dataclass(frozen=True)
class BinaryRows:
    path: Path
    start: int
    dtype: np.dtype
    count: int
    ends_file: bool = True  # Whether more rows than `count` are a fault.

    def __post_init__(self) -> None:
        room = max(self.path.stat().st_size - self.start, 0) // self.dtype.itemsize
        if room < self.count:
            raise miscount(self.count, f'{room:,}')
        if room > self.count and self.ends_file:
            following = np.fromfile(self.path, np.uint8, self.dtype.itemsize, offset=self.end)
            if following.any():  # Zeros are padding.
                raise miscount(self.count, f'{room:,}')

    @property
    def row_bytes(self) -> int:
        return self.dtype.itemsize

    @property
    def end(self) -> int:
        return self.start + self.count * self.dtype.itemsize

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        with self.path.open('rb') as file:
            file.seek(self.start)
            for done in range(0, self.count, size):
                yield np.fromfile(file, self.dtype, min(size, self.count - done))

    def read(self, size: int, roles: Sequence[str], wanted: Sequence[str]) -> Iterator[Columns]:
        return (pick_columns(rows, roles, wanted) for rows in self.blocks(size))


def pick_columns(rows: np.ndarray, roles: Sequence[str], wanted: Sequence[str]) -> Columns:
    """Return fields of a structured array, given the role of each."""
    return {role: rows[name] for name, role in zip(rows.dtype.names or (), roles) if role in wanted}


def largest_code(dtype: np.dtype) -> int:
    """Return the code up to which `dtype` holds every one exactly."""
    return 2 ** (np.finfo(dtype).nmant + 1) if dtype.kind == 'f' else int(np.iinfo(dtype).max)


def label_rows(
    rows: np.ndarray, roles: Sequence[str], labelling: Labelling, byte_order: str = '<'
) -> np.ndarray:
    """Return rows as (N, size) bytes, with an int32 label if they had none, then the extras."""
    new = labelling.take(len(rows))
    parts = [rows]
    if 'label' in roles:
        new.store_codes(pick_columns(rows, roles, ['label'])['label'])
    else:
        parts.append(new.codes.astype(f'{byte_order}i4'))
    as_bytes = [part[:, None].view(np.uint8) for part in parts]
    return np.hstack([*as_bytes, *new.extra_bytes(byte_order)])
