"""COPC: a LAZ whose chunks are the nodes of an octree, with an index of where each lies.

A copy has the same points in the same nodes, so only the index's offsets and sizes change.
"""

import io
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import lazrs
import numpy as np

from .las_layout import EVLR_HEAD, VLR_HEAD, Key, Layout
from .las_points import TABLE_OFFSET_SIZE, Laszip, decoding, new_compressor

INFO: Key = (b'copc', 1)
HIERARCHY: Key = (b'copc', 1000)

_INFO_START = 375  # It is the first record, after a LAS 1.4 header.
_ROOT_START = _INFO_START + VLR_HEAD.size + 40  # After the octree's centre, size and spacing.
_ROOT = struct.Struct('<QQ')  # The offset and size of the index's first page.
_ENTRY = np.dtype([('key', '<i4', 4), ('offset', '<u8'), ('size', '<i4'), ('points', '<i4')])
_PAGE = -1  # As an entry's points: it leads to another page of entries, not to a chunk.


@dataclass(frozen=True)
class Octree:
    """All its pages' `entries`, the root's first. A page's offset is counted within them."""

    entries: np.ndarray
    root_size: int

    @classmethod
    def of(cls, layout: Layout) -> 'Octree | None':
        """None unless its index fits its chunks: other tools leave stale ones in their copies."""
        first = layout.vlrs[0] if layout.vlrs else None
        if not (layout.compressed and first and (first.key, first.start) == (INFO, _INFO_START)):
            return None
        if first.end < _ROOT_START + _ROOT.size:
            return None
        root = _ROOT.unpack(layout.read(_ROOT_START, _ROOT_START + _ROOT.size))
        entries = _read_pages(layout, root)
        if entries is None:
            return None
        octree = cls(entries, root[1])
        nodes = entries[octree._nodes][['offset', 'size', 'points']].tolist()
        return octree if nodes == _chunks_of(layout) else None

    @property
    def _nodes(self) -> np.ndarray:
        """The entries that have points, in the order of their chunks."""
        nodes = np.flatnonzero(self.entries['points'] > 0)
        return nodes[self.entries['offset'][nodes].argsort()]

    def write(self, out: BinaryIO, blocks: Iterable[np.ndarray], vlr: 'lazrs.LazVlr') -> int:
        """Write the points after a header, then the index as an EVLR. Return where that starts."""
        entries, nodes, points_start = self.entries.copy(), self._nodes, out.tell()
        counts, sizes = entries['points'][nodes].tolist(), []
        out.write(bytes(TABLE_OFFSET_SIZE))
        for batch in _whole_nodes(blocks, counts):
            sizes += _write_chunks(out, batch, vlr)
        table_start = out.tell()
        lazrs.write_chunk_table(out, list(zip(counts, sizes)), vlr)

        index_start = out.tell()
        root_start = index_start + EVLR_HEAD.size
        entries['size'][nodes] = sizes
        entries['offset'][nodes] = _starts(points_start, sizes)
        entries['offset'][entries['points'] == _PAGE] += root_start
        out.write(EVLR_HEAD.pack(b'', *HIERARCHY, entries.nbytes, b'EPT hierarchy'))
        out.write(entries.tobytes())
        out.seek(points_start)
        out.write(table_start.to_bytes(TABLE_OFFSET_SIZE, 'little'))
        out.seek(_ROOT_START)
        out.write(_ROOT.pack(root_start, self.root_size))
        return index_start


def _read_pages(layout: Layout, root: tuple[int, int]) -> np.ndarray | None:
    room = sum(r.end - r.payload_start for r in layout.vlrs + layout.evlrs if r.key == HIERARCHY)
    places, pages, total = [root], [], root[1]
    for start, size in places:  # It grows as pages lead to others; `room` ends a loop of them.
        if total > room or size <= 0 or size % _ENTRY.itemsize or start + size > layout.file_size:
            return None
        page = np.frombuffer(layout.read(start, start + size), _ENTRY).copy()
        for row in np.flatnonzero(page['points'] == _PAGE):
            if page['size'][row] <= 0:
                return None
            places.append((int(page['offset'][row]), int(page['size'][row])))
            page['offset'][row] = total
            total += places[-1][1]
        pages.append(page)
    return np.concatenate(pages)


def _chunks_of(layout: Layout) -> list[tuple[int, int, int]]:
    """The offset, size and points of each chunk that has any."""
    with decoding(), layout.path.open('rb') as file:
        file.seek(layout.points_start)
        table = lazrs.read_chunk_table(file, Laszip(layout).vlr)
    starts = _starts(layout.points_start, [size for _, size in table]).tolist()
    return [(start, size, points) for start, (points, size) in zip(starts, table) if points]


def _starts(points_start: int, sizes: Sequence[int]) -> np.ndarray:
    return np.cumsum([points_start + TABLE_OFFSET_SIZE, *sizes], dtype=np.int64)[:-1]


def _whole_nodes(blocks: Iterable[np.ndarray], counts: Sequence[int]) -> Iterator[list[np.ndarray]]:
    """Yield the points of the nodes that each block completes."""
    ends, held, first, stop = np.cumsum(counts, dtype=np.int64), [], 0, 0
    for block in blocks:
        held.append(block)
        stop += len(block)
        if len(complete := ends[slice(*ends.searchsorted([first, stop], 'right'))]):
            *nodes, rest = np.split(np.concatenate(held), complete - first)
            held, first = [rest], complete[-1]
            yield nodes


def _write_chunks(out: BinaryIO, nodes: list[np.ndarray], vlr: 'lazrs.LazVlr') -> list[int]:
    """Return their sizes, which lazrs tells only in the table that it writes after them."""
    packed = io.BytesIO()
    compressor = new_compressor(packed, vlr)
    compressor.compress_chunks([points.reshape(-1) for points in nodes])
    compressor.done()
    packed.seek(0)
    sizes = [size for points, size in lazrs.read_chunk_table(packed, vlr) if points]
    out.write(packed.read(sum(sizes)))
    return sizes
