"""The text headers of PLY and PCD files, and the counts that headers claim."""

from pathlib import Path

from ..errors import InputError

_LONGEST_HEADER = 1 << 20


def read_header(path: Path, last_word: str, kind: str) -> list[str]:
    """Return the lines up to the one that starts with `last_word`, at one character a byte."""
    with path.open('rb') as file:
        head = file.read(_LONGEST_HEADER)
    lines = []
    for line in head.splitlines(keepends=True):
        lines.append(line.decode('latin-1'))
        if lines[-1].split()[:1] == [last_word]:
            return lines
    raise InputError(f'is not a {kind} file, or is truncated within its header')


def miscount(claimed: int, held: str) -> InputError:
    return InputError(
        f'its header claims {claimed:,} points, but it holds {held}; it is truncated or damaged'
    )


def whole_number(word: str) -> int:
    if not (word.isdecimal() and len(word) < 19):
        raise InputError(f'its header has {word[:20]!r} where a count belongs')
    return int(word)
