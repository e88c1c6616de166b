import struct

import lzf
import numpy as np
import pytest
from numpy.lib.recfunctions import append_fields, drop_fields

from cfsa_seg.errors import InputError
from cfsa_seg.io import UNLABELLED, ReadOptions, open_cloud, read_labels


def test_reads_in_chunks(points, save_table, table_kind):
    points['x'][3] = np.nan
    file = open_cloud(save_table(points, table_kind))
    assert (file.fields, file.has_labels) == (('intensity',), True)
    assert file.count == (None if table_kind == 'txt' else 50)
    chunks = list(file.chunks(20))
    assert [len(chunk.xyz) for chunk in chunks] == [20, 20, 10]
    xyz = np.concatenate([chunk.xyz for chunk in chunks])
    np.testing.assert_array_equal(xyz.T, [points['x'], points['y'], points['z']])
    assert chunks[1].fields['intensity'].tolist() == points['intensity'][20:40].tolist()
    assert file.read().labels.tolist() == points['label'].tolist()
    truth = np.where(np.isnan(points['x']), UNLABELLED, points['label'].astype(int))
    assert next(read_labels(file.path)).tolist() == truth.tolist()


def test_replacing_labels_changes_nothing_else(points, save_table, table_kind, tmp_path):
    file, labels = open_cloud(save_table(points, table_kind)), np.arange(50) % 7 - 1
    output = tmp_path / 'out' / file.output_name
    file.write_labelled(output, labels)
    points['label'] = np.where(labels < 0, points['label'], labels)
    assert output.read_bytes() == save_table(points, table_kind, 'expected').read_bytes()


def test_gains_label_and_confidence(points, save_table, table_kind, tmp_path):
    bare = drop_fields(points, 'label')
    file, labels = open_cloud(save_table(bare, table_kind)), np.arange(50) * 9 - 1
    confidence = np.full(50, 1 / 16, np.float32)
    output = tmp_path / 'out' / file.output_name
    file.write_labelled(output, labels, confidence)
    codes = labels.clip(0).astype('u4' if 'pcd' in table_kind else 'i4')
    full = append_fields(bare, ['label', 'confidence'], [codes, confidence], usemask=False)
    expected = save_table(full, table_kind, 'expected').read_bytes()
    for usual, sized in ((b'int label', b'int32 label'), (b'float conf', b'float32 conf')):
        expected = expected.replace(sized, usual)
    assert output.read_bytes() == expected


def test_no_points(points, save_table, table_kind, tmp_path):
    file = open_cloud(save_table(points[:0], table_kind))
    file.write_labelled(tmp_path / 'out' / file.output_name, [])
    cloud = open_cloud(tmp_path / 'out' / file.output_name).read()
    assert (cloud.xyz.shape, cloud.labels.shape) == ((0, 3), (0,))


@pytest.mark.parametrize('count', [49, 51])
def test_wrong_number_of_labels(points, save_table, table_kind, tmp_path, count):
    file = open_cloud(save_table(points, table_kind))
    with pytest.raises(InputError, match=f'{count} labels'):
        file.write_labelled(tmp_path / 'out' / file.output_name, np.ones(count))
    assert not list((tmp_path / 'out').iterdir())


def test_truncation(points, save_table, table_kind):
    path = save_table(points, table_kind)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=r'truncated|values, not 6'):
        open_cloud(path).read()


@pytest.mark.parametrize('kind', ['pcd:ascii', 'pcd:binary', 'pcd:binary_compressed'])
@pytest.mark.parametrize('claim', [40, 60, 10**9])
def test_false_count(points, save_table, kind, claim):
    path = save_table(points, kind)
    path.write_bytes(path.read_bytes().replace(b'POINTS 50', b'POINTS %d' % claim))
    with pytest.raises(InputError, match=f'claims {claim:,} points'):
        open_cloud(path).read()


def test_a_code_must_fit_the_label_column(points, save_table, tmp_path):
    with pytest.raises(InputError, match='0-255, not 256'):
        open_cloud(save_table(points, 'ply:ascii')).check_output(tmp_path / 'out.ply', [256])


@pytest.mark.parametrize('kind', ['pcd:ascii', 'pcd:binary', 'pcd:binary_compressed'])
@pytest.mark.parametrize('packing', ['<f4', '<u4'])
def test_packed_colour(save_table, kind, packing):
    table = np.zeros(2, [('x', 'f4'), ('y', 'f4'), ('z', 'f4'), ('rgb', packing)])
    table['rgb'] = np.array([0x102030, 0xFF0001], '<u4').view(packing)
    fields = open_cloud(save_table(table, kind)).read().fields
    assert [values.tolist() for values in fields.values()] == [[16, 255], [32, 0], [48, 1]]


@pytest.mark.parametrize('kind', ['pcd:binary', 'pcd:binary_compressed'])
def test_pcd_field_of_several_values(save_table, kind):
    table = np.array([([7, 8, 9], 1, 2, 3)] * 2, [('shape', 'f4', 3), *((a, 'f4') for a in 'xyz')])
    assert open_cloud(save_table(table, kind)).read().xyz.tolist() == [[1, 2, 3]] * 2


@pytest.mark.parametrize('order', 'CF')
def test_plain_array(tmp_path, order):
    array = np.arange(20, dtype=np.float32).reshape(5, 4).copy(order)
    np.save(tmp_path / 'a.npy', array)
    with pytest.raises(InputError, match='--columns'):
        open_cloud(tmp_path / 'a.npy')
    file = open_cloud(tmp_path / 'a.npy', ReadOptions(columns='_,x,y,z'))
    np.testing.assert_array_equal(file.read().xyz, array[:, 1:])
    file.write_labelled(tmp_path / 'b.npy', np.array([-1, 2, 5, 14, 65]), np.full(5, 0.5))
    expected = np.column_stack([array, [0, 2, 5, 14, 65], [0.5] * 5])
    np.testing.assert_array_equal(np.load(tmp_path / 'b.npy'), expected)


def test_pickled_array_is_refused(tmp_path):
    np.save(tmp_path / 'a.npy', np.array([[1, 2, {}]], object))
    with pytest.raises(InputError, match='array of numbers'):
        open_cloud(tmp_path / 'a.npy')


@pytest.mark.parametrize('kind', ['ply:ascii', 'ply:binary_little_endian'])
def test_ply_points_under_another_name(points, save_table, kind, tmp_path):
    path = save_table(points, kind)
    path.write_bytes(path.read_bytes().replace(b'element vertex', b'element testing'))
    assert open_cloud(path).read().labels.tolist() == points['label'].tolist()
    open_cloud(path).write_labelled(tmp_path / 'out.ply', points['label'])
    assert (tmp_path / 'out.ply').read_bytes() == path.read_bytes()


def test_a_pcd_that_unpacks_to_far_more_is_refused_on_opening(tmp_path):
    count = 6_000_000
    packed = lzf.compress(bytes(12 * count))
    header = f'FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS {count}\nDATA binary_compressed\n'
    body = struct.pack('<II', len(packed), 12 * count) + packed
    (tmp_path / 'a.pcd').write_bytes(header.encode() + body)
    with pytest.raises(InputError, match=r'a\.pcd: would unpack to 72 MB'):
        open_cloud(tmp_path / 'a.pcd')
