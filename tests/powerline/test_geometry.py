from functools import partial
from itertools import pairwise, product

import numpy as np
import pytest

import cfsa_seg
from cfsa_seg.io import write_las
from cfsa_seg.powerline.catenary import Frame
from cfsa_seg.powerline.kinks import fit_between_kinks
from cfsa_seg.powerline.strands import Strand
from cfsa_seg.powerline.supports import Support
from cfsa_seg.synthetic import corridor_with_truth

PLACES = [(-150, 20), (50, 20), (250, 20), (450, 20)]
SAG = 5.004  # Of a level span of 200 m with a constant of 1000 m.


@pytest.fixture
def inspect(tmp_path):
    return lambda made, **options: cfsa_seg.lines(made.save(tmp_path / 'a.las'), **options)


def whole(findings):
    return [wire for wire in findings.wires if None not in wire.towers and not wire.is_shield]


def assert_towers_at(findings, places):
    found = sorted(tuple(tower.position[:2] % 10_000) for tower in findings.towers)
    assert np.array(found) == pytest.approx(np.array(places), abs=0.5)


@pytest.mark.parametrize(
    'wire',
    [{'swing': 25}, {'bundle': 0.22}, {'gap': (0.4, 0.55)}, {'per_metre': 0.2}, {'per_metre': 15}],
    ids=str,
)
def test_wires_of_every_kind_are_measured(scene, inspect, wire):
    made = scene()
    made.line(PLACES, **wire)
    findings = inspect(made)
    assert (len(findings.wires), findings.encroachments, findings.unchecked) == (12, [], [])
    assert len(whole(findings)) == 3
    for found in whole(findings):
        assert found.sag == pytest.approx(SAG, abs=0.1)
        assert found.swing == pytest.approx(wire.get('swing', 0), abs=1.5)
        assert found.bundle_radius == pytest.approx(wire.get('bundle', 0), abs=0.04)
        assert found.longest_gap >= 30 * ('gap' in wire)


@pytest.mark.parametrize(('wire_code', 'tower_code'), [(5, 15), (14, 5), (1, 1), (15, 15)])
def test_wrong_labels_neither_hide_a_tree_nor_make_one(scene, inspect, wire_code, tower_code):
    made = scene()
    made.line(PLACES, tower_code, code=wire_code)
    made.tree((150, 20), top=22 - SAG - 3)
    findings = inspect(made)
    assert_towers_at(findings, PLACES[1:3])
    assert len(findings.wires) == 12
    assert [one.distance for one in findings.encroachments] == pytest.approx([3], abs=0.05)


def test_a_steep_span(scene, inspect, exact_catenary):
    made = scene(slope=0.6)
    made.line(PLACES)
    exact = exact_catenary((50, 20, 52), (250, 20, 172), 1000, np.linspace(0, 1, 500))
    least = (exact[:, 2] - 0.6 * exact[:, 0]).min()
    wires = whole(inspect(made))
    assert [wire.least_height for wire in wires] == pytest.approx([least] * 3, abs=0.1)
    assert [wire.sag for wire in wires] == pytest.approx([22 - least] * 3, abs=0.1)


def test_a_tower_in_a_dip_shows_no_kink_and_still_ends_its_spans(scene, inspect, exact_catenary):
    made = scene()
    made.tower((150, 20))
    for y in (15, 25):
        made.wire((-50, y, 22 + 20.07), (350, y, 22 + 20.07))  # Lowest at the tower.
    findings = inspect(made)
    assert_towers_at(findings, [(150, 20)])
    assert sorted(wire.towers.index(None) for wire in findings.wires) == [0, 0, 1, 1]


def test_a_tower_in_a_dip_may_have_its_arms_on_one_side(scene, inspect, exact_catenary):
    made = scene(slope=0.4)
    made.add(np.linspace((150, 20, 61), (150, 20, 90), 40), 15)
    for y, z in [(20, 90), (23, 85), (23, 80), (23, 75)]:
        made.add(np.linspace((150, 20, z), (150, y, z + 1), 6), 15)
        ends = np.array([(-50, y, z - 80), (350, y, z + 80)], float)
        sag = z - exact_catenary(*ends, 2000, np.array([0.5]))[0, 2]
        made.wire(*ends + (0, 0, sag), constant=2000)
    findings = inspect(made)
    assert_towers_at(findings, [(150, 20)])
    assert (len(findings.wires), findings.encroachments) == (8, [])


def test_a_bundle_is_cut_where_it_kinks_slightly(exact_catenary):
    rng = np.random.default_rng(0)
    spans = [((0, 0, 20), (40, 0, 20)), ((40, 0, 20), (75, 0, 20))]
    xyz = np.vstack([exact_catenary(*ends, 300, rng.random(60)) for ends in spans])
    xyz += rng.normal(0, 0.08, xyz.shape)
    fit = partial(fit_between_kinks, heading=np.array([1.0, 0]), tolerance=np.full(2, 0.6))
    first, second = fit(xyz)
    assert [first.outline[-1, 0], second.outline[0, 0]] == pytest.approx([40, 40], abs=3)
    assert len(fit(xyz[:60])) == 1


@pytest.mark.parametrize(('past', 'is_held'), [(25, True), (90, False)])
def test_a_dense_wire_is_another_lines_only_if_it_runs_far_on(exact_catenary, past, is_held):
    way = np.array([1.0, 0])
    xyz = exact_catenary((-past, 5, 22), (100, 5, 22), 2000, np.linspace(0, 1, 900))
    foot, no_points = Frame(np.zeros(3), way), np.empty((0, 3))
    tower = Support(foot, way[None], 6.5, 28, 20, 5, np.full(2, 2.5), no_points, bends=True)
    assert (tower.crossing(Strand.fit(xyz, way, np.full(2, 0.2))) is not None) == is_held


def test_an_unlabelled_pole_under_taut_wires_shows_by_its_cross_arm(scene, inspect):
    made = scene(size=(120, 30))
    made.wire((-20, 15, 7), (140, 15, 7), constant=5000)
    for x in (35, 80):
        made.add(np.linspace((x, 13.9, 9.5), (x, 16.1, 9.5), 8), 5)
    made.tree((57, 15), top=11, radius=1.2)
    findings = inspect(made)
    assert_towers_at(findings, [(35, 15), (80, 15)])
    assert [round(one.position[0] % 10_000 / 5) for one in findings.encroachments] == [11]


def test_two_towers_side_by_side_with_only_their_heads_labelled(scene, inspect):
    made = scene(size=(300, 60))
    for x, y in [(150, 18), (152, 39)]:
        made.add(made.rng.uniform((x - 0.5, y - 0.5, 19), (x + 0.5, y + 0.5, 30), (120, 3)), 15)
        made.add(made.rng.uniform((x - 0.5, y - 6, 23), (x + 0.5, y + 6, 24), (300, 3)), 15)
        for (aside, z), end in product([(-6, 22), (0, 30), (6, 22)], (-50, 350)):
            made.wire((x, y + aside, z), (end, y + aside, z))
    assert_towers_at(inspect(made), [(150, 18), (152, 39)])


def test_a_towers_body_labelled_as_leaves_does_not_pass_for_the_tree_beside_it(scene, inspect):
    made = scene()
    made.line(PLACES)
    made.add(made.rng.uniform((49.3, 19.3, 15), (50.7, 20.7, 20), (40, 3)), 5)
    made.tree((53.5, 20), top=17.5)
    (tree,) = inspect(made).encroachments
    assert tree.distance == pytest.approx(4.15, abs=0.15)


def test_unlabelled_arms_that_reach_past_their_wires_are_no_objects(scene, inspect):
    made = scene()
    made.line(PLACES, tower_code=1)
    made.add(np.linspace((50, 11, 24), (50, 29, 24), 60), 1)
    made.tree((250, 29), top=26)
    assert [one.code for one in inspect(made).encroachments] == [5]


def test_a_tree_under_the_arms_of_a_tall_tower_is_listed(scene, inspect):
    made = scene(size=(300, 60))
    made.tower((150, 30), height=60, half_base=4, arm=(14, 44))
    for y, end in product((16, 44), (-100, 400)):
        made.wire((150, y, 40), (end, y, 40), constant=2000)
    made.tree((154, 42), top=36, radius=2.5)
    assert [one.distance for one in inspect(made).encroachments] == pytest.approx([4.1], abs=0.2)


def test_strain_insulators_without_jumpers_show_by_a_step_and_their_labels(scene, inspect):
    made = scene(slope=0.25)
    for x, y in product((50, 250), (15, 25)):
        made.add(np.linspace((x - 2.8, y, x / 4 + 22), (x + 2.8, y, x / 4 + 22), 12), 15)
    for x in (50, 250):
        made.tower((x, 20), arm=(5, 22))
    for x, y in product((-150, 50, 250), (15, 25)):
        made.wire((x + 2.8, y, x / 4 + 22), (x + 197.2, y, x / 4 + 72), per_metre=3)
    ends = [sorted(wire.curve[[0, -1], 0] % 10_000) for wire in whole(inspect(made))]
    assert np.array(ends) == pytest.approx(np.array([[52.8, 247.2]] * 2), abs=0.7)


def test_on_a_strain_tower_a_wire_starts_at_its_insulator(scene, inspect):
    made = scene()
    for x in (50, 250):
        made.tower((x, 20), arm=(5, 22))
        for y in (15, 25):
            made.add(np.linspace((x - 3, y, 21.8), (x + 3, y, 21.8), 12), 15)
            made.wire((x - 3, y, 21.8), (x + 3, y, 21.8), constant=3, code=15, per_metre=4)
    for x in (-150, 50, 250):
        for y in (15, 25):
            made.wire((x + 3, y, 21.8), (x + 197, y, 21.8), per_metre=4)
    findings = inspect(made)
    assert findings.encroachments == []
    assert [wire.sag for wire in whole(findings)] == pytest.approx([4.708] * 2, abs=0.05)


def test_parallel_turning_and_crossing_lines(scene, inspect):
    made = scene(size=(300, 120))
    made.line([(-150, 20), (50, 20), (250, 20), (450, 20)])
    made.line([(-100, 50), (70, 50), (240, 90), (400, 90)])
    for x in (118, 120):
        made.wire((x, -20, 11), (x + 30, 140, 11), 1500)
    findings = inspect(made)
    assert_towers_at(findings, [(50, 20), (70, 50), (240, 90), (250, 20)])
    lines = [wire.line for wire in findings.wires]
    assert sorted(map(lines.count, set(lines))) == [2, 12, 12]
    assert sorted(tower.order for tower in findings.towers) == [1, 1, 2, 2]


def test_close_street_wires_are_told_apart_and_a_tree_by_a_pole_is_found(scene, inspect):
    made = scene(size=(120, 30))
    for x in (-20, 30, 80, 130):
        made.tower((x, 15), height=10, half_base=0.1, arm=(0.7, 9.8))
        for y in (14.3, 15, 15.7):
            made.wire((x, y, 10), (x + 50, y, 10), 300)
    made.tree((80, 18), top=11, radius=1.5)
    findings = inspect(made, clearance=3)
    assert len(findings.wires) == 9
    assert not any(wire.is_shield or wire.bundle_radius for wire in findings.wires)
    (tree,) = findings.encroachments
    assert tree.class_name == 'high vegetation'
    assert 0.9 < tree.distance < 1.4


@pytest.mark.parametrize('seed', range(3))
def test_sparse_wires_a_hand_apart_are_untangled(scene, inspect, seed):
    made, offsets = scene(size=(120, 30), seed=seed), [14.35, 14.75, 15.25, 15.65]
    for x in (-60, 20, 100):
        made.tower((x, 15), height=12, half_base=0.1, arm=(0.7, 11.8))
        for y in offsets:
            made.wire((x, y, 12), (x + 80, y, 12), 400, per_metre=0.2)
    ends = sorted(wire.curve[[0, -1], 1].tolist() for wire in whole(inspect(made)))
    assert np.array(ends) % 10_000 == pytest.approx(np.transpose([offsets] * 2), abs=0.1)


def street(made, per_metre, unseen=None):
    """Six wires on two levels, between poles of uneven heights. Return the poles and the sags."""
    poles = [(-20, 10), (25, 10.6), (68, 9.6), (115, 10.3), (158, 11), (205, 9.8), (250, 10)]
    for x, top in poles:
        made.add(np.linspace((x, 15, 1), (x, 15, top), 8), 15)
    for span, ((x, z), (next_x, next_z)) in enumerate(pairwise(poles)):
        for wire, (y, down) in enumerate(product((14.2, 15, 15.8), (0, 1.1))):
            if (span, wire) != unseen:
                ends = (x, y, z - down), (next_x, y, next_z - down)
                made.wire(*ends, constant=220, per_metre=per_metre, swing=15)
    places = [(x, 15) for x, _ in poles[1:-1]]
    return places, np.diff(places, axis=0)[:, 0] ** 2 / (8 * 220)


@pytest.mark.parametrize('seed', range(3))
def test_street_wires_of_a_few_points_each_are_fitted_together(scene, inspect, seed):
    made = scene(size=(230, 30), seed=seed)
    places, sags = street(made, per_metre=0.14)
    findings = inspect(made)
    assert_towers_at(findings, places)
    wires = sorted(whole(findings), key=lambda wire: wire.curve[:, 0].mean())
    assert [wire.sag for wire in wires] == pytest.approx(np.repeat(sags, 6), abs=0.1)
    assert findings.encroachments == []


def test_a_street_wire_without_points_is_placed_and_said_to_be(scene, inspect):
    made = scene(size=(230, 30))
    street(made, per_metre=0.12, unseen=(2, 0))
    findings = inspect(made)
    (unseen,) = [wire for wire in whole(findings) if not wire.points]
    assert sorted(unseen.curve[[0, -1], 2]) == pytest.approx([109.6, 110.3], abs=0.15)
    assert any(one.reason.startswith(f'no points on {unseen.name}:') for one in findings.unchecked)


def test_wires_high_above_a_street_line_on_the_same_poles_are_kept(scene, inspect):
    made = scene(size=(230, 30))
    places, _ = street(made, per_metre=1)
    for (x, y), (next_x, _) in pairwise(places):
        made.wire((x, y, 13.6), (next_x, y, 13.6), constant=600, per_metre=1)
    assert sum(None not in wire.towers for wire in inspect(made).wires) == 4 * 7


def test_a_tower_with_arms_on_one_side_stands_under_its_peak(scene, inspect):
    made = scene()
    for x, y in PLACES:
        made.add(np.linspace((x, y, 2), (x, y, 28), 12), 15)
        for z in (20, 24):
            made.add(np.linspace((x, y, z), (x, y + 5, z), 12), 15)
    for (x, y), (next_x, _) in pairwise(PLACES):
        for aside, z in [(0, 28), *product((2.5, 5), (19, 23))]:
            made.wire((x, y + aside, z), (next_x, y + aside, z))
    assert_towers_at(inspect(made), PLACES[1:3])


def test_one_part_of_a_building_does_not_hide_another(scene, inspect):
    made = scene()
    made.line(PLACES)
    made.add(made.rng.random((900, 3)) * (30, 10, 0) + (120, 15, 13), 6)
    for x, top in ((122, 15.5), (148, 15)):
        made.add(np.linspace((x, 20, 13), (x, 20, top), 10), 6)
    distances = [row.distance for row in inspect(made).encroachments]
    assert distances == pytest.approx([1.89, 2, 4], abs=0.1)  # Two masts, and the roof itself.


def test_balconies_labelled_wire_are_no_line(scene, inspect):
    made = scene(size=(80, 40))
    made.add(made.rng.random((1500, 3)) * (30, 15, 0) + (25, 21, 20), 6)
    for z in range(5, 18, 3):
        made.wire((25, 20, z), (55, 20, z), constant=20_000, per_metre=3)
    assert inspect(made).wires == []


@pytest.mark.parametrize('code', [6, 14])
def test_a_sagging_row_of_points_by_a_wall_is_no_line(scene, inspect, code):
    made = scene(size=(80, 40))
    made.add(made.rng.random((1500, 3)) * (44, 15, 0) + (18, 21, 20), 6)
    made.wire((20, 20, 10), (60, 20, 10), constant=250, code=code)
    assert inspect(made).wires == []


def test_a_crane_labelled_tower_is_an_encroachment(scene, inspect):
    made = scene()
    made.line(PLACES)
    made.tower((150, 28.5), height=40, half_base=0.8, arm=(0.1, 38))
    findings = inspect(made)
    assert_towers_at(findings, PLACES[1:3])
    assert [one.distance for one in findings.encroachments] == pytest.approx([3], abs=0.2)


def test_each_tree_and_building_has_one_row(scene, inspect):
    made = scene()
    made.line(PLACES)
    made.tree((140, 20), top=15)
    made.tree((145, 20), top=14)
    made.tree((170, 20), top=10)  # Outside the clearance.
    made.add(made.rng.random((900, 3)) * (30, 10, 0) + (90, 15, 13.5), 6)
    rows = inspect(made).encroachments
    assert [row.code for row in rows] == [5, 5, 6]
    assert [row.distance for row in rows] == pytest.approx([2.05, 3.01, 3.95], abs=0.1)


def test_what_cannot_be_checked_is_listed(scene, inspect):
    made = scene(size=(300, 80))
    made.wire((-50, 10, 20), (120, 10, 20))  # It stops in the open.
    made.add(np.array([(100, 50, 15), (108, 50, 14.8), (117, 50, 14.9)]), 14)
    made.tower((250, 60))
    reasons = sorted(one.reason for one in inspect(made).unchecked)
    assert reasons == [
        'a wire of S1 stops with no tower, and is not checked beyond',
        'points labelled tower that hold no fitted wire',
        'points labelled wire that could not be fitted',
    ]


def test_a_wire_without_points_in_one_span_is_missed_by_its_towers(scene, inspect):
    made = scene()
    made.line(PLACES)
    made.parts.pop(-5)  # The middle span's shield wire.
    assert [one.reason for one in inspect(made).unchecked] == [
        f'the wires on the two sides of {name} number 4 and 3' for name in ('T1', 'T2')
    ]


@pytest.mark.parametrize('code', [5, 14, 15])
def test_points_in_degenerate_shapes_make_no_line(scene, inspect, code):
    made = scene(size=(60, 60))
    made.add(np.full((300, 3), 10.0), code)
    made.add(np.linspace((30, 30, 0), (30, 30, 900), 500), code)
    made.add(made.rng.random((3000, 3)) * (15, 15, 0) + (40, 5, 8), code)
    findings = inspect(made)
    assert (findings.towers, findings.wires) == ([], [])


def test_a_span_over_a_hole_in_the_survey_is_listed(one_span, inspect):
    kept = [np.abs(xyz[:, 0] - 100) > 15 for xyz, _ in one_span.parts]
    one_span.parts = [(xyz[own], codes[own]) for (xyz, codes), own in zip(one_span.parts, kept)]
    (hole,) = inspect(one_span).unchecked
    assert hole.reason == 'no points under S2'
    assert [hole.start[0], hole.end[0]] == pytest.approx([500_089, 500_111], abs=1.5)


def test_a_span_along_the_edge_of_the_survey_is_listed(scene, inspect):
    made = scene(size=(300, 26))
    made.line(PLACES)
    assert [one.reason for one in inspect(made).unchecked] == [
        f'no points out to the clearance beside S{span}' for span in (1, 2, 3)
    ]


def test_a_span_with_no_ground_under_it_is_listed(one_span, inspect):
    ground, codes = one_span.parts[0]
    one_span.parts[0] = (ground, np.where(np.abs(ground[:, 0] - 100) < 45, 1, codes))
    assert [one.reason for one in inspect(one_span).unchecked] == ['no ground points under S2']


def test_a_generated_corridor(tmp_path):
    cloud, truth = corridor_with_truth(5008, (240, 60), 5, lines=1, landscape='forest')
    write_las(tmp_path / 'a.las', cloud)
    findings = cfsa_seg.lines(tmp_path / 'a.las')
    inside = [tower for tower in truth.towers if 0 < tower.position[0] < 240]
    assert_towers_at(findings, [tower.position[:2] for tower in inside])
    in_view = [wire for wire in truth.wires if wire.end[0] > 0 and wire.start[0] < 240]
    assert len(findings.wires) == len(in_view)
    shields = sum(wire.is_shield for wire in in_view)
    assert sum(wire.is_shield for wire in findings.wires) == shields
