import numpy as np
import pytest
from scipy.spatial import cKDTree

from cfsa_seg import asprs
from cfsa_seg.synthetic import corridor, corridor_with_truth
from cfsa_seg.synthetic.geometry import box, place
from cfsa_seg.synthetic.scanner import scan
from cfsa_seg.synthetic.site import Site
from cfsa_seg.synthetic.terrain import RandomTerrain


def test_a_seed_fixes_the_scene():
    first, again, other = (corridor(seed, size=(40, 40), density=4) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.xyz, again.xyz)
    np.testing.assert_array_equal(first.labels, again.labels)
    assert not np.array_equal(first.xyz, other.xyz)


@pytest.mark.filterwarnings('error')
def test_scenes_are_valid_and_hold_every_class_and_nearly_always_a_tower():
    clouds = [corridor(seed, size=(60, 50), density=5, lines=1) for seed in range(20)]
    assert set(np.concatenate([cloud.labels for cloud in clouds])) == {1, 2, 3, 4, 5, 6, 7, 14, 15}
    assert sum({asprs.WIRE, asprs.TOWER} <= set(cloud.labels) for cloud in clouds) >= 19
    for cloud in clouds:
        assert np.isfinite(cloud.xyz).all()
        assert ((cloud.xyz[:, :2] >= 0) & (cloud.xyz[:, :2] <= (60, 50))).all()
        number, total = cloud.fields['return_number'], cloud.fields['number_of_returns']
        assert ((number >= 1) & (number <= total) & (total <= 7)).all()
        assert (number == total)[cloud.labels == asprs.GROUND].all()


def test_no_lines_means_no_wire_or_tower():
    for seed in range(5):
        labels = corridor(seed, size=(50, 50), density=3, lines=0).labels
        assert not np.isin(labels, (asprs.WIRE, asprs.TOWER)).any()


@pytest.mark.parametrize('density', [1, 10, 100])
def test_density_counts_pulses(density):
    clouds = [corridor(seed, (30, 30), density, 0, 'fields') for seed in range(5)]
    pulses = [np.sum(cloud.fields['return_number'] == 1) for cloud in clouds]
    assert np.median(pulses) / 900 == pytest.approx(density, rel=0.15)


def test_wires_hang_above_the_ground():
    for seed in range(5):
        cloud = corridor(seed, (80, 50), 8, 1, 'fields')
        ground, wire = (cloud.xyz[cloud.labels == code] for code in (asprs.GROUND, asprs.WIRE))
        below = cKDTree(ground[:, :2]).query(wire[:, :2])[1]
        assert np.median(wire[:, 2] - ground[below, 2]) > 4


def test_roofs_hide_the_ground_and_plants_are_coded_by_height():
    rng = np.random.default_rng(0)
    site = Site(rng, RandomTerrain(rng, np.array([60.0, 30.0])), 20)
    house, bush = site.terrain.on_ground(np.array([[15, 15], [45, 15]]))
    site.add_faces(place(box(8, 8, -10, 6), house, 0), asprs.BUILDING)
    site.add_foliage(bush[None], 4, 3, 0.4)
    xyz, codes, _, _ = scan(site)
    assert set(codes[(np.abs(xyz - house)[:, :2] < 7).all(axis=1)]) == {asprs.BUILDING}
    height = xyz[:, 2] - site.terrain.elevation(xyz)
    for code, low, high in [(3, 0, 0.5), (4, 0.5, 1.5), (5, 1.5, 6)]:
        least, most = np.quantile(height[codes == code], (0.1, 0.9))
        assert low - 0.05 < least < most < high + 0.05


def test_unknown_landscape_is_refused():
    with pytest.raises(ValueError, match='forest'):
        corridor(0, landscape='moon')


def test_the_truth_is_where_the_points_are():
    cloud, truth = corridor_with_truth(3, (150, 50), 5, lines=1, landscape='village', swing=20)
    shares = np.linspace(0, 1, 4000)
    conductors = [wire.at(shares) + offset for wire in truth.wires for offset in wire.offsets]
    misses = cKDTree(np.concatenate(conductors)).query(cloud.xyz[cloud.labels == 14])[0]
    assert len(misses) > 100
    assert misses.max() < 0.4
    assert all(abs(wire.droop[2]) == pytest.approx(wire.sag * 0.9397, 1e-3) for wire in truth.wires)
    feet = cKDTree([tower.position[:2] for tower in truth.towers])
    assert np.median(feet.query(cloud.xyz[cloud.labels == 15, :2])[0]) < 6
    owners = truth.owners(cloud)
    assert {truth.objects[owner][0] for owner in owners[cloud.labels == 6]} == {6}
    assert (owners[cloud.labels == 2] == -1).all()


def test_a_seed_gives_the_same_scene_on_any_processor():
    assert len(corridor(50, (140, 60), 6, 1, 'village').xyz) == 59_531
