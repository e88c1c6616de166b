"""The Point Cloud Library's PCD: ascii, binary and binary_compressed."""

import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from ..errors import InputError
from .binary_rows import BinaryRows, label_rows, largest_code, pick_columns
from .cloud import CHUNK, CloudFile, Columns, ReadOptions
from .columns import SKIP, roles_of_named_table
from .headers import miscount, read_header, whole_number
from .labelling import Labelling, free_name
from .text_rows import TextRows, as_text

_TYPES = {'F4', 'F8'} | {f'{kind}{size}' for kind in 'IU' for size in (1, 2, 4, 8)}
_COLOUR_SHIFTS = {'red': 16, 'green': 8, 'blue': 0}
_SIZES = struct.Struct('<II')  # Of the compressed and the plain data.
_LZF_BEST_RATIO = 88  # Three bytes stand for 264 at most.
_MOST_COLUMNS = 10_000


@dataclass(frozen=True)
class _CompressedRows:
    """One LZF block, with each field's values together. It can only be unpacked whole."""

    path: Path
    start: int
    dtype: np.dtype
    count: int
    field_sizes: list[int]

    def blocks(self, size: int) -> Iterator[np.ndarray]:
        if not self.count:
            return
        ends = np.cumsum(self.field_sizes) * self.count
        fields = [part.reshape(self.count, -1) for part in np.split(self._unpack(), ends[:-1])]
        for start in range(0, self.count, size):
            yield np.hstack([part[start : start + size] for part in fields]).view(self.dtype)[:, 0]

    def _unpack(self) -> np.ndarray:
        expected = self.count * self.dtype.itemsize
        with self.path.open('rb') as file:
            file.seek(self.start)
            packed_size, plain_size = _SIZES.unpack(file.read(8).ljust(8, b'\0'))
            packed = file.read()[:packed_size]
        plain = None
        if plain_size == expected <= len(packed) * _LZF_BEST_RATIO:
            with suppress(ValueError):
                plain = lzf.decompress(packed, expected)
        if plain is None or len(plain) != expected:
            raise miscount(self.count, 'other data')
        return np.frombuffer(plain, np.uint8)


class PcdFile(CloudFile):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._header = read_header(path, 'DATA', 'PCD')
        entries = {words[0]: words[1:] for line in self._header if (words := line.split())}
        self._names = entries.get('FIELDS', [])
        kinds, sizes = entries.get('TYPE', []), entries.get('SIZE', [])
        repeats = [whole_number(word) for word in entries.get('COUNT', ['1'] * len(kinds))]
        types = [kind + size for kind, size in zip(kinds, sizes)]
        if not (
            0 < len(self._names) == len(kinds) == len(sizes) == len(repeats)
            and _TYPES.issuperset(types)
            and 0 < min(repeats) <= sum(repeats) <= _MOST_COLUMNS
        ):
            raise InputError('the FIELDS, SIZE, TYPE and COUNT of its PCD header do not agree')
        shape = entries.get('POINTS') or entries.get('WIDTH', ['']) + entries.get('HEIGHT', [])
        self.count = count = math.prod(map(whole_number, shape[:2]))

        # A field of several values is so many columns without a role.
        names = [n if r == 1 else SKIP for n, r in zip(self._names, repeats) for _ in range(r)]
        dtype = np.dtype([('', f'<{t.lower()}') for t, r in zip(types, repeats) for _ in range(r)])
        self._roles = roles_of_named_table(names, options.columns)
        packed = [i for i, name in enumerate(names) if name.lower() in ('rgb', 'rgba')]
        if packed and dtype[packed[0]].itemsize == 4:
            self._roles[packed[0]] = 'rgb'
        super().__init__(path, options, [*self._roles, *(_COLOUR_SHIFTS if self._packed else ())])
        if self.has_labels:
            self._max_code = largest_code(dtype[self._roles.index('label')])

        start = sum(map(len, self._header))
        self._rows: TextRows | BinaryRows | _CompressedRows
        match entries['DATA']:
            case ['ascii']:
                self._rows = TextRows(path, len(self._header), len(self._roles), count=count)
            case ['binary']:
                self._rows = BinaryRows(path, start, dtype, count)
            case ['binary_compressed']:
                field_sizes = [int(size) * repeat for size, repeat in zip(sizes, repeats)]
                self._rows = _CompressedRows(path, start, dtype, count, field_sizes)
            case _:
                raise InputError('its DATA is none of ascii, binary and binary_compressed')

    @property
    def _packed(self) -> bool:
        return 'rgb' in self._roles

    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        wanted = [*roles, 'rgb'] if 'red' in roles else roles
        if isinstance(self._rows, TextRows):
            blocks = self._rows.read(size, self._roles, wanted)
        else:
            blocks = (pick_columns(rows, self._roles, wanted) for rows in self._rows.blocks(size))
        for block in blocks:
            yield block | (_unpack_colour(block['rgb']) if 'rgb' in block else {})

    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        added = {} if self.has_labels else {free_name('label', self._names): 'U'}
        if labelling.has_confidence:
            added[free_name('confidence', self._names)] = 'F'
        more = {'FIELDS': added, 'TYPE': added.values()}
        more |= {'SIZE': '4' * len(added), 'COUNT': '1' * len(added)}
        for line in self._header:
            words = line.split()
            if words and words[0] in more:
                line = ' '.join([*words, *more[words[0]]]) + '\n'
            out.write(line.encode('latin-1'))
        if isinstance(self._rows, TextRows):
            with as_text(out) as text:
                self._rows.write(text, self._roles, labelling)
            return
        blocks = (label_rows(rows, self._roles, labelling) for rows in self._rows.blocks(CHUNK))
        if isinstance(self._rows, BinaryRows):
            out.writelines(block.data for block in blocks)
        else:
            _write_compressed(out, list(blocks), self._rows.field_sizes + [4] * len(added))


def _unpack_colour(values: np.ndarray) -> Columns:
    if values.itemsize == 4:
        bits = values.view(np.uint32)
    else:  # From text, which has either the integer or the float with the same bits.
        with np.errstate(invalid='ignore', over='ignore'):
            whole = values.astype(np.int64)
            bits = np.where(whole == values, whole, values.astype(np.float32).view(np.uint32))
    return {name: bits >> shift & 0xFF for name, shift in _COLOUR_SHIFTS.items()}


def _write_compressed(out: BinaryIO, blocks: list[np.ndarray], field_sizes: list[int]) -> None:
    spans = pairwise(accumulate(field_sizes, initial=0))
    plain = b''.join(block[:, start:end].tobytes() for start, end in spans for block in blocks)
    longest = len(plain) + len(plain) // 16 + 64  # LZF can make data a little longer.
    if longest >= 2**32:
        raise InputError('is too large for binary_compressed with labels; convert it to binary')
    packed = lzf.compress(plain, longest) if plain else b''
    out.write(_SIZES.pack(len(packed), len(plain)))
    out.write(packed)
