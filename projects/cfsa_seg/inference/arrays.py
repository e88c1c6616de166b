"""A cloud of the arrays that a caller has in memory."""

from collections.abc import Mapping

import numpy as np
import numpy.typing as npt

from ..errors import InputError
from ..fields import FieldSet
from ..io import Cloud, ReadOptions, array_to_metres


def cloud_of_arrays(
    xyz: npt.ArrayLike, given: Mapping[str, npt.ArrayLike], wanted: FieldSet, options: ReadOptions
) -> Cloud:
    xyz = _numbers('the coordinates', xyz)
    if xyz.ndim != 2 or xyz.shape[1] != 3:
        raise InputError(f'coordinates must be (N, 3), not {xyz.shape}; use `fields` for the rest')
    fields = {}
    for name in wanted.columns_among(given):
        fields[name] = _numbers(f'the field {name}', given[name])
        if fields[name].shape != (len(xyz),):
            raise InputError(f'the field {name} must have one value for each of {len(xyz)} points')
    return Cloud(array_to_metres(xyz, options), fields, None)


def _numbers(name: str, values: npt.ArrayLike) -> np.ndarray:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f'{name} must be numbers: {error}') from None
