"""Each Triton kernel against its operator's PyTorch definition."""

import pytest
import torch
from torch.testing import assert_close

from cfsa_seg import ops

OPERATORS = {
    'neighbour_offsets': ('xyz', 'own_lists'),
    'offset_products': ('xyz', 'offsets'),
    'encoded_moments': ('xyz', 'offsets', 'weight', 'direction'),
    'gathered_moments': ('rows', 'lists', 'direction'),
    'neighbour_sum': ('rows', 'lists'),
    'neighbour_max': ('rows', 'lists'),
    'softmax_pool': ('rows', 'scores', 'lists'),
    'gate': ('rows', 'scores', 'residual'),
}


def arguments(name, device, count=9, k=3, width=5, dtype=torch.float32):
    def values(*shape):
        return torch.randn(shape, dtype=dtype, device=device)

    pool = count + 4
    made = {
        'xyz': values(count, 3),
        'offsets': values(count, k, 4),
        'own_lists': torch.randint(max(count, 1), (count, k), device=device),
        'lists': torch.randint(pool, (count, k), device=device),
        'weight': values(8, width).requires_grad_(),
        'direction': values(width).requires_grad_(),
        'rows': values(width, pool).T.requires_grad_(),
        'scores': values(pool, width).requires_grad_(),
        'residual': values(pool, width).requires_grad_(),
    }
    return [made[role] for role in OPERATORS[name]]


def values_and_gradients(name, inputs):
    outs = getattr(ops, name)(*inputs)
    outs = outs if isinstance(outs, tuple) else (outs,)
    learned = [tensor for tensor in inputs if tensor.requires_grad]
    if not learned:
        return outs
    generator = torch.Generator().manual_seed(1)
    # Transposed, since autograd may hand a kernel any strides.
    grads = [torch.randn(out.shape[::-1], generator=generator).to(out).T for out in outs]
    return *outs, *torch.autograd.grad(outs, learned, grads)


def assert_equals_definition(name, inputs, tolerance):
    results = values_and_gradients(name, inputs)
    with ops.plain_pytorch():
        expected = values_and_gradients(name, inputs)
    for result, wanted in zip(results, expected, strict=True):
        assert_close(result, wanted, rtol=0, atol=tolerance * max(wanted.abs().max().item(), 1))


@pytest.mark.parametrize('name', OPERATORS)
@pytest.mark.parametrize(
    ('count', 'k', 'width', 'dtype'),
    [
        (70, 16, 16, torch.float32),
        (260, 3, 5, torch.float64),
        (1, 1, 1, torch.float32),
        (2, 2, 1100, torch.float64),
    ],
)
def test_values_and_gradients(launches, device, name, count, k, width, dtype):
    inputs = arguments(name, device, count, k, width, dtype)
    assert_equals_definition(name, inputs, 2e-5 if dtype == torch.float32 else 1e-12)
    assert len(launches) == 1 + any(tensor.requires_grad for tensor in inputs)


@pytest.mark.parametrize('name', ['softmax_pool', 'gate'])
def test_softmax_survives_large_scores(launches, device, name):
    inputs = arguments(name, device)
    inputs[1] = (inputs[1].detach() * 300 - 1e4).requires_grad_()
    assert_equals_definition(name, inputs, 2e-5)


def test_products_are_summed_in_float64(launches, device):
    xyz, offsets = arguments('offset_products', device)
    assert_equals_definition('offset_products', [xyz + 1e4, offsets], 1e-13)


def test_maximum_passes_nan_on(launches, device):
    rows = torch.tensor([[-3.0, 1], [torch.nan, -2], [-1, -torch.inf]], device=device)
    lists = torch.tensor([[0, 1, 2], [2, 0, 2]], device=device)
    expected = torch.tensor([[torch.nan, 1], [-1, 1]])
    assert_close(ops.neighbour_max(rows, lists).cpu(), expected, equal_nan=True)


def test_half_precision_is_summed_in_float32(launches, device):
    rows = torch.full((1, 2), 60_000, dtype=torch.float16, device=device)
    lists = torch.zeros(1, 2, dtype=torch.int64, device=device)
    assert ops.neighbour_sum(rows, lists).tolist() == [[120_000, 120_000]]


def test_no_lists_give_no_gradient(launches, device):
    sums, _, *grads = values_and_gradients(
        'gathered_moments', arguments('gathered_moments', device, count=0)
    )
    assert sums.shape == (0, 5)
    assert not any(grad.any() for grad in grads)


def test_addresses_pass_two_to_the_31(launches, device):
    if device.type != 'cuda' or torch.cuda.mem_get_info()[0] < 10 << 30:
        pytest.skip('needs 10 GiB of GPU memory')
    rows = torch.empty(2**21 + 1, 1024, device=device)
    rows[-1] = 7
    lists = torch.full((1, 2), 2**21, device=device)
    assert ops.neighbour_sum(rows, lists).unique().tolist() == [14]
