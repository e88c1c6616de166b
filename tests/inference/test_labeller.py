"""Crops and votes, with networks whose right answer is known."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import cfsa_seg
from cfsa_seg.fields import FieldSet
from cfsa_seg.inference.answers import answer
from cfsa_seg.inference.controls import Controls
from cfsa_seg.inference.height_bands import HeightBands
from cfsa_seg.inference.labeller import Labeller
from cfsa_seg.inference.readouts import VoxelReadout, readout_of
from cfsa_seg.inference.request import Request
from cfsa_seg.io import Cloud
from cfsa_seg.nn import PointHead
from cfsa_seg.scenes import Context, Surroundings
from cfsa_seg.synthetic import corridor

ROOF = FieldSet(['roof'])


@given(
    seed=st.integers(0, 999),
    n=st.sampled_from([0, 1, 15, 16, 999, 1000, 1001, 9000]),
    size=st.sampled_from([(0, 0, 0), (900, 0, 0), (60, 60, 0), (20, 20, 20), (3000, 3000, 5)]),
    votes=st.integers(1, 2),
)
def test_every_point_gets_its_own_label(seed, n, size, votes):
    random = np.random.default_rng(seed)
    xyz = random.random((min(n, 300) if size[0] > 1000 else n, 3)) * size + [627285, 4841948, 0]
    truth = (xyz // 0.125).sum(1).astype(int) % 3
    readout = VoxelReadout(lambda crop: 9 * crop[..., 3:].mT, 3)
    labeller = Labeller(readout, 0.125, 1000, FieldSet(['a', 'b', 'c']), votes)
    results = labeller.label([Cloud(xyz, dict(zip('abc', np.eye(3)[truth].T)), None)])[:]
    assert (results['label'] == truth).all() and (results['confidence'] > 0.99).all()


def test_crops_keep_their_size_and_overlap_a_little():
    sizes = []

    def network(crop):
        sizes.append(crop.shape[1])
        return torch.zeros(1, 2, crop.shape[1])

    xyz = np.random.default_rng(0).random((200_000, 3)) * [300, 100, 1]
    Labeller(VoxelReadout(network, 2), 0.1, 8000, FieldSet()).label([Cloud(xyz, {}, None)])
    assert set(sizes) == {8000}
    assert sum(sizes) / len(xyz) == pytest.approx(1.35, abs=0.1)


@pytest.mark.parametrize(
    ('side', 'crops', 'size'), [(90, 1, 8100), (110, 2, 9175), (300, 14, 9639)]
)
def test_a_local_network_gets_crops_no_larger_than_its_margin_needs(side, crops, size):
    sizes = []

    def network(crop):
        sizes.append(crop.shape[1])
        return torch.zeros(1, 2, crop.shape[1])

    xyz = np.indices((side, side, 1)).reshape(3, -1).T + 0.5
    labeller = Labeller(VoxelReadout(network, 2), 1.0, 10_000, FieldSet(), margin=9)
    assert labeller.label([Cloud(xyz, {}, None)])[:]['confidence'] == pytest.approx(0.5)
    assert sizes == [size] * crops


def roof_tile():
    """On a slope, a 60 m tile within a roof of 90 m, and the 40 m around it."""
    plan = np.indices((140, 140)).reshape(2, -1).T + 0.5
    from_centre = np.abs(plan - 70).max(axis=1)
    xyz = np.c_[plan, 0.2 * plan[:, 0] + 12 * (from_centre < 45)] + (627_000, 4_841_000, 0)
    whole = Cloud(xyz, {'roof': from_centre < 45}, None)
    around = Surroundings(whole.rows(from_centre > 30), ROOF.observer().statistics())
    return whole.rows(from_centre < 30), Context([around], np.empty((0, 3)))


def test_a_small_tile_s_crop_reaches_far_into_its_neighbours():
    sizes = []

    def network(crop):
        sizes.append(crop.shape[1])
        return torch.zeros(1, 2, crop.shape[1])

    tile, context = roof_tile()
    Labeller(VoxelReadout(network, 2), 1.0, 15_000, ROOF, margin=9).label([tile], context)
    assert sizes == [15_000]


def test_heights_count_the_ground_that_the_model_finds_around_a_tile():
    def network(crop):
        """Its certainty varies with the crop, so that a change in the crops would show."""
        roof = (crop[..., 3] - 0.5) * (5 + crop[..., 0] / 99)
        return torch.stack([-roof, roof], 1)

    def answered(**options):
        tile, context = roof_tile()
        controls = Controls(Request(**options), {2: 'ground', 6: 'building'})
        return answer([tile], labeller, controls, None, context)

    labeller = Labeller(VoxelReadout(network, 2), 1.0, 2000, ROOF)
    answers = answered(height_above_ground=True)
    np.testing.assert_allclose(answers.heights[:], 12, atol=1e-3)
    assert answers.rows[:].tobytes() == answered().rows[:].tobytes()


def test_the_number_of_threads_changes_no_bit():
    cloud, model = corridor(0, (130, 130), 6, 1, 'village'), cfsa_seg.load(device='cpu')
    assert len(cloud.xyz) > 2 * model.spec.crop_points
    results = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        parts = (cloud, cloud.rows(cloud.xyz[:, 0] < np.quantile(cloud.xyz[:, 0], 0.3)))
        answers = (model.predict(p.xyz, fields=p.fields, probabilities=True) for p in parts)
        results.append([probabilities.tobytes() for _, probabilities in answers])
    assert results[0] == results[1]


def head_that_reads_its_field():
    """Class 1 where a point's own field is over 0.5, and class 0 elsewhere."""
    head = PointHead(2, num_fields=1, hidden=1, in_channels=(8, 8))
    head.embed = lambda crop: (crop[..., 3:] - 0.5) * torch.tensor([0, 0, 1])
    head.detail.weight.data = torch.tensor([[0.0, 0, 0, 1]])
    head.out.weight.data = torch.tensor([[0.0], [99]])
    return SimpleNamespace(decode_head=head, extract_feat=lambda crop: crop)


def test_points_of_one_voxel_get_their_own_classes_and_bands():
    plan = np.random.default_rng(0).random((20_000, 2)) * 20
    heights = np.resize([0, 0, 0, 0, 0, 0.2, 0.8, 1.2, 1.8, 9], len(plan))
    xyz = np.c_[plan, 0.1 + heights]
    readout = readout_of(head_that_reads_its_field(), HeightBands([2, 5], [0.5, 1.5]))
    labeller = Labeller(readout, 0.5, 2000, FieldSet(['green_leaf']))
    results = labeller.label([Cloud(xyz, {'green_leaf': heights > 0}, None)], probabilities=True)[:]
    expected = np.array([2, 3, 4, 5])[np.digitize(heights, [0.01, 0.5, 1.5])]
    assert (np.array([2, 5, 3, 4])[results['label']] == expected).all()
    np.testing.assert_allclose(results['probabilities'].sum(1), 1, rtol=1e-5)


def test_strays_are_noise_without_the_network():
    sizes = []

    def network(crop):
        sizes.append(crop.shape[1])
        return torch.tensor([9.0, 0, 0])[None, :, None].expand(1, 3, crop.shape[1])

    ground = np.random.default_rng(0).random((3000, 3)) * [30, 30, 0]
    xyz = np.vstack([[[9, 9, -400], [9, 9, 400], [5000, 0, 0]], ground])
    fields = FieldSet(derived=['height_720'])
    labeller = Labeller(VoxelReadout(network, 3), 0.5, 9000, fields, noise_classes=(1, 2))
    assert labeller.label([Cloud(xyz, {}, None)])[:]['label'].tolist() == [1, 2, 2] + [0] * 3000
    assert len(sizes) == 1
