import subprocess
import sys

import pytest
import torch

from cfsa_seg import ops
from cfsa_seg.nn import HFF, Encoder, Network
from cfsa_seg.nn.network import PARTS
from cfsa_seg.nn.pyramid import build_pyramid

SMALL = {'widths': (8, 20, 32), 'ratios': (4, 4, 2), 'num_neighbours': 9}
POOLINGS = sorted(PARTS.keys() - {'LCE', 'SAFEE'})


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_the_default_model_has_the_papers_size():
    assert sum(p.numel() for p in Network(13, neck={}).parameters()) == pytest.approx(
        4.9e6, rel=0.1
    )


@pytest.mark.parametrize('encoding', ['LCE', 'SAFEE'])
@pytest.mark.parametrize('pooling', POOLINGS)
def test_any_two_parts_give_the_plain_paths_outputs_and_gradients(encoding, pooling):
    model = Network(
        5, {**SMALL, 'encoding': {'type': encoding}, 'pooling': {'type': pooling}}, {}
    ).double()
    points = torch.rand(2, 400, 6, dtype=torch.float64)

    def results():
        torch.manual_seed(1)
        logits = model(points)
        return [logits, *torch.autograd.grad(logits.square().mean(), list(model.parameters()))]

    fast = results()
    with ops.plain_pytorch():
        torch.testing.assert_close(fast, results())


@pytest.mark.parametrize('count', [1, 2, 15, 16, 513])
@pytest.mark.parametrize('training', [True, False])
def test_any_number_of_points(count, training):
    logits = Network(4, neck={}).train(training)(torch.rand(1, count, 6))
    assert logits.shape == (1, 4, count) and logits.isfinite().all()


def test_evaluation_repeats_and_ignores_the_rest_of_the_batch_and_the_origin():
    model, points = (
        Network(4, SMALL, {}).double().eval(),
        torch.rand(2, 900, 6, dtype=torch.float64),
    )
    logits = model(points)
    assert logits.equal(model(points))
    torch.testing.assert_close(model(points[1:]), logits[1:])
    torch.testing.assert_close(model(points + torch.tensor([6e5, 5e6, 1e3, 0, 0, 0])), logits)


def test_sorted_input_is_sampled_evenly_and_parents_are_the_nearest():
    xyz = torch.rand(2, 8000, 3)
    xyz[..., 0] = xyz[..., 0].sort().values
    pyramid = build_pyramid(xyz, (4, 4), 8, 0, True)
    assert pyramid.xyz[2][..., 0].mean() == pytest.approx(0.5, abs=0.04)
    parents = pyramid.xyz[1].flatten(0, 1)[pyramid.parents[0][:, 0]].view_as(xyz)
    torch.testing.assert_close(
        (xyz - parents).norm(dim=-1), ops.knn(pyramid.xyz[1], xyz, 1)[1][..., 0]
    )


def test_sparse_bias_keeps_more_of_a_wire():
    xyz = torch.rand(1, 8000, 3) * torch.tensor([20, 20, 0])
    xyz[0, :60, 1:] = 10
    uniform, biased = (
        build_pyramid(xyz, (4,), 16, bias, True).xyz[1][..., 2].count_nonzero() for bias in (0, 1)
    )
    assert biased > 2 * uniform


@pytest.mark.parametrize('levels', [(0, 1), (1, 3), (0, 1, 2)])
def test_hff_at_any_level(levels):
    encoder = Encoder(**SMALL)
    neck = HFF(encoder.out_channels, levels, max_channels=None)
    widths = [features.shape[1] for features in neck(encoder(torch.rand(2, 300, 6)))['sa_features']]
    assert widths == [c * (1 + (i == levels[-1])) for i, c in enumerate(encoder.out_channels)]


def test_half_precision_with_raw_intensity_and_large_offsets():
    model = Network(4, {**SMALL, 'in_channels': 4}, {})
    with torch.autocast('cpu', torch.bfloat16):
        logits = model(torch.rand(2, 600, 4) * torch.tensor([300, 300, 30, 65535]))
    logits.float().square().mean().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_it_imports_without_openmmlab():
    code = "import sys, cfsa_seg.inference.model; assert not {'mmengine', 'mmcv'} & {*sys.modules}"
    subprocess.run([sys.executable, '-c', code], check=True)
