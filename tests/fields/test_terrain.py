"""The terrain's fields, on ground whose shape is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfsa_seg.fields import MEASURES, FieldSet
from cfsa_seg.io import Cloud
from cfsa_seg.scenes import Context, Subsampled

GRID = 0.5
FIELDS = FieldSet(derived=list(MEASURES))


def fields_of(xyz, context=None):
    cloud = Subsampled([Cloud(xyz, {}, None)], GRID, FIELDS, context=context)

    blank = np.zeros(len(FIELDS), np.float32)
    fields = cloud.spread(lambda points, _: points.heights(), cloud.scene.voxels, blank)[:]
    return dict(zip(MEASURES, fields.T))


def heights(xyz, context=None, kind='height'):
    """Each field of a kind, in metres."""
    found = fields_of(xyz, context).items()
    return {name: 0.1 * np.sinh(4 * field) for name, field in found if name.startswith(kind)}


def flat(width, density, seed=0):
    return np.random.default_rng(seed).random((int(density * width**2), 3)) * [width, width, 0]


@settings(max_examples=8)
@given(slope=st.floats(-0.8, 0.8), shift=st.sampled_from([0, -37.3, 627285.1]))
def test_a_bush_on_a_slope_across_the_edges_of_cubes(slope, shift):
    xyz = flat(60, 8) + [100, 100, 0]
    is_bush = np.arange(len(xyz)) % 10 == 0
    xyz[:, 2] = slope * xyz[:, 0] + 0.4 * is_bush
    found = heights(xyz + shift)
    for name in ('height_2', 'height_8'):
        assert np.percentile(np.abs(found[name] - 0.4 * is_bush), 95) < 0.05


@pytest.mark.parametrize(
    ('width', 'too_narrow', 'wide_enough'),
    [
        (8, 'height_8', 'height_28'),
        (30, 'height_28', 'height_76'),
        (220, 'height_240', 'height_720'),
    ],
)
def test_a_roof_stands_over_the_openings_wider_than_it(width, too_narrow, wide_enough):
    xyz = flat(300, 1)
    from_middle = np.abs(xyz[:, :2] - 150).max(1)
    xyz[:, 2] = 9 * (from_middle < width / 2)
    found = heights(xyz)
    np.testing.assert_allclose(found[wide_enough], xyz[:, 2], atol=0.01)
    if width > 8:
        np.testing.assert_allclose(found[too_narrow][from_middle < 2], 0, atol=0.01)


def test_low_noise_does_not_lower_the_terrain():
    xyz = flat(80, 10)
    xyz[::100, 2] = -np.random.default_rng(1).uniform(2, 15, len(xyz[::100]))
    for found in heights(xyz).values():
        assert np.percentile(np.abs(found - xyz[:, 2]), 99) < 0.01


def test_the_overview_of_other_files_shows_that_a_whole_file_is_a_roof():
    xyz = flat(300, 1)
    is_roof = np.abs(xyz[:, :2] - 150).max(1) < 60
    xyz[is_roof, 2] = 9
    around = Subsampled([Cloud(xyz[~is_roof], {}, None)], GRID, FIELDS).terrain.overview()
    assert np.abs(heights(xyz[is_roof])['height_720']).max() < 0.01
    np.testing.assert_allclose(heights(xyz[is_roof], Context([], around))['height_720'], 9, 1e-3)


@settings(max_examples=6)
@given(slope=st.floats(0, 0.7), shift=st.sampled_from([0, -37.3, 627285.1]))
def test_a_hall_has_walls_and_a_hill_as_high_has_none(slope, shift):
    xyz = flat(300, 0.5)
    from_middle = np.abs(xyz[:, :2] - 150).max(1)
    xyz[:, 2] = slope * (120 - from_middle).clip(0, 60)
    assert heights(xyz + shift, kind='walls')['walls_720'].max() < 0.5
    xyz[:, 2] += 9 * (from_middle < 40)
    found = heights(xyz + shift, kind='walls')['walls_720']
    np.testing.assert_allclose(found[from_middle < 25], 9 - 1.25, atol=0.5)
    assert found[from_middle > 50].max() < 0.5


def test_relief_tells_a_lake_from_a_plain_of_one_percent():
    xyz = flat(400, 0.5)
    xyz[:, 2] = 0.01 * (xyz[:, 0] - 200).clip(0)
    found = heights(xyz, kind='relief')['relief_240']
    assert found[xyz[:, 0] < 180].max() < 0.001
    # A third of the window's 15 columns of cells are within two cells, or 16 m, and a few more.
    np.testing.assert_allclose(found[np.abs(xyz[:, 0] - 300) < 30], 0.2, atol=0.06)


def test_gaps_are_the_holes_in_a_survey_and_not_its_edges():
    xyz = flat(120, 6)
    is_hole = (xyz[:, 0] > 60) & (xyz[:, :2] % 10 < 4).all(1)
    xyz = xyz[~is_hole]
    found = fields_of(xyz)['gaps_60']
    assert found[xyz[:, 0] < 40].max() == 0
    np.testing.assert_allclose(found[np.abs(xyz[:, :2] - (90, 60)).max(1) < 8] ** 2, 0.16, 1e-3)
