"""COPC files are made here by the specification, and read back with laspy's own reader."""

import io
import struct

import laspy
import lazrs
import numpy as np
import pytest

from cfsa_seg import InputError
from cfsa_seg.io import cloud_file, las_points, open_cloud

# Not in the order of their keys. (1, 1, 1, 1) has no points, and a page of its own for a child.
NODES = {(2, 3, 3, 3): 1, (0, 0, 0, 0): 300, (1, 1, 0, 0): 40, (1, 0, 0, 0): 159}
COUNT, SIDE = sum(NODES.values()), 80


def record(user, number, payload, length='H'):
    return struct.pack(f'<2x16sH{length}32x', user, number, len(payload)) + payload


def entry(key, offset, size, points):
    return struct.pack('<4iQii', *key, offset, size, points)


def write_copc(path, point_format=6):
    random = np.random.default_rng(0)
    las = laspy.create(point_format=point_format, file_version='1.4')
    cubes = np.repeat(list(NODES), list(NODES.values()), axis=0)
    las.xyz = (cubes[:, 1:] + random.uniform(0.01, 0.99, (COUNT, 3))) * SIDE / 2 ** cubes[:, :1]
    las.intensity = np.arange(COUNT)
    las.write(plain := io.BytesIO())
    vlr = lazrs.LazVlr.new_for_compression(point_format, 0, True)
    laszip = record(b'laszip encoded', 22204, vlr.record_data())
    out = io.BytesIO(plain.getvalue()[:375] + record(b'copc', 1, bytes(160)) + laszip)
    points_start = out.seek(0, 2)
    compressor = lazrs.ParLasZipCompressor(out, vlr)
    chunks = np.split(las.points.array, np.cumsum(list(NODES.values()))[:-1])
    compressor.compress_chunks([chunk.tobytes() for chunk in chunks])
    compressor.done()

    out.seek(points_start)
    entries, offset = [], points_start + 8
    for key, (points, size) in zip(NODES, lazrs.read_chunk_table(out, vlr)):
        entries.append(entry(key, offset, size, points))
        offset += size
    evlr_start = out.seek(0, 2)
    out.write(record(b'survey', 7, b'before', 'Q'))
    page = entry((1, 1, 1, 1), 0, 0, 0) + entries[0]
    root = b''.join([*entries[1:], entry((1, 1, 1, 1), out.tell() + 60, len(page), -1)])
    out.write(record(b'copc', 1000, page, 'Q'))
    root_start = out.tell() + 60
    out.write(record(b'copc', 1000, root, 'Q') + record(b'survey', 8, b'after', 'Q'))

    data = bytearray(out.getvalue())
    struct.pack_into('<IIB', data, 96, points_start, 2, point_format | 0x80)
    struct.pack_into('<QI', data, 235, evlr_start, 4)
    struct.pack_into('<5dQQ', data, 429, *[SIDE / 2] * 4, 8, root_start, len(root))
    path.write_bytes(data)
    return path


def queries(path):
    box = laspy.copc.Bounds(np.array([30.0, 0, 0]), np.array([80.0, 80, 80]))
    with laspy.CopcReader.open(path) as reader:
        asked = [{}, {'level': 0}, {'level': 2}, {'resolution': 4}, {'bounds': box}]
        return [reader.query(**query) for query in asked]


@pytest.mark.parametrize(
    ('point_format', 'piece', 'threads'), [(6, 1000, True), (7, 1, True), (8, 170, False)]
)
def test_every_query_finds_the_same_points(tmp_path, monkeypatch, point_format, piece, threads):
    monkeypatch.setattr(cloud_file, 'CHUNK', piece)
    monkeypatch.setattr(las_points, 'threads_are_safe', lambda: threads)
    file = open_cloud(write_copc(tmp_path / 'a.copc.laz', point_format))
    output, rows = tmp_path / 'out' / file.output_name, np.arange(COUNT)
    file.write_labelled(output, rows % 200, rows / 1024)
    assert output.name == 'a.copc.laz'
    assert [len(points) for points in queries(output)][:4] == [COUNT, 300, 1, COUNT - 1]
    for before, after in zip(queries(file.path), queries(output)):
        for name in set(before.point_format.dimension_names) - {'classification'}:
            assert np.array_equal(before[name], after[name])
        assert (after.classification == after.intensity % 200).all()
        assert (after['confidence'] == after.intensity / 1024).all()
    whole = laspy.read(output)  # As a reader that knows nothing of COPC does.
    assert (whole.intensity == rows).all()
    notes = [evlr.record_data for evlr in whole.evlrs if evlr.user_id == 'survey']
    assert notes == [b'before', b'after']

    open_cloud(output).write_labelled(again := tmp_path / 'again.laz', rows % 200)
    assert len(queries(again)[1]) == 300


def test_an_uncompressed_copy_has_no_index(tmp_path):
    file = open_cloud(write_copc(tmp_path / 'a.copc.laz'))
    file.write_labelled(tmp_path / 'a.las', np.full(COUNT, 2))
    whole = laspy.read(tmp_path / 'a.las')
    assert [each.user_id for each in [*whole.vlrs, *whole.evlrs]] == ['survey', 'survey']


@pytest.mark.parametrize('fault', ['count', 'offset', 'loop', 'outside', 'size'])
def test_an_index_that_does_not_fit_is_not_passed_on(tmp_path, fault):
    data = bytearray(write_copc(path := tmp_path / 'a.copc.laz').read_bytes())
    root, size = struct.unpack_from('<QQ', data, 469)
    link = root + size - 16  # The offset and size of the other page.
    changes = {
        'count': ('<i', root + 28, 299),
        'offset': ('<Q', root + 16, 1000),
        'loop': ('<Qi', link, root, size),
        'outside': ('<Q', link, 2**63),
        'size': ('<i', link + 8, -64),
    }
    layout, place, *values = changes[fault]
    struct.pack_into(layout, data, place, *values)
    path.write_bytes(data)
    file = open_cloud(path)
    with pytest.raises(InputError, match='no valid octree'):
        file.write_labelled(tmp_path / 'out.copc.laz', np.full(COUNT, 2))
    file.write_labelled(tmp_path / file.output_name, np.full(COUNT, 2))
    whole = laspy.read(tmp_path / 'a.laz')
    assert len(whole) == COUNT and 'copc' not in [vlr.user_id for vlr in whole.vlrs]
