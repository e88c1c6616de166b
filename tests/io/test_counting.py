"""Which points count."""

import laspy
import numpy as np
import pytest

from cfsa_seg.io import UNLABELLED, open_cloud, read_labels


@pytest.mark.parametrize('name', ['a.las', 'a.laz'])
@pytest.mark.parametrize('point_format', [1, 6])
def test_withheld_and_never_classified_points(make_las, tmp_path, name, point_format):
    las = laspy.read(make_las(point_format=point_format, xyz=np.eye(4, 3)))
    las.classification, las.withheld, las.synthetic = [0, 2, 7, 6], [0, 0, 1, 0], [0, 1, 0, 0]
    las.write(tmp_path / name)
    file = open_cloud(tmp_path / name)
    cloud = file.read()
    assert cloud.usable.tolist() == [True, True, False, True]
    assert cloud.labelled().tolist() == [False, True, False, True]
    assert next(read_labels(file.path)).tolist() == [UNLABELLED, 2, UNLABELLED, 6]
    assert next(file.label_chunks(zero_is_class=True)).tolist() == [0, 2, UNLABELLED, 6]

    file.write_labelled(tmp_path / 'b.laz', np.full(4, 5))
    copy = laspy.read(tmp_path / 'b.laz')
    assert list(copy.classification) == [5, 5, 7, 5]
    assert copy.points.array[2] == las.points.array[2]


def test_tables_count_classes_from_zero(tmp_path):
    path = tmp_path / 'a.csv'
    path.write_text('x,y,z,label\n1,2,3,0\n1,2,3,\n1,2,3,nan\n1,2,3,-100\ninf,2,3,4\n1,2,3,4\n')
    expected = [0, *[UNLABELLED] * 4, 4]
    assert open_cloud(path).read().truth().tolist() == expected
    assert next(read_labels(path)).tolist() == expected
