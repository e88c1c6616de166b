"""A LAS or LAZ file's copy, byte for byte but for the classes."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from .copc import HIERARCHY, INFO, Octree
from .labelling import Labelling
from .las_fields import EXTRA_BYTES, PointFormat
from .las_layout import COMPRESSED_BIT, LASZIP, VLR_HEAD, Key, Layout
from .las_points import new_laszip_record, write_points

_COPY_BYTES = 1 << 24


def write_copy(
    layout: Layout,
    blocks: Iterable[np.ndarray],
    labelling: Labelling,
    out: BinaryIO,
    compress: bool,
    octree: Octree | None = None,
) -> None:
    """Write the file of `layout`, whose raw records `blocks` yields, with new classes.

    Given the file's `octree`, a compressed copy is COPC too.
    """
    point_format = PointFormat(layout)
    columns = labelling.added(point_format.names)
    point_size = layout.point_size + sum(dtype.itemsize for _, dtype in columns)
    added: dict[Key, bytes] = {}
    if columns:
        added[EXTRA_BYTES] = point_format.describe_with(columns)
    laszip = None
    if compress:
        laszip = new_laszip_record(layout.point_format, point_size, chunks_vary=bool(octree))
        added[LASZIP] = laszip.record_data()
    if max([point_size, *map(len, added.values())]) > 0xFFFF:
        raise InputError('has too many extra bytes to add more')
    dropped = {LASZIP, HIERARCHY, *added}
    if not (octree and laszip):
        dropped.add(INFO)

    header = layout.header()
    vlrs = [layout.read(vlr.start, vlr.end) for vlr in layout.vlrs if vlr.key not in dropped]
    signature = b'\xbb\xaa' if header['minor'] == 0 else b''
    vlrs += [VLR_HEAD.pack(signature, *key, len(data), b'') + data for key, data in added.items()]
    out.write(layout.read(0, layout.header_size))
    out.writelines(vlrs)
    vlrs_end = layout.vlrs[-1].end if layout.vlrs else layout.header_size
    out.write(layout.read(vlrs_end, layout.points_start))
    header['points_start'] = out.tell()
    header['vlr_count'] = len(vlrs)
    header['point_format'] = layout.point_format | COMPRESSED_BIT * compress
    header['point_size'] = point_size
    for name in ('count', 'legacy_count'):  # Other readers may trust the one that was wrong.
        if header[name]:
            header[name] = labelling.count

    labelled = _labelled(point_format, blocks, labelling)
    if octree and laszip:
        index_start = octree.write(out, labelled, laszip)
        _copy_tail(layout, out, header, dropped)
        header['evlr_start'], header['evlr_count'] = index_start, header['evlr_count'] + 1
    else:
        write_points(out, labelled, laszip)
        _copy_tail(layout, out, header, dropped)
    out.seek(0)
    out.write(header.reshape(1).view(np.uint8)[: len(layout.standard_header)].data)


def _labelled(
    point_format: PointFormat, blocks: Iterable[np.ndarray], labelling: Labelling
) -> Iterator[np.ndarray]:
    for points in blocks:
        new = labelling.take(len(points))
        withheld = point_format.read(points, 'withheld').astype(bool)
        point_format.set_classes(points, new.codes, where=~(new.keep | withheld))
        yield np.hstack([points, *new.extra_bytes()]) if new.extra else points


def _copy_tail(layout: Layout, out: BinaryIO, header: np.ndarray, dropped: set[Key]) -> None:
    """Copy the EVLRs and waveforms, and point the header at their new places."""
    gaps = [evlr for evlr in layout.evlrs if evlr.key in dropped]
    shift = out.seek(0, 2) - layout.points_end

    def moved(offset: int) -> int:
        return offset + shift - sum(gap.end - gap.start for gap in gaps if gap.end <= offset)

    starts = [layout.points_end, *(gap.end for gap in gaps)]
    ends = [*(gap.start for gap in gaps), layout.file_size]
    for start, end in zip(starts, ends):
        for offset in range(start, end, _COPY_BYTES):
            out.write(layout.read(offset, min(offset + _COPY_BYTES, end)))
    if layout.evlrs:
        header['evlr_count'] = len(layout.evlrs) - len(gaps)
        header['evlr_start'] = moved(layout.evlr_start) if header['evlr_count'] else 0
    if layout.waveform_start:
        header['waveform_start'] = moved(layout.waveform_start)
