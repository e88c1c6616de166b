"""The whole network on the GPU's paths."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from cfsa_seg import ops
from cfsa_seg.nn import Network
from cfsa_seg.ops import dispatch

PARTS = {
    'cfsa': {},
    'fee_fsp': {'encoding': {'type': 'SAFEE'}, 'pooling': {'type': 'SAFSP'}},
    'recipe': {'sampling': {'type': 'GridSampling'}, 'block': {'type': 'EdgeMaxBlock'}},
    'randla': {'pooling': {'type': 'AttentivePooling'}},
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')


def make_network(parts, training, **backbone):
    """A network without chance: it samples as in evaluation, and drops nothing out."""
    backbone = {'widths': (16, 32, 64), 'ratios': (4, 4, 2), **PARTS[parts], **backbone}
    neck = {'type': 'HFF'} if parts == 'cfsa' else None
    head = {'type': 'CFSAHead', 'dropout': 0}
    network = Network(
        {'type': 'CFSABackbone', **backbone}, neck, head, num_fields=3, num_classes=5
    ).train(training)
    network.backbone.training = False
    return network


def logits_and_gradient(network, points):
    network = copy.deepcopy(network).to(points)
    logits = network(points)
    labels = torch.arange(points.shape[1], device=points.device).expand(len(points), -1) % 5
    (256 * F.cross_entropy(logits, labels)).backward()  # Scaled, or float16 would underflow.
    grads = [p.grad.flatten() for p in network.parameters() if p.grad is not None]
    return logits.detach(), torch.cat(grads)


@pytest.fixture(params=['definitions', 'triton'])
def either_path(request, monkeypatch):
    monkeypatch.setenv('CFSA_SEG_TRITON', '0')
    if request.param == 'triton':
        request.getfixturevalue('launches')


def test_triton_trains_as_the_definitions_do(launches, device, monkeypatch):
    network = make_network('cfsa', True, widths=(4, 6), ratios=(2, 2), num_neighbours=3)
    points = torch.rand(2, 20, 6, dtype=torch.float64, device=device)
    results = logits_and_gradient(network, points)
    assert {'select_neighbours', 'encoded_backward', 'max_backward'} < set(launches)
    # The search that a GPU uses without Triton, on any device.
    monkeypatch.setattr(dispatch, '_HOST_DEVICE', None)
    with ops.plain_pytorch():
        assert_close(results, logits_and_gradient(network, points))


def test_the_pyramid_reads_no_value_on_the_host(launches, monkeypatch):
    # Meta tensors hold no values, so whatever would wait for one raises.
    monkeypatch.setattr(dispatch, '_TRITON_DEVICE', 'meta')
    monkeypatch.setattr(dispatch, 'triton_runs_on', lambda device: True)
    monkeypatch.setattr('triton.JITFunction.run', lambda *arguments, **options: None)
    encoder = make_network('cfsa', True, sparse_bias=1.0).backbone.to('meta')
    levels = encoder(torch.empty(2, 4000, 6, device='meta'))
    assert [len(parents) for parents in levels.parents] == [8000, 2000, 500]


@needs_gpu
@pytest.mark.parametrize('training', [False, True])
def test_triton_never_waits_for_the_gpu(launches, training):
    network = make_network('cfsa', training).train(training).cuda()
    points = torch.rand(2, 4000, 6, device='cuda')
    network(points).sum().backward()  # Compiling and loading kernels may wait.
    torch.cuda.set_sync_debug_mode('error')
    try:
        network(points).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode('default')


@needs_gpu
@pytest.mark.parametrize('training', [False, True])
@pytest.mark.parametrize('parts', PARTS)
def test_cuda_agrees_with_the_cpu(either_path, parts, training):
    network, points = make_network(parts, training), torch.rand(2, 2000, 6, dtype=torch.float64)
    results = logits_and_gradient(network, points.cuda())
    assert_close(results, logits_and_gradient(network, points), check_device=False)


@needs_gpu
@pytest.mark.parametrize('dtype', [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize('parts', PARTS)
def test_lower_precision_stays_close_to_the_cpu(either_path, parts, dtype):
    if dtype == torch.bfloat16 and not torch.cuda.is_bf16_supported():
        pytest.skip('needs bfloat16')
    network, points = make_network(parts, False), torch.rand(2, 2000, 6)
    with torch.autocast('cuda', dtype, enabled=dtype != torch.float32):
        results = logits_and_gradient(network, points.cuda())
    tolerances = (1e-3, 1e-2) if dtype == torch.float32 else (0.02, 0.3)
    on_cpu = logits_and_gradient(network, points)
    for result, expected, tolerance in zip(results, on_cpu, tolerances):
        assert (result.cpu().float() - expected).norm() < tolerance * expected.norm()


@needs_gpu
@pytest.mark.parametrize('parts', PARTS)
def test_deterministic_mode_repeats_every_bit(deterministic, parts):
    network, points = make_network(parts, True, sparse_bias=1.0), torch.rand(2, 6000, 6).cuda()
    network.train()
    runs = []
    for _ in range(2):
        torch.manual_seed(1)
        runs.append(logits_and_gradient(network, points))
    assert runs[0][1].any()
    assert_close(*runs, rtol=0, atol=0)


class RefuseAsCuda(TorchDispatchMode):
    """Fail on the calls that torch's manual says raise on CUDA in deterministic mode."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name, max_mode = function.overloadpacket.__name__, 2
        assert not (name == '_embedding_bag' and args[4:5] == (max_mode,))
        assert not (name == 'cumsum' and args[0].is_floating_point())
        assert name not in ('median', 'histc', 'put_')
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize('parts', PARTS)
def test_deterministic_mode_calls_nothing_that_cuda_refuses(deterministic, parts):
    network = make_network(parts, True, widths=(4, 6), ratios=(2, 2), num_neighbours=3)
    points = torch.rand(2, 20, 6, dtype=torch.float64)
    with ops.plain_pytorch():
        with RefuseAsCuda():
            results = logits_and_gradient(network, points)
        torch.use_deterministic_algorithms(False)
        assert_close(results, logits_and_gradient(network, points))
