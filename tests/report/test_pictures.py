import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from cfsa_seg import asprs
from cfsa_seg.errors import InputError
from cfsa_seg.report.pictures import draw_cloud, draw_comparison, draw_confusion
from cfsa_seg.report.raster import along_main_axis, rasterise, view_limits
from cfsa_seg.report.scores import Scores
from cfsa_seg.synthetic import S3DIS_NAMES, room

pytestmark = pytest.mark.filterwarnings('error')


def pixels_of(path, colour):
    return (np.abs(imread(path)[..., :3] - to_rgb(colour)) < 0.01).all(axis=-1)


def test_a_wire_shows_in_both_views_despite_strays_and_map_coordinates(tmp_path):
    ground = np.random.default_rng(0).random((60_000, 3)) * (60, 300, 0.2)
    wire = np.linspace((30, 0, 12), (30, 300, 12), 500)
    strays = [(30, 10, 1000), (10_000, 0, 0), (np.nan, 0, 0)]
    xyz = np.concatenate([ground, wire, strays]) + np.array([627285, 4841948, 0])
    labels = np.repeat([2, 14, 7], [60_000, 500, 3])
    draw_cloud(tmp_path / 'cloud.png', xyz, labels, asprs.NAMES)
    rows = np.flatnonzero(pixels_of(tmp_path / 'cloud.png', '#1546e0').sum(axis=1) > 400)
    assert np.sum(np.diff(rows) > 1) == 1


def test_limits_keep_a_lone_high_wire_but_no_strays():
    heights = np.concatenate([np.zeros(100_000), np.full(30, 40), [-30, 60, 90], np.full(50, 900)])
    points = np.column_stack([np.linspace(0, 100, len(heights)), heights])
    assert view_limits(points)[:, 1] == pytest.approx([-0.8, 40.8])


def test_main_axis_becomes_x():
    turned = along_main_axis(np.linspace((0, 0, 5), (30, 40, 5), 11))
    np.testing.assert_allclose(turned, np.linspace((-25, 0, 5), (25, 0, 5), 11), atol=1e-9)


@pytest.mark.parametrize(('rare', 'channel'), [([False, False], 0), ([False, True], 2)])
def test_a_pixel_shows_the_nearest_point_unless_a_rare_one_is_behind(rare, channel):
    view, limits = np.array([[0.5, 0.5, 1], [0.5, 0.5, 0]]), np.array([[0, 0, 0], [1, 1, 1]])
    image = rasterise(view, np.eye(3)[[0, 2]], np.array(rare), limits, np.ones(2))
    assert image.tolist() == [[np.eye(3)[channel].tolist()]]


def test_a_room_is_opened_to_show_a_wrong_table(tmp_path):
    cloud = room(0, points=30_000)
    predicted = np.where(cloud.labels == S3DIS_NAMES.index('table'), 13, cloud.labels)
    names = dict(enumerate([*S3DIS_NAMES, 'noise']))
    draw_comparison(tmp_path / 'room.png', cloud.xyz, cloud.labels, predicted, names)
    red, green, blue = np.moveaxis(imread(tmp_path / 'room.png')[..., :3], -1, 0)
    left, right = np.array_split((red > 0.7) & (green < 0.2) & (blue > 0.6), 2, axis=1)
    assert left.sum() == 0
    assert right[: len(right) // 2].sum() > 3000


@pytest.mark.parametrize(('count', 'labelled'), [(0, True), (1, False), (5, True)])
def test_empty_and_coincident_clouds(tmp_path, count, labelled):
    labels = np.zeros(count, int) if labelled else None
    draw_cloud(tmp_path / 'few.png', np.ones((count, 3)), labels, {0: r'$\oops$'}, r'$\oops$')
    assert imread(tmp_path / 'few.png').shape[1] > 1000


def test_confusion_is_by_row_and_names_stay_text(tmp_path):
    scores = Scores(np.array([[5, 0, 0], [0, 0, 0]]), [r'$\oops$', 'absent'])
    draw_confusion(tmp_path / 'matrix.png', scores)
    full, empty = (pixels_of(tmp_path / 'matrix.png', c).sum() for c in ('#08306b', '#f7fbff'))
    assert empty / full == pytest.approx(5, rel=0.15)


def test_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match='png'):
        draw_confusion(tmp_path / 'matrix.laz', Scores(np.ones((1, 1)), ['wire']))
