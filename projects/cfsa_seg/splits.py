"""Keeping validation clouds out of training, under whatever name or format they turn up."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .errors import InputError
from .files import file_stamp
from .io import ReadOptions, open_cloud

_POINTS_COMPARED = 200_000


class Split(NamedTuple):
    kept: list[Path]
    left_out: list[Path]


def leave_out(
    training: Sequence[Path], validation: Sequence[Path], options: ReadOptions, advice: str
) -> Split:
    """Set aside the training files that are validation files, or links to or copies of them.

    If that leaves none, the error ends with `advice`.
    """
    if not validation:
        return Split(list(training), [])
    held_out = {_first_points(path, options, file_stamp([path])) for path in validation}
    split = Split([], [])
    for path in training:
        is_held_out = _first_points(path, options, file_stamp([path])) in held_out
        (split.left_out if is_held_out else split.kept).append(path)
    if not split.kept:
        raise InputError(
            f'{training[0]}: is a validation cloud too, and no other is left to train on; {advice}'
        )
    return split


@functools.cache  # A run asks several times; `version` makes an edited file be read again.
def _first_points(path: Path, options: ReadOptions, version: str) -> bytes:
    """A digest of the leading coordinates. Two scans never share them, and a copy always does."""
    first = next(open_cloud(path, options).chunks(_POINTS_COMPARED), None)
    return b'' if first is None else hashlib.sha256(first.xyz.tobytes()).digest()
