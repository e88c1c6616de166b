"""Crops and votes, with a network whose right answer is known."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cfsa_seg.inference.labeller import Labeller
from cfsa_seg.scenes import Points, in_chunks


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
    labeller = Labeller(lambda crop: 9 * crop[..., 3:].mT, 3, 0.125, 1000, ['a', 'b', 'c'], votes)
    results = labeller.labels(in_chunks(Points(xyz, np.eye(3)[truth])), 'cloud')[:]
    assert (results['label'] == truth).all() and (results['confidence'] > 0.99).all()


def test_crops_keep_their_size_and_overlap_a_little():
    sizes = []

    def network(crop):
        sizes.append(crop.shape[1])
        return torch.zeros(1, 2, crop.shape[1])

    xyz = np.random.default_rng(0).random((200_000, 3)) * [300, 100, 1]
    Labeller(network, 2, 0.1, 8000, []).labels(in_chunks(Points(xyz, xyz[:, :0])), 'cloud')
    assert set(sizes) == {8000}
    assert sum(sizes) / len(xyz) == pytest.approx(1.35, abs=0.1)
