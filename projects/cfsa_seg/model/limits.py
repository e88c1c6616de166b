"""The limits on a model's description, past which prediction would fail, mislead or never end."""

import math
from collections.abc import Mapping
from typing import Any

from .. import asprs
from ..errors import InputError

_MAX_LEVELS = 16
_MAX_CODE = 2**31 - 1
_MAX_PAIRS = 64_000_000  # Of a crop's points with their neighbours, which its memory goes with.
# The arguments of any part that cost time or memory before the weights can contradict them.
_ARGUMENTS = {
    'num_neighbours': ('the number of neighbours', int, 1, 256),
    'sparse_bias': ('the sparse bias', int | float, 0, 8),
    'steps': ('the number of steps in a block', int, 0, 64),
    'stages': ('the number of stages', int, 0, 64),
}


def check_description(description: Mapping[str, Any]) -> None:
    """Raise InputError, naming the first value that is out of range."""
    _check_parts([description['backbone'], description['neck'], description['head']])
    most_points = _MAX_PAIRS // description['backbone'].get('num_neighbours', 16)
    _check_number('the crop size', description['crop_points'], int, 64, most_points)
    if description['margin'] is not None:
        widest = math.isqrt(description['crop_points']) // 4
        _check_number('the margin', description['margin'], int, 0, widest)
    _check_number('the grid', description['grid'], int | float, 1e-6, 1000)
    _check_classes(description['codes'], description['names'], description['height_bands'])
    for name in ('fields', 'derived', 'names'):
        texts = description[name]
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise InputError(f'the {name} must be a list of texts')


def _check_parts(config: Any) -> None:
    """Parts hold other parts, to any depth."""
    if isinstance(config, list | tuple):
        for item in config:
            _check_parts(item)
    elif isinstance(config, Mapping):
        for key, (name, kind, least, most) in _ARGUMENTS.items():
            if key in config:
                _check_number(name, config[key], kind, least, most)
        for key in {'widths', 'ratios'} & config.keys():
            _check_number(f'the number of {key}', len(config[key]), int, 1, _MAX_LEVELS)
        for ratio in config.get('ratios', ()):
            _check_number('a sampling ratio', ratio, int, 1, 1024)
        _check_parts(list(config.values()))


def _check_classes(codes: list[int], names: list[str], bands: list[float] | None) -> None:
    _check_number('the number of classes', len(codes), int, 1, 10_000)
    for code in codes:
        _check_number('a class code', code, int, 0, _MAX_CODE)
    if not len(codes) == len(set(codes)) == len(names):
        raise InputError('the classes do not each have a name and a code of their own')
    if bands is None:
        return
    needed = {asprs.GROUND, asprs.HIGH_VEGETATION}
    added = {asprs.LOW_VEGETATION, asprs.MEDIUM_VEGETATION}
    if len(bands) != 2 or (needed | added) & set(codes) != needed:
        raise InputError('height bands need two limits, and the classes 2 and 5 without 3 and 4')
    _check_number('the lower height band', bands[0], int | float, 0, 1000)
    _check_number('the upper height band', bands[1], int | float, bands[0], 1000)


def _check_number(name: str, value: Any, kind: Any, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:
        raise InputError(f'{name} is out of range: {value!r:.40} is not from {least:,} to {most:,}')
