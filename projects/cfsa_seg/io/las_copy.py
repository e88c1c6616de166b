"""A LAS or LAZ file's copy, byte for byte but for the classes."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from .cloud import CHUNK
from .labelling import Labelling, free_name
from .las_layout import COMPRESSED_BIT, LASZIP, POINT_SIZES, VLR_HEAD, Key, Layout
from .las_points import new_laszip_record, read_points, write_points

_COPC = {(b'copc', 1), (b'copc', 1000)}  # They index chunks, which the copy lays out anew.
_EXTRA_BYTES: Key = (b'LASF_Spec', 4)
_DESCRIPTOR = struct.Struct('<2xBB32s124x32s')  # Type, options, name, description.
_UNDOCUMENTED, _BYTE, _FLOAT = 0, 1, 9
_TYPE_SIZES = (1, 1, 2, 2, 4, 4, 8, 8, 4, 8)
_COPY_BYTES = 1 << 24


def write_copy(layout: Layout, out: BinaryIO, compress: bool, labelling: Labelling) -> None:
    point_size = layout.point_size + 4 * labelling.has_confidence
    added: dict[Key, bytes] = {}
    if labelling.has_confidence:
        added[_EXTRA_BYTES] = _describe_confidence(layout)
    laszip = None
    if compress:
        laszip = new_laszip_record(layout.point_format, point_size)
        added[LASZIP] = laszip.record_data()
    if max([point_size, *map(len, added.values())]) > 0xFFFF:
        raise InputError('has too many extra bytes to add a confidence')
    dropped = {LASZIP, *_COPC, *added}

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

    write_points(out, _labelled_points(layout, labelling), laszip)
    _copy_tail(layout, out, header, dropped)
    out.seek(0)
    out.write(header.reshape(1).view(np.uint8)[: len(layout.standard_header)].data)


def _labelled_points(layout: Layout, labelling: Labelling) -> Iterator[np.ndarray]:
    for points in read_points(layout, CHUNK):
        class_byte = points.view(layout.point_dtype)['label'][:, 0]
        codes, confidence = labelling.take(len(points), class_byte & layout.class_mask)
        withheld = points[:, 15] & layout.withheld_bit != 0
        codes = np.where(withheld, class_byte & layout.class_mask, codes)
        class_byte[:] = class_byte & (0xFF ^ layout.class_mask) | codes.astype(np.uint8)
        if confidence is not None:
            points = np.hstack([points, confidence.astype('<f4')[:, None].view(np.uint8)])
        yield points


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


def _describe_confidence(layout: Layout) -> bytes:
    """Return one Extra Bytes record for the bytes that the points have, and a float after them."""
    undescribed = layout.point_size - POINT_SIZES[layout.point_format]
    descriptors, names = [], []
    # Some surveys have several such records, of which most readers see only the first.
    for payload in layout.payloads(_EXTRA_BYTES):
        for start in range(0, len(payload) - _DESCRIPTOR.size + 1, _DESCRIPTOR.size):
            kind, options, raw_name, _ = _DESCRIPTOR.unpack_from(payload, start)
            elements, scalar = divmod(kind - 1, len(_TYPE_SIZES))
            size = options if kind == _UNDOCUMENTED else (elements + 1) * _TYPE_SIZES[scalar]
            if size <= undescribed:
                undescribed -= size
                descriptors.append(payload[start : start + _DESCRIPTOR.size])
                names.append(raw_name.partition(b'\0')[0].decode(errors='replace'))
    # One by one, as laspy takes the size of a run of undocumented bytes for option flags.
    for index in range(undescribed):
        descriptors.append(_DESCRIPTOR.pack(_BYTE, 0, b'undocumented_%d' % index, b''))
    name = free_name('confidence', names).encode()
    return b''.join([*descriptors, _DESCRIPTOR.pack(_FLOAT, 0, name, b'Confidence of the class')])
