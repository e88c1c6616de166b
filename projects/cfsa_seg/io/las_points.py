"""The point records of LAS and LAZ files, as raw bytes."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import lazrs
import numpy as np

from ..errors import InputError
from .las_fields import WAVE
from .las_layout import LASZIP, POINT_SIZES, Layout

UNCHUNKED, LAYERED = 1, 3  # LASzip's first compressor, and that of point formats 6-10.
TABLE_OFFSET_SIZE = 8  # Chunks are preceded by the offset of their table.
_TABLE_HEAD_SIZE = 8  # A version, and the number of chunks.
_CHUNK_SIZE = slice(12, 16)  # Within a LASzip record.
_LONGEST_CHUNK = struct.pack('<I', 2**32 - 2)
_WAVE_PACKET_ITEM = (9, 29)  # Its type and size in a LASzip record.
_IMPORTING_PROCESS = os.getpid()

# Point formats 6-10 compress their values in layers, which can be left undecoded.
_FLAGS = ('synthetic', 'key_point', 'withheld', 'overlap')
_LAYERS = {
    **dict.fromkeys(
        ('x', 'y', 'return_number', 'number_of_returns', 'scanner_channel'),
        lazrs.SELECTIVE_DECOMPRESS_XY_RETURNS_CHANNEL,
    ),
    **dict.fromkeys(
        (*_FLAGS, 'scan_direction_flag', 'edge_of_flight_line'), lazrs.SELECTIVE_DECOMPRESS_FLAGS
    ),
    **dict.fromkeys(('red', 'green', 'blue'), lazrs.SELECTIVE_DECOMPRESS_RGB),
    **dict.fromkeys(WAVE, lazrs.SELECTIVE_DECOMPRESS_WAVEPACKET),
    'z': lazrs.SELECTIVE_DECOMPRESS_Z,
    'label': lazrs.SELECTIVE_DECOMPRESS_CLASSIFICATION,
    'intensity': lazrs.SELECTIVE_DECOMPRESS_INTENSITY,
    'scan_angle': lazrs.SELECTIVE_DECOMPRESS_SCAN_ANGLE,
    'user_data': lazrs.SELECTIVE_DECOMPRESS_USER_DATA,
    'point_source_id': lazrs.SELECTIVE_DECOMPRESS_POINT_SOURCE_ID,
    'gps_time': lazrs.SELECTIVE_DECOMPRESS_GPS_TIME,
    'nir': lazrs.SELECTIVE_DECOMPRESS_NIR,
}


def threads_are_safe() -> bool:
    """A forked process inherits lazrs's thread pool without its threads, and would hang on it."""
    return os.getpid() == _IMPORTING_PROCESS


@contextmanager
def decoding() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # Rust's panics arrive as a BaseException whose class cannot be imported.
        if isinstance(error, lazrs.LazrsError) or type(error).__name__ == 'PanicException':
            raise InputError('its compressed points are truncated or damaged') from None
        raise


class Laszip:
    """How a LAZ file is compressed."""

    def __init__(self, layout: Layout) -> None:
        self.record = record = layout.payload(LASZIP)
        self.compressor = int.from_bytes(record[:2], 'little')
        if self.compressor == UNCHUNKED:
            # Its chunk size means nothing, but lazrs would obey it.
            self.record = record[: _CHUNK_SIZE.start] + _LONGEST_CHUNK + record[_CHUNK_SIZE.stop :]
        with decoding():
            self.vlr = lazrs.LazVlr(self.record)
        self.table_start = None if self.compressor == UNCHUNKED else _find_chunk_table(layout)
        if self.vlr.item_size() != layout.point_size:
            raise InputError('its compressed points are truncated or damaged')


def _find_chunk_table(layout: Layout) -> int:
    def offset_at(start: int) -> int:
        return int.from_bytes(layout.read(start, start + TABLE_OFFSET_SIZE), 'little', signed=True)

    offset = offset_at(layout.points_start)
    if offset == -1:  # Writers that cannot seek put the offset last.
        offset = offset_at(layout.file_size - TABLE_OFFSET_SIZE)
    if not layout.points_start + TABLE_OFFSET_SIZE <= offset <= layout.file_size - _TABLE_HEAD_SIZE:
        raise InputError('is truncated or damaged: its LAZ chunk table is missing')
    return offset


def read_points(
    layout: Layout, count: int, size: int, names: Iterable[str] | None = None
) -> Iterator[np.ndarray]:
    """Yield (`size`, point size) bytes. Given `names`, the other values may be left undecoded."""
    if not count:
        return
    with layout.path.open('rb') as file:
        file.seek(layout.points_start)
        decoder = _decoder(file, Laszip(layout), count, names) if layout.compressed else None
        for start in range(0, count, size):
            points = np.empty((min(size, count - start), layout.point_size), np.uint8)
            if decoder:
                with decoding():
                    decoder.decompress_many(points.reshape(-1))
            elif file.readinto(points.data) != points.size:
                raise InputError('is truncated')
            yield points


def _decoder(
    file: BinaryIO, laszip: Laszip, count: int, names: Iterable[str] | None
) -> 'lazrs.LasZipDecompressor':
    layers = lazrs.SELECTIVE_DECOMPRESS_ALL
    if names is not None:
        extra_bytes = lazrs.SELECTIVE_DECOMPRESS_ALL_EXTRA_BYTES
        layers = sum({_LAYERS.get(name, extra_bytes) for name in names})
    # The parallel decoder allocates a whole chunk, however few points the file has.
    several_chunks = laszip.vlr.uses_variable_size_chunks() or laszip.vlr.chunk_size() < count
    parallel = threads_are_safe() and several_chunks and laszip.table_start is not None
    kind = lazrs.ParLasZipDecompressor if parallel else lazrs.LasZipDecompressor
    with decoding():
        return kind(file, laszip.record, lazrs.DecompressionSelection(layers))


def new_laszip_record(point_format: int, point_size: int, chunks_vary: bool) -> 'lazrs.LazVlr':
    extra_bytes = point_size - POINT_SIZES[point_format]
    vlr = lazrs.LazVlr.new_for_compression(point_format, extra_bytes, chunks_vary)
    # lazrs gives the wave packets of formats 4 and 5 a version 2, which LASzip refuses to read.
    stated, standard = (struct.pack('<3H', *_WAVE_PACKET_ITEM, version) for version in (2, 1))
    return lazrs.LazVlr(vlr.record_data().replace(stated, standard))


def new_compressor(out: BinaryIO, vlr: 'lazrs.LazVlr') -> 'lazrs.LasZipCompressor':
    kind = lazrs.ParLasZipCompressor if threads_are_safe() else lazrs.LasZipCompressor
    return kind(out, vlr)


def write_points(out: BinaryIO, blocks: Iterable[np.ndarray], vlr: 'lazrs.LazVlr | None') -> None:
    """Write (N, point size) bytes, compressed if there is a LASzip record."""
    if vlr is None:
        out.writelines(block.data for block in blocks)
        return
    try:
        compressor = new_compressor(out, vlr)
        for block in blocks:
            compressor.compress_many(block.reshape(-1))
        compressor.done()
    except lazrs.LazrsError as error:  # This is how lazrs reports a full disk.
        raise OSError(f'cannot write the LAZ file; is the disk full? ({error})') from None
