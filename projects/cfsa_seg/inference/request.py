"""What is asked of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ..code_lists import code_pairs, code_set, one_code
from ..errors import InputError

_PLAIN_FORMS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(('keep', 'relabel', 'classes', 'ground_codes'), code_set),
    'map_codes': code_pairs,
    'other': one_code,
}


@dataclass(frozen=True)
class Request:
    """`Model.predict` explains each."""

    votes: int = 1
    keep: tuple[int, ...] = ()
    confidence: bool = False
    probabilities: bool = False
    assume_airborne: bool = False
    relabel: tuple[int, ...] | None = None
    classes: tuple[int, ...] | None = None
    other: int | None = None
    map_codes: tuple[tuple[int, int], ...] = ()
    trust_ground: bool = False
    ground_codes: tuple[int, ...] | None = None
    height_above_ground: bool = False
    report: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.votes, Integral) or self.votes < 1:
            raise InputError(f'votes must be a whole number from 1, not {self.votes}')
        for name in ('relabel', 'classes', 'ground_codes'):
            if getattr(self, name) == ():
                raise InputError(f'{name} needs at least one code')
        if self.relabel and set(self.relabel) <= set(self.keep):
            raise InputError('--keep has every code of --relabel, so no point could change')
        if self.ground_codes and not (self.trust_ground or self.height_above_ground):
            raise InputError('--ground-codes needs --trust-ground or --height-above-ground')
        if self.other is not None and not (self.classes or self.trust_ground):
            raise InputError('--other needs --classes or --trust-ground')

    @classmethod
    def of(cls, **options: Any) -> 'Request':
        """From options as users give them, so that a rerun knows the same ones in any spelling."""
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() & _PLAIN_FORMS.keys():
            try:
                given[name] = _PLAIN_FORMS[name](given[name])
            except InputError as error:
                raise InputError(f'{name}: {error}') from None
        return cls(**given)

    @property
    def needs_classes(self) -> bool:
        """Whether it goes by the classes that the points already have."""
        return bool(self.keep or self.relabel or self.trust_ground)
