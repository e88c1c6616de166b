import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from cfsa_seg.ops import knn
from cfsa_seg.ops.cpu import search


def vehicle_scan(random, n):
    reach, angle = 0.5 * 200 ** random.random(n), random.random(n) * 2 * np.pi
    return np.c_[reach * np.cos(angle), reach * np.sin(angle), random.normal(0, 0.02, n)]


CLOUDS = {
    'volume': lambda random, n: random.random((n, 3)),
    'vehicle': vehicle_scan,
    'lattice with duplicates': lambda random, n: random.integers(12, size=(n, 3)) * 0.1,
    'three piles': lambda random, n: random.random((3, 3))[random.integers(3, size=n)],
    'equal': lambda random, n: np.ones((n, 3)),
    'line': lambda random, n: random.random((n, 1)) * [1, 2, 0],
    'far clusters': lambda random, n: random.random((n, 3)) + 1e4 * random.integers(2, size=(n, 1)),
    'strays': lambda random, n: (
        random.random((n, 3)) * np.where(np.arange(n) < 3, 1e12, 1)[:, None]
    ),
}


def assert_exact(support, query, k):
    indices, distances = knn(support, query, k)
    found = min(k, len(support))
    expected = cKDTree(support.double()).query(query.double(), [*range(1, found + 1)])[0]
    np.testing.assert_allclose(distances[:, :found], expected, rtol=1e-5)
    np.testing.assert_allclose(
        (support[indices].double() - query[:, None]).norm(dim=-1), distances, rtol=1e-5
    )
    assert (indices[:, :found].sort().values.diff() > 0).all()


@pytest.mark.parametrize('kind', CLOUDS)
@given(
    seed=st.integers(0, 999),
    n=st.sampled_from([1, 2, 15, 16, 33, 700, 5000, 12_000]),
    k=st.sampled_from([1, 3, 16, 17, 70]),
    other=st.sampled_from([None, 'volume', 'vehicle']),
)
def test_it_is_exact(kind, seed, n, k, other):
    random = np.random.default_rng(seed)
    support = torch.tensor(CLOUDS[kind](random, n), dtype=torch.float32)
    query = support if other is None else torch.tensor(CLOUDS[other](random, 600)).float()
    assert_exact(support, query, k)


def test_float64_keeps_centimetres_at_survey_coordinates():
    xyz = torch.tensor(np.random.default_rng(0).random((6000, 3)) + [627285, 4841948, 0])
    assert_exact(xyz, xyz, 16)


def test_samples_of_a_batch_do_not_mix():
    xyz = torch.rand(3, 500, 3, generator=torch.Generator().manual_seed(0))
    indices, _ = knn(xyz, xyz[:, :50], 4)
    assert indices.equal(torch.stack([knn(one, one[:50], 4)[0] for one in xyz]))


def test_sparse_points_go_to_coarser_cells_of_the_rulebook(monkeypatch):
    grids, adjacent = [], search.adjacent_cells
    monkeypatch.setattr(search, 'adjacent_cells', lambda c, s: grids.append(s) or adjacent(c, s))
    xyz = torch.tensor(vehicle_scan(np.random.default_rng(0), 60_000)).float()
    xyz[0] = 150
    assert_exact(xyz, xyz, 16)
    assert len(grids) > 1 and np.prod(grids[1]) < np.prod(grids[0])


def test_no_queries():
    assert knn(torch.rand(5, 3), torch.rand(0, 3), 4)[0].shape == (0, 4)


@pytest.mark.parametrize(
    ('support', 'cause'),
    [
        (torch.tensor([[0, torch.nan, 0], [1, 1, 1]]), 'finite'),
        (torch.tensor([[0, torch.inf, 0]]), 'finite'),
        (torch.zeros(0, 3), 'at least one'),
        (torch.zeros(4, 2), r'\(N, 3\)'),
    ],
)
def test_bad_input(support, cause):
    with pytest.raises(ValueError, match=cause):
        knn(support, torch.zeros(1, 3), 2)


def ran_in_worker(_):
    xyz = torch.rand(9000, 3)
    return bool((knn(xyz, xyz, 4)[0][:, 0] == torch.arange(9000)).all())


def test_it_runs_in_a_forked_worker_and_leaves_the_thread_count():
    threads = torch.get_num_threads()
    assert ran_in_worker(None)
    loader = torch.utils.data.DataLoader(
        [0], num_workers=1, collate_fn=ran_in_worker, multiprocessing_context='fork', timeout=60
    )
    assert list(loader) == [True]
    assert torch.get_num_threads() == threads
