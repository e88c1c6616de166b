"""The colours of classes, the same in every picture and page."""

from collections.abc import Mapping
from itertools import cycle

from .. import asprs

_BY_CODE = {
    0: '#c8c8c8',
    1: '#8c8c94',
    2: '#dcc29a',
    3: '#bfe660',
    4: '#7cc45a',
    5: '#2f8f46',
    6: '#e2593f',
    7: '#ff2fd0',
    9: '#6cc8ee',
    10: '#7a4a21',
    11: '#55555e',
    13: '#ffb000',
    14: '#1546e0',
    15: '#15151a',
    16: '#00b3a4',
    17: '#8d5fc2',
    18: '#8f0f4f',
}
# By name and not by code: 6 is a building in a survey, but a door in S3DIS.
_BY_NAME = {asprs.NAMES[code]: colour for code, colour in _BY_CODE.items()} | {
    'vegetation': '#3f9f4a',
    'unlabelled': _BY_CODE[0],
    'low noise': _BY_CODE[7],
}

# Colours without a meaning, from matplotlib's tab10 and tab20. The vivid ones stand out on grey.
VIVID = (
    '#d62728', '#1f77b4', '#ff7f0e', '#2ca02c', '#9467bd',
    '#17becf', '#e377c2', '#bcbd22', '#8c564b',
)  # fmt: skip
_PALE = (
    '#ff9896', '#aec7e8', '#ffbb78', '#98df8a', '#c5b0d5',
    '#9edae5', '#f7b6d2', '#dbdb8d', '#c49c94', '#7f7f7f', '#c7c7c7',
)  # fmt: skip

LOW_TO_HIGH = ('#440154', '#3b528b', '#21918c', '#5ec962', '#fde725')  # viridis
DOUBTFUL_TO_SURE = ('#1a0033', '#4d0a66', '#a3125c', '#e8251f', '#ffa11a', '#b4c6d6')


def class_colours(names: Mapping[int, str]) -> dict[int, str]:
    """The usual colour of each class that has one. The others take turns, in order of code."""
    spare = cycle(VIVID + _PALE)
    return {code: _BY_NAME.get(names[code]) or next(spare) for code in sorted(names)}
