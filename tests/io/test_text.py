import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfsa_seg.errors import InputError
from cfsa_seg.io import ReadOptions, open_cloud, read_labels

XYZ = [[627285.01, 4841948.5, -3.25], [627286.0, 4841949.75, 12.0]]


@pytest.fixture
def save(tmp_path):
    def write(text, name='a.txt'):
        (tmp_path / name).write_bytes(text.encode(errors='surrogateescape'))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    'text',
    [
        '627285.01 4841948.5 -3.25\n627286 4841949.75 12',
        '  627285.01   4841948.5\t\t-3.25 \r\n\r\n  627286 4841949.75\t\t1.2E1 \r\n\r\n',
        '627285,01 4841948,5 -3,25\r627286 4841949,75 12\r',
        '\ufeffX;Y;Z\r\n627285,01;4841948,5;-3,25\r\n;;\r\n627286;4841949,75;12\r\n',
        'Relev\udce9 12 mai 2024\n\nx, y, z\n627285.01, 4841948.5, -3.25\n627286,4841949.75,12\n',
        '//X,Y,Z\n2\n627285.01,4841948.5,-3.25,\n# half way\n627286,4841949.75,12,\n',
        '2\n627285.01\t4841948.5\t-3.25\n627286\t4841949.75\t12\n',
        'Z (m)\tMy note\tNorthing\tEasting\n'
        '-3.25\tan oak\t4841948.5\t627285.01\n12\t\t4841949.75\t627286\n',
        ',"x","y","z",note\n0,"627285,01","4841948,5","-3,25","a, b"\n1,627286,"4841949,75",12,\n',
        '# x [m] y [m] z [m]\n627285.01 4841948.5 -3.25\n627286 4841949.75 12\n',
        'x,y,z\nm,m,m\n627285.01,4841948.5,-3.25\n627286,4841949.75,12\n',
    ],
)
def test_tables_as_people_save_them(save, tmp_path, text):
    file = open_cloud(save(text))
    assert file.read().xyz.tolist() == XYZ
    file.write_labelled(tmp_path / 'b.txt', np.array([14, 65]), np.array([0.5, 0.25]))
    again = open_cloud(tmp_path / 'b.txt').read()
    assert (again.xyz.tolist(), again.labels.tolist()) == (XYZ, [14, 65])


def test_other_cells_are_copied_as_written(save, tmp_path):
    file = open_cloud(save('Site 4\r\nx;y;z;Class;id\r\n1,50;2;3;7;"a;007"\r\n\r\n4;5;6;8;\r\n'))
    file.write_labelled(tmp_path / 'b.csv', np.array([2, -1]), np.array([0.5, 1]))
    assert (tmp_path / 'b.csv').read_bytes() == (
        b'Site 4\r\nx;y;z;Class;id;confidence\r\n'
        b'1,50;2;3;2;"a;007";0,5000\r\n\r\n4;5;6;8;;1,0000\r\n'
    )


def test_missing_values_keep_their_rows(save):
    cloud = open_cloud(save('x,y,z,label\n,,,5\n1,nan,3,\n4,5,6,2\n')).read()
    np.testing.assert_array_equal(cloud.xyz, [[np.nan] * 3, [1, np.nan, 3], [4, 5, 6]])
    assert cloud.labels.tolist() == [5, -1, 2]


@pytest.mark.parametrize(
    'text, cause',
    [
        ('1 2 3 4\n', '--columns'),
        ('1 2 3 0.5 0.5 0.7\n', '--columns'),
        ('1 2 3 200 100 50 2\n', '--columns'),
        ('1,5,2,5,3,5\n', '--columns'),
        ('a,b,c\n1,2,3\n', '--columns'),
        ('x,y,z,class,label\n1,2,3,4,5\n', "'class' and 'label'.*--columns"),
        ('x,y,z\n1,2,3\n4,5\n', 'line 3 has 2 values, not 3'),
        ('x,y,z\n1,2,3\n4,5,6,7\n', 'line 3 has 4 values, not 3'),
        ('x,y,z\n#N/A,2,3\n4,5,6\n', 'line 2 .*#N/A'),
        ('x,y,z,n\n1,2,3,"a\n4,5,6,b\n', 'line 2 has an unclosed quote'),
        ('1 oops 3\n4 5 6\n', 'line 1 .*oops'),
        ('x;y;z\n1,5;2;3\n1.200;5;6\n', 'line 2'),
        ('x,y,z,label\n1,2,3,0.5\n', 'label 0.5'),
        ('Some notes\nabout a survey\n', 'not a table'),
        ('x\0,\0y\0', 'UTF-8'),
    ],
)
def test_unclear_tables_are_refused(save, text, cause):
    with pytest.raises(InputError, match=f'a.txt: .*{cause}'):
        open_cloud(save(text)).read()


def test_columns_option(save, tmp_path):
    options = ReadOptions('cm', 'intensity,_,z,y,x')
    file = open_cloud(save('9 8 300 200 100\n'), options)
    file.write_labelled(tmp_path / 'b.txt', np.array([6]))
    cloud = open_cloud(tmp_path / 'b.txt', options).read()
    assert (cloud.xyz.tolist(), cloud.fields['intensity'], cloud.labels) == ([[1, 2, 3]], 9, 6)
    for columns, cause in (('x,y,z', 'has 5 columns'), ('x,y,z,_,lable', 'lable')):
        with pytest.raises(InputError, match=cause):
            open_cloud(file.path, ReadOptions(columns=columns))


def test_pts_with_two_scans(save):
    cloud = open_cloud(save('1\n1 2 3 -900\n2\n4 5 6 7\n7 8 9 8\n', 'a.pts')).read()
    assert cloud.fields['intensity'].tolist() == [-900, 7, 8]
    with pytest.raises(InputError, match='claims 1,000,000,000 points'):
        open_cloud(save('1000000000\n1 2 3\n', 'a.pts')).read()


def test_semantic3d_labels(save, tmp_path):
    path, sidecar = save('1 2 3 -900 1 2 3\n4 5 6 70 4 5 6\n'), save('5\n8\n\n', 'a.labels')
    cloud = open_cloud(path).read()
    assert (cloud.labels.tolist(), cloud.fields['red'].tolist()) == ([5, 8], [1, 4])
    assert next(read_labels(sidecar)).tolist() == [5, 8]
    open_cloud(path).write_labelled(tmp_path / 'b.txt', np.array([-1, 2]))
    assert np.loadtxt(tmp_path / 'b.txt')[:, 7].tolist() == [5, 2]
    for labels in ('5\n', '5\n8\n1\n', '5\ncar\n'):
        save(labels, 'a.labels')
        with pytest.raises(InputError, match=r'a\.labels'):
            open_cloud(path).read()


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e7, 1e7)] * 3, st.integers(0, 255)), min_size=1),
    order=st.permutations(range(4)),
    marks=st.sampled_from([',.', ';,', ';.', '\t.', '\t,', ' .', ' ,', '|.']),
    end=st.sampled_from(['\n', '\r\n', '\n\n']),
    title=st.sampled_from(['', '\ufeff', 'Scan 1 of 2\n', '12\n', '//']),
)
def test_any_dialect_reads_exactly(rows, order, marks, end, title):
    table = [('X', 'y', 'Z', 'Classification'), *rows]
    lines = [marks[0].join(str(row[i]).replace('.', marks[1]) for i in order) for row in table]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, 'a.csv')
        path.write_bytes((title + end.join(lines)).encode())
        cloud = open_cloud(path, ReadOptions('m')).read()
    assert list(zip(*cloud.xyz.T, cloud.labels)) == rows


@pytest.mark.parametrize('encoding', ['utf-16-le', 'utf-16-be', 'utf-8'])
def test_a_byte_order_mark_names_the_encoding(tmp_path, encoding):
    path = tmp_path / 'a.txt'
    path.write_bytes('\ufeffx\ty\tz\tnote\r\n1\t2\t3\tchêne\r\n'.encode(encoding))
    assert open_cloud(path).read().xyz.tolist() == [[1, 2, 3]]
    open_cloud(path).write_labelled(tmp_path / 'b.txt', [5])
    copy = (tmp_path / 'b.txt').read_text('utf-8-sig' if encoding == 'utf-8' else 'utf-16')
    assert copy == 'x\ty\tz\tnote\tlabel\n1\t2\t3\tchêne\t5\n'


def test_utf16_cut_within_a_character(tmp_path):
    (tmp_path / 'a.txt').write_bytes('1 2 3\n'.encode('utf-16')[:-1])
    with pytest.raises(InputError, match=r'a\.txt: its text is damaged'):
        open_cloud(tmp_path / 'a.txt').read()


def test_a_labelled_pts_is_a_plain_table(save, tmp_path):
    file = open_cloud(save('1\n1 2 3 -900\n1\n4 5 6 7\n', 'a.pts'))
    with pytest.raises(InputError, match=r'must end in \.txt'):
        file.check_output(tmp_path / 'b.pts', [])
    file.write_labelled(tmp_path / file.output_name, [2, 6])
    assert (tmp_path / 'a.txt').read_text() == 'x y z intensity label\n1 2 3 -900 2\n4 5 6 7 6\n'
