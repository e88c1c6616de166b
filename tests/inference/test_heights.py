import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfsa_seg.inference import heights
from cfsa_seg.io import Cloud

CORNER = (627_200, 4_841_900, 900)  # The squares' edges are 128 and 60 m from it.


def measured(xyz, is_ground, piece=heights.CHUNK):
    starts, found = range(0, len(xyz), piece), heights.Heights(None)
    list(found.noting(Cloud(xyz[start : start + piece] + CORNER, {}, None) for start in starts))
    return found.measure(is_ground[start : start + piece] for start in starts)[:]


def test_on_a_slope_and_over_a_wide_roof_in_any_pieces(monkeypatch):
    random = np.random.default_rng(0)
    plan = random.uniform(0, 220, (30_000, 2))
    from_centre = np.abs(plan - 110).max(axis=1)
    is_ground = (from_centre > 40) & ((random.random(len(plan)) < 0.6) | (from_centre > 105))
    above = np.where(is_ground, 0, random.uniform(-3, 30, len(plan)))
    xyz = np.c_[plan, plan @ (0.7, -0.2) + above]
    np.testing.assert_allclose(measured(xyz, is_ground), above, atol=1e-3)
    monkeypatch.setattr(heights, 'CHUNK', 7001)
    np.testing.assert_allclose(measured(xyz, is_ground, 7001), above, atol=1e-3)


def test_a_file_s_straight_edge_does_not_bridge_a_valley():
    """A plain TIN has a sliver along that edge, from one hill's top to the other's."""
    x, y = np.indices((101, 10)).reshape(2, -1)
    ground = np.c_[x, y + 0.1 * (x % 100 > 0), np.abs(x - 50) / 2]
    xyz = np.vstack([ground, [50, 0.05, 2]])
    assert measured(xyz, np.arange(len(xyz)) < len(ground))[-1] == pytest.approx(2)


@pytest.mark.parametrize('ground', [[[0, 0, 1]], [[-x, 0, 1] for x in range(9)]])
def test_beyond_the_ground_the_nearest_counts_as_far_as_the_reach(ground):
    xyz = np.array([[63, 0, 5], [65, 0, 5], [9000, 0, 5], [np.nan, 0, 0], *ground], float)
    found = measured(xyz, np.arange(len(xyz)) >= 3)
    np.testing.assert_array_equal(found, [4, np.nan, np.nan, np.nan, *[0] * len(ground)])


@given(st.lists(st.tuples(*[st.integers(-200, 200)] * 3, st.booleans()), max_size=30))
def test_the_ground_is_never_beyond_its_own_points(points):
    rows = np.array(points, float).reshape(-1, 4)
    xyz, is_ground = rows[:, :3] / 2, rows[:, 3] == 1
    found = measured(xyz, is_ground)
    assert (found[is_ground] == 0).all()
    ground = xyz[is_ground]
    distances = np.linalg.norm(xyz[:, None, :2] - ground[:, :2], axis=2).min(1, initial=np.inf)
    assert np.isfinite(found[distances < 58]).all() and np.isnan(found[distances > 70]).all()
    for elevation in (xyz[:, 2] - found)[np.isfinite(found)]:
        assert ground[:, 2].min() - 1e-3 <= elevation <= ground[:, 2].max() + 1e-3
