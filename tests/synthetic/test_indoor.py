import numpy as np

from cfsa_seg.synthetic import S3DIS_NAMES, room, write_raw_s3dis


def test_room_has_every_class_in_its_place():
    cloud = room(3, points=20_000)
    assert cloud.xyz.shape == (20_000, 3)
    np.testing.assert_array_equal(cloud.xyz, room(3, points=20_000).xyz)
    assert set(cloud.labels) == set(range(13))
    z = {name: cloud.xyz[cloud.labels == index, 2] for index, name in enumerate(S3DIS_NAMES)}
    assert z['floor'].max() < 0.05
    assert z['ceiling'].min() > 2.6
    assert z['beam'].min() > 2.3
    assert 0.6 < np.median(z['table']) < 0.8
    assert set(cloud.fields) == {'red', 'green', 'blue'}
    assert all(0 <= values.min() < 128 < values.max() <= 255 for values in cloud.fields.values())


def test_raw_layout_splits_each_room_into_its_things(tmp_path):
    write_raw_s3dis(tmp_path, areas=(1, 5), rooms_per_area=2, points=500)
    rooms = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.glob('*/*'))
    assert rooms == ['Area_1/office_1', 'Area_1/office_2', 'Area_5/office_1', 'Area_5/office_2']
    parts = list((tmp_path / rooms[2] / 'Annotations').iterdir())
    assert {'wall_1.txt', 'wall_4.txt', 'floor_1.txt'} <= {part.name for part in parts}
    assert {part.stem.split('_')[0] for part in parts} <= set(S3DIS_NAMES)
    whole = (tmp_path / rooms[2] / 'office_1.txt').read_text().splitlines()
    assert np.loadtxt(whole).shape == (500, 6)
    assert sorted(row for part in parts for row in part.read_text().splitlines()) == sorted(whole)
