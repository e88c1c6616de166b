import subprocess
import sys

import pytest
import torch

from cfsa_seg import ops
from cfsa_seg.nn import HFF, SAFSP, CFSABackbone, GridSampling, Network, RandomSampling
from cfsa_seg.nn.edge_max import EdgeStep
from cfsa_seg.nn.pyramid import Neighbourhood, build_pyramid
from cfsa_seg.nn.residual import ResidualBlock

SMALL = {'widths': (8, 20, 32), 'ratios': (4, 4, 2), 'num_neighbours': 9}
POOLINGS = ['AttentivePooling', 'CFSA', 'CSA', 'DCSA', 'SAFSP', 'SSA']
GRID = {'sampling': {'type': 'GridSampling'}}
FEE_FSP = {'encoding': {'type': 'SAFEE'}, 'pooling': {'type': 'SAFSP'}}
VARIANTS = [
    *(
        {'encoding': {'type': e}, 'pooling': {'type': p}}
        for e in ('LCE', 'SAFEE')
        for p in POOLINGS
    ),
    GRID,
    {**GRID, 'block': {'type': 'EdgeMaxBlock'}},
    {**GRID, 'block': {'type': 'EdgeMaxBlock', 'pooled': True}},
    {'block': {'type': 'EdgeMaxBlock'}, 'encoding': {'type': 'SAFEE'}},
]


def network(num_classes, num_fields=3, **backbone):
    parts = {'type': 'CFSABackbone', **backbone}, {'type': 'HFF'}, {'type': 'CFSAHead'}
    return Network(*parts, num_fields=num_fields, num_classes=num_classes)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_the_default_model_has_the_papers_size():
    assert sum(p.numel() for p in network(13).parameters()) == pytest.approx(4.9e6, rel=0.1)


@pytest.mark.parametrize('parts', VARIANTS, ids=str)
def test_any_parts_give_the_plain_paths_outputs_and_gradients(parts):
    model = network(5, **SMALL, **parts).double()
    points = torch.rand(2, 400, 6, dtype=torch.float64)

    def results():
        torch.manual_seed(1)
        logits = model(points)
        return [logits, *torch.autograd.grad(logits.square().mean(), list(model.parameters()))]

    fast = results()
    with ops.plain_pytorch():
        torch.testing.assert_close(fast, results())


def test_sa_fee_and_sa_fsp_save_no_channel_of_a_neighbour():
    def saved_bytes(k):
        sizes = {}

        def pack(tensor):
            sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        block = ResidualBlock(8, 64, **FEE_FSP)
        with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
            block(torch.rand(n, 8), Neighbourhood(torch.rand(n, 3), torch.randint(n, (n, k))))
        return sum(sizes.values())

    n, raw_features, index = 100, 7 * 4, 8
    assert saved_bytes(9) - saved_bytes(8) == n * (raw_features + index)


def test_another_pooling_gets_a_tensor_from_sa_fee():
    class Own(SAFSP):
        def forward(self, geometry, features, neighbours):
            return self.mlp(geometry.sum(1))

    block = ResidualBlock(8, 8, **FEE_FSP)
    block.poolings[1] = Own(4, 8)
    level = Neighbourhood(torch.rand(9, 3), torch.randint(9, (9, 3)))
    assert block(torch.rand(9, 8), level).shape == (9, 16)


@pytest.mark.parametrize('count', [1, 2, 15, 16, 513])
@pytest.mark.parametrize('training', [True, False])
@pytest.mark.parametrize('parts', [{}, GRID, FEE_FSP], ids=str)
def test_any_number_of_points(count, training, parts):
    logits = network(4, **parts).train(training)(torch.rand(1, count, 6))
    assert logits.shape == (1, 4, count) and logits.isfinite().all()


@pytest.mark.parametrize('parts', [{}, GRID], ids=str)
def test_evaluation_repeats_and_ignores_the_rest_of_the_batch_and_the_origin(parts):
    model, points = (
        network(4, **SMALL, **parts).double().eval(),
        torch.rand(2, 900, 6, dtype=torch.float64),
    )
    logits = model(points)
    assert logits.equal(model(points))
    torch.testing.assert_close(model(points[1:]), logits[1:])
    torch.testing.assert_close(model(points + torch.tensor([6e5, 5e6, 1e3, 0, 0, 0])), logits)


def test_sorted_input_is_sampled_evenly_and_parents_are_the_nearest():
    xyz = torch.rand(2, 8000, 3)
    xyz[..., 0] = xyz[..., 0].sort().values
    pyramid = build_pyramid(xyz, (4, 4), 8, RandomSampling(), True)
    assert pyramid.xyz[2][..., 0].mean() == pytest.approx(0.5, abs=0.04)
    parents = pyramid.xyz[1].flatten(0, 1)[pyramid.parents[0][:, 0]].view_as(xyz)
    torch.testing.assert_close(
        (xyz - parents).norm(dim=-1), ops.knn(pyramid.xyz[1], xyz, 1)[1][..., 0]
    )


def test_sparse_bias_keeps_more_of_a_wire():
    xyz = torch.rand(1, 8000, 3) * torch.tensor([20, 20, 0])
    xyz[0, :60, 1:] = 10
    uniform, biased = (
        build_pyramid(xyz, (4,), 16, RandomSampling(bias), True).xyz[1][..., 2].count_nonzero()
        for bias in (0, 1)
    )
    assert biased > 2 * uniform


def test_grid_cells_are_compact_and_keep_the_point_nearest_their_mean():
    xyz = torch.rand(2, 4096, 3, dtype=torch.float64) * torch.tensor([1, 1, 0])
    pyramid = build_pyramid(xyz, (16,), 4, GridSampling(), False)
    points, cells, kept = xyz.flatten(0, 1), pyramid.parents[0][:, 0], pyramid.kept[0]
    assert cells[kept].tolist() == list(range(512)) and cells[:4096].max() == 255
    for cell, row in enumerate(kept):
        members = points[cells == cell]
        assert (members.amax(0) - members.amin(0)).max() <= 1 / 16  # 256 cells in a square.
        distances = (members - members.mean(0)).norm(dim=1)
        assert (points[row] - members.mean(0)).norm() <= distances.min() * (1 + 1e-6)


def test_a_grid_pyramid_keeps_lone_points_through_every_level():
    xyz = torch.rand(1, 8000, 3) * torch.tensor([20, 20, 0])
    xyz[0, :4] = torch.tensor([[x, 10, 10] for x in (1.0, 7, 13, 19)])
    assert build_pyramid(xyz, (4, 4, 4), 4, GridSampling(), False).xyz[3][..., 2].sum() == 40


def test_an_edge_step_is_its_formula():
    step, rows, lists = EdgeStep(6).eval(), torch.randn(50, 6), torch.randint(50, (50, 5))
    edges = step.project(rows[lists] - rows[:, None]).amax(1)
    first = rows + step.norm(edges)
    torch.testing.assert_close(step(rows, lists), first + step.mlps(first))


@pytest.mark.parametrize('levels', [(0, 1), (1, 3), (0, 1, 2)])
def test_hff_at_any_level(levels):
    encoder = CFSABackbone(**SMALL)
    neck = HFF(encoder.out_channels, levels, max_channels=None)
    widths = [features.shape[1] for features in neck(encoder(torch.rand(2, 300, 6)))['sa_features']]
    assert widths == [c * (1 + (i == levels[-1])) for i, c in enumerate(encoder.out_channels)]


@pytest.mark.parametrize('parts', [{}, FEE_FSP], ids=str)
def test_half_precision_with_raw_intensity_and_large_offsets(parts):
    model = network(4, 1, **SMALL, **parts)
    with torch.autocast('cpu', torch.bfloat16):
        logits = model(torch.rand(2, 600, 4) * torch.tensor([300, 300, 30, 65535]))
    logits.float().square().mean().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_it_imports_without_openmmlab():
    code = "import sys, cfsa_seg.inference.model; assert not {'mmengine', 'mmcv'} & {*sys.modules}"
    subprocess.run([sys.executable, '-c', code], check=True)
