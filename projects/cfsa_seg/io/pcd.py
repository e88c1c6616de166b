"""The Point Cloud Library's PCD: ascii, binary and binary_compressed."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from .binary_rows import BinaryRows, label_rows, largest_code
from .cloud import Columns, ReadOptions
from .cloud_file import CloudFile
from .columns import SKIP, roles_of_named_table, units_of_columns
from .headers import read_header, whole_number
from .labelling import Labelling
from .pcd_compressed import CompressedRows, write_compressed
from .text_rows import TextRows, as_text

_TYPES = {'F4', 'F8'} | {f'{kind}{size}' for kind in 'IU' for size in (1, 2, 4, 8)}
_COLOUR_SHIFTS = {'red': 16, 'green': 8, 'blue': 0}
_MOST_COLUMNS = 10_000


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

        # A field of several values is so many numbered columns.
        names, formats = [], []
        for name, kind, repeat in zip(self._names, types, repeats):
            is_numbered = repeat > 1 and name != SKIP  # PCL too writes _ for padding.
            names += [f'{name}_{index}' if is_numbered else name for index in range(repeat)]
            formats += [('', f'<{kind.lower()}')] * repeat
        dtype = np.dtype(formats)
        self._roles = roles_of_named_table(names, options.columns)
        self._units = units_of_columns(names, self._roles)
        self._packed_colour = None  # The field that has red, green and blue in its four bytes.
        for index, role in enumerate(self._roles):
            if role in ('rgb', 'rgba') and dtype[index].itemsize == 4:
                self._packed_colour = role
        if 'label' in self._roles:
            self._max_code = largest_code(dtype[self._roles.index('label')])

        start = sum(map(len, self._header))
        self._rows: TextRows | BinaryRows
        match entries['DATA']:
            case ['ascii']:
                self._rows = TextRows(path, len(self._header), len(self._roles), count=count)
            case ['binary']:
                self._rows = BinaryRows(path, start, dtype, count)
            case ['binary_compressed']:
                field_sizes = [int(size) * repeat for size, repeat in zip(sizes, repeats)]
                self._rows = CompressedRows(path, start, dtype, count, field_sizes=field_sizes)
            case _:
                raise InputError('its DATA is none of ascii, binary and binary_compressed')
        roles = [role for role in self._roles if role != self._packed_colour]
        if self._packed_colour:
            roles += _COLOUR_SHIFTS
        super().__init__(path, options, roles, self._rows.row_bytes)

    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        packed = self._packed_colour if _COLOUR_SHIFTS.keys() & set(roles) else None
        wanted = [*roles, packed] if packed else roles
        for block in self._rows.read(size, self._roles, wanted):
            yield block | (_unpack_colour(block[packed]) if packed else {})

    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        added = labelling.added(self._names, label_type=None if self.has_labels else 'u4')
        more = {
            'FIELDS': [name for name, _ in added],
            'TYPE': [dtype.kind.upper() for _, dtype in added],
            'SIZE': [str(dtype.itemsize) for _, dtype in added],
            'COUNT': ['1' for _ in added],
        }
        for line in self._header:
            words = line.split()
            if words and words[0] in more:
                line = ' '.join([*words, *more[words[0]]]) + '\n'
            out.write(line.encode('latin-1'))
        if isinstance(self._rows, TextRows):
            with as_text(out) as text:
                self._rows.write(text, self._roles, labelling)
            return
        stored = self._rows.blocks(self._rows_at_once)
        blocks = (label_rows(rows, self._roles, labelling) for rows in stored)
        if isinstance(self._rows, CompressedRows):
            sizes = self._rows.field_sizes + [dtype.itemsize for _, dtype in added]
            write_compressed(out, list(blocks), sizes)
        else:
            out.writelines(block.data for block in blocks)


def _unpack_colour(values: np.ndarray) -> Columns:
    if values.itemsize == 4:
        bits = values.view(np.uint32)
    else:  # From text, which has either the integer or the float with the same bits.
        with np.errstate(invalid='ignore', over='ignore'):
            whole = values.astype(np.int64)
            bits = np.where(whole == values, whole, values.astype(np.float32).view(np.uint32))
    return {name: bits >> shift & 0xFF for name, shift in _COLOUR_SHIFTS.items()}
