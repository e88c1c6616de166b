"""LAS and LAZ files that are old, odd, or wrong about their count."""

import struct

import laspy
import lazrs
import numpy as np
import pytest

from cfsa_seg.errors import InputError
from cfsa_seg.io import Cloud, open_cloud, write_las

VLR_COUNT, LEGACY_COUNT, COUNT = 100, 107, 247  # Offsets in the header.


def patch(path, offset, kind, value):
    data = bytearray(path.read_bytes())
    struct.pack_into(kind, data, offset, value)
    path.write_bytes(data)


def drop_chunk_table(path, unchunked):
    """Make a LAZ of one chunk into what LASzip 1 wrote, or what a writer that stopped leaves."""
    data = bytearray(path.read_bytes())
    (start,) = struct.unpack_from('<I', data, 96)
    (table,) = struct.unpack_from('<q', data, start)
    if unchunked:
        record = data.index(b'laszip encoded') + 52
        struct.pack_into('<H', data, record, 1)
        struct.pack_into('<I', data, record + 12, 0)
    offset = b'' if unchunked else struct.pack('<q', start)
    path.write_bytes(data[:start] + offset + data[start + 8 : table])


@pytest.mark.parametrize('point_format', [1, 6])
@pytest.mark.parametrize('count, claim', [(100, 1), (100, 99), (100, 101), (50_100, 50_001)])
def test_a_laz_count_that_is_wrong_within_a_chunk(make_las, tmp_path, point_format, count, claim):
    path = make_las('in.laz', point_format=point_format, count=count)
    assert len(open_cloud(path).read().xyz) == count
    patch(path, COUNT, '<Q', claim)
    with pytest.raises(InputError, match=r'in\.laz: .*truncated or damaged'):
        open_cloud(path).read()
    with pytest.raises(InputError, match='truncated or damaged'):
        open_cloud(path).write_labelled(tmp_path / 'out.laz', np.ones(claim))
    assert not (tmp_path / 'out.laz').exists()


def test_a_laz_whose_writer_stopped_is_refused(make_las):
    path = make_las('in.laz')
    drop_chunk_table(path, unchunked=False)
    with pytest.raises(lazrs.LazrsError):
        laspy.read(path)
    with pytest.raises(InputError, match='chunk table is missing'):
        open_cloud(path)


def test_an_old_laz_without_chunks(make_las, tmp_path):
    path = make_las('in.laz', version='1.2', point_format=3)
    source = laspy.read(path)
    drop_chunk_table(path, unchunked=True)
    np.testing.assert_array_equal(open_cloud(path).read().xyz, source.xyz)
    open_cloud(path).write_labelled(tmp_path / 'out.laz', np.full(100, -1))
    assert laspy.read(tmp_path / 'out.laz').points.array.tobytes() == source.points.array.tobytes()
    for claim in (0, 99, 101):
        patch(path, LEGACY_COUNT, '<I', claim)
        with pytest.raises(InputError, match='truncated or damaged'):
            open_cloud(path).read()


@pytest.mark.parametrize('legacy, count', [(100, 300), (60, 100)])
def test_of_two_counts_the_true_one_is_read_and_written(make_las, tmp_path, legacy, count):
    path = make_las(point_format=1)
    patch(path, LEGACY_COUNT, '<I', legacy)
    patch(path, COUNT, '<Q', count)
    assert len(open_cloud(path).read().xyz) == 100
    open_cloud(path).write_labelled(tmp_path / 'out.laz', np.ones(100))
    assert len(laspy.read(tmp_path / 'out.laz').points) == 100


def test_an_overstated_number_of_records(make_las):
    path = make_las()
    patch(path, VLR_COUNT, '<I', 3)
    np.testing.assert_array_equal(open_cloud(path).read().xyz, laspy.read(path).xyz)


def test_compatibility_mode_has_whole_classes(make_las, tmp_path):
    high_class, high_returns = 'LAS 1.4 classification', 'LAS 1.4 extended returns'
    extra = [laspy.ExtraBytesParams(name, 'u1') for name in (high_returns, high_class)]
    mark = laspy.VLR('lascompatible', 22204, '', bytes(156))
    path = make_las('in.las', '1.2', 1, xyz=np.eye(4, 3), extra=extra, vlrs=[mark])
    las = laspy.read(path)
    las.classification, las[high_class] = [0, 0, 2, 0], [40, 41, 0, 45]
    las.return_number, las.number_of_returns = [7] * 4, [7] * 4
    las[high_returns] = [2 << 4 | 5] * 4
    las.write(path)
    cloud = open_cloud(path).read()
    assert cloud.labels.tolist() == [40, 41, 2, 45]
    assert (cloud.fields['return_number'][0], cloud.fields['number_of_returns'][0]) == (9, 12)

    open_cloud(path).write_labelled(tmp_path / 'out.laz', np.array([2, -1, 64, 31]))
    copy = laspy.read(tmp_path / 'out.laz')
    assert (list(copy.classification), list(copy[high_class])) == ([2, 0, 0, 31], [0, 41, 64, 0])


def test_no_output_is_named_copc(make_las, tmp_path):
    with pytest.raises(InputError, match='not COPC'):
        open_cloud(make_las()).check_output(tmp_path / 'out.COPC.laz', [])
    with pytest.raises(InputError, match='not COPC'):
        write_las(tmp_path / 'out.copc.laz', Cloud(np.eye(3), {}, None))


def test_a_new_las_has_the_wkt_bit(tmp_path):
    write_las(tmp_path / 'a.las', Cloud(np.eye(3), {}, None))
    assert laspy.read(tmp_path / 'a.las').header.global_encoding.wkt


def test_a_decoded_laz_is_not_decoded_again(make_las, tmp_path, monkeypatch):
    file, labels = open_cloud(make_las('in.laz')), np.arange(100)
    file.write_labelled(tmp_path / 'direct.laz', labels)
    expected = file.read(file.all_fields)
    (tmp_path / 'scratch').mkdir()
    with file.decoded(tmp_path / 'scratch') as decoded:
        monkeypatch.delattr(lazrs, 'LasZipDecompressor')
        monkeypatch.delattr(lazrs, 'ParLasZipDecompressor')
        decoded.write_labelled(tmp_path / 'spooled.laz', labels)
        chunks, codes = zip(*zip(decoded.chunks(30, ['gps_time']), decoded.label_chunks(30)))
        assert not list((tmp_path / 'scratch').iterdir())
    np.testing.assert_array_equal(np.concatenate(codes), expected.truth())
    times = np.concatenate([chunk.fields['gps_time'] for chunk in chunks])
    np.testing.assert_array_equal(times, expected.fields['gps_time'])
    assert (tmp_path / 'spooled.laz').read_bytes() == (tmp_path / 'direct.laz').read_bytes()
