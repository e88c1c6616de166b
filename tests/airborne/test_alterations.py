import numpy as np
import pytest
from scipy.spatial import cKDTree

from cfsa_seg.airborne import (
    TrainingScenes,
    faults,
    halls,
    landforms,
    plants,
    prepare,
    things,
    water,
)
from cfsa_seg.airborne import labels as lb
from cfsa_seg.airborne.patch import Frame, Patch
from cfsa_seg.airborne.sources import COMPLETE, Legend, Source
from cfsa_seg.airborne.tracts import Tract
from cfsa_seg.io import Cloud, write_las
from cfsa_seg.synthetic import corridor


def field(seed):
    """Level ground at z = 0, 200 m square."""
    rng, size, count = np.random.default_rng(seed), np.array([200.0, 200.0]), 40_000
    xyz = rng.random((count, 3)) * (200, 200, 0)
    labels, returns = np.full(count, lb.GROUND, np.uint8), np.ones((count, 2), np.uint8)
    return Patch(rng, Frame(size, size, 1), xyz, labels, returns)


def heights(alteration, label):
    """The z of the points with a label, in each of several altered fields."""
    patches = [field(seed) for seed in range(6)]
    for patch in patches:
        alteration(patch)
    return [patch.xyz[patch.has(label), 2] for patch in patches]


@pytest.mark.parametrize(
    ('alteration', 'label', 'low', 'high'),
    [
        (faults.add_low_noise, lb.LOW_NOISE, -95, -0.5),
        (faults.add_high_noise, lb.HIGH_NOISE, 10, 1300),
        (faults.misalign_strips, lb.GROUND, 0, 0.42),
        (halls.add_halls, lb.BUILDING, 0.2, 180),
        (halls.add_houses, lb.BUILDING, 0.2, 13),
        (plants.add_undergrowth, lb.VEGETATION, 0.25, 9),
        (things.add_power_line, lb.WIRE, 2, 90),
        (things.add_street_lines, lb.WIRE, 2, 21),
        (things.add_street_things, lb.OTHER, -0.2, 65),
    ],
)
def test_added_points_are_where_their_label_says(alteration, label, low, high):
    z = np.concatenate(heights(alteration, label))
    assert len(z) > 50 and low <= z.min() and z.max() <= high


def test_water_is_level_and_below_the_land():
    for z in heights(water.add_water, lb.WATER):
        assert z.std() < 0.35 and z.mean() < -0.2


def test_decks_have_air_under_them_and_meet_their_roads():
    for seed in range(8):
        patch = field(seed)
        water.add_bridge(patch)
        deck, ground = patch.xyz[patch.has(lb.BRIDGE)], patch.xyz[patch.has(lb.GROUND)]
        assert np.median(deck[:, 2] - patch.sample(patch.ground, deck)) > 0.7
        assert cKDTree(ground).query(deck)[0].min() < 1.5


def test_a_closed_canopy_hides_only_the_ground_under_it():
    patch = field(0)
    patch.append(patch.xyz[patch.xyz[:, 0] < 100] + (0, 0, 20), lb.VEGETATION)
    open_ground = np.sum(patch.xyz[:, 0] > 105)
    plants.close_canopy(patch)
    x = patch.xyz[patch.has(lb.GROUND), 0]
    assert np.sum(x > 105) == open_ground and 0 < np.sum(x < 95) < 0.45 * open_ground


def test_a_roof_stays_level_on_a_slope():
    patch = field(0)
    roof = (np.abs(patch.xyz[:, :2] - 100) < 5).all(axis=1)
    patch.resurface(np.flatnonzero(roof), 6, lb.BUILDING)
    patch.reshape(0.8 * patch.axes(patch.size / 2, 0)[0])
    assert np.ptp(patch.xyz[patch.has(lb.BUILDING), 2]) < 0.3
    assert np.ptp(patch.xyz[patch.has(lb.GROUND), 2]) == pytest.approx(160, abs=1)


def test_landforms_are_ground_and_the_raster_follows_them():
    for seed in range(10):
        patch = field(seed)
        landforms.add_relief(patch)
        assert patch.has(lb.GROUND).all() and np.ptp(patch.xyz[:, 2]) > 1
        np.testing.assert_allclose(patch.sample(patch.ground), patch.xyz[:, 2], atol=1e-6)


def test_windows_keep_whole_pulses_at_the_density_that_they_state():
    xyz = np.repeat(np.random.default_rng(0).random((20_000, 3)) * (50, 50, 0), 2, axis=0)
    fields = {'return_number': np.tile([1, 2], 20_000), 'number_of_returns': np.full(40_000, 2)}
    tract = Tract(Cloud(xyz, fields, np.full(40_000, lb.GROUND)))
    for seed in range(8):
        patch = tract.cut(np.random.default_rng(seed))
        assert (patch.returns[:, 0] == np.tile([1, 2], len(patch.xyz) // 2)).all()
        in_core = (np.abs(patch.xyz[:, :2] - patch.size / 2) < patch.frame.core / 2).all(axis=1)
        density = in_core.sum() / 2 / patch.frame.core.prod()
        assert density == pytest.approx(patch.frame.density, rel=0.1)


def test_draws_are_seeded_and_hold_every_class(tmp_path):
    source = Source('a/train/b', Legend(COMPLETE, dropped=(7,)), '', 1)
    write_las(tmp_path / 'a/train/b.laz', corridor(0, (80, 80), 4, 0, 'village'))
    prepare(tmp_path, tmp_path, (source,))
    scenes = TrainingScenes(tmp_path, generated=1, workers=1, sources=(source,))
    clouds = [scenes.draw(np.random.default_rng(seed)) for seed in range(30)]
    np.testing.assert_array_equal(scenes.draw(np.random.default_rng(0)).xyz, clouds[0].xyz)
    assert set(range(len(lb.CODES))) <= set(np.concatenate([np.unique(c.labels) for c in clouds]))
    assert {len(cloud.fields) for cloud in clouds} == {0, 2}
    assert all(np.isfinite(cloud.xyz).all() for cloud in clouds)
