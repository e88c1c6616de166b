import laspy
import numpy as np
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
