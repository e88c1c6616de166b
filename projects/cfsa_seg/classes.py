"""From the class codes in files to the classes that are learnt or scored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cfsa_seg import asprs
from cfsa_seg.errors import InputError


@dataclass(frozen=True)
class ClassMap:
    """Each class's code and name, and the class index of every file code that has one."""

    codes: tuple[int, ...]
    names: tuple[str, ...]
    mapping: dict[int, int]

    @classmethod
    def build(
        cls,
        found_codes: Iterable[int],
        merge: Iterable[Sequence[int]] = (),
        ignore: Iterable[int] = (),
        names: Mapping[int, str] | None = None,
    ) -> 'ClassMap':
        """Make a class of each code found, in order of code.

        Args:
            merge: Groups of codes. Each becomes one class, with the first code listed.
            ignore: Codes that belong to no class.
            names: Names for classes, by code, in place of the ASPRS ones.
        """
        ignored = set(ignore)
        merged_into: dict[int, int] = {}
        for group in merge:
            for code in group:
                if code in ignored:
                    raise InputError(f'code {code} is both merged and ignored')
                if merged_into.setdefault(code, group[0]) != group[0]:
                    raise InputError(f'code {code} is merged twice; list its group in one --merge')

        kept = {int(code) for code in found_codes} - ignored
        codes = tuple(sorted({merged_into.get(code, code) for code in kept}))
        target = {code: code for code in kept} | merged_into
        mapping = {code: codes.index(to) for code, to in sorted(target.items()) if to in codes}

        given = {merged_into.get(code, code): name for code, name in (names or {}).items()}
        members = {code: [old for old in mapping if target[old] == code] for code in codes}
        titles = (given.get(code) or _default_name(code, members[code]) for code in codes)
        return cls(codes, tuple(titles), mapping)

    def indices(self, codes: np.ndarray) -> np.ndarray:
        """The class index of each file code, or `len(self.codes)` for one that has no class."""
        return class_indices(codes, self.mapping, len(self.codes))


def class_indices(codes: np.ndarray, mapping: Mapping[int, int], otherwise: int) -> np.ndarray:
    known = sorted(mapping)
    index = np.array([*(mapping[code] for code in known), otherwise], np.int64)
    # A search, since a table indexed by code would not take negative or huge codes.
    slot = np.searchsorted(known, codes)
    return np.where(np.array([*known, 0])[slot] == codes, index[slot], otherwise)


def _default_name(code: int, members: list[int]) -> str:
    """The ASPRS name, but merged heights of vegetation are not called 'low vegetation'."""
    plants = {asprs.LOW_VEGETATION, asprs.MEDIUM_VEGETATION, asprs.HIGH_VEGETATION}
    return 'vegetation' if code in plants and len(plants & {*members}) > 1 else asprs.name_of(code)
