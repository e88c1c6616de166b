"""Colours that show where a prediction differs from the truth."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..classes import ClassChoices
from ..errors import InputError
from ..io import UNLABELLED
from .colours import VIVID
from .painting import Layer, Painting
from .summaries import BalancedSample


class Outcome(NamedTuple):
    name: str
    is_mistake: bool


_NOT_SCORED = Outcome('not scored', is_mistake=False)
_RIGHT = Outcome('right', is_mistake=False)
_OTHER_MISTAKES = Outcome('other mistakes', is_mistake=True)


class Confusions:
    """Numbers the pairs of a true and a predicted code from 0, as they turn up."""

    def __init__(self) -> None:
        self._number_of: dict[tuple[int, int], int] = {}

    def numbers(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        numbers = np.empty(len(truth), np.int64)
        for code in np.unique(truth).tolist():
            of_code = truth == code
            given, index = np.unique(predicted[of_code], return_inverse=True)
            for other in given.tolist():
                self._number_of.setdefault((code, other), len(self._number_of))
            numbers[of_code] = np.array([self._number_of[code, other] for other in given])[index]
        return numbers

    def outcomes(self, choices: ClassChoices, asprs_codes: bool) -> list[Outcome]:
        """What each number means."""
        found = {code for pair in self._number_of for code in pair}
        # Ignored codes need their names too, since to predict one is a mistake.
        classes = replace(choices, ignore=()).classes_of(found, asprs_codes)
        names = (*classes.names, 'no class')
        outcomes = []
        for pair in self._number_of:
            true, given = classes.indices(np.array(pair))
            if pair[0] == UNLABELLED or pair[0] in choices.ignore:
                outcomes.append(_NOT_SCORED)
            elif true == given:
                outcomes.append(_RIGHT)
            else:
                outcomes.append(Outcome(f'{names[true]} taken for {names[given]}', is_mistake=True))
        return outcomes


def paint_mistakes(sample: BalancedSample, outcomes: list[Outcome], truth: Path) -> Painting:
    """Grey for what is right, and a colour for each of the commonest mistakes."""
    sizes = _sizes(sample, outcomes)
    scored = sizes.total() - sizes[_NOT_SCORED]
    if not scored:
        raise InputError(f'{truth}: has no points to score in the part drawn')
    mistakes = [outcome for outcome, _ in sizes.most_common() if outcome.is_mistake]
    colours = {_RIGHT: '#c4c4c4', _NOT_SCORED: '#efe6c8', **dict(zip(mistakes, VIVID))}
    colours[_OTHER_MISTAKES] = '#15151a'

    outcomes = [outcome if outcome in colours else _OTHER_MISTAKES for outcome in outcomes]
    sizes = _sizes(sample, outcomes)
    listed = [outcome for outcome in colours if sizes[outcome]]
    layer_index = np.array([listed.index(outcome) for outcome in outcomes])[sample.codes]
    return Painting(
        sample.xyz,
        layers=[Layer(outcome.name, colours[outcome], sizes[outcome]) for outcome in listed],
        layer_index=layer_index,
        on_top=np.array([outcome.is_mistake for outcome in listed])[layer_index],
        caption=f'{scored - sizes[_RIGHT]:,} of {scored:,} points differ from {truth.name}',
        shows_faults=True,
    )


def _sizes(sample: BalancedSample, outcomes: list[Outcome]) -> Counter[Outcome]:
    sizes = Counter[Outcome]()
    for number, count in sample.counts.items():
        sizes[outcomes[number]] += count
    return sizes
