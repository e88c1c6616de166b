"""Class codes as users give them: numbers, or text such as `0-1,7` and `3-5=4,17=26`."""

import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from .errors import InputError

Codes = str | int | Iterable[int]
CodeMap = str | Mapping[int, int]

_LONGEST_RANGE = 1 << 16  # KITTI's codes have 16 bits, and LAS's 8.
_SEPARATORS = re.compile(r'[,;\s]+')
_DASH = re.compile(r'(?<=\d)\s*(-|\N{EN DASH}|\.\.)\s*')
_CODE_OR_RANGE = re.compile(r'(-?\d{1,10})(?:-(\d{1,10}))?')


def parse_codes(text: str) -> list[int]:
    """The codes in the order given. A range has both its ends."""
    codes: list[int] = []
    for item in _SEPARATORS.split(_DASH.sub('-', text).strip().strip(',; ')):
        if not (match := _CODE_OR_RANGE.fullmatch(item)):
            raise InputError(f'expected codes like 1,3-5, not {text!r}')
        first, last = int(match[1]), int(match[2] or match[1])
        if not 0 <= last - first < _LONGEST_RANGE:
            raise InputError(f'the range {item} must rise, over at most {_LONGEST_RANGE:,} codes')
        codes += range(first, last + 1)
    return codes


def parse_code_map(text: str) -> list[tuple[int, int]]:
    """Each code with its new one. Several may stand before one `=`."""
    *parts, rest = re.split(r'[=:]\s*(\d{1,10})\s*(?:[,;\s]|$)', text)
    if not parts or rest.strip():
        raise InputError(f'expected pairs like 17=26,3-5=4, not {text!r}')
    groups = zip(parts[::2], parts[1::2])
    return [(code, int(new)) for codes, new in groups for code in parse_codes(codes)]


def code_set(codes: Codes) -> tuple[int, ...]:
    """In one form, so that the same codes are equal however they were given."""
    if isinstance(codes, str):
        codes = parse_codes(codes)
    return tuple(sorted({*map(one_code, codes if isinstance(codes, Iterable) else [codes])}))


def code_pairs(pairs: CodeMap | Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """Likewise for a map. A code cannot have two new ones."""
    if isinstance(pairs, str):
        pairs = parse_code_map(pairs)
    new_codes: dict[int, int] = {}
    for code, new in pairs.items() if isinstance(pairs, Mapping) else pairs:
        if new_codes.setdefault(one_code(code), one_code(new)) != new:
            raise InputError(f'the code {code} is mapped to both {new_codes[code]} and {new}')
    return tuple(sorted(new_codes.items()))


def one_code(code: Any) -> int:
    if isinstance(code, bool) or not isinstance(code, Real) or not float(code).is_integer():
        raise InputError(f'a class code is a whole number, not {code!r}')
    return int(float(code))


def listed(codes: Iterable[int]) -> str:
    """For a message, with runs as ranges."""
    runs: list[list[int]] = []
    for code in sorted(codes):
        if runs and runs[-1][-1] == code - 1:
            runs[-1][1:] = [code]
        else:
            runs.append([code])
    return ','.join('-'.join(map(str, run)) for run in runs)
