"""Tracers and FLOP counters see the whole network."""

import io

import pytest
import torch
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from cfsa_seg.nn import HFF, Levels, Network

BACKBONES = {
    'cfsa': {},
    'fee_fsp': {'encoding': {'type': 'SAFEE'}, 'pooling': {'type': 'SAFSP'}},
    'edge_max': {'sampling': {'type': 'GridSampling'}, 'block': {'type': 'EdgeMaxBlock'}},
}
pytestmark = [
    pytest.mark.filterwarnings('error::torch.jit.TracerWarning'),
    pytest.mark.filterwarnings('ignore:`torch.jit.*deprecated'),
]


def network(name='cfsa'):
    torch.manual_seed(0)
    backbone = {'type': 'CFSABackbone', 'widths': (8, 16), 'ratios': (4, 2), **BACKBONES[name]}
    head = {'type': 'PointHead' if name == 'edge_max' else 'CFSAHead'}
    model = Network(backbone, {'type': 'HFF'}, head, num_fields=1, num_classes=3)
    for norm in model.modules():  # With their initial statistics, the logits would hardly vary.
        if isinstance(norm, torch.nn.BatchNorm1d):
            norm.momentum = 1.0
    model(torch.rand(2, 300, 4))
    return model.eval()


def assert_same(actual, expected):
    assert_close(actual, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize('name', BACKBONES)
def test_a_saved_trace_searches_each_new_batch(name):
    model, file = network(name), io.BytesIO()
    torch.jit.save(torch.jit.trace(model, torch.rand(2, 200, 4)), file)
    traced = torch.jit.load(io.BytesIO(file.getvalue()))
    for points in (torch.rand(2, 200, 4), torch.rand(3, 77, 4), torch.rand(1, 1, 4)):
        assert_same(traced(points), model(points))


def test_given_indices_a_trace_needs_nothing_of_ours():
    model, points = network(), torch.rand(2, 200, 4)
    traced = torch.jit.trace(model, (points, model.backbone.find_indices(points)))
    assert 'cfsa_seg::' not in str(traced.inlined_graph)
    points = torch.rand(1, 333, 4)
    assert_same(traced(points, model.backbone.find_indices(points)), model(points))


def test_torch_export_takes_other_sizes():
    model, free = network(), torch.export.Dim.DYNAMIC
    program = torch.export.export(
        model, (torch.rand(2, 200, 4),), dynamic_shapes=[[free] * 2 + [None]]
    )
    points = torch.rand(3, 77, 4)
    assert_same(program.module()(points), model(points))


@torch.no_grad()
def test_given_indices_replace_the_search():
    model, (points, others) = network(), torch.rand(2, 2, 90, 4)
    assert model(points, model.backbone.find_indices(points)).equal(model(points))
    assert not model(points, model.backbone.find_indices(others)).allclose(model(points))


@pytest.mark.parametrize(
    ('name', 'spoil'),
    [
        ('neighbours_0', lambda rows: rows + 1),
        ('neighbours_1', lambda rows: rows[:, :3]),
        ('kept_0', lambda rows: rows - 90),
        ('kept_1', lambda rows: rows.int()),
        ('parents_1', lambda rows: rows + 1),
    ],
)
def test_indices_that_do_not_fit_are_refused(name, spoil):
    model, points = network(), torch.rand(1, 90, 4)
    indices = model.backbone.find_indices(points)
    with pytest.raises(ValueError, match=f'{name} must be'):
        model(points, {**indices, name: spoil(indices[name])})


def flops(run):
    with FlopCounterMode(display=False) as counter:
        run()
    return counter.get_total_flops()


@pytest.mark.parametrize('gradients', [False, True])
def test_the_flop_counter_sees_every_product_of_a_block(gradients):
    n, k, inputs, width = 5000, 16, 8, 32
    backbone = {'type': 'CFSABackbone', 'widths': [width], 'ratios': [4]}
    encoder = Network(backbone, None, {'type': 'CFSAHead'}, num_fields=1, num_classes=3).backbone
    half = width // 2
    encoding, moments = 3 * half + k * 4 * half, k * half + half
    pooling = encoding + moments + 4 * half * half  # The keys and values of both streams.
    mlps = 4 * inputs + inputs * half + 2 * half * (half + width) + (width + inputs) * 2 * width
    with torch.set_grad_enabled(gradients):
        assert flops(lambda: encoder.eval()(torch.rand(1, n, 4))) == 2 * n * (2 * pooling + mlps)


def test_the_flop_counter_sees_attention():
    fine, coarse, width, attention = 500, 100, 8, 16
    xyz = [torch.rand(1, count, 3) for count in (fine, coarse)]
    levels = Levels(xyz, [torch.rand(count, width) for count in (fine, coarse)], [], [])
    mlps = (2 * fine + coarse) * width * attention + coarse * (width + attention) * width
    neck = HFF([width, width], levels=[0, 1]).eval()
    assert flops(lambda: neck(levels)) == 2 * (mlps + 2 * fine * coarse * attention)


def test_a_counter_that_hooks_layers_is_warned():
    model = network()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(lambda *_: None)
    with pytest.warns(UserWarning, match='hooks on them never run'):
        model(torch.rand(1, 50, 4))
