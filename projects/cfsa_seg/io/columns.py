"""Which column of a table holds what."""

import difflib
import re
from collections.abc import Sequence

import numpy as np

from ..errors import InputError
from .labelling import free_names
from .units import StatedUnits, units_from_notes

SKIP = '_'  # The role of a column that is only copied.
XYZ = ('x', 'y', 'z')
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
_BRACKETS = re.compile(r'[(\[].*[)\]]')
_TYPO_LIKENESS = 0.8  # That of 'lable' and 'label', by difflib's measure.
_COLOURED_LAYOUTS = {6: 'x,y,z,red,green,blue', 7: 'x,y,z,intensity,red,green,blue'}


def field_name(name: str) -> str:
    """Return a name in lower case, without CloudCompare's prefix, brackets and punctuation."""
    words = re.findall(r'[^\W_]+', _BRACKETS.sub('', name.lower()))
    return '_'.join(words).removeprefix('scalar_')


def check_extra_name(name: str) -> None:
    """Refuse a name that some format cannot hold, or that would be read back as another role."""
    # LAS has room for 32 bytes, and a number may follow.
    if not re.fullmatch(r'(?a)[A-Za-z]\w{0,27}', name):
        raise InputError(f'a column needs a name of up to 28 letters, digits or _, not {name!r}')
    for role, spellings in _SPELLINGS.items():
        if field_name(name).replace('_', '') in spellings.split():
            raise InputError(f'an extra column named {name!r} would be taken for the {role} column')


def _matches(names: Sequence[str]) -> dict[str, list[int]]:
    bare = [field_name(name).replace('_', '') for name in names]

    def find(spellings: str) -> list[int]:
        return [index for index, name in enumerate(bare) if name in spellings.split()]

    return {
        role: find(spellings) or find(_WEAK_SPELLINGS.get(role, ''))
        for role, spellings in _SPELLINGS.items()
    }


def names_coordinates(names: Sequence[str]) -> bool:
    matches = _matches(names)
    return all(matches[axis] for axis in XYZ)


def roles_from_names(names: Sequence[str]) -> list[str]:
    """Return the role of each column: a standard one, or else its own name as a field."""
    own = free_names([field_name(name) or SKIP for name in names], taken=_SPELLINGS)
    roles = [role if field_name(name) else SKIP for role, name in zip(own, names)]
    for role, indices in _matches(names).items():
        if len(indices) > 1:
            rivals = ' and '.join(repr(names[index].strip()) for index in indices[:2])
            raise InputError(f'{rivals} could both be the {role} column; {_HINT}')
        if indices:
            roles[indices[0]] = role
        elif role in XYZ:
            raise InputError(f'has no column named {role}; {_HINT}')
    return roles


def roles_from_option(option: str, width: int | None = None) -> list[str]:
    """Return the roles that --columns gives to a table of `width` columns."""
    names = [name.strip() for name in option.split(',')]
    roles = roles_from_names(names)
    for name, role in zip(names, roles):
        if role == SKIP and name != SKIP:
            raise InputError(f'--columns has {name!r}, which is not a name; {SKIP} skips a column')
        meant = difflib.get_close_matches(role, list(_SPELLINGS), 1, _TYPO_LIKENESS)
        if meant and meant[0] not in roles:
            raise InputError(f'--columns has {name!r}; write {meant[0]}, or a name less like it')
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


def units_of_columns(
    names: Sequence[str], roles: Sequence[str], units_row: Sequence[str] = ()
) -> StatedUnits:
    """Return the units that follow the names of x, y and z in brackets, or stand below them."""
    notes = {role: ' '.join(_BRACKETS.findall(name)) for role, name in zip(roles, names)}
    below = dict(zip(roles, units_row))
    return units_from_notes([notes.get(axis) or below.get(axis, '') for axis in XYZ])


def customary_roles(sample: np.ndarray) -> list[str]:
    """Return the customary roles of so many unnamed columns, if their first rows bear them out."""
    width = sample.shape[1]
    if width == len(XYZ):
        return list(XYZ)
    with np.errstate(invalid='ignore'):
        is_byte = (np.isnan(sample) | (sample == sample.clip(0, 255).round())).all(axis=0)
    # Return counts and class codes are bytes too, but small ones.
    is_colour = is_byte & ((sample > 31).any(axis=0) | ~sample.any(axis=0))
    # With one more column of bytes, the colour might as well come first.
    if width in _COLOURED_LAYOUTS and is_colour[-3:].all() and not is_byte[3:-3].any():
        return roles_from_option(_COLOURED_LAYOUTS[width])
    raise InputError(f'its {width} columns have no names; {_HINT}')
