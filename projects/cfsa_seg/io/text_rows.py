"""Tables of text rows: the bodies of text files, and of ASCII PLY and PCD."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from ..errors import InputError
from .cloud import Columns
from .headers import miscount
from .labelling import ExtraColumn, Labelling

_SWAP_MARKS = str.maketrans(',.', '.,')
_BYTE_ORDER_MARKS = {b'\xff\xfe': 'utf-16', b'\xfe\xff': 'utf-16', b'\xef\xbb': 'utf-8-sig'}
_CELL_BYTES = 12  # About what a number takes in text.
_WRITE_CELLS = 1_000_000
# Neither blank, nor empty cells, nor a comment. A spreadsheet's #N/A or #REF! is no comment.
ROW = re.compile(r'[\s,;"|]*(?:[^\s,;"|#/\x1a]|#N/A|#[A-Z/0]+[!?])')


def text_encoding(path: Path) -> str:
    """UTF-8, or what the file's byte-order mark says, as that of Excel's "Unicode Text" does."""
    with path.open('rb') as file:
        return _BYTE_ORDER_MARKS.get(file.read(2), 'utf-8')


def open_text(path: Path) -> TextIO:
    """Open a table so that its line ends and its stray bytes can be written back unchanged."""
    return path.open(encoding=text_encoding(path), errors='surrogateescape', newline='')


@contextmanager
def as_text(out: BinaryIO, encoding: str = 'utf-8') -> Iterator[TextIO]:
    text = io.TextIOWrapper(out, encoding=encoding, errors='surrogateescape', newline='')
    try:
        yield text
    finally:
        text.detach()


@dataclass(frozen=True)
class Dialect:
    delimiter: str | None = None  # None is any run of white space.
    decimal_comma: bool = False

    def split(self, line: str) -> list[str]:
        """Return a line's cells, with their quotes."""
        line = line.rstrip('\r\n')
        if '"' not in line:
            return line.split(self.delimiter)
        if self.delimiter is None:
            return re.findall(r'(?=\S)(?:"[^"]*")*\S*', line)
        mark = re.escape(self.delimiter)
        return re.findall(rf'(?:^|{mark})((?:"[^"]*")*[^{mark}]*)', line)

    def join(self, cells: Sequence[str]) -> str:
        return (self.delimiter or ' ').join(cells)

    def cells_of(self, column: ExtraColumn, values: np.ndarray) -> list[str]:
        """Return numbers as this table writes them."""
        if column.decimals is None:
            cells = values.astype(str).tolist()
        else:
            cells = [f'{value:.{column.decimals}f}' for value in values.tolist()]
        for row in np.flatnonzero(np.isnan(values)):
            cells[row] = column.blank
        if self.decimal_comma:
            quote = '"' if self.delimiter == ',' else ''
            cells = [f'{quote}{cell.replace(".", ",")}{quote}' for cell in cells]
        return cells


@dataclass(frozen=True)
class TextRows:
    path: Path
    first_line: int
    width: int
    dialect: Dialect = Dialect()
    count: int | None = None  # As a header claims it.
    ends_file: bool = True  # Whether more rows than `count` are a fault.
    row_pattern: re.Pattern = ROW
    dropped_lines: re.Pattern | None = None  # Those that a copy leaves out.

    def __post_init__(self) -> None:
        if self.count and self.count * self.width > self.path.stat().st_size:
            raise miscount(self.count, 'far fewer')

    @property
    def row_bytes(self) -> int:
        return self.width * _CELL_BYTES

    def read(self, size: int, roles: Sequence[str], wanted: Sequence[str]) -> Iterator[Columns]:
        done = 0
        with open_text(self.path) as file:
            rows = filter(self.row_pattern.match, islice(file, self.first_line, None))
            rows_of_table = islice(rows, self.count)
            while block := list(islice(rows_of_table, size)):
                done += len(block)
                yield self.parse(block, roles, wanted)
            if self.count is not None and done < self.count:
                raise miscount(self.count, f'{done:,}')
            if self.ends_file and next(rows, None):
                raise miscount(done, 'more')

    def parse(self, rows: list[str], roles: Sequence[str], wanted: Sequence[str]) -> Columns:
        # Unwanted columns are read as one character, so that a row's length is still checked.
        dtype = np.dtype([('', 'f8' if role in wanted else 'U1') for role in roles])
        try:
            table = self._load(rows, dtype)
        except ValueError:
            table = self._load_untidy(rows, dtype)
        return {role: table[f'f{index}'] for index, role in enumerate(roles) if role in wanted}

    def _load(self, rows: list[str], dtype: np.dtype) -> np.ndarray:
        delimiter = self.dialect.delimiter
        if self.dialect.decimal_comma:
            # Swapped and not replaced, so that a thousands mark is an error and not a fraction.
            rows = '\0'.join(rows).translate(_SWAP_MARKS).split('\0')
            delimiter = delimiter and delimiter.translate(_SWAP_MARKS)
        # An open quote swallows the next row, so the last row is given one to swallow too.
        table = np.loadtxt(
            [*rows, rows[-1]], dtype, comments=None, delimiter=delimiter, quotechar='"', ndmin=1
        )
        if len(table) != len(rows) + 1:
            raise ValueError('open quote')
        return table[:-1]

    def _load_untidy(self, rows: list[str], dtype: np.dtype) -> np.ndarray:
        """Read rows once they are tidied, or else name the first line that is at fault."""
        tidy = [self._tidy(row) for row in rows]
        parts = []
        for start in range(0, len(rows), 1000):
            try:
                parts.append(self._load(tidy[start : start + 1000], dtype))
            except ValueError:
                for row, tidy_row in zip(rows[start:], tidy[start:]):
                    self._check_row(row, tidy_row, dtype)
                raise InputError('has a quoted value that spans lines') from None
        return np.concatenate(parts)

    def _tidy(self, row: str) -> str:
        return self.dialect.join([cell if cell.strip(' "') else 'nan' for cell in self._cells(row)])

    def _cells(self, row: str) -> list[str]:
        cells = self.dialect.split(row)
        while len(cells) > self.width and not cells[-1].strip():
            cells.pop()
        return cells

    def _check_row(self, row: str, tidy_row: str, dtype: np.dtype) -> None:
        try:
            self._load([tidy_row], dtype)
        except ValueError:
            with open_text(self.path) as file:
                lines = islice(enumerate(file, 1), self.first_line, None)
                number = next(number for number, line in lines if line == row)
            found = len(self._cells(row))
            cause = f'{found} values, not {self.width}'
            if row.count('"') % 2:
                cause = 'an unclosed quote'
            elif found == self.width:
                cause = 'a value that is not a plain number'
            raise InputError(f'line {number} has {cause}: {row.strip()[:80]!r}') from None

    def write(
        self,
        out: TextIO,
        roles: Sequence[str],
        labelling: Labelling,
        existing: Callable[[int], np.ndarray] | None = None,
    ) -> None:
        """Copy the file from its first row on. `existing` gives the next codes of a sidecar."""
        done = 0
        with open_text(self.path) as file:
            rest = islice(file, self.first_line, None)
            while lines := list(islice(rest, max(1, _WRITE_CELLS // self.width))):
                if self.dropped_lines:
                    lines = [line for line in lines if not self.dropped_lines.match(line)]
                places = [i for i, line in enumerate(lines) if self.row_pattern.match(line)]
                if self.count is not None:
                    places = places[: self.count - done]
                done += len(places)
                rows = [lines[place] for place in places]
                for place, row in zip(places, self._label(roles, labelling, existing, rows)):
                    lines[place] = row
                out.write(''.join(lines))

    def _label(
        self,
        roles: Sequence[str],
        labelling: Labelling,
        existing: Callable[[int], np.ndarray] | None,
        rows: list[str],
    ) -> Iterator[str]:
        column = roles.index('label') if 'label' in roles else None
        new = labelling.take(len(rows))
        codes = new.codes
        if existing:
            codes = np.where(new.keep, existing(len(rows)), codes)
        mark = self.dialect.delimiter or ' '
        tails = [''] * len(rows)
        for extra, values in zip(labelling.extra, new.extra):
            added = self.dialect.cells_of(extra, values)
            tails = [f'{tail}{mark}{cell}' for tail, cell in zip(tails, added)]
        for row, code, keep, tail in zip(rows, codes.tolist(), new.keep.tolist(), tails):
            body = row.rstrip('\r\n')
            end = row[len(body) :]
            if column is None:
                if body.rstrip(' ')[-1] == mark:
                    body = mark.join(self._cells(body))
                yield f'{body}{mark}{code}{tail}{end}'
            else:
                cells = self._cells(body)
                if len(cells) != self.width:
                    self.parse([row], roles, ['label'])  # Raises, naming the line.
                if not keep:
                    cells[column] = str(code)
                yield f'{mark.join(cells)}{tail}{end}'
