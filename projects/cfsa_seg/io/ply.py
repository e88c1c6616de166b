"""PLY, in ASCII or binary. The vertices are the points; other elements are copied through."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from .binary_rows import BinaryRows, label_rows, largest_code, pick_columns
from .cloud import CHUNK, CloudFile, Columns, ReadOptions
from .columns import roles_of_named_table
from .headers import read_header, whole_number
from .labelling import Labelling, free_name
from .text_rows import TextRows, as_text

_BYTE_ORDERS = {'ascii': '=', 'binary_little_endian': '<', 'binary_big_endian': '>'}
_TYPES = {'char': 'i1', 'uchar': 'u1', 'short': 'i2', 'ushort': 'u2', 'int': 'i4', 'uint': 'u4'}
_TYPES |= {'float': 'f4', 'double': 'f8'}
_TYPES |= {np.dtype(code).name: code for code in [*_TYPES.values(), 'i8', 'u8']}


@dataclass
class _Vertices:
    count: int
    last_line: int  # Of their part of the header.
    are_last: bool = True
    names: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)


def _parse_header(lines: list[str]) -> tuple[str, _Vertices]:
    encoding, element, vertices = '', '', None
    for number, line in enumerate(lines):
        match line.split():
            case ['format', encoding, _]:
                pass
            case ['element', element, count] if vertices is None:
                if element == 'vertex':
                    vertices = _Vertices(whole_number(count), number)
                elif whole_number(count):
                    raise InputError(f'has its {element!r} element before the vertices')
            case ['element', element, count] if vertices:
                element = ''
                vertices.are_last &= count == '0'
            case ['property', kind, *rest] if vertices and element == 'vertex':
                if kind not in _TYPES or len(rest) != 1:
                    raise InputError(f'has an unsupported vertex {line.strip()[:60]!r}')
                vertices.names.append(rest[0])
                vertices.types.append(_TYPES[kind])
                vertices.last_line = number
    if lines[0].strip() != 'ply' or encoding not in _BYTE_ORDERS or vertices is None:
        raise InputError('is not a PLY file with vertices')
    return encoding, vertices


class PlyFile(CloudFile):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._header = read_header(path, 'end_header', 'PLY')
        encoding, self._vertices = _parse_header(self._header)
        self._roles = roles_of_named_table(self._vertices.names, options.columns)
        super().__init__(path, options, self._roles)
        self.count = self._vertices.count
        self._byte_order = _BYTE_ORDERS[encoding]
        dtype = np.dtype([('', self._byte_order + kind) for kind in self._vertices.types])
        if self.has_labels:
            self._max_code = largest_code(dtype[self._roles.index('label')])
        self._rows: TextRows | BinaryRows
        count, are_last = self.count, self._vertices.are_last
        if encoding == 'ascii':
            self._rows = TextRows(
                path, len(self._header), len(self._roles), count=count, ends_file=are_last
            )
        else:
            self._rows = BinaryRows(path, sum(map(len, self._header)), dtype, count, are_last)

    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        if isinstance(self._rows, TextRows):
            return self._rows.read(size, self._roles, roles)
        return (pick_columns(rows, self._roles, roles) for rows in self._rows.blocks(size))

    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        names, header = self._vertices.names, list(self._header)
        added = [] if self.has_labels else [f'int {free_name("label", names)}']
        if labelling.has_confidence:
            added.append(f'float {free_name("confidence", names)}')
        line_end = '\r\n' if header[0].endswith('\r\n') else '\n'
        header[self._vertices.last_line] += ''.join(f'property {p}{line_end}' for p in added)
        out.write(''.join(header).encode('latin-1'))
        if isinstance(self._rows, TextRows):
            with as_text(out) as text:
                self._rows.write(text, self._roles, labelling)
            return
        for rows in self._rows.blocks(CHUNK):
            out.write(label_rows(rows, self._roles, labelling, self._byte_order).data)
        with self.path.open('rb') as file:
            file.seek(self._rows.end)
            shutil.copyfileobj(file, out)
