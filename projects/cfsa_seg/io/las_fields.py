"""The named values in a LAS point record: its standard dimensions and its extra bytes."""

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .columns import field_name
from .labelling import free_names
from .las_layout import POINT_SIZES, Key, Layout

EXTRA_BYTES: Key = (b'LASF_Spec', 4)

# The parts of a record, in order. Each value has a type, or a number of bits within a byte.
Part = dict[str, str | int]
_START: Part = {'x': 'i4', 'y': 'i4', 'z': 'i4', 'intensity': 'u2'}
_SCAN: Part = {'scan_direction_flag': 1, 'edge_of_flight_line': 1}
_FLAGS: Part = {'synthetic': 1, 'key_point': 1, 'withheld': 1}
_OLD: Part = {**_START, 'return_number': 3, 'number_of_returns': 3, **_SCAN, 'label': 5, **_FLAGS}
_OLD |= {'scan_angle_rank': 'i1', 'user_data': 'u1', 'point_source_id': 'u2'}
_NEW: Part = {**_START, 'return_number': 4, 'number_of_returns': 4, **_FLAGS, 'overlap': 1}
_NEW |= {'scanner_channel': 2, **_SCAN, 'label': 8, 'user_data': 'u1', 'scan_angle': 'i2'}
_NEW |= {'point_source_id': 'u2', 'gps_time': 'f8'}
_TIME: Part = {'gps_time': 'f8'}
_RGB: Part = {'red': 'u2', 'green': 'u2', 'blue': 'u2'}
_NIR: Part = {'nir': 'u2'}
WAVE: Part = {'wavepacket_index': 'u1', 'wavepacket_offset': 'u8', 'wavepacket_size': 'u4'}
WAVE |= {'return_point_wave_location': 'f4', 'x_t': 'f4', 'y_t': 'f4', 'z_t': 'f4'}
_POINT_FORMATS = {
    0: _OLD,
    1: _OLD | _TIME,
    2: _OLD | _RGB,
    3: _OLD | _TIME | _RGB,
    4: _OLD | _TIME | WAVE,
    5: _OLD | _TIME | _RGB | WAVE,
    6: _NEW,
    7: _NEW | _RGB,
    8: _NEW | _RGB | _NIR,
    9: _NEW | WAVE,
    10: _NEW | _RGB | _NIR | WAVE,
}

# An extra value's type, options, name, three no-data values, three scales and three offsets.
_DESCRIPTOR = struct.Struct('<2xBB32s4x24s48x3d3d32x')
_EXTRA_TYPES = ('u1', 'i1', 'u2', 'i2', 'u4', 'i4', 'u8', 'i8', 'f4', 'f8')  # Numbered from 1.
_HAS_NO_DATA, _HAS_SCALE, _HAS_OFFSET = 0x01, 0x08, 0x10

# LASzip's compatibility mode stores formats 6-10 as 1-5, with what does not fit in extra bytes.
_COMPATIBILITY: Key = (b'lascompatible', 22204)
_HIGH_CLASS, _HIGH_RETURNS = 'las_1_4_classification', 'las_1_4_extended_returns'


@dataclass(frozen=True)
class Dimension:
    """Where one value lies in a record, and how to read it."""

    start: int  # In bytes
    dtype: str = 'u1'
    bits: int | None = None  # Set for a part of one byte, which begins at `first_bit`.
    first_bit: int = 0
    scale: float = 1
    offset: float = 0
    no_data: float | None = None

    def read(self, records: np.ndarray) -> np.ndarray:
        """Return this value of (N, point size) bytes."""
        dtype = np.dtype(f'<{self.dtype}')
        stored = records[:, self.start : self.start + dtype.itemsize].view(dtype)[:, 0]
        if self.bits:
            return stored >> self.first_bit & (2**self.bits - 1)
        values = stored
        with np.errstate(over='ignore', invalid='ignore'):
            if (self.scale, self.offset) != (1, 0):
                values = np.multiply(stored, self.scale, dtype=np.float64) + self.offset
            if self.no_data is not None:
                values = np.where(stored == self.no_data, np.nan, values)
        return values


class _Descriptor(NamedTuple):
    raw: bytes
    name: str
    size: int
    dimensions: dict[str, Dimension]


class PointFormat:
    """Reads named values from a file's raw records, and changes their class."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.dimensions = dimensions = dict(_standard_dimensions(layout))
        self._descriptors = list(_descriptors(layout))
        extra = [item for found in self._descriptors for item in found.dimensions.items()]
        names = free_names([name for name, _ in extra], dimensions)
        dimensions.update(zip(names, [dimension for _, dimension in extra]))

        # The values that compatibility mode splits are the sums of their two parts.
        self._high_parts: dict[str, Dimension] = {}
        is_compatible = layout.point_format < 6 and layout.payloads(_COMPATIBILITY)
        if is_compatible and {_HIGH_CLASS, _HIGH_RETURNS} <= dimensions.keys():
            returns = dimensions.pop(_HIGH_RETURNS).start
            self._high_parts = {
                'label': Dimension(dimensions.pop(_HIGH_CLASS).start),
                'return_number': Dimension(returns, bits=4, first_bit=4),
                'number_of_returns': Dimension(returns, bits=4),
            }
        self._class_mask = 0x1F if layout.point_format < 6 else 0xFF  # The other bits are flags.
        self.max_code = 0xFF if self._high_parts else self._class_mask

    def read(self, records: np.ndarray, name: str) -> np.ndarray:
        values = self.dimensions[name].read(records)
        if name in self._high_parts:
            return values + self._high_parts[name].read(records)
        return values

    def set_classes(self, records: np.ndarray, codes: np.ndarray, where: np.ndarray) -> None:
        codes = codes.astype(np.uint8)
        if high_part := self._high_parts.get('label'):
            high = np.where(codes > self._class_mask, codes, 0)
            np.copyto(records[:, high_part.start], high, where=where)
            codes = codes - high
        class_byte = records[:, self.dimensions['label'].start]
        np.copyto(class_byte, class_byte & (0xFF ^ self._class_mask) | codes, where=where)

    @property
    def names(self) -> list[str]:
        """The names that a new extra value must not take."""
        return [*self.dimensions, *(found.name for found in self._descriptors)]

    def describe_with(self, added: Sequence[tuple[str, np.dtype]]) -> bytes:
        """Return one Extra Bytes record for the bytes that the points have, and `added`."""
        described = POINT_SIZES[self._layout.point_format] + sum(d.size for d in self._descriptors)
        # One by one, as laspy takes the size of a run of undocumented bytes for option flags.
        spare = range(self._layout.point_size - described)
        undocumented = free_names([f'undocumented_{index}' for index in spare], self.names)
        parts = [found.raw for found in self._descriptors]
        for name, dtype in [*((name, np.dtype('u1')) for name in undocumented), *added]:
            kind = _EXTRA_TYPES.index(dtype.str[1:]) + 1
            parts.append(
                struct.pack('<2xBx32s', kind, name.encode()).ljust(_DESCRIPTOR.size, b'\0')
            )
        return b''.join(parts)


def _standard_dimensions(layout: Layout) -> Iterator[tuple[str, Dimension]]:
    scales, offsets = dict(zip('xyz', layout.scales)), dict(zip('xyz', layout.offsets))
    bits_before = 0
    for name, kind in _POINT_FORMATS[layout.point_format].items():
        start, first_bit = divmod(bits_before, 8)
        if isinstance(kind, int):
            yield name, Dimension(start, bits=kind, first_bit=first_bit)
            bits_before += kind
        else:
            scale, offset = scales.get(name, 1), offsets.get(name, 0)
            yield name, Dimension(start, kind, scale=scale, offset=offset)
            bits_before += 8 * np.dtype(kind).itemsize


def _descriptors(layout: Layout) -> Iterator[_Descriptor]:
    """Yield the extra values that the records have room for."""
    start = POINT_SIZES[layout.point_format]
    # Some surveys have several such records, of which most readers see only the first.
    for payload in layout.payloads(EXTRA_BYTES):
        for end in range(_DESCRIPTOR.size, len(payload) + 1, _DESCRIPTOR.size):
            found = _parse_descriptor(payload[end - _DESCRIPTOR.size : end], start)
            if start + found.size <= layout.point_size:
                start += found.size
                yield found


def _parse_descriptor(raw: bytes, start: int) -> _Descriptor:
    kind, options, raw_name, no_data, *numbers = _DESCRIPTOR.unpack(raw)
    scales, offsets = numbers[:3], numbers[3:]
    name = raw_name.partition(b'\0')[0].decode(errors='replace')
    if kind == 0:  # Undocumented bytes, whose number is in the options.
        return _Descriptor(raw, name, options, {})
    # Types 11-20 are pairs of types 1-10, and 21-30 are triples.
    count = math.ceil(kind / len(_EXTRA_TYPES))
    dtype = _EXTRA_TYPES[(kind - 1) % len(_EXTRA_TYPES)]
    size = np.dtype(dtype).itemsize
    blanks = np.frombuffer(no_data, f'<{dtype[0]}8')
    stem = field_name(name) or 'extra'
    dimensions = {
        stem if count == 1 else f'{stem}_{index}': Dimension(
            start + index * size,
            dtype,
            scale=scales[index] if options & _HAS_SCALE else 1,
            offset=offsets[index] if options & _HAS_OFFSET else 0,
            no_data=blanks[index] if options & _HAS_NO_DATA else None,
        )
        for index in range(min(count, 3))
    }
    return _Descriptor(raw, name, count * size, dimensions)
