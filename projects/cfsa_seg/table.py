"""An array of rows that moves from memory to disk as it grows."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import numpy as np
import numpy.typing as npt

from .files import atomic_path

_IN_MEMORY = 48 << 20

Ranges = Iterable[tuple[int, int]]


class Table:
    """Rows of one dtype, read and written in ranges.

    Unlike a memory map's pages, the rows never count as the process's memory. The scratch file has
    no name, so not even a kill leaves it behind.
    """

    def __init__(
        self, dtype: npt.DTypeLike, scratch: Path | None = None, file: IO[bytes] | None = None
    ) -> None:
        self.dtype = np.dtype(dtype)
        self.file, self._scratch = file or io.BytesIO(), scratch
        self._length = self.file.seek(0, 2) // self.dtype.itemsize

    @classmethod
    def zeros(cls, length: int, dtype: npt.DTypeLike, scratch: Path | None) -> 'Table':
        table = cls(dtype, scratch)
        table._make_room(length)
        if length:  # What a write skips reads as zeros.
            table.write([(length - 1, length)], np.zeros(1, table.dtype))
        table._length = length
        return table

    @classmethod
    def open(cls, path: Path, dtype: npt.DTypeLike) -> 'Table':
        return cls(dtype, file=path.open('rb', buffering=0))

    def save(self, path: Path) -> None:
        with atomic_path(path) as draft, draft.open('wb') as out:
            self.file.seek(0)
            shutil.copyfileobj(self.file, out)

    def __len__(self) -> int:
        return self._length

    def __del__(self) -> None:
        if hasattr(self, 'file'):
            self.file.close()

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        return self.read([(start, max(start, stop))])

    def read(self, ranges: Ranges) -> np.ndarray:
        ranges, size = list(ranges), self.dtype.itemsize
        data = np.empty(size * sum(stop - start for start, stop in ranges), np.uint8)
        room = data.data
        for start, stop in ranges:
            self.file.seek(start * size)
            wanted = (stop - start) * size
            if self.file.readinto(room[:wanted]) != wanted:  # type: ignore[attr-defined]
                raise OSError('a scratch or cache file is cut short')
            room = room[wanted:]
        return np.frombuffer(data.data, self.dtype)

    def write(self, ranges: Ranges, rows: np.ndarray) -> None:
        data = np.ascontiguousarray(rows, self.dtype.base).reshape(-1).view(np.uint8)
        size = self.dtype.itemsize
        for start, stop in ranges:
            self.file.seek(start * size)
            self.file.write(data[: (stop - start) * size].data)
            data = data[(stop - start) * size :]

    def append(self, rows: np.ndarray) -> None:
        self._make_room(self._length + len(rows))
        self.write([(self._length, self._length + len(rows))], rows)
        self._length += len(rows)

    def _make_room(self, length: int) -> None:
        if isinstance(self.file, io.BytesIO) and length * self.dtype.itemsize > _IN_MEMORY:
            rows = self.file.getbuffer()
            self.file = tempfile.TemporaryFile(dir=self._scratch)  # noqa: SIM115
            self.file.write(rows)


class Column:
    """A table's rows, converted as they are sliced."""

    def __init__(self, table: Table, convert: Callable[[np.ndarray], np.ndarray]) -> None:
        self.table, self.convert = table, convert

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.convert(self.table[rows])
