import os

import numpy as np
import pytest

from cfsa_seg.errors import InputError
from cfsa_seg.io import ReadOptions, open_cloud, read_labels, search_clouds


@pytest.fixture
def scan(tmp_path):
    for folder in ('velodyne', 'labels'):
        (tmp_path / folder).mkdir()
    np.array([[1, 2, 3, 0.5], [4, 5, 6, 0.25]], 'f4').tofile(tmp_path / 'velodyne/0.bin')
    np.array([7 << 16 | 10, 40], 'u4').tofile(tmp_path / 'labels/0.label')
    return tmp_path / 'velodyne/0.bin'


def test_kitti(scan, tmp_path):
    file = open_cloud(scan)
    cloud = file.read()
    assert (cloud.xyz.tolist(), cloud.labels.tolist()) == ([[1, 2, 3], [4, 5, 6]], [10, 40])
    assert cloud.fields['intensity'].tolist() == [0.5, 0.25]
    file.write_labelled(tmp_path / file.output_name, np.array([-1, 81]))
    assert np.fromfile(tmp_path / '0.label', 'u4').tolist() == [7 << 16 | 10, 81]
    assert next(read_labels(tmp_path / '0.label')).tolist() == [10, 81]
    with pytest.raises(InputError, match='would overwrite'):
        file.check_output(tmp_path / 'labels/0.label', [])
    with pytest.raises(InputError, match='confidence'):
        file.check_output(tmp_path / '0.label', [], confidence=True)


def test_kitti_label_count(scan):
    np.zeros(3, 'u4').tofile(scan.with_suffix('.label'))
    with pytest.raises(InputError, match=r'2 points, but 0\.label has 3 labels'):
        open_cloud(scan)


def test_bin_of_another_width(tmp_path):
    array = np.random.default_rng(0).uniform(0, 9, (20, 6)).astype('f4')
    array.tofile(tmp_path / 'a.bin')
    with pytest.raises(InputError, match='--columns'):
        open_cloud(tmp_path / 'a.bin')
    cloud = open_cloud(tmp_path / 'a.bin', ReadOptions(columns='x,y,z,r,g,b')).read()
    np.testing.assert_array_equal(cloud.fields['blue'], array[:, 5])


@pytest.mark.parametrize('suffix', ['las', 'laz', 'ply', 'pcd', 'csv', 'bin', 'npy', 'e57'])
@pytest.mark.parametrize('content', [None, b'', b'<html>Not found</html>\n', b'LASF' + bytes(12)])
def test_missing_empty_or_misnamed(tmp_path, suffix, content):
    path = tmp_path / f'a.{suffix}'
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=rf'\A{path}: .+\Z'):
        open_cloud(path)


def test_output_is_never_the_input(make_las, tmp_path):
    path = make_las()
    os.link(path, tmp_path / 'hard.las')
    (tmp_path / 'soft.las').symlink_to(path)
    for name in ('in.las', 'hard.las', 'soft.las', 'new/../in.las'):
        with pytest.raises(InputError, match='would overwrite'):
            open_cloud(path).write_labelled(tmp_path / name, np.ones(100))
    with pytest.raises(InputError, match=r'must end in \.las or \.laz'):
        open_cloud(path).check_output(tmp_path / 'out.ply', [])


@pytest.mark.parametrize('changed', ['velodyne/0.bin', 'labels/0.label'])
def test_a_file_that_changes_after_it_was_read_gets_no_copy(scan, tmp_path, changed):
    os.utime(path := tmp_path / changed, (1, 1))
    file = open_cloud(scan)
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(InputError, match=r'0\.bin: was changed while'):
        file.write_labelled(tmp_path / '0.label', np.array([-1, 81]))
    assert not (tmp_path / '0.label').exists()


def test_search_clouds(tmp_path):
    wanted = ['a.LAZ', 'b/00/velodyne/0.bin', 'c.txt']
    others = ['.a.las', '.cache/a.las', 'b/00/labels/0.label', 'b/00/poses.txt', 'c.labels', 'x.md']
    for name in wanted + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / 'b/loop').symlink_to(tmp_path)
    found = search_clouds([tmp_path / 'x.md', tmp_path, tmp_path / 'c.txt']).clouds
    assert found == [tmp_path / name for name in ['x.md', *wanted]]
    passed_over = search_clouds([tmp_path]).passed_over
    assert passed_over == [tmp_path / name for name in others if not name.startswith('.')]
    with pytest.raises(InputError, match='no such file'):
        search_clouds([tmp_path / 'absent'])
