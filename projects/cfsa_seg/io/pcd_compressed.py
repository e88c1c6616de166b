"""PCD's binary_compressed body: one LZF block, with each field's values together."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import BinaryIO

import lzf
import numpy as np

from ..errors import InputError
from .binary_rows import BinaryRows
from .headers import miscount

_SIZES = struct.Struct('<II')  # Of the compressed and the plain data.
# The block can only be unpacked whole. Real points shrink a few times at best, but a depth
# camera's frame can be nearly all NaN, so small blocks may have any ratio.
_BEST_RATIO = 16
_SMALL_BLOCK = 64 << 20


@dataclass(frozen=True, kw_only=True)
class CompressedRows(BinaryRows):
    field_sizes: list[int]

    def __post_init__(self) -> None:
        if not self.count:
            return
        with self.path.open('rb') as file:
            packed_size, plain_size = self._read_sizes(file)
        room = self.path.stat().st_size - self.start
        if plain_size != self.count * self.row_bytes or packed_size > room:
            raise miscount(self.count, 'other data')
        if plain_size > max(_SMALL_BLOCK, _BEST_RATIO * packed_size):
            raise InputError(
                f'would unpack to {plain_size / 1e6:,.0f} MB, over {_BEST_RATIO} times its size; '
                'if it is sound, convert it to binary PCD'
            )

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        if not self.count:
            return
        ends = np.cumsum(self.field_sizes) * self.count
        fields = [part.reshape(self.count, -1) for part in np.split(self._unpack(), ends[:-1])]
        for start in range(0, self.count, size):
            yield np.hstack([part[start : start + size] for part in fields]).view(self.dtype)[:, 0]

    def _read_sizes(self, file: BinaryIO) -> tuple[int, int]:
        file.seek(self.start)
        return _SIZES.unpack(file.read(_SIZES.size).ljust(_SIZES.size, b'\0'))

    def _unpack(self) -> np.ndarray:
        plain = None
        with self.path.open('rb') as file, suppress(ValueError):
            packed_size, plain_size = self._read_sizes(file)
            plain = lzf.decompress(file.read(packed_size), plain_size)
        if plain is None or len(plain) != self.count * self.row_bytes:
            raise miscount(self.count, 'other data')
        return np.frombuffer(plain, np.uint8)


def write_compressed(out: BinaryIO, blocks: list[np.ndarray], field_sizes: list[int]) -> None:
    spans = pairwise(accumulate(field_sizes, initial=0))
    plain = b''.join(block[:, start:end].tobytes() for start, end in spans for block in blocks)
    longest = len(plain) + len(plain) // 16 + 64  # LZF can make data a little longer.
    if longest >= 2**32:
        raise InputError('is too large for binary_compressed with labels; convert it to binary')
    packed = lzf.compress(plain, longest) if plain else b''
    out.write(_SIZES.pack(len(packed), len(plain)))
    out.write(packed)
