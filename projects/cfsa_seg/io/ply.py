"""PLY, in ASCII or binary. The vertices are the points; other elements are copied through."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from .binary_rows import BinaryRows, label_rows, largest_code
from .cloud import Columns, ReadOptions
from .cloud_file import CloudFile
from .columns import roles_of_named_table, units_of_columns
from .headers import read_header, whole_number
from .labelling import Labelling
from .text_rows import TextRows, as_text

_BYTE_ORDERS = {'ascii': '=', 'binary_little_endian': '<', 'binary_big_endian': '>'}
_TYPE_NAMES = {'i1': 'char', 'u1': 'uchar', 'i2': 'short', 'u2': 'ushort', 'i4': 'int'}
_TYPE_NAMES |= {'u4': 'uint', 'f4': 'float', 'f8': 'double'}
_TYPES = {name: code for code, name in _TYPE_NAMES.items()}
_TYPES |= {np.dtype(code).name: code for code in [*_TYPE_NAMES, 'i8', 'u8']}


@dataclass
class _Element:
    name: str
    count: int
    last_line: int  # Of its part of the header.
    properties: list[list[str]] = field(default_factory=list)  # The words of each.


def _parse_header(lines: list[str]) -> tuple[str, list[_Element]]:
    """Return the encoding, and the elements from the points on."""
    encoding, elements = '', []
    for number, line in enumerate(lines):
        match line.split():
            case ['format', encoding, _]:
                pass
            case ['element', name, count]:
                elements.append(_Element(name, whole_number(count), number))
            case ['property', *words] if elements:
                elements[-1].properties.append(words)
                elements[-1].last_line = number
    if lines[0].strip() != 'ply' or encoding not in _BYTE_ORDERS or not elements:
        raise InputError('is not a PLY file with vertices')
    # The name "vertex" is only a custom. Without it, the points are the first element.
    first = next((i for i, element in enumerate(elements) if element.name == 'vertex'), 0)
    for element in elements[:first]:
        if element.count:
            raise InputError(f'has its {element.name!r} element before the vertices')
    for words in elements[first].properties:
        if len(words) != 2 or words[0] not in _TYPES:
            raise InputError(f'has an unsupported vertex property, {" ".join(words)[:60]!r}')
    return encoding, elements[first:]


class PlyFile(CloudFile):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._header = read_header(path, 'end_header', 'PLY')
        encoding, (vertices, *following) = _parse_header(self._header)
        self._names = [name for _, name in vertices.properties]
        self._last_line = vertices.last_line
        self._roles = roles_of_named_table(self._names, options.columns)
        self._units = units_of_columns(self._names, self._roles)
        self._byte_order = _BYTE_ORDERS[encoding]
        dtype = np.dtype([('', self._byte_order + _TYPES[kind]) for kind, _ in vertices.properties])
        if 'label' in self._roles:
            self._max_code = largest_code(dtype[self._roles.index('label')])
        self.count = count = vertices.count
        are_last = not any(element.count for element in following)
        self._rows: TextRows | BinaryRows
        if encoding == 'ascii':
            self._rows = TextRows(
                path, len(self._header), len(self._roles), count=count, ends_file=are_last
            )
        else:
            self._rows = BinaryRows(path, sum(map(len, self._header)), dtype, count, are_last)
        super().__init__(path, options, self._roles, self._rows.row_bytes)

    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        return self._rows.read(size, self._roles, roles)

    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        header = list(self._header)
        line_end = '\r\n' if header[0].endswith('\r\n') else '\n'
        for name, dtype in labelling.added(self._names, None if self.has_labels else 'i4'):
            header[self._last_line] += f'property {_TYPE_NAMES[dtype.str[1:]]} {name}{line_end}'
        out.write(''.join(header).encode('latin-1'))
        if isinstance(self._rows, TextRows):
            with as_text(out) as text:
                self._rows.write(text, self._roles, labelling)
            return
        for rows in self._rows.blocks(self._rows_at_once):
            out.write(label_rows(rows, self._roles, labelling, self._byte_order).data)
        with self.path.open('rb') as file:
            file.seek(self._rows.end)
            shutil.copyfileobj(file, out)
