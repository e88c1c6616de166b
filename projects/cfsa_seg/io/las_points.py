"""The point records of LAS and LAZ files, as raw bytes."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import lazrs
import numpy as np

from ..errors import InputError
from .cloud import CHUNK
from .headers import miscount
from .las_layout import LASZIP, POINT_SIZES, Layout

_IMPORTING_PROCESS = os.getpid()
_CHANNEL_BITS = 0x30
_WAVE_PACKET_ITEM = (9, 29)  # Its type and size in a LASzip record.

# Point formats 6-10 compress each field apart. x, y and the returns are always decoded.
_LAYERS = {
    'z': lazrs.SELECTIVE_DECOMPRESS_Z,
    'label': lazrs.SELECTIVE_DECOMPRESS_CLASSIFICATION,
    'withheld': lazrs.SELECTIVE_DECOMPRESS_FLAGS,
    'intensity': lazrs.SELECTIVE_DECOMPRESS_INTENSITY,
    'red': lazrs.SELECTIVE_DECOMPRESS_RGB,
}


def threads_are_safe() -> bool:
    """A forked process inherits lazrs's thread pool without its threads, and would hang on it."""
    return os.getpid() == _IMPORTING_PROCESS


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # Rust's panics arrive as a BaseException whose class cannot be imported.
        if isinstance(error, lazrs.LazrsError) or type(error).__name__ == 'PanicException':
            raise InputError('its compressed points are truncated or damaged') from None
        raise


def check_count(layout: Layout) -> None:
    """Refuse a file whose header claims other points than it holds."""
    if not layout.compressed:
        room = max(layout.points_end - layout.points_start, 0) // layout.point_size
        end = layout.points_start + layout.count * layout.point_size
        # Zeros after the points are padding.
        if room < layout.count or (room > layout.count and any(layout.read(end, end + 12))):
            raise miscount(layout.count, f'{room:,}')
    elif layout.count or layout.points_end > layout.points_start + 8:
        fewest, most = _compressed_count(layout)
        if not fewest <= layout.count <= most:
            raise miscount(layout.count, f'{fewest:,} to {most:,}')


def _compressed_count(layout: Layout) -> tuple[int, int]:
    """Return the bounds that the chunk table sets. lazrs allocates by it without checking."""
    damaged = InputError('is truncated or damaged: its LAZ chunk table is missing or wrong')
    start = layout.points_start
    table_start = int.from_bytes(layout.read(start, start + 8), 'little', signed=True)
    if table_start == -1:  # Writers that cannot seek put the offset last.
        last = layout.read(layout.file_size - 8, layout.file_size)
        table_start = int.from_bytes(last, 'little')
    if not start + 8 <= table_start <= layout.file_size - 8:
        raise damaged
    _, chunk_count = struct.unpack('<II', layout.read(table_start, table_start + 8))
    if (chunk_count - 1) * layout.point_size > table_start - start:
        raise damaged
    with _decoding(), layout.path.open('rb') as file:
        vlr = lazrs.LazVlr(layout.payload(LASZIP))
        file.seek(start)
        table = lazrs.read_chunk_table(file, vlr)
    if vlr.item_size() != layout.point_size or sum(n for _, n in table) > table_start - start:
        raise damaged
    counts = [count for count, size in table if size >= layout.point_size]
    if vlr.uses_variable_size_chunks() or not counts:
        return sum(counts), sum(counts)
    return sum(counts[:-1]) + 1, sum(counts)


def read_points(
    layout: Layout, size: int, roles: Iterable[str] | None = None
) -> Iterator[np.ndarray]:
    """Yield (N, point size) bytes. Given `roles`, the other fields may be left undecoded."""
    with layout.path.open('rb') as file:
        file.seek(layout.points_start)
        decompressor = _decompressor(file, layout, roles) if layout.compressed else None
        for start in range(0, layout.count, size):
            points = np.empty((min(size, layout.count - start), layout.point_size), np.uint8)
            if decompressor:
                with _decoding():
                    decompressor.decompress_many(points.reshape(-1))
            elif file.readinto(points.data) != points.size:
                raise InputError('is truncated')
            yield points


def _decompressor(
    file: BinaryIO, layout: Layout, roles: Iterable[str] | None
) -> 'lazrs.LasZipDecompressor | None':
    if not layout.count:
        return None
    layers = lazrs.SELECTIVE_DECOMPRESS_ALL
    if roles is not None:
        layers = sum(_LAYERS.get(role, 0) for role in roles)
    laszip = layout.payload(LASZIP)
    vlr = lazrs.LazVlr(laszip)
    # The parallel decoder allocates a whole chunk, however few points the file has.
    several_chunks = vlr.uses_variable_size_chunks() or vlr.chunk_size() < layout.count
    parallel = threads_are_safe() and several_chunks
    kind = lazrs.ParLasZipDecompressor if parallel else lazrs.LasZipDecompressor
    with _decoding():
        return kind(file, laszip, lazrs.DecompressionSelection(layers))


def check_compressible(layout: Layout) -> None:
    """lazrs 0.8 garbles the waveform fields of points that switch between scanner channels."""
    if layout.point_format in (9, 10):
        channels = set()
        for points in read_points(layout, CHUNK, roles=()):
            channels.update(np.unique(points[:, 15] & _CHANNEL_BITS))
        if len(channels) > 1:
            raise InputError('its waveforms from several channels need a .las output, not .laz')


def new_laszip_record(point_format: int, point_size: int) -> 'lazrs.LazVlr':
    vlr = lazrs.LazVlr.new_for_compression(point_format, point_size - POINT_SIZES[point_format])
    # lazrs gives the wave packets of formats 4 and 5 a version 2, which LASzip refuses to read.
    stated, standard = (struct.pack('<3H', *_WAVE_PACKET_ITEM, version) for version in (2, 1))
    return lazrs.LazVlr(vlr.record_data().replace(stated, standard))


def write_points(out: BinaryIO, blocks: Iterable[np.ndarray], vlr: 'lazrs.LazVlr | None') -> None:
    """Write (N, point size) bytes, compressed if there is a LASzip record."""
    if vlr is None:
        out.writelines(block.data for block in blocks)
        return
    kind = lazrs.ParLasZipCompressor if threads_are_safe() else lazrs.LasZipCompressor
    try:
        compressor = kind(out, vlr)
        for block in blocks:
            compressor.compress_many(block.reshape(-1))
        compressor.done()
    except lazrs.LazrsError as error:  # This is how lazrs reports a full disk.
        raise OSError(f'cannot write the LAZ file; is the disk full? ({error})') from None
