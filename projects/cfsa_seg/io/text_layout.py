"""Finding the delimiter, the header and the first row of a text table."""

import functools
import io
import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .columns import names_coordinates
from .text_rows import ROW, Dialect, open_text

_HEAD_CHARACTERS = 1 << 16
_DELIMITERS = (';', '\t', ',', '|', None)
_NUMBER = re.compile(r'(?i)[\s"]*[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)[\s"]*')


@dataclass(frozen=True)
class TextLayout:
    dialect: Dialect
    preamble: list[str]  # The lines above the first row.
    header_line: int | None
    names: list[str]  # Empty without a header.
    width: int
    first_rows: list[str]

    @property
    def units_row(self) -> list[str]:
        """The cells of a line between the names and the first row, such as ft,ft,ft."""
        below = [] if self.header_line is None else self.preamble[self.header_line + 1 :]
        rows = (_names(self.dialect, line) for line in below)
        return next((cells for cells in rows if len(cells) >= 3), [])

    def has_numbers(self, column: int) -> bool:
        """Whether a column is not plain words. A stray word among numbers fails when it is read."""
        cells = [row[column] for row in self._first_cells if column < len(row)]
        filled = [cell for cell in cells if cell.strip(' "')]
        return not filled or _count_numbers(filled) > 0

    @functools.cached_property
    def _first_cells(self) -> list[list[str]]:
        return [self.dialect.split(row) for row in self.first_rows[:200]]


def find_layout(path: Path) -> TextLayout:
    with open_text(path) as file:
        head = file.read(_HEAD_CHARACTERS) + file.readline(_HEAD_CHARACTERS)
    if '\0' in head[:100]:
        raise InputError('is not a table in UTF-8, or in UTF-16 with a byte-order mark')
    lines = io.StringIO(head, newline='').readlines()
    dialect = max(map(Dialect, _DELIMITERS), key=lambda dialect: _fit(dialect, lines[:200]))
    header_line = next(
        (i for i, line in enumerate(lines[:200]) if names_coordinates(_names(dialect, line))), None
    )
    after_header = range(0 if header_line is None else header_line + 1, len(lines))
    first = next(
        (i for i in after_header if _is_data(dialect, lines[i], header_line is not None)),
        len(lines),
    )
    rows = [line for line in lines[first:] if ROW.match(line)]
    if not rows and (header_line is None or any(ROW.match(lines[i]) for i in after_header)):
        raise InputError('is not a table of numbers with x, y and z columns')

    names = [] if header_line is None else _names(dialect, lines[header_line])
    width = max([len(names), *(len(_trim(dialect.split(row))) for row in rows[:1])])
    if header_line is None:
        # Words for each column are a header, though in names that we do not know.
        above = [i for i in range(first) if ROW.match(lines[i])][-1:]
        if above and len(_names(dialect, lines[above[0]])) == width:
            header_line, names = above[0], _names(dialect, lines[above[0]])
    elif len(names) != width or (rows and len(dialect.split(rows[0])) < width):
        raise InputError(
            f'line {header_line + 1} names {len(names)} columns, but line {first + 1} has '
            f'{len(dialect.split(rows[0]))}; mend it, or remove it and set --columns'
        )
    dialect = Dialect(dialect.delimiter, _has_decimal_comma(dialect, rows[:200]))
    return TextLayout(dialect, lines[:first], header_line, names, width, rows)


def _trim(cells: list[str]) -> list[str]:
    """Drop the empty cells that trailing delimiters make."""
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _names(dialect: Dialect, line: str) -> list[str]:
    line = line.lstrip('#/ ')
    if dialect.delimiter is None:
        line = re.sub(r'\s+(?=[(\[])', '', line)  # "X (m)" is one name.
    return _trim(dialect.split(line))


def _count_numbers(cells: list[str]) -> int:
    return sum(1 for cell in cells if _NUMBER.fullmatch(cell))


def _fit(dialect: Dialect, lines: list[str]) -> tuple[int, bool]:
    """Rank a delimiter by the numbers that it yields, or by the header of a table without rows."""
    counts = [_count_numbers(dialect.split(line)) for line in lines]
    has_header = any(names_coordinates(_names(dialect, line)) for line in lines[:5])
    return sum(count for count in counts if count >= 3), has_header


def _is_data(dialect: Dialect, line: str, below_header: bool) -> bool:
    """Lenient, so that a damaged first row is reported and not skipped as a title."""
    cells = [cell for cell in dialect.split(line) if cell.strip()]
    numbers = _count_numbers(cells)
    is_point_count = len(cells) == 1 and line.rstrip(' \t\r\n,;').strip().isdecimal()
    if not numbers or is_point_count or not ROW.match(line):
        return False
    return below_header or 2 * numbers > len(cells) or (numbers >= 3 and bool(dialect.delimiter))


def _has_decimal_comma(dialect: Dialect, rows: list[str]) -> bool:
    numbers = ''.join(c for row in rows for c in dialect.split(row) if _NUMBER.fullmatch(c))
    return '.' not in numbers and ',' in numbers
