"""The bytes of a LAS file that surround its points.

laspy rebuilds headers and records as it writes them, and cannot write LAS 1.0. A copy that
differs only in its classes needs them as they are on disk.
"""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import InputError

Key = tuple[bytes, int]  # A record's user and number.
LASZIP: Key = (b'laszip encoded', 22204)
COMPRESSED_BIT = 0x80
VLR_HEAD = struct.Struct('<2s16sHH32s')
EVLR_HEAD = struct.Struct('<2s16sHQ32s')


def _sparse_dtype(size: int, /, **fields: tuple[str, int]) -> np.dtype:
    """Return a record type of `size` bytes that names only some, each by (type, offset)."""
    formats, offsets = zip(*fields.values())
    return np.dtype(
        {'names': list(fields), 'formats': formats, 'offsets': offsets, 'itemsize': size}
    )


_HEADER = _sparse_dtype(
    375,
    encoding=('<u2', 6),
    major=('u1', 24),
    minor=('u1', 25),
    size=('<u2', 94),
    points_start=('<u4', 96),
    vlr_count=('<u4', 100),
    point_format=('u1', 104),
    point_size=('<u2', 105),
    legacy_count=('<u4', 107),
    scales=('(3,)<f8', 131),
    offsets=('(3,)<f8', 155),
    waveform_start=('<u8', 227),
    evlr_start=('<u8', 235),
    evlr_count=('<u4', 243),
    count=('<u8', 247),
)
_HEADER_SIZES = {0: 227, 1: 227, 2: 227, 3: 235, 4: 375, 5: 375}  # Of the parts that we use.
POINT_SIZES = (20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67)
_WKT_BIT = 0x10
_PROJECTION = b'LASF_Projection'
_WKT_RECORDS = ((_PROJECTION, 2112), (_PROJECTION, 4224), (b'liblas', 2112))  # 4224 is PDAL's WKT2.


@dataclass(frozen=True)
class CrsRecords:
    wkts: tuple[bytes, ...]
    geo_keys: bytes
    geo_doubles: bytes
    wkt_rules: bool  # The header says that the CRS is the WKT, and not the GeoTIFF keys.


@dataclass(frozen=True)
class Record:
    """Where a VLR or an EVLR lies in its file."""

    key: Key
    start: int
    payload_start: int
    end: int


class Layout:
    """A checked header, and the places of a file's records."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file_size = path.stat().st_size
        with path.open('rb') as file:
            self._read_header(file)
            header = self.header()
            self.vlrs = _walk(
                file, VLR_HEAD, self.header_size, int(header['vlr_count']), self.points_start
            )
            self.evlr_start = int(header['evlr_start']) if header['evlr_count'] else 0
            self.evlrs = _walk(
                file, EVLR_HEAD, self.evlr_start, int(header['evlr_count']), self.file_size
            )
        self.waveform_start = int(header['waveform_start'])
        if not self.points_start <= self.waveform_start < self.file_size:
            self.waveform_start = 0
        self.points_end = min(filter(None, (self.evlr_start, self.waveform_start, self.file_size)))

    def _read_header(self, file: BinaryIO) -> None:
        raw = file.read(_HEADER.itemsize)
        if not raw.startswith(b'LASF'):
            raise InputError('is not a LAS or LAZ file')
        if len(raw) < _HEADER_SIZES[0]:
            raise InputError('is truncated within its header')
        if raw[24] != 1 or raw[25] not in _HEADER_SIZES:
            raise InputError(f'is LAS {raw[24]}.{raw[25]}; versions 1.0 to 1.5 are supported')
        self.standard_header = raw[: _HEADER_SIZES[raw[25]]]
        header = self.header()
        self.header_size = int(header['size'])
        self.points_start = int(header['points_start'])
        self.compressed = bool(header['point_format'] & COMPRESSED_BIT)
        self.point_format = int(header['point_format']) & 0x3F
        self.point_size = int(header['point_size'])
        # LAS 1.4 has two counts. Where they differ, its specification puts the legacy one first.
        counts = [int(header['legacy_count']), int(header['count'])]
        self.claimed_counts = [count for count in counts if count] or [0]
        self.scales = header['scales'].tolist()
        self.offsets = header['offsets'].tolist()
        if not _HEADER_SIZES[raw[25]] <= self.header_size <= self.points_start <= self.file_size:
            raise InputError('is truncated before its points, or its header is damaged')
        if self.point_format > 10 or self.point_size < POINT_SIZES[self.point_format]:
            raise InputError(
                f'has no valid point format ({self.point_format}, of {self.point_size} bytes)'
            )
        if not (np.isfinite(self.scales + self.offsets).all() and all(self.scales)):
            raise InputError('has an invalid scale or offset in its header')

    def header(self) -> np.ndarray:
        """Return a writable copy of the header. Fields of later LAS versions are zero."""
        padded = bytearray(self.standard_header.ljust(_HEADER.itemsize, b'\0'))
        return np.frombuffer(padded, _HEADER).reshape(())

    def crs_records(self) -> CrsRecords | None:
        wkts = tuple(payload for key in _WKT_RECORDS for payload in self.payloads(key))
        keys, doubles = self.payload((_PROJECTION, 34735)), self.payload((_PROJECTION, 34736))
        wkt_rules = bool(self.header()['encoding'] & _WKT_BIT)
        return CrsRecords(wkts, keys, doubles, wkt_rules) if wkts or keys else None

    def read(self, start: int, end: int) -> bytes:
        with self.path.open('rb') as file:
            file.seek(start)
            return file.read(end - start)

    def payloads(self, key: Key) -> list[bytes]:
        records = self.vlrs + self.evlrs
        return [self.read(r.payload_start, r.end) for r in records if r.key == key]

    def payload(self, key: Key) -> bytes:
        return next(iter(self.payloads(key)), b'')


def _walk(file: BinaryIO, head: struct.Struct, start: int, count: int, limit: int) -> list[Record]:
    records = []
    for _ in range(count):
        end = payload_start = start + head.size
        if end > limit and head is VLR_HEAD:
            break  # The header overstates their number, which other readers forgive too.
        if end <= limit:
            file.seek(start)
            _, user, number, length, _ = head.unpack(file.read(head.size))
            end += length
        if end > limit:
            raise InputError('is truncated, or its variable-length records are damaged')
        records.append(Record((user.partition(b'\0')[0], number), start, payload_start, end))
        start = end
    return records
