"""What is asked of a model."""

from dataclasses import dataclass
from numbers import Integral

from ..errors import InputError


@dataclass(frozen=True)
class Request:
    """`Model.predict` explains each."""

    votes: int = 1
    keep: tuple[int, ...] = ()
    confidence: bool = False
    probabilities: bool = False
    assume_airborne: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.votes, Integral) or self.votes < 1:
            raise InputError(f'votes must be a whole number from 1, not {self.votes}')
