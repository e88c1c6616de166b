import json
import re

import laspy
import numpy as np
import pyproj
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, write_las

GROUND = np.random.default_rng(0).random((20_000, 3)) * (200, 40, 0.3)
XYZ = np.concatenate([GROUND, np.linspace((0, 20, 15), (200, 20, 15), 400)])
LABELS = np.repeat([2, 14], [20_000, 400])


def wire_pixels(image):
    return (np.abs(image - to_rgb('#1546e0')) < 0.01).all(axis=-1).sum()


def plot(tmp_path, labels, *options):
    write_las(tmp_path / 'a.las', Cloud(XYZ, {}, labels))
    assert main(['plot', str(tmp_path / 'a.las'), '-o', str(tmp_path / 'a.png'), *options]) == 0
    return imread(tmp_path / 'a.png')[..., :3]


@pytest.mark.parametrize('ignored', [False, True])
def test_a_wire_is_drawn_unless_ignored(tmp_path, ignored):
    image = plot(tmp_path, LABELS, *['--ignore', '14'] * ignored)
    blue = wire_pixels(image)
    assert blue == 0 if ignored else blue > 2000


def test_an_unclassified_file_is_coloured_by_height(tmp_path):
    red, green, blue = np.moveaxis(plot(tmp_path, None)[:, :1300], -1, 0)
    assert np.sum((red > 0.7) & (green > 0.7) & (blue < 0.2)) > 2000  # The wire, in yellow.


def test_the_input_is_safe_under_another_name(tmp_path, capsys):
    write_las(tmp_path / 'a.las', Cloud(XYZ, {}, LABELS))
    before = (tmp_path / 'a.las').rename(tmp_path / 'a.png').read_bytes()
    (tmp_path / 'a.las').symlink_to(tmp_path / 'a.png')
    assert main(['plot', str(tmp_path / 'a.las'), '-o', str(tmp_path / 'a.png')]) == 1
    assert 'would overwrite' in capsys.readouterr().err
    assert (tmp_path / 'a.png').read_bytes() == before


def test_withheld_points_are_not_drawn(tmp_path):
    write_las(tmp_path / 'a.las', Cloud(XYZ, {}, LABELS))
    las = laspy.read(tmp_path / 'a.las')
    las.withheld = LABELS == 14
    las.write(tmp_path / 'a.las')
    assert main(['plot', str(tmp_path / 'a.las'), '-o', str(tmp_path / 'a.png')]) == 0
    assert wire_pixels(imread(tmp_path / 'a.png')[..., :3]) == 0


def test_only_a_las_file_has_asprs_names(tmp_path):
    np.savetxt(tmp_path / 'a.txt', np.c_[XYZ, LABELS], '%g', header='x y z label')
    assert main(['plot', str(tmp_path / 'a.txt'), '-o', str(tmp_path / 'a.svg')]) == 0
    drawing = (tmp_path / 'a.svg').read_text()
    assert 'class 14' in drawing and 'wire' not in drawing


def texts_of(path, *options):
    """What is written in the picture of a file."""
    picture = path.with_suffix('.svg')
    assert main(['plot', str(path), '-o', str(picture), *map(str, options)]) == 0
    return re.findall('<!-- (.*) -->', picture.read_text())


def write_in_crs(path, epsg, xyz):
    header = laspy.LasHeader(version='1.4', point_format=6)
    header.add_crs(pyproj.CRS.from_epsg(epsg))
    header.offsets, header.scales = xyz.min(axis=0), np.ptp(xyz, axis=0) / 1e9
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    las.classification = LABELS
    las.write(path)


@pytest.mark.parametrize('epsg', [32618, 2263, 4326, 3857])  # Metres, feet, degrees, stretched.
def test_a_window_and_a_section_are_in_the_files_own_coordinates(tmp_path, epsg):
    project = pyproj.Transformer.from_crs(32618, epsg, always_xy=True).transform

    def own(x, y):
        return project(x + 585_000, y + 4_510_000)

    x, y = own(XYZ[:, 0], XYZ[:, 1])
    write_in_crs(tmp_path / 'a.las', epsg, np.column_stack([x, y, XYZ[:, 2]]))

    (west, south), (east, north) = own(50, 10), own(90, 30)
    inside = (x >= west) & (x <= east) & (y >= south) & (y <= north)
    texts = texts_of(tmp_path / 'a.las', '--window', east, south, west, north)
    assert (
        f'ground ({inside[:20_000].sum():,})' in texts
        and f'wire ({inside[20_000:].sum()})' in texts
    )
    ticks = [float(text.replace('\N{MINUS SIGN}', '-')) for text in texts if text[-1].isdigit()]
    assert sum(west <= tick <= east for tick in ticks) >= 4

    texts = texts_of(tmp_path / 'a.las', '--section', *own(100, 35), *own(100, 5), '--width', 8)
    expected = ((np.abs(GROUND[:, 0] - 100) < 4) & (np.abs(GROUND[:, 1] - 20) < 15)).sum()
    (found,) = re.findall(r'ground \((\d+)\)', ' '.join(texts))
    assert int(found) == pytest.approx(expected, abs=2) and 'wire (16)' in texts


def test_a_section_shows_a_wire_of_two_points_far_above_the_ground(tmp_path):
    high = np.where(LABELS[:, None] == 14, XYZ + (0, 0, 135), XYZ)
    write_las(tmp_path / 'a.las', Cloud(high, {}, LABELS))
    section = ['--section', '100', '0', '100', '40', '--width', '1']
    assert main(['plot', str(tmp_path / 'a.las'), '-o', str(tmp_path / 'a.png'), *section]) == 0
    assert wire_pixels(imread(tmp_path / 'a.png')[:200, :, :3]) > 0


def test_a_forest_is_not_cut_open_like_a_room(tmp_path):
    xyz = np.concatenate([GROUND, GROUND + (0, 0, 13), XYZ[20_000:]])
    write_las(tmp_path / 'a.las', Cloud(xyz, {}, np.repeat([2, 5, 14], [20_000, 20_000, 400])))
    assert main(['plot', str(tmp_path / 'a.las'), '-o', str(tmp_path / 'a.png')]) == 0
    assert wire_pixels(imread(tmp_path / 'a.png')[:250, :, :3]) > 1000  # In the plan.


@pytest.mark.parametrize('options', [[], ['--merge=3,4,5', '--ignore=7'], ['--name=0=rest']])
def test_the_points_that_differ_are_those_that_score_counts(tmp_path, capsys, options):
    rng = np.random.default_rng(1)
    truth, predicted = rng.choice([0, 2, 3, 5, 7, 14], (2, len(XYZ)))
    for name, labels in (('truth.las', truth), ('a.las', predicted)):
        write_las(tmp_path / name, Cloud(XYZ, {}, labels, rng.random(len(XYZ)) < 0.1))
    files = [str(tmp_path / 'a.las'), str(tmp_path / 'truth.las')]
    assert main(['score', *files, '--json', *options]) == 0
    matrix = np.array(json.loads(capsys.readouterr().out)['matrix'])
    texts = texts_of(tmp_path / 'a.las', '--truth', files[1], *options)
    wrong = matrix.sum() - matrix.trace()
    assert f'{wrong:,} of {matrix.sum():,} points differ from truth.las' in texts
    listed = re.findall(r'(?:taken for [a-z ]+|other mistakes) \(([\d,]+)\)', ' '.join(texts))
    assert sum(int(count.replace(',', '')) for count in listed) == wrong


def test_a_mistake_under_a_roof_shows(tmp_path):
    xyz = np.concatenate([GROUND + (0, 0, 5), GROUND, [(100, 20, 0)]])
    truth = np.repeat([6, 2, 2], [20_000, 20_000, 1])
    write_las(tmp_path / 'truth.las', Cloud(xyz, {}, truth))
    write_las(tmp_path / 'a.las', Cloud(xyz, {}, np.append(truth[:-1], 14)))
    files = [str(tmp_path / 'a.las'), '--truth', str(tmp_path / 'truth.las')]
    assert main(['plot', *files, '-o', str(tmp_path / 'a.png')]) == 0
    left = imread(tmp_path / 'a.png')[:, :1300, :3]
    rows = np.flatnonzero((np.abs(left - to_rgb('#d62728')) < 0.01).all(axis=-1).any(axis=1))
    assert np.sum(np.diff(rows) > 1) == 1  # Once in the plan, and once in the profile.


def test_the_confidence_is_ours_and_not_the_scanners(tmp_path):
    ours = np.where(LABELS == 14, 0.5, 0.99).astype(np.float32)
    fields = {'confidence': np.full(len(XYZ), 80, np.float32), 'confidence_2': ours}
    write_las(tmp_path / 'a.las', Cloud(XYZ, fields, LABELS))
    assert '400 of 20,400 points are under 0.7' in texts_of(tmp_path / 'a.las', '--confidence')


@pytest.mark.parametrize('output', ['a.png', 'a.html'])
@pytest.mark.parametrize('count', [0, 1])
def test_next_to_no_points(tmp_path, output, count):
    write_las(tmp_path / 'a.las', Cloud(XYZ[:count], {}, LABELS[:count]))
    assert main(['plot', str(tmp_path / 'a.las'), '-o', str(tmp_path / output)]) == 0
    assert (tmp_path / output).stat().st_size > 1000


@pytest.mark.parametrize(
    ('arguments', 'cause'),
    [
        ('a.las --window 500 0 600 40', 'a.las: has no points to draw in the window from (500, 0)'),
        ('a.las --window 5 0 5 40', 'no area'),
        ('a.las --section 5 5 5 5', 'no length'),
        ('a.las --width 3', 'needs --section'),
        ('degrees.las --section 585000 4510000 585100 4510000', 'not places on a map'),
        ('a.las --confidence', 'a.las: has no confidence'),
        ('reversed.las --confidence', 'reversed.las: its confidence is not from 0 to 1'),
        ('a.las --truth reversed.las', 'differ in the coordinates of point 1;'),
        ('a.las --truth a.las --ignore 2,14', 'has no points to score'),
        ('a.las --truth absent.las', 'absent.las'),
    ],
)
def test_bad_input_gets_one_line_and_no_output(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_las(tmp_path / 'a.las', Cloud(XYZ, {}, LABELS))
    write_las(tmp_path / 'reversed.las', Cloud(XYZ[::-1], {'confidence': XYZ[:, 0]}, LABELS))
    write_in_crs(tmp_path / 'degrees.las', 4326, XYZ * (1e-5, 1e-5, 1) + (5, 52, 0))
    assert main(['plot', *arguments.split(), '-o', 'a.html']) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / 'a.html').exists()
