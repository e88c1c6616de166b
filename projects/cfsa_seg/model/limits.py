"""The limits on a model's description, past which prediction would fail or never end."""

from collections.abc import Mapping
from typing import Any

from .. import asprs
from ..errors import InputError

_MAX_LEVELS = 16
_MAX_CODE = 2**31 - 1
_MAX_PAIRS = 64_000_000  # Of a crop's points with their neighbours, which its memory goes with.


def check_description(description: Mapping[str, Any]) -> None:
    """Raise InputError, naming the first value that is out of range."""
    backbone = description['backbone']
    neighbours = backbone.get('num_neighbours', 16)
    _check_number('the number of neighbours', neighbours, int, 1, 256)
    _check_number('the grid', description['grid'], int | float, 1e-6, 1000)
    _check_number('the crop size', description['crop_points'], int, 64, _MAX_PAIRS // neighbours)
    for part in (backbone, backbone.get('sampling') or {}):
        _check_number('the sparse bias', part.get('sparse_bias', 0), int | float, 0, 8)
    blocks = backbone.get('block') or {}
    for block in [blocks] if isinstance(blocks, Mapping) else blocks:
        _check_number('the number of steps in a block', block.get('steps', 0), int, 0, 64)
    for name in ('widths', 'ratios'):
        if name in backbone:
            _check_number(f'the number of {name}', len(backbone[name]), int, 1, _MAX_LEVELS)
    for ratio in backbone.get('ratios', ()):
        _check_number('a sampling ratio', ratio, int, 1, 1024)
    _check_number('the number of classes', len(description['codes']), int, 1, 10_000)
    for code in description['codes']:
        _check_number('a class code', code, int, 0, _MAX_CODE)
    if len(description['codes']) != len(description['names']):
        raise InputError('the classes do not each have a code and a name')
    if (bands := description['height_bands']) is not None:
        if len(bands) != 2 or not {asprs.GROUND, asprs.HIGH_VEGETATION} <= {*description['codes']}:
            raise InputError('height bands need two limits, and the classes 2 and 5')
        for height in bands:
            _check_number('a height band', height, int | float, 0, 1000)
    for name in ('fields', 'derived', 'names'):
        texts = description[name]
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise InputError(f'the {name} must be a list of texts')


def _check_number(name: str, value: Any, kind: Any, least: float, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:
        raise InputError(f'{name} is out of range: {value!r:.40} is not from {least:,} to {most:,}')
