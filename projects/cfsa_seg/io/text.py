"""Text tables: .txt, .csv, .xyz and .pts, with Semantic3D's .labels beside them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from . import columns
from .cloud import FIELDS, Columns, ReadOptions
from .cloud_file import CloudFile
from .headers import miscount
from .labelling import Labelling
from .names import sidecar_places
from .sidecars import LabelLines
from .text_layout import TextLayout, find_layout
from .text_rows import ROW, TextRows, as_text, text_encoding

_OUTPUT_SUFFIXES = ('.txt', '.csv', '.xyz')  # The columns of .pts are fixed, and none is a class.
_PTS_COUNT = re.compile(r'\s*\d+\s*$')  # Each scan starts with its point count.
_PTS_ROW = re.compile(rf'(?!{_PTS_COUNT.pattern}){ROW.pattern}')
_PTS_COLUMNS = {4: 'x,y,z,intensity', 7: 'x,y,z,intensity,red,green,blue'}


class TextFile(CloudFile):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        layout = find_layout(path)
        self._is_pts = is_pts = path.suffix.lower() == '.pts'
        self._rows = TextRows(
            path,
            len(layout.preamble),
            layout.width,
            layout.dialect,
            row_pattern=_PTS_ROW if is_pts else ROW,
            dropped_lines=_PTS_COUNT if is_pts else None,
        )
        (sidecar,) = sidecar_places(path)
        # Semantic3D's scans have the columns of a .pts file.
        is_standard = is_pts or (sidecar.is_file() and layout.width == 7)
        self._roles = self._find_roles(layout, options.columns, is_standard)
        if 'label' not in self._roles and sidecar.is_file():
            self.sidecar = sidecar
        self._preamble, self._header_line = layout.preamble, layout.header_line
        self._names = [name.strip(' "') for name in layout.names]
        self._line_end = re.sub(r'[^\r\n]', '', (layout.first_rows or layout.preamble)[0]) or '\n'
        counts = [line.strip() for line in layout.preamble if line.strip().isdecimal()]
        self._least_count = int(counts[-1][:18]) if counts and is_pts else 0
        self._units = columns.units_of_columns(layout.names, self._roles, layout.units_row)
        numeric = [
            role
            for column, role in enumerate(self._roles)
            if role in (*FIELDS, 'label') or layout.has_numbers(column)
        ]
        super().__init__(path, options, numeric, self._rows.row_bytes)

    def _find_roles(self, layout: TextLayout, option: str | None, is_standard: bool) -> list[str]:
        if option and option.count(',') + 1 == layout.width:
            return columns.roles_from_option(option)
        if layout.names:
            return columns.roles_of_named_table(layout.names, option)
        if option := option or (_PTS_COLUMNS.get(layout.width) if is_standard else None):
            return columns.roles_from_option(option, layout.width)
        numbered = [str(index) for index in range(layout.width)]
        rows = list(filter(self._rows.row_pattern.match, layout.first_rows))
        try:
            sample = np.stack(list(self._rows.parse(rows, numbered, numbered).values()), axis=1)
        except InputError as error:
            raise InputError(f'{error}; mend it, or skip a column with --columns') from None
        return columns.customary_roles(sample)

    @property
    def output_suffixes(self) -> tuple[str, ...]:
        return _OUTPUT_SUFFIXES

    @contextmanager
    def _sidecar_labels(self) -> Iterator[LabelLines | None]:
        if self.sidecar is None:
            yield None
            return
        with closing(LabelLines(self.sidecar)) as labels:
            yield labels
            labels.check_finished()

    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        done = 0
        with self._sidecar_labels() as sidecar:
            for block in self._rows.read(size, self._roles, [*roles, 'x']):
                done += len(block['x'])
                yield block | ({'label': sidecar.take(len(block['x']))} if sidecar else {})
        if done < self._least_count:
            raise miscount(self._least_count, f'{done:,}')

    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        label_type = None if 'label' in self._roles else 'i4'
        added = [name for name, _ in labelling.added(self._names or self._roles, label_type)]
        with as_text(out, text_encoding(self.path)) as text, self._sidecar_labels() as sidecar:
            text.writelines(self._preamble_naming(added))
            self._rows.write(text, self._roles, labelling, sidecar.take if sidecar else None)

    def _preamble_naming(self, added: list[str]) -> list[str]:
        lines, dialect = list(self._preamble), self._rows.dialect
        if self._is_pts and self._header_line is None:
            lines.append(dialect.join(self._roles + added) + self._line_end)
        elif added and self._header_line is None:
            # A comment, which other readers skip, saves the user from naming the columns.
            lines.append(f'# {dialect.join(self._roles + added)}{self._line_end}')
        elif added and self._header_line is not None:
            header = lines[self._header_line].rstrip(f' \r\n{dialect.delimiter or ""}')
            if header.startswith('"') and header.endswith('"'):  # PDAL takes no mixture.
                added = [f'"{name}"' for name in added]
            lines[self._header_line] = dialect.join([header, *added]) + self._line_end
        return [line for line in lines if not (self._is_pts and _PTS_COUNT.match(line))]
