"""NumPy's .npy: an (N, columns) array, or a structured array with named fields."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy_format
from numpy.lib.recfunctions import repack_fields

from ..errors import InputError
from . import columns
from .binary_rows import label_rows, largest_code, pick_columns
from .cloud import FIELDS, Columns, ReadOptions
from .cloud_file import CloudFile
from .labelling import Labelling


class NpyFile(CloudFile):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        array = _map(path)
        self._dtype = dtype = array.dtype
        if dtype.names and array.ndim == 1 and not dtype.hasobject:
            types = [dtype[name] for name in dtype.names]
            self._roles = columns.roles_of_named_table(dtype.names, options.columns)
            self._units = columns.units_of_columns(dtype.names, self._roles)
        elif array.ndim == 2 and 3 <= array.shape[1] <= 10_000 and dtype.kind in 'iuf':
            types = [dtype] * array.shape[1]
            if options.columns:
                self._roles = columns.roles_from_option(options.columns, array.shape[1])
            else:
                self._roles = columns.customary_roles(np.array(array[:: 1 + len(array) // 1000]))
        else:
            raise InputError(f'holds an array of shape {array.shape}, not a row of numbers a point')
        for index, (role, kind) in enumerate(zip(self._roles, types)):
            if role in (*columns.XYZ, *FIELDS, 'label') and kind.kind not in 'iuf':
                raise InputError(f'its {role} field is not one number a point')
            if kind.kind not in 'biuf':
                self._roles[index] = columns.SKIP
            if role == 'label':
                self._max_code = largest_code(kind)
        if not dtype.names:
            self._max_code = largest_code(dtype)
        super().__init__(path, options, self._roles, sum(kind.itemsize for kind in types))
        self.count = self._count = len(array)

    def _blocks(self, size: int) -> Iterator[np.ndarray]:
        for start in range(0, self._count, size):
            # Mapped anew each time, or the pages already read would stay resident.
            yield np.array(_map(self.path)[start : start + size], order='C')

    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        for rows in self._blocks(size):
            if rows.dtype.names:
                yield pick_columns(rows, self._roles, roles)
            else:
                yield dict(zip(self._roles, rows.T))

    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        if self._dtype.names:
            self._write_structured(out, self._dtype.names, labelling)
        else:
            self._write_plain(out, labelling)

    def _write_structured(self, out: BinaryIO, names: Sequence[str], labelling: Labelling) -> None:
        fields = [(name, self._dtype[name]) for name in names]
        fields += labelling.added(names, label_type=None if self.has_labels else 'i4')
        _write_header(out, np.dtype(fields), (self._count,))
        for rows in self._blocks(self._rows_at_once):
            out.write(label_rows(repack_fields(rows), self._roles, labelling).data)

    def _write_plain(self, out: BinaryIO, labelling: Labelling) -> None:
        column = self._roles.index('label') if self.has_labels else len(self._roles)
        first_extra = max(len(self._roles), column + 1)
        width = first_extra + len(labelling.extra)
        dtype = np.result_type(self._dtype, *(extra.dtype for extra in labelling.extra))
        _write_header(out, dtype, (self._count, width))
        for rows in self._blocks(self._rows_at_once):
            new = labelling.take(len(rows))
            wide = np.zeros((len(rows), width), dtype)
            wide[:, : rows.shape[1]] = rows
            new.store_codes(wide[:, column])
            for index, values in enumerate(new.extra, first_extra):
                wide[:, index] = values
            out.write(wide.data)


def _map(path: Path) -> np.ndarray:
    """Map the array. NumPy refuses to map objects, so nothing is ever unpickled."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore')  # About old or damaged headers.
            return npy_format.open_memmap(path, mode='r')
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError):
        raise InputError('is truncated, or is not a .npy array of numbers') from None


def _write_header(out: BinaryIO, dtype: np.dtype, shape: tuple[int, ...]) -> None:
    header = {'descr': npy_format.dtype_to_descr(dtype), 'fortran_order': False, 'shape': shape}
    npy_format.write_array_header_1_0(out, header)
