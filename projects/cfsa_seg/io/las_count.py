"""How many points a LAS or LAZ file holds. A count that is too low would lose points unseen."""

import io
import struct
import sys
from typing import BinaryIO

import lazrs
import numpy as np

from ..errors import InputError
from .headers import miscount
from .las_layout import Layout
from .las_points import LAYERED, TABLE_OFFSET_SIZE, UNCHUNKED, Laszip, decoding

_DAMAGED = 'is truncated or damaged: its LAZ chunk table is wrong'
_POINTS_AT_ONCE = 1000  # Decoded only to be counted.


def count_points(layout: Layout) -> int:
    """Return the header's count, or refuse a file that evidently holds another number."""
    fewest, most = _compressed_bounds(layout) if layout.compressed else _plain_bounds(layout)
    for claim in layout.claimed_counts:
        if fewest <= claim <= most:
            return claim
    claim = layout.claimed_counts[0]
    if fewest == most:
        raise miscount(claim, f'{most:,}')
    raise miscount(claim, f'{fewest:,} or more' if claim < fewest else f'{most:,} at most')


def _plain_bounds(layout: Layout) -> tuple[int, int]:
    room = max(layout.points_end - layout.points_start, 0) // layout.point_size
    for claim in layout.claimed_counts:
        end = layout.points_start + claim * layout.point_size
        if claim < room and not any(layout.read(end, end + layout.point_size)):
            return claim, room  # Zeros after the points are padding.
    return room, room


def _compressed_bounds(layout: Layout) -> tuple[int, int]:
    if layout.points_end <= layout.points_start + TABLE_OFFSET_SIZE:
        return 0, 0
    laszip = Laszip(layout)
    if laszip.table_start is None:
        return 1, sys.maxsize
    chunks = _chunks(layout, laszip)
    counts = [count for count, _ in chunks]
    if laszip.vlr.uses_variable_size_chunks() or not chunks:
        return sum(counts), sum(counts)
    if laszip.compressor != LAYERED:
        return sum(counts[:-1]) + 1, sum(counts)
    # A layered chunk begins with one raw point, and then its count.
    start = _last_chunk_start(layout, chunks) + layout.point_size
    total = sum(counts[:-1]) + int.from_bytes(layout.read(start, start + 4), 'little')
    return total, total


def _chunks(layout: Layout, laszip: Laszip) -> list[tuple[int, int]]:
    """Return each chunk's points and bytes. lazrs allocates by the table without checking it."""
    assert laszip.table_start is not None
    room = laszip.table_start - layout.points_start
    _, chunk_count = struct.unpack('<II', layout.read(laszip.table_start, laszip.table_start + 8))
    if (chunk_count - 1) * layout.point_size > room:
        raise InputError(_DAMAGED)
    with decoding(), layout.path.open('rb') as file:
        file.seek(layout.points_start)
        table = lazrs.read_chunk_table(file, laszip.vlr)
    if sum(size for _, size in table) > room:
        raise InputError(_DAMAGED)
    return [(count, size) for count, size in table if size >= layout.point_size]


def _last_chunk_start(layout: Layout, chunks: list[tuple[int, int]]) -> int:
    return layout.points_start + TABLE_OFFSET_SIZE + sum(size for _, size in chunks[:-1])


def check_last_points(layout: Layout, count: int) -> None:
    """Settle the count of a LAZ file that does not record its last chunk's, by decoding that.

    The decoder uses up a chunk's bytes exactly, so any that are left over are more points.
    """
    if not (layout.compressed and count):
        return
    laszip = Laszip(layout)
    if laszip.table_start is None:  # All its points are as one chunk.
        with layout.path.open('rb') as file:
            file.seek(layout.points_start)
            trailing = layout.file_size - layout.points_end
            has_more = _bytes_remain(file, laszip.record, count, trailing)
    elif laszip.compressor == LAYERED or laszip.vlr.uses_variable_size_chunks():
        has_more = False
    else:
        chunks = _chunks(layout, laszip)
        start = _last_chunk_start(layout, chunks)
        chunk = io.BytesIO(layout.read(start, start + chunks[-1][1]))
        as_unchunked = struct.pack('<H', UNCHUNKED) + laszip.record[2:]
        before = sum(points for points, _ in chunks[:-1])
        has_more = _bytes_remain(chunk, as_unchunked, count - before)
    if has_more:
        raise miscount(count, 'more')


def _bytes_remain(packed: BinaryIO, record: bytes, count: int, trailing: int = 0) -> bool:
    """Whether more than `trailing` bytes follow the first `count` points."""
    with decoding():
        point_size = lazrs.LazVlr(record).item_size()
        decoder = lazrs.LasZipDecompressor(packed, record)
        for done in range(0, count, _POINTS_AT_ONCE):
            points = min(_POINTS_AT_ONCE, count - done)
            decoder.decompress_many(np.empty(points * point_size, np.uint8))
    try:
        decoder.read_raw_bytes_into(bytearray(trailing + 1))
    except (OSError, lazrs.LazrsError):
        return False
    return True
