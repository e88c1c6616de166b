"""Which column of a table holds what."""

import re
from collections.abc import Sequence

import numpy as np

from ..errors import InputError

SKIP = '_'
_XYZ = ['x', 'y', 'z']
_RGB = ['red', 'green', 'blue']
_SPELLINGS = {
    'x': 'x easting east lon long longitude',
    'y': 'y northing north lat latitude',
    'z': 'z',
    'red': 'red r diffusered',
    'green': 'green g diffusegreen',
    'blue': 'blue b diffuseblue',
    'intensity': 'intensity i remission',
    'return_number': 'returnnumber',
    'number_of_returns': 'numberofreturns',
    'label': 'label labels class classification classid semantic semclass',
}
_WEAK_SPELLINGS = {'z': 'elevation elev height altitude alt', 'intensity': 'reflectance'}
_HINT = 'name the columns in order with --columns, such as x,y,z,intensity,label (_ skips one)'


def _matches(names: Sequence[str]) -> dict[str, list[int]]:
    # Drops comment marks, CloudCompare's prefix, a unit in brackets and separators.
    bare = [re.sub(r'^scalar_|[(\[].*[)\]]|[\W_]', '', name.strip().lower()) for name in names]

    def find(spellings: str) -> list[int]:
        return [index for index, name in enumerate(bare) if name in spellings.split()]

    return {
        role: find(spellings) or find(_WEAK_SPELLINGS.get(role, ''))
        for role, spellings in _SPELLINGS.items()
    }


def names_coordinates(names: Sequence[str]) -> bool:
    matches = _matches(names)
    return all(matches[axis] for axis in _XYZ)


def roles_from_names(names: Sequence[str]) -> list[str]:
    """Return the role of each named column, or SKIP."""
    roles = [SKIP] * len(names)
    for role, indices in _matches(names).items():
        if len(indices) > 1:
            rivals = ' and '.join(repr(names[index].strip()) for index in indices[:2])
            raise InputError(f'{rivals} could both be the {role} column; {_HINT}')
        if indices:
            roles[indices[0]] = role
        elif role in _XYZ:
            raise InputError(f'has no column named {role}; {_HINT}')
    return roles


def roles_from_option(option: str, width: int | None = None) -> list[str]:
    """Return the roles that --columns gives to a table of `width` columns."""
    names = [name.strip() for name in option.split(',')]
    roles = roles_from_names(names)
    for name, role in zip(names, roles):
        if role == SKIP and name != SKIP:
            known = ', '.join(_SPELLINGS)
            raise InputError(f'--columns has {name!r}, which is none of {known} and {SKIP}')
    if width is not None and len(roles) != width:
        raise InputError(f'has {width} columns, but --columns names {len(roles)}')
    return roles


def roles_of_named_table(names: Sequence[str], option: str | None) -> list[str]:
    """Follow the names. --columns, which may be meant for other files, settles unclear ones."""
    try:
        return roles_from_names(names)
    except InputError:
        if option is None:
            raise
        return roles_from_option(option, len(names))


def roles_from_values(sample: np.ndarray) -> list[str]:
    """Return the roles of unnamed columns, where their first rows allow only one reading."""
    width = sample.shape[1]
    with np.errstate(invalid='ignore'):
        is_byte = (np.isnan(sample) | (sample == sample.clip(0, 255).round())).all(axis=0)
    # Return counts and class codes are bytes too, but small ones.
    could_be_colour = is_byte & ((sample > 31).any(axis=0) | ~sample.any(axis=0))
    if width == 3:
        return list(_XYZ)
    if width == 6 and could_be_colour[3:].all():
        return _XYZ + _RGB
    if width == 7 and could_be_colour[4:].all() and not is_byte[3]:
        return [*_XYZ, 'intensity', *_RGB]
    raise InputError(f'its {width} columns have no names; {_HINT}')
