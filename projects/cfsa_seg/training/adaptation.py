"""How a starting model's classes meet those of the files that it is adapted to."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .. import asprs
from ..classes import ClassChoices, ClassMap
from ..inference import height_bands
from ..model import ModelSpec
from .choices import Either

# A start that has less IoU on every code that it shares with the files means other things by them.
_RECOGNISED_IOU = 0.3
_WATER = 9


@dataclass(frozen=True)
class Adaptation:
    path: Path  # Of the starting model.
    start: ModelSpec
    successors: list[int]  # For each class of the start, the class that it becomes.
    parents: list[int]  # For each class, the start's class whose weights it begins with.
    keeps_bands: bool
    unclassified: Either | None  # What the files' code 1 may be.
    hidden_water: Either | None  # What their code 2 may be.

    @property
    def doubts(self) -> list[Either]:
        return [rule for rule in (self.unclassified, self.hidden_water) if rule]


def kept_classes(
    start: ModelSpec, found: Iterable[int], choices: ClassChoices, asprs_codes: bool
) -> ClassMap:
    """The start's classes and those of the codes found. An ignored code's class stays too."""
    merge = _merging_bands(choices) if start.height_bands else choices.merge
    absorbed = {code for group in merge for code in group if code != group[0]}
    names = {code: name for code, name in zip(start.codes, start.names) if code not in absorbed}
    codes = {*found} - {*choices.ignore} | {*start.codes}
    return ClassChoices(merge, names=names | dict(choices.names)).classes_of(codes, asprs_codes)


def _merging_bands(choices: ClassChoices) -> list[list[int]]:
    """The user's groups, and the lower bands with vegetation unless they are merged or named."""
    groups = [list(group) for group in choices.merge]
    if not any(asprs.HIGH_VEGETATION in group for group in groups):
        groups.append([asprs.HIGH_VEGETATION])
    decided = {*choices.names, *(code for group in groups for code in group)}
    vegetation = next(group for group in groups if asprs.HIGH_VEGETATION in group)
    vegetation += [code for code in height_bands.CODES if code not in decided]
    return groups


def without_codes(classes: ClassMap, ignored: Collection[int]) -> ClassMap:
    """The same classes, but no point with one of these codes counts as any of them."""
    mapping = {code: index for code, index in classes.mapping.items() if code not in ignored}
    return replace(classes, mapping=mapping)


def is_recognised(answers: np.ndarray, successors: list[int]) -> bool:
    """Whether the start finds any of its classes. `answers` counts points by true class (rows)
    and by the start's class (columns)."""
    hits = answers[successors, range(len(successors))]
    unions = answers.sum(axis=1)[successors] + answers.sum(axis=0) - hits
    return bool((hits > _RECOGNISED_IOU * unions).any())


def parents_of(answers: np.ndarray, successors: list[int]) -> list[int]:
    """A new class begins as a twin of the class that the start mostly takes it for."""
    return [
        successors.index(index) if index in successors else int(row.argmax())
        for index, row in enumerate(answers)
    ]


def keeps_bands(start: ModelSpec, classes: ClassMap) -> bool:
    """Bands need ground, and one class of vegetation with the code 5."""
    if not (start.height_bands and {asprs.GROUND, asprs.HIGH_VEGETATION} <= {*classes.codes}):
        return False
    vegetation = classes.mapping[asprs.HIGH_VEGETATION]
    has_other_use = (
        classes.mapping.get(code, vegetation) != vegetation for code in height_bands.CODES
    )
    return not any(has_other_use)


def unclassified_rule(classes: ClassMap, found: Collection[int]) -> Either | None:
    """Surveys leave in code 1 all that they do not classify. So it may be any class that the files
    never use, and teaching it as "other" would unteach those."""
    index = classes.mapping.get(asprs.OTHER)
    if asprs.OTHER not in found or index is None:
        return None
    if classes.names[index] != asprs.name_of(asprs.OTHER):  # These are not LAS's codes.
        return None
    used = {classes.mapping.get(code) for code in found}
    unused = [
        code
        for code in classes.codes
        if code in classes.mapping and classes.mapping[code] not in used
    ]
    return Either(None, asprs.OTHER, [asprs.OTHER, *unused])


def hidden_water_rule(start: ModelSpec, classes: ClassMap, found: Collection[int]) -> Either | None:
    """An airborne survey with no code for water calls it ground."""
    codes = [asprs.GROUND, _WATER]
    if not start.airborne or asprs.GROUND not in found or _WATER in found:
        return None
    are_classes = all(code in classes.codes and code in classes.mapping for code in codes)
    return Either(None, asprs.GROUND, codes) if are_classes else None
