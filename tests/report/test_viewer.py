import io

import numpy as np
import pytest
from matplotlib.image import imread

from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, write_las
from cfsa_seg.report import viewer

ORIGIN = np.array([627_285.0, 4_841_948, 100])
GROUND = np.random.default_rng(0).random((2000, 3)) * (60, 30, 0.3)
XYZ = ORIGIN + np.concatenate([GROUND, np.linspace((0, 15, 12), (60, 15, 12), 200)])
LABELS = np.repeat([2, 14], [2000, 200])
HOSTILE = '<img src=x onerror=alert(1)><b>&amp;%{x}{{ 7*7 }}é'


@pytest.fixture
def view(tmp_path, visit):
    def view(cloud, *options, name='a.las'):
        write_las(tmp_path / name, cloud)
        assert main(['plot', str(tmp_path / name), '-o', str(tmp_path / 'a.html'), *options]) == 0
        page = visit(tmp_path / 'a.html')
        page.wait_for_selector('.legendtext')
        return page

    return view


def blue_pixels(page):
    """(row, column) of the wire's pixels, right of the legend."""
    page.evaluate('new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))')
    red, green, blue = np.moveaxis(imread(io.BytesIO(page.screenshot()))[..., :3], -1, 0)
    pixels = np.argwhere((blue > red + 0.4) & (blue > green + 0.3))
    return pixels[pixels[:, 1] > 170]


def drawn(page, layer, column):
    """The numbers that the library has for a layer."""
    return np.array(page.evaluate(f'Array.from(view._fullData[{layer}].{column})'))


def test_the_view_draws_zooms_turns_and_hides_a_class(view):
    page = view(Cloud(XYZ, {}, LABELS))
    height, width = np.ptp(blue_pixels(page), axis=0)
    assert page.locator('.modebar-btn').count() == 5  # None of them uploads the survey.
    assert width > 400 and height < width / 3

    page.mouse.move(900, 650)
    for _ in range(3):
        page.mouse.wheel(0, 200)
    page.wait_for_function('Math.hypot(...Object.values(view.layout.scene.camera.eye)) > 2.1')
    assert np.ptp(blue_pixels(page)[:, 1]) < 0.95 * width

    page.mouse.down()
    page.mouse.move(760, 650, steps=4)
    page.mouse.up()
    turned_height, turned_width = np.ptp(blue_pixels(page), axis=0)
    assert abs(turned_height / turned_width - height / width) > 0.15

    page.locator('.traces', has_text='wire (200)').locator('.legendtoggle').click()
    page.wait_for_function('view.data[1].visible === "legendonly"')
    assert len(blue_pixels(page)) == 0


def test_points_a_centimetre_apart_stay_so_and_tell_their_place(view):
    row = ORIGIN + np.outer(np.arange(40), (0, 0.01, 0))
    xyz = np.concatenate([row, [ORIGIN + (0.301, 0.202, 0.103)]])
    page = view(Cloud(xyz, {}, np.repeat([2, 14], [40, 1])))
    placed = np.column_stack([drawn(page, 0, axis) for axis in 'xyz'])
    assert np.linalg.norm(np.diff(placed, axis=0), axis=1) == pytest.approx(0.01, abs=1e-5)
    row, column = blue_pixels(page).mean(axis=0)
    page.mouse.move(column, row, steps=2)
    label = page.wait_for_selector('.hovertext').text_content()
    assert label == 'wire (1)x 627285.301y 4841948.202z 100.103'


def test_names_stay_text(view):
    name = f'</script>{HOSTILE}'
    page = view(Cloud(XYZ, {}, LABELS), f'--name=14={name}', name=f'{HOSTILE}.las')
    assert page.title() == page.inner_text('h1') == f'{HOSTILE}.las'
    assert page.locator('.legendtext').all_text_contents() == ['ground (2,000)', f'{name} (200)']
    assert page.locator('img').count() == 0


def test_mistakes_outlast_the_thinning(view, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, 'MAX_POINTS', 300)
    write_las(tmp_path / 'truth.las', Cloud(XYZ, {}, LABELS))
    predicted = LABELS.copy()
    predicted[[5, 900, 1700]] = 6
    page = view(Cloud(XYZ, {}, predicted), '--truth', str(tmp_path / 'truth.las'))
    legend = page.locator('.legendtext').all_text_contents()
    assert legend == ['right (2,197)', 'ground taken for building (3)']
    assert 'showing 300 of 2,200 points' in page.inner_text('header')
    assert len(drawn(page, 1, 'x')) == 3


def test_doubtful_points_outlast_the_thinning(view, monkeypatch):
    monkeypatch.setattr(viewer, 'MAX_POINTS', 300)
    confidence = np.ones(len(XYZ), np.float32)
    confidence[[5, 900, 1700]] = 0.25, 0.5, 0.375
    page = view(Cloud(XYZ, {'confidence': confidence}, LABELS), '--confidence')
    assert np.sort(drawn(page, 0, 'marker.color'))[:4].tolist() == [0.25, 0.375, 0.5, 1]
    assert page.text_content('.cbtitle') == 'confidence'
