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
from .cloud import CHUNK, CloudFile, Columns, ReadOptions
from .labelling import Labelling, free_name


class NpyFile(CloudFile):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        array = _map(path)
        self._dtype = dtype = array.dtype
        if dtype.names and array.ndim == 1 and not dtype.hasobject:
            types = [dtype[name] for name in dtype.names]
            self._roles = columns.roles_of_named_table(dtype.names, options.columns)
        elif array.ndim == 2 and 3 <= array.shape[1] <= 10_000 and dtype.kind in 'iuf':
            types = [dtype] * array.shape[1]
            if options.columns:
                self._roles = columns.roles_from_option(options.columns, array.shape[1])
            else:
                self._roles = columns.roles_from_values(np.array(array[:: 1 + len(array) // 1000]))
        else:
            raise InputError(f'holds an array of shape {array.shape}, not a row of numbers a point')
        for role, kind in zip(self._roles, types):
            if role != columns.SKIP and kind.kind not in 'iuf':
                raise InputError(f'its {role} field is not one number a point')
            if role == 'label':
                self._max_code = largest_code(kind)
        if not dtype.names:
            self._max_code = largest_code(dtype)
        super().__init__(path, options, self._roles)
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
        if not self.has_labels:
            fields.append((free_name('label', names), np.dtype('<i4')))
        if labelling.has_confidence:
            fields.append((free_name('confidence', names), np.dtype('<f4')))
        _write_header(out, np.dtype(fields), (self._count,))
        for rows in self._blocks(CHUNK):
            out.write(label_rows(repack_fields(rows), self._roles, labelling).data)

    def _write_plain(self, out: BinaryIO, labelling: Labelling) -> None:
        column = self._roles.index('label') if self.has_labels else len(self._roles)
        width = max(len(self._roles), column + 1) + labelling.has_confidence
        dtype = np.result_type(self._dtype, np.float32) if labelling.has_confidence else self._dtype
        _write_header(out, dtype, (self._count, width))
        for rows in self._blocks(CHUNK):
            wide = np.zeros((len(rows), width), dtype)
            wide[:, : rows.shape[1]] = rows
            wide[:, column], confidence = labelling.take(len(rows), wide[:, column])
            if confidence is not None:
                wide[:, -1] = confidence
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
