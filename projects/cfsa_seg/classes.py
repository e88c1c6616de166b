"""From the class codes in files to the classes that are learnt or scored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from . import asprs
from .errors import InputError

MAX_SCORED_CLASSES = 1000


@dataclass(frozen=True)
class ClassMap:
    """Each class's code and name, and the class index of every file code that has one."""

    codes: tuple[int, ...]
    names: tuple[str, ...]
    mapping: dict[int, int]

    def followed_by(self, other: 'ClassMap') -> 'ClassMap':
        """These classes, and then those of `other` that they lack."""
        names = dict(zip(self.codes, self.names))
        for code, name in zip(other.codes, other.names):
            names.setdefault(code, name)
        codes = tuple(names)
        further = {code: codes.index(other.codes[index]) for code, index in other.mapping.items()}
        return ClassMap(codes, tuple(names.values()), self.mapping | further)

    def indices(self, codes: np.ndarray) -> np.ndarray:
        """The class index of each file code, or `len(self.codes)` for one that has no class."""
        return class_indices(codes, self.mapping, len(self.codes))


@dataclass(frozen=True)
class ClassChoices:
    """What the user says about the codes."""

    merge: Sequence[Sequence[int]] = ()  # Each group becomes one class, with its first code.
    ignore: Sequence[int] = ()  # These belong to no class.
    names: Mapping[int, str] = field(default_factory=dict)  # By code, in place of the defaults.

    @classmethod
    def of(
        cls, merge: Iterable[Sequence[int]], ignore: Iterable[int], names: Mapping[int, str] | None
    ) -> 'ClassChoices':
        """In one form, so that the same choices are equal however they were given."""
        return cls(
            merge=[[int(code) for code in group] for group in merge],
            ignore=sorted({int(code) for code in ignore}),
            names={int(code): name for code, name in sorted((names or {}).items())},
        )

    @property
    def zero_is_class(self) -> bool:
        """LAS's code 0, "never classified", is a class only if the user names or merges it."""
        return 0 in self.names or any(0 in group for group in self.merge)

    def classes_of(self, found_codes: Iterable[int], asprs_codes: bool = True) -> ClassMap:
        """A class for each code found, in order of code. A negative code is no class."""
        merged_into = self._merged_into()
        kept = {int(code) for code in found_codes if code >= 0} - set(self.ignore)
        codes = tuple(sorted({merged_into.get(code, code) for code in kept}))
        target = {code: code for code in kept} | merged_into
        mapping = {code: codes.index(to) for code, to in sorted(target.items()) if to in codes}

        given = {merged_into.get(code, code): name for code, name in self.names.items()}
        titles = []
        for code in codes:
            members = [old for old in mapping if target[old] == code]
            default = _asprs_name(code, members) if asprs_codes else f'class {code}'
            titles.append(given.get(code) or default)
        return ClassMap(codes, tuple(titles), mapping)

    def _merged_into(self) -> dict[int, int]:
        merged_into: dict[int, int] = {}
        for group in self.merge:
            for code in group:
                if code < 0:
                    raise InputError(f'code {code} cannot be merged: it means unlabelled')
                if code in self.ignore:
                    raise InputError(f'code {code} is both merged and ignored')
                if merged_into.setdefault(code, group[0]) != group[0]:
                    raise InputError(f'code {code} is merged twice; list its group in one --merge')
        return merged_into


def count_classes(codes: np.ndarray, name: object) -> dict[int, int]:
    """How many points have each code. A column of anything but classes is refused."""
    found, counts = np.unique(codes, return_counts=True)
    if len(found) > MAX_SCORED_CLASSES:
        raise InputError(
            f'{name}: has over {MAX_SCORED_CLASSES:,} different labels, too many for classes'
        )
    return dict(zip(found.tolist(), counts.tolist()))


def class_indices(codes: np.ndarray, mapping: Mapping[int, int], otherwise: int) -> np.ndarray:
    known = sorted(mapping)
    index = np.array([*(mapping[code] for code in known), otherwise], np.int64)
    # A search, since a table indexed by code would not take negative or huge codes.
    slot = np.searchsorted(known, codes)
    return np.where(np.array([*known, 0])[slot] == codes, index[slot], otherwise)


def _asprs_name(code: int, members: list[int]) -> str:
    """The ASPRS name, but merged heights of vegetation are not called 'low vegetation'."""
    plants = {asprs.LOW_VEGETATION, asprs.MEDIUM_VEGETATION, asprs.HIGH_VEGETATION}
    return 'vegetation' if code in plants and len(plants & {*members}) > 1 else asprs.name_of(code)
