"""What a request makes of a model's answers: which points may change, and the code that each gets.

`keep`, `relabel` and `ground_codes` are the file's codes. `classes` are the model's, and
`map_codes` leads from those to the file's.
"""

from collections.abc import Mapping

import numpy as np

from .. import asprs
from ..code_lists import listed
from ..errors import InputError
from .request import Request


class Controls:
    """`names` are those of the model's classes by code, in the order of its answers.

    Attributes:
        codes: For each class, the code that stands for it in a file.
        is_written, is_ground: For each class.
        ground_codes: Those that mean ground in a file.
        other: The code for a point whose class is not written, if there can be one.
    """

    def __init__(self, request: Request, names: Mapping[int, str]) -> None:
        self.request, new_codes = request, dict(request.map_codes)
        for option, codes in (('--classes', request.classes or ()), ('--map-codes', new_codes)):
            if unknown := set(codes) - names.keys():
                raise InputError(
                    f'{option}: the model has no class {listed(unknown)}; it has {listed(names)}'
                )
        own_codes, self._names = np.array(list(names)), np.array(list(names.values()))
        self.codes = np.array([new_codes.get(code, code) for code in names])

        self.ground_codes = request.ground_codes or (new_codes.get(asprs.GROUND, asprs.GROUND),)
        self.is_ground = np.isin(self.codes, self.ground_codes)
        self.is_ground |= (own_codes == asprs.GROUND) & self._are_named(asprs.GROUND)
        self.is_written = np.isin(own_codes, request.classes or own_codes)
        if request.trust_ground or request.height_above_ground:
            self._check_ground()
        if request.trust_ground:
            self.is_written &= ~self.is_ground
        if not self.is_written.any():
            raise InputError('--trust-ground adds no ground, so there is no class left to write')

        self.other = None
        if request.classes or request.trust_ground:
            self.other = self._choose_other(new_codes.get(asprs.OTHER, asprs.OTHER))

    def _are_named(self, code: int) -> np.ndarray:
        """For each class, whether it has the standard name of `code`."""
        return self._names == asprs.NAMES[code]

    def _check_ground(self) -> None:
        if not self.is_ground.any() and not self.request.trust_ground:
            raise InputError(
                f'the model has no ground class ({listed(self.ground_codes)}) to measure heights '
                'from; name one with --ground-codes, or add --trust-ground'
            )
        # In a model of rooms, class 2 may be the walls.
        is_evident = self._are_named(asprs.GROUND)[self.is_ground]
        if len(is_evident) and not (is_evident.any() or self.request.ground_codes):
            name = str(self._names[self.is_ground][0])
            raise InputError(
                f'the code {listed(self.ground_codes)} is {name!r} in this model; '
                'say which codes are ground with --ground-codes'
            )

    def _choose_other(self, usual: int) -> int:
        other = usual if self.request.other is None else self.request.other
        if self.request.trust_ground and other in self.ground_codes:
            raise InputError(f'the code {other} cannot be both ground and --other')
        shares_it = self.codes == other
        if (shares_it & self.is_written).any():
            shares_it &= self.is_written
        means_other = self._are_named(asprs.OTHER)[shares_it].any()
        if self.request.other is None and shares_it.any() and not means_other:
            name = str(self._names[shares_it][0])
            raise InputError(
                f'the code {other} is {name!r} here; give --other a code for the points '
                'whose class is not written'
            )
        return other

    @property
    def written_codes(self) -> list[int]:
        """All that a point can be given."""
        others = [] if self.other is None else [self.other]
        return [*self.codes[self.is_written].tolist(), *others]

    @property
    def columns(self) -> dict[int, np.ndarray]:
        """The classes that each code stands for, in the model's order."""
        return {code: np.flatnonzero(self.codes == code) for code in self.codes.tolist()}

    @property
    def names(self) -> dict[int, str]:
        """What each code that is written means."""
        names = {} if self.other is None else {self.other: asprs.NAMES[asprs.OTHER]}
        for code, classes in self.columns.items():
            if len(written := classes[self.is_written[classes]]):
                names[code] = ', '.join(self._names[written])
        return dict(sorted(names.items()))

    def protects(self, old: np.ndarray) -> np.ndarray:
        """The mask of the points that keep their codes `old`, whatever the model says."""
        is_kept = np.isin(old, self.request.keep)
        if self.request.relabel:
            is_kept |= ~np.isin(old.clip(asprs.NEVER_CLASSIFIED), self.request.relabel)
        if self.request.trust_ground:
            is_kept |= np.isin(old, self.ground_codes)
        return is_kept

    def new_codes(self, old: np.ndarray, had_class: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """For points that are not protected. `answers` index the model's classes."""
        if self.other is None:
            return self.codes[answers]
        # A chosen class is written afresh, so it must go where the model denies it.
        afresh = self.written_codes if self.request.classes else []
        stays = had_class & ~np.isin(old, afresh)
        unwritten = np.where(stays, old, self.other)
        return np.where(self.is_written[answers], self.codes[answers], unwritten)

    def ground_among(self, old: np.ndarray, is_kept: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """The mask of the points from which heights are measured."""
        is_found = self.is_ground[answers] & (not self.request.trust_ground)
        return np.where(is_kept, np.isin(old, self.ground_codes), is_found)
