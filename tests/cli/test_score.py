import json
from pathlib import Path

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
