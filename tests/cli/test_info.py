import numpy as np

from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, write_las


def info(capsys, *args):
    assert main(['info', *map(str, args)]) == 0
    out, err = capsys.readouterr()
    assert not err
    return [' '.join(line.split()) for line in out.splitlines()]


def test_a_survey(tmp_path, capsys):
    grid = np.mgrid[0:40:0.5, 0:20:0.5, 0:1].reshape(3, -1).T + np.array([627285, 4841948, 7])
    write_las(tmp_path / 'a.laz', Cloud(grid, {}, np.repeat([2, 65], [2400, 800])))
    assert set(info(capsys, tmp_path / 'a.laz')) >= {
        'points 3,200',
        'x 627285.000 to 627324.500 (39.500 m)',
        'density 4.0 points/m2 over about 800 m2',
        'CRS none',
        '2 ground 2,400 75.00%',
        '65 class 65 800 25.00%',
    }


def test_a_table_in_feet_with_a_bad_row(tmp_path, capsys):
    (tmp_path / 'a.txt').write_text('0 0 0 5\nnan 1 1 5\n100 10 10 5\n')
    lines = info(capsys, tmp_path / 'a.txt', '--units', 'ft', '--columns', 'x,y,z,intensity')
    expected = {'points 3', 'non-finite 1', 'x 0.000 to 30.480 (30.480 m)', 'fields intensity'}
    assert set(lines) >= expected | {'classes none'}


def test_no_points(tmp_path, capsys):
    write_las(tmp_path / 'a.las', Cloud(np.empty((0, 3)), {}, None))
    assert 'points 0' in info(capsys, tmp_path / 'a.las')


def test_a_missing_file(tmp_path, capsys):
    assert main(['info', str(tmp_path / 'gone.las')]) == 1
    assert 'gone.las: No such file' in capsys.readouterr().err


def test_withheld_points_are_only_counted(tmp_path, capsys):
    xyz = np.array([[0, 0, 0], [10, 10, 5], [5, 5, 900.0]])
    cloud = Cloud(xyz, {'ndvi': np.ones(3)}, np.array([2, 2, 7]), np.array([False, False, True]))
    write_las(tmp_path / 'a.las', cloud)
    lines = info(capsys, tmp_path / 'a.las')
    expected = {'points 3', 'withheld 1', 'z 0.000 to 5.000 (5.000 m)', '2 ground 2 100.00%'}
    assert set(lines) >= expected | {'classes 1'}
    assert any(line.startswith('more fields') and line.endswith('ndvi') for line in lines)


def test_other_formats_codes_get_no_asprs_names(tmp_path, capsys):
    (tmp_path / 'a.csv').write_text('x,y,z,label\n0,0,0,10\n9,9,9,\n')
    assert set(info(capsys, tmp_path / 'a.csv')) >= {'10 class 10 1 50.00%', 'unlabelled 1'}
