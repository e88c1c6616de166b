"""Any numeric field is read, and any extra column is written."""

import tracemalloc

import laspy
import numpy as np
import pytest

from cfsa_seg.errors import InputError
from cfsa_seg.io import ReadOptions, cloud_file, open_cloud

EXTRA = {
    'tower': np.arange(50) * 2**40,
    'Clearance': np.linspace(1e-7, 40, 50, dtype=np.float32),
    'near': np.arange(50) % 2 == 0,
    'span': np.arange(-25, 25, dtype=np.int16),
}


def test_only_the_fields_asked_for(points, save_table, table_kind):
    file = open_cloud(save_table(points, table_kind))
    assert (file.fields, file.all_fields) == (('intensity',), ('intensity', 'time'))
    fields = file.read(['time']).fields
    assert list(fields) == ['time']
    assert fields['time'].tolist() == points['time'].tolist()  # Too long for float32.
    with pytest.raises(InputError, match='has no ndvi; its fields are: intensity, time'):
        file.read(['ndvi'])


def test_names_of_columns(tmp_path):
    path = tmp_path / 'a.csv'
    path.write_text('X,Y,Z,Note,scalar_Normal X,GPS time (s),Height,a,A\n1,2,3,oak,4,5,6,7,8\n')
    file = open_cloud(path)
    fields = {name: values[0] for name, values in file.read(file.all_fields).fields.items()}
    assert fields == {'normal_x': 4, 'gps_time': 5, 'height': 6, 'a': 7, 'a_2': 8}
    path.write_text('1,2,3,0.5\n')
    assert open_cloud(path, ReadOptions(columns='x,y,z,NDVI')).read(['ndvi']).fields['ndvi'] == 0.5


def test_a_word_in_a_field_fails_only_those_who_read_it(tmp_path):
    (tmp_path / 'a.csv').write_text('x,y,z,ndvi\n1,2,3,n/a\n4,5,6,0.5\n')
    file = open_cloud(tmp_path / 'a.csv')
    assert len(file.read().xyz) == 2
    with pytest.raises(InputError, match='line 2 has a value that is not a plain number'):
        file.read(['ndvi'])


def test_extra_bytes_are_scaled_and_may_be_blank(make_las):
    scaled = {'scales': np.array([0.5]), 'offsets': np.array([10.0]), 'no_data': [-9999]}
    extra = [laspy.ExtraBytesParams('Echo Width', 'i2', **scaled)]
    path = make_las(xyz=np.eye(2, 3), extra=[*extra, laspy.ExtraBytesParams('Label', 'u1')])
    las = laspy.read(path)
    las.points.array['Echo Width'], las['Label'] = [3, -9999], [8, 9]
    las.write(path)
    cloud = open_cloud(path).read(['echo_width', 'label_2'])
    np.testing.assert_array_equal(cloud.fields['echo_width'], [11.5, np.nan])
    assert (cloud.fields['label_2'].tolist(), cloud.labels.tolist()) == ([8, 9], [0, 0])


def test_memory_does_not_grow_with_the_width(save_table, monkeypatch):
    monkeypatch.setattr(cloud_file, '_BYTES_AT_ONCE', 100_000)
    table = np.zeros(2000, [(name, 'f8') for name in [*'xyz', *(f'v{i}' for i in range(200))]])
    table['v7'] = np.arange(2000)
    file = open_cloud(save_table(table, 'pcd:binary'))
    tracemalloc.start()
    chunks = list(file.chunks(1500, ['v7']))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 4
    assert [chunk.fields['v7'].tolist() for chunk in chunks] == [
        [*range(1500)],
        [*range(1500, 2000)],
    ]


def check_extra_columns(file, output):
    old, keep = file.read().labels, np.arange(50) % 3 == 0
    file.write_labelled(output, np.full(50, 9), keep=keep, extra=EXTRA)
    cloud = open_cloud(output).read([name.lower() for name in EXTRA])
    assert cloud.labels.tolist() == np.where(keep, old, 9).tolist()
    for name, values in EXTRA.items():
        np.testing.assert_array_equal(cloud.fields[name.lower()].astype(values.dtype), values)


def test_extra_columns_in_tables(points, save_table, table_kind, tmp_path):
    file = open_cloud(save_table(points, table_kind))
    check_extra_columns(file, tmp_path / 'out' / file.output_name)


def test_extra_columns_in_laz(make_las, tmp_path):
    check_extra_columns(open_cloud(make_las(xyz=np.eye(50, 3))), tmp_path / 'out.laz')
    for name, values in EXTRA.items():
        np.testing.assert_array_equal(laspy.read(tmp_path / 'out.laz')[name], values)


@pytest.mark.parametrize(
    'name, values, cause',
    [
        ('my column', np.ones(100), 'letters, digits'),
        ('Class', np.ones(100), 'taken for the label'),
        ('normal', np.ones((100, 3)), 'one number a point'),
        ('short', np.ones(99), '99 short values for 100 labels'),
    ],
)
def test_bad_extra_columns(make_las, tmp_path, name, values, cause):
    with pytest.raises(InputError, match=rf'in\.las: .*{cause}'):
        open_cloud(make_las()).write_labelled(
            tmp_path / 'b.las', np.ones(100), extra={name: values}
        )
