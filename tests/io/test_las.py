import multiprocessing
import pickle
import struct
import subprocess
import sys

import laspy
import numpy as np
import pytest

from cfsa_seg.errors import InputError
from cfsa_seg.io import Cloud, open_cloud, read_labels, write_las

FORMATS = [('1.0', 0), ('1.0', 1), ('1.1', 1), ('1.2', 2), ('1.2', 3), ('1.3', 4), ('1.3', 5)]
FORMATS += [('1.4', number) for number in range(11)] + [('1.5', 6)]
NOTE = laspy.VLR('survey', 7, 'a note', b'\x00\xff kept')


def patch(path, offset, data):
    with path.open('r+b') as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize('version, point_format', FORMATS)
def test_only_the_class_changes(make_las, tmp_path, version, point_format):
    more = {'evlrs': [NOTE]} if version == '1.4' else {}
    extra = [laspy.ExtraBytesParams('echo', '3i2')]
    path = make_las('in.las', version, point_format, vlrs=[NOTE], extra=extra, **more)
    source, file = laspy.read(path), pickle.loads(pickle.dumps(open_cloud(path)))
    cloud = file.read()
    np.testing.assert_array_equal(cloud.xyz, source.xyz)
    np.testing.assert_array_equal(cloud.labels, source.classification)
    np.testing.assert_array_equal(cloud.withheld, np.array(source.withheld, bool))
    assert ('red' in file.fields) == (point_format in (2, 3, 5, 7, 8, 10))
    for name in file.fields:
        np.testing.assert_array_equal(cloud.fields[name], source[name])
    names = set(source.point_format.standard_dimension_names) - {
        *'XYZ',
        'classification',
        'withheld',
    }
    expected = {name: source[name] for name in names}
    expected |= {f'echo_{index}': source['echo'][:, index] for index in range(3)}
    assert set(file.all_fields) == set(expected)

    labels = np.arange(100) % 33 - 1
    file.write_labelled(tmp_path / 'out.laz', labels)
    source.classification = np.where((labels < 0) | cloud.withheld, cloud.labels, labels)
    assert laspy.read(tmp_path / 'out.laz').points.array.tobytes() == source.points.array.tobytes()
    packed = open_cloud(tmp_path / 'out.laz')
    for name, values in expected.items():  # One at a time, as each has its own layer in a LAZ.
        np.testing.assert_array_equal(packed.read([name]).fields[name], values, name)
    packed.write_labelled(tmp_path / 'back.las', cloud.labels)
    assert (tmp_path / 'back.las').read_bytes() == path.read_bytes()


@pytest.mark.parametrize('suffix', ['las', 'laz'])
def test_confidence_joins_the_extra_bytes(make_las, tmp_path, suffix):
    path = make_las(extra=[laspy.ExtraBytesParams('confidence', 'u1')], evlrs=[NOTE])
    confidence = np.linspace(0, 1, 100, dtype=np.float32)
    open_cloud(path).write_labelled(tmp_path / f'out.{suffix}', np.full(100, 65), confidence)
    result = laspy.read(tmp_path / f'out.{suffix}')
    np.testing.assert_array_equal(result['confidence'], laspy.read(path)['confidence'])
    np.testing.assert_array_equal(result['confidence_2'], confidence)
    assert set(result.classification[result.withheld == 0]) == {65}
    assert result.evlrs[0].record_data == NOTE.record_data


def test_confidence_follows_undocumented_bytes(make_las, tmp_path):
    path = make_las(extra=[laspy.ExtraBytesParams('echo', 'u8')])
    path.write_bytes(path.read_bytes().replace(b'LASF_Spec', b'LASF_Gone'))
    open_cloud(path).write_labelled(tmp_path / 'out.las', np.ones(100), np.full(100, 0.25))
    assert set(laspy.read(tmp_path / 'out.las')['confidence']) == {0.25}


def test_copc_records_are_dropped(make_las, tmp_path):
    vlrs = [laspy.VLR('cop_', 1, '', bytes(160))]
    path = make_las('a.copc.laz', vlrs=vlrs, evlrs=[laspy.VLR('cop_', 1000, '', bytes(32)), NOTE])
    path.write_bytes(path.read_bytes().replace(b'cop_', b'copc'))
    file = open_cloud(path)
    assert file.output_name == 'a.laz'
    file.write_labelled(tmp_path / 'a.laz', np.full(100, 2))
    result = laspy.read(tmp_path / 'a.laz')
    assert [record.user_id for record in [*result.vlrs, *result.evlrs]] == ['survey']


def test_waveforms_move_with_their_pointer(make_las, tmp_path):
    path = make_las(version='1.3', point_format=4)
    size, waves = path.stat().st_size, b'waveform packets' * 9
    patch(path, size, waves)
    patch(path, 227, struct.pack('<Q', size))
    open_cloud(path).write_labelled(tmp_path / 'out.laz', np.ones(100))
    data = (tmp_path / 'out.laz').read_bytes()
    assert data[struct.unpack_from('<Q', data, 227)[0] :] == waves


def test_waveforms_of_several_channels_are_not_compressed(make_las, tmp_path):
    file = open_cloud(make_las(point_format=9, channels=2))
    with pytest.raises(InputError, match=r'need a \.las output'):
        file.check_output(tmp_path / 'out.laz', [])
    file.write_labelled(tmp_path / 'out.las', np.full(100, -1))
    assert (tmp_path / 'out.las').read_bytes() == file.path.read_bytes()


def test_wave_packets_have_the_version_that_laszip_reads(make_las, tmp_path):
    open_cloud(make_las(point_format=4)).write_labelled(tmp_path / 'out.laz', np.ones(100))
    with laspy.open(tmp_path / 'out.laz') as reader:
        assert reader.header.vlrs[-1].record_data.endswith(struct.pack('<3H', 9, 29, 1))


def test_a_code_is_never_stored_modulo_32(make_las, tmp_path):
    file = open_cloud(make_las(version='1.2', point_format=3))
    with pytest.raises(InputError, match='0-31, not 65'):
        file.check_output(tmp_path / 'out.las', [2, 65])
    with pytest.raises(InputError, match='0-31, not 32'):
        file.write_labelled(tmp_path / 'out.las', np.full(100, 32))
    assert [path.name for path in tmp_path.iterdir()] == ['in.las']


def test_header_bounds_do_not_count(make_las):
    path = make_las()
    expected = open_cloud(path).read().xyz
    patch(path, 179, struct.pack('<6d', *[np.nan, 1e-3] * 3))
    np.testing.assert_array_equal(open_cloud(path).read().xyz, expected)


@pytest.mark.parametrize('name', ['in.las', 'in.laz'])
@pytest.mark.parametrize('claim', [0, 1, 99, 10**9])
def test_a_false_count_is_refused(make_las, name, claim):
    path = make_las(name)
    patch(path, 247, struct.pack('<Q', claim))
    with pytest.raises(InputError, match=f'{name}: its header claims {claim:,} points'):
        open_cloud(path)


@pytest.mark.parametrize('name', ['in.las', 'in.laz'])
@pytest.mark.parametrize('length', [50, 300, 1500])
def test_truncation_is_refused(make_las, name, length):
    path = make_las(name)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match='truncated'):
        open_cloud(path)


@pytest.mark.parametrize('name', ['a.las', 'a.laz'])
@pytest.mark.parametrize('count', [0, 1, 16])
def test_write_las_round_trips(tmp_path, name, count):
    xyz = np.arange(count)[:, None] * 0.01 + [627285, 4841948, 12]
    fields = {key: np.arange(count, dtype=np.float32) for key in ('red', 'green', 'blue')}
    write_las(tmp_path / name, Cloud(xyz, fields, np.full(count, 65)))
    open_cloud(tmp_path / name).write_labelled(tmp_path / 'b.laz', np.full(count, -1))
    cloud = open_cloud(tmp_path / 'b.laz').read()
    np.testing.assert_allclose(cloud.xyz, xyz, rtol=0, atol=1e-6)
    assert cloud.labels.tolist() == [65] * count
    assert cloud.fields['blue'].tolist() == list(range(count))


def test_a_forked_worker_reads_after_its_parent(make_las):
    path = make_las('in.laz', xyz=np.arange(120_000)[:, None] * [0.01, 0.02, 0.0])
    assert [len(codes) for codes in read_labels(path, size=70_000)] == [70_000, 50_000]
    with multiprocessing.get_context('fork').Pool(1) as pool:
        cloud = pool.apply_async(open_cloud(path).read).get(timeout=60)
    np.testing.assert_allclose(cloud.xyz[-1], [1199.99, 2399.98, 0])


def test_reading_imports_nothing_heavy(make_las):
    code = 'import sys, cfsa_seg.io as io; io.open_cloud(sys.argv[1]).read(); print(*sys.modules)'
    modules = subprocess.check_output([sys.executable, '-c', code, make_las('in.laz')], text=True)
    assert not {'torch', 'numba', 'mmengine', 'pandas', 'pyproj', 'laspy'} & set(modules.split())
