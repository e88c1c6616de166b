import json
from pathlib import Path

import laspy
import numpy as np
import pytest
from matplotlib.image import imread

from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, write_las


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, codes):
    write_las(Path(name), Cloud(np.zeros((len(codes), 3)), {}, np.array(codes)))


def score(capsys, line):
    assert main(['score', '--json', *line.split()]) == 0
    return json.loads(capsys.readouterr().out)


def refusal(capsys, line):
    assert main(['score', *line.split()]) == 1
    out, err = capsys.readouterr()
    assert not out
    return err


def test_table_and_picture(capsys):
    write('truth.las', [2, 2, 2, 14])
    write('guess.las', [2, 2, 14, 14])
    assert main(['score', 'guess.las', 'truth.las', '--confusion', 'matrix.png']) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows[2] == ['wire', '1', '50.00', '50.00', '100.00']
    assert imread('matrix.png').std() > 0


def test_merged_ignored_and_renamed_classes(capsys):
    write('truth.las', [3, 4, 5, 2, 2, 7, 0])
    write('guess.las', [5, 5, 3, 2, 7, 6, 2])
    report = score(capsys, 'guess.las truth.las --merge 5,3,4 --ignore 0,7 --name 5=trees')
    classes = [(row['code'], row['name'], row['iou']) for row in report['classes']]
    assert classes == [(2, 'ground', 0.5), (5, 'trees', 1)]
    assert report['matrix'] == [[1, 0, 1], [0, 3, 0]]
    assert report['oa'] == 0.8


def test_folders_are_matched_by_relative_name_and_pooled(capsys):
    write('truth/a/tile.las', [2, 2, 2])
    write('truth/b/tile.las', [6])
    write('guess/a/tile.laz', [2, 2, 2])
    assert 'no predictions for truth/b/tile.las' in refusal(capsys, 'guess truth')
    write('guess/b/tile.las', [2])
    assert score(capsys, 'guess truth')['matrix'] == [[3, 0], [1, 0]]


def test_a_folder_of_label_files(capsys):
    write('truth/scan.las', [1, 2])
    Path('guess').mkdir()
    Path('guess/scan.labels').write_text('1\n1\n')
    assert score(capsys, 'guess truth')['oa'] == 0.5


@pytest.mark.parametrize(
    ('line', 'cause'),
    [
        ('one.las two.las', 'number of points'),
        ('two.las one.las', 'number of points'),
        ('one.las one.las --ignore 2', 'no points to score'),
        ('one.las .', 'two files or two folders'),
        ('one.las one.las --confusion one.las', 'would overwrite'),
    ],
)
def test_refusals(capsys, line, cause):
    write('one.las', [2])
    write('two.las', [2, 2])
    assert cause in refusal(capsys, line)


def write_table(name, xyz, labels):
    np.savetxt(name, np.c_[xyz, labels], '%.12g', ',', header='x,y,z,label', comments='')


def test_withheld_and_never_classified_points_are_not_scored(capsys):
    write('truth.las', [2, 2, 0, 6, 2])
    las = laspy.read('truth.las')
    las.withheld = np.array([0, 0, 0, 1, 0])
    las.write('truth.las')
    write('guess.las', [2, 2, 2, 6, 0])
    report = score(capsys, 'guess.las truth.las')
    assert report['matrix'] == [[2, 1]] and report['left_out'] == {'-1': 2}
    assert score(capsys, 'guess.las truth.las --name 0=ceiling')['matrix'] == [[0, 1], [1, 2]]
    assert score(capsys, 'guess.las truth.las --merge 2,0')['matrix'] == [[4]]


def test_a_table_keeps_class_0_but_has_no_class_for_nan_or_negative_truth(capsys):
    xyz = np.arange(21.0).reshape(7, 3) * 100
    xyz[6] = np.nan
    write_table('truth.csv', xyz, [0, 10, 10, np.nan, -1, -5, 3])
    write_table('guess.csv', xyz, [0, 10, np.nan, 0, -1, 7, 3])
    report = score(capsys, 'guess.csv truth.csv')
    assert [row['name'] for row in report['classes']] == ['class 0', 'class 10']
    assert report['matrix'] == [[1, 0, 0], [0, 1, 1]] and report['left_out'] == {'-1': 4}


def test_another_order_is_refused_but_rounding_is_not(capsys):
    xyz = np.random.default_rng(0).random((50, 3)) * 30 + [627285, 4841948, 0]
    write_las(Path('truth.las'), Cloud(xyz, {}, np.full(50, 2)))
    write_table('rounded.csv', xyz.round(2).astype(np.float32), np.full(50, 2))
    assert score(capsys, 'rounded.csv truth.las')['oa'] == 1
    xyz[[40, 41]] = xyz[[41, 40]]
    write_las(Path('swapped.las'), Cloud(xyz, {}, np.full(50, 2)))
    assert 'differ in the coordinates of point 41' in refusal(capsys, 'swapped.las truth.las')


def test_the_account_and_predictions_inside_the_truths_folder(capsys):
    write('d/a.las', [2, 7])
    write('d/out/a.las', [2, 2])
    write('d/out/b.las', [2])
    assert main(['score', 'd/out', 'd', '--ignore=7']) == 0
    said = capsys.readouterr().out
    assert 'Not scored: 1 points of code 7' in said and 'Scored 1 points of 1 files' in said
    assert 'no truth: d/out/b.las' in said


def test_a_folder_with_nothing_readable(capsys):
    write('truth/a.las', [2])
    Path('guess').mkdir()
    Path('guess/a.e57').write_text('?')
    assert 'passed over guess/a.e57' in refusal(capsys, 'guess truth')


def test_the_picture_replaces_only_our_own(capsys):
    write('a.las', [2])
    Path('matrix.png').write_text('mine')
    line = 'a.las a.las --confusion matrix.png'
    assert '--overwrite' in refusal(capsys, line) and Path('matrix.png').read_text() == 'mine'
    assert score(capsys, f'{line} --overwrite') == score(capsys, line)
    assert imread('matrix.png').std() > 0
