"""What the user decides about a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..classes import ClassChoices
from ..errors import InputError
from ..io import ReadOptions


class Either(NamedTuple):
    """Below a path, or everywhere if it is None, points with `code` may truly be any of `codes`."""

    below: Path | None
    code: int
    codes: Sequence[int]


@dataclass(frozen=True)
class Choices:
    """The arguments of `cfsa_seg.train` that shape the model. None leaves a choice to us."""

    inputs: Sequence[Path]
    seconds: float | None = None
    steps: int | None = None
    init: Path | None = None
    keep_classes: bool | None = None
    grid: float | None = None
    fields: Sequence[str] | None = None
    seed: int = 0
    either: Sequence[Either] = ()
    classes: ClassChoices = field(default_factory=ClassChoices)
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        if not self.inputs:
            raise InputError('there is no file or folder to train on')
        if self.keep_classes and self.init is None:
            raise InputError('--keep-classes needs --init, the model whose classes to keep')
        for name in ('seconds', 'steps', 'grid'):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f'{name} must be a number above 0, not {value}')
        if not 0 <= self.seed < 2**32:  # What NumPy takes.
            raise InputError(f'the seed must be from 0 to {2**32 - 1}, not {self.seed}')
