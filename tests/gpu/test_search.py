"""Both searches for a GPU against brute force."""

import random

import pytest
import torch
from torch.testing import assert_close

from cfsa_seg import ops
from cfsa_seg.nn import RandomSampling
from cfsa_seg.nn.pyramid import build_pyramid
from cfsa_seg.ops import adjacency, batch_search

EXACT = 'donot_use_mm_for_euclid_dist'
CLOUDS = {
    'uniform': lambda xyz: xyz,
    'uneven': lambda xyz: xyz * 1000 ** -torch.rand(len(xyz), 1),
    'duplicates': lambda xyz: xyz[torch.randint(len(xyz) // 8, (len(xyz),))],
    'one place': lambda xyz: torch.ones_like(xyz),
    'strays': lambda xyz: torch.cat([xyz[2:], (xyz[:2] - 0.5) * 1e7]),
    'far clusters': lambda xyz: xyz + 300 * torch.randint(2, (len(xyz), 1)),
    'lattice': lambda xyz: (xyz * 9).floor() * 0.1,
    'line far from the origin': lambda xyz: xyz * torch.tensor([100, 0, 0]) + 1e5,
}


def assert_exact(support, query, k, indices, distances):
    pairs = (query.double()[..., None, :] - support.double()[..., None, :, :]).norm(dim=-1)
    found = min(k, support.shape[-2])
    nearest = pairs.topk(found, largest=False).values[..., torch.arange(k).clamp(max=found - 1)]
    tolerance = {'rtol': 8 * torch.finfo(support.dtype).eps, 'atol': 0}
    assert distances.dtype == support.dtype
    assert_close(distances.double(), nearest, **tolerance)
    assert_close(pairs.gather(-1, indices), nearest, **tolerance)
    assert indices[..., :found].sort().values.diff().all()


@pytest.fixture
def scale(launches, device, monkeypatch):
    """A factor for the clouds' sizes. The slow interpreter gets several groups from small ones."""
    if device.type == 'cuda':
        return 25
    monkeypatch.setattr('cfsa_seg.ops.cuda.search._GROUP', 2)
    return 1


@pytest.mark.parametrize('cloud', CLOUDS)
def test_a_cloud_in_itself(launches, scale, device, cloud):
    xyz = CLOUDS[cloud](torch.rand(200 * scale, 3)).to(device)
    assert_exact(xyz, xyz, 16, *ops.knn(xyz, xyz, 16))
    assert launches == ['curve_keys', 'select_neighbours']


@pytest.mark.parametrize(
    ('count', 'k', 'dtype'),
    [(200, 1, torch.float32), (70, 16, torch.float64), (45, 37, torch.float32)],
)
def test_a_batch_of_queries_in_other_clouds(scale, device, count, k, dtype):
    support = torch.rand(2, count * scale, 3, dtype=dtype, device=device)
    query = torch.rand(2, 35 * scale, 3, dtype=dtype, device=device) * 2 - 0.5
    assert_exact(support, query, k, *ops.knn(support, query, k))


@pytest.mark.parametrize('count', [1, 5])
def test_fewer_points_than_k(launches, device, count):
    xyz = torch.rand(count, 3, device=device)
    assert_exact(xyz, xyz, 16, *ops.knn(xyz, xyz, 16))


@pytest.mark.filterwarnings('ignore::RuntimeWarning')
@pytest.mark.parametrize('bad', [torch.nan, torch.inf])
def test_a_bad_sample_stays_in_range_and_spoils_no_other(launches, device, bad):
    xyz = torch.rand(2, 20, 3, device=device)
    xyz[0, 3] = bad
    indices, distances = ops.knn(xyz, xyz, 3)
    assert 0 <= indices.min() <= indices.max() < 20
    assert_exact(xyz[1], xyz[1], 3, indices[1], distances[1])


def test_distant_buckets_are_not_opened(scale, device, monkeypatch):
    if device.type == 'cuda':
        pytest.skip('counts calls in the interpreter')
    from cfsa_seg.ops.cuda import select

    opened, admit = [], select._admit
    monkeypatch.setattr(select, '_admit', lambda *state: opened.append(1) or admit(*state))
    corners = torch.cartesian_prod(*[torch.tensor([0.0, 100])] * 3)
    xyz = (corners.repeat(32, 1) + torch.rand(256, 3))[torch.randperm(256)]
    ops.knn(xyz, xyz, 2)
    assert len(opened) == 8


def test_parents_are_the_nearest_kept_points(launches, device):
    xyz = torch.rand(2, 30, 3, device=device)
    pyramid = build_pyramid(xyz, [4], 2, RandomSampling(1.0), repeatable=False)
    nearest = (xyz[:, :, None] - pyramid.xyz[1][:, None]).norm(dim=-1).argmin(2)
    nearest[1] += 7
    assert_close(pyramid.parents[0], nearest.view(-1, 1))


@pytest.fixture(params=['cells', 'every pair'])
def either_way(request, as_on_a_gpu, monkeypatch):
    """The default search, with limits that cut even a small cloud's work into several parts."""
    monkeypatch.setattr(batch_search, '_MAX_PAIRS', 50_000)
    monkeypatch.setattr(batch_search, '_MIN_PAIRS', 5000)
    if request.param == 'cells':
        monkeypatch.setattr(batch_search, '_SMALL_CLOUD', 300)


@pytest.mark.parametrize('cloud', CLOUDS)
def test_the_default_search_of_a_batch_in_itself(either_way, device, cloud):
    xyz = torch.stack([CLOUDS[cloud](torch.rand(1100, 3)), torch.rand(1100, 3)]).to(device)
    assert_exact(xyz, xyz, 16, *ops.knn(xyz, xyz, 16))


@pytest.mark.parametrize(('count', 'k'), [(1, 1), (5, 5), (5, 16), (1100, 1), (2100, 70)])
def test_the_default_search_in_other_clouds(either_way, device, count, k):
    support = torch.rand(3, count, 3, dtype=torch.float64, device=device)
    query = torch.rand(3, 150, 3, dtype=torch.float64, device=device) * 2 - 0.5
    assert_exact(support, query, k, *ops.knn(support, query, k))


@pytest.mark.parametrize('seed', range(12))
def test_the_default_search_of_mixed_clouds(as_on_a_gpu, device, monkeypatch, seed):
    monkeypatch.setattr(batch_search, '_SMALL_CLOUD', 300)
    pick = random.Random(seed).choice
    size, k = pick([1e-9, 1, 1e9]), pick([1, 2, 16, 33])
    support, query = (
        torch.cat([pick([*CLOUDS.values()])(torch.rand(count, 3)) for _ in range(2)]).to(device)
        * size
        for count in (pick([151, 600]), 100)
    )
    assert_exact(support, query, k, *ops.knn(support, query, k))


@pytest.mark.parametrize('cloud', CLOUDS)
def test_the_default_search_compares_few_pairs(as_on_a_gpu, device, monkeypatch, request, cloud):
    if cloud == 'lattice':
        reason = 'with eleven points at each site, the adjacent cells hold 8% of the cloud'
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    totals, parts = [], batch_search._parts
    monkeypatch.setattr(batch_search, '_parts', lambda each: totals.append(each) or parts(each))
    xyz = CLOUDS[cloud](torch.rand(8000, 3)).to(device)
    distances = ops.knn(xyz, xyz, 16)[1]
    assert totals[0].mean() < len(xyz) / 20
    assert_close(distances[:100], torch.cdist(xyz[:100], xyz, compute_mode=EXACT).sort()[0][:, :16])


def test_one_rulebook_serves_a_whole_batch(as_on_a_gpu, device, monkeypatch):
    if not adjacency.spconv_runs_on(device.type):
        pytest.skip(f'needs spconv for {device.type}')
    shapes, rulebook = [], adjacency._from_rulebook
    monkeypatch.setattr(
        adjacency, '_from_rulebook', lambda c, s: shapes.append(s) or rulebook(c, s)
    )
    # Denser towards the middle, as a scan is: the finest cells of use would overflow the rulebook.
    xyz = (torch.randn(4, 5000, 3) * 100 ** -torch.rand(4, 5000, 1)).to(device)
    distances = ops.knn(xyz, xyz, 16)[1]
    assert [shape[0] for shape in shapes] == [4]
    with ops.plain_pytorch():
        assert_close(distances, ops.knn(xyz, xyz, 16)[1], rtol=0, atol=0)


@pytest.mark.parametrize('bad', [torch.nan, -torch.inf, 1e20])
def test_the_default_search_refuses_bad_coordinates(as_on_a_gpu, device, bad):
    good, spoilt = torch.rand(2, 2, 20, 3, device=device)
    spoilt[1, 3, 0] = bad
    for support, query in [(good, spoilt), (spoilt, good)]:
        with pytest.raises(ValueError, match='finite'):
            ops.knn(support, query, 3)
    with pytest.raises(ValueError, match='finite'):
        build_pyramid(spoilt, [4], 2, RandomSampling(), repeatable=False)
