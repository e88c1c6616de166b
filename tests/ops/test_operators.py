"""Each kernel against its operator's PyTorch definition, values and gradients."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cfsa_seg import ops


def cases(n, k, c, dtype):
    def learnt(*shape):
        return torch.randn(*shape, dtype=dtype, requires_grad=True)

    xyz, lists, fewer = (
        torch.randn(n, 3, dtype=dtype),
        torch.randint(n, (n, k)),
        torch.randint(n, (n // 3 + 1, k)),
    )
    offsets = ops.neighbour_offsets(xyz, lists)
    raw, gains = torch.randn(5, n, k, dtype=dtype), 1 + learnt(5, n).sigmoid()
    layers = [learnt(c, depth) / depth**0.5 for depth in (6, c + 1, c + 1, c + 6, c)]
    return {
        'attention': (learnt(2, n // 9 + 1, c), learnt(2, n, c), learnt(2, n, k), c**-0.5),
        'enhance': (raw, *layers),
        'gained_products': (raw, gains),
        'encoded_softmax_pool': (raw, gains, learnt(6, c), learnt(c, c) / c**0.5),
        'neighbour_offsets': (xyz, lists),
        'offset_products': (xyz, offsets),
        'encoded_moments': (xyz, offsets, learnt(8, c), learnt(c)),
        'gathered_moments': (learnt(n, c), fewer, learnt(c)),
        'neighbour_sum': (learnt(n, c), fewer),
        'neighbour_max': (learnt(n, c), fewer),
        'softmax_pool': (learnt(n, c), learnt(n, c), fewer),
        'gate': (learnt(n, c), learnt(n, c), learnt(n, c)),
        'batch_norm_act': (learnt(n + 5, c), learnt(c), learnt(c), 1e-5, 0.2),
        'smallest': (torch.randint(9, (2, n)).to(dtype), n // 2 + 1),
        'first_kept': (lists, torch.randperm(n)[: n // 4 + 1]),
        'linear': (learnt(8 * n, c), learnt(4 * k, c), learnt(4 * k), True, learnt(8 * n, 4 * k)),
        'add_edges': (*torch.randn(2, n, c, dtype=dtype), lists, *torch.randn(2, c, dtype=dtype)),
    }


def results(name, arguments):
    outputs = getattr(ops, name)(*arguments)
    outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
    inputs = [a for a in arguments if getattr(a, 'requires_grad', False)]
    if not inputs:
        return outputs
    loss = sum((out * torch.arange(out.numel()).view(out.shape).sin()).sum() for out in outputs)
    return [*outputs, *torch.autograd.grad(loss, inputs)]


@pytest.mark.parametrize('name', cases(1, 1, 1, torch.float32))
@settings(max_examples=12)
@given(
    n=st.sampled_from([1, 7, 300, 3000]),
    k=st.sampled_from([1, 5, 16, 19]),
    c=st.sampled_from([1, 8, 16, 37, 64]),
)
def test_kernel_equals_definition(name, n, k, c):
    torch.manual_seed(n + k + c)
    arguments = cases(n, k, c, torch.float32)[name]
    fast = results(name, arguments)
    with ops.plain_pytorch():
        plain = results(name, arguments)
    for ours, defined in zip(fast, plain, strict=True):
        assert (ours - defined).double().norm() <= 1e-3 * defined.double().norm() + 1e-4


@given(
    n=st.sampled_from([0, 1, 6, 7, 3001]),
    shape=st.sampled_from([(1, 1), (10, 20), (32, 11), (80, 80), (300, 300)]),
    has=st.tuples(st.booleans(), st.booleans()),
    plus=st.sampled_from([None, 'whole', 'some columns', 'transposed']),
)
@torch.no_grad()
def test_linear_in_prediction_equals_definition(n, shape, has, plus):
    torch.manual_seed(n)
    (width, depth), (has_bias, act) = shape, has
    added = {
        'whole': torch.randn(n, width),
        'some columns': torch.randn(n, width + 5)[:, 2:-3],
        'transposed': torch.randn(width, n).T,
    }
    bias = torch.randn(width) if has_bias else None
    arguments = torch.randn(n, depth), torch.randn(shape), bias, act, added.get(plus)
    with ops.plain_pytorch():
        defined = ops.linear(*arguments)
    torch.testing.assert_close(ops.linear(*arguments), defined, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize('capability', ['AVX2', 'AVX512'])
@pytest.mark.parametrize('width', [9, 200])
@pytest.mark.parametrize('is_first_layer', [True, False])
def test_each_route_of_linear_in_training(capability, width, is_first_layer, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, 'get_cpu_capability', lambda: capability)
    rows = torch.randn(7001, 40, requires_grad=not is_first_layer)
    arguments = rows, torch.randn(width, 40).requires_grad_(), torch.randn(width).requires_grad_()
    fast = results('linear', arguments)
    with ops.plain_pytorch():
        torch.testing.assert_close(fast, results('linear', arguments), atol=2e-3, rtol=1e-4)


@torch.no_grad()
def test_linear_refuses_weights_of_another_width():
    with pytest.raises(ValueError, match='do not fit'):
        ops.linear(torch.ones(9, 3), torch.ones(5, 4))


@given(n=st.sampled_from([1, 7, 3000]), size=st.sampled_from([0, 3, 1000]))
def test_cells_are_exactly_those_of_the_definition(n, size):
    torch.manual_seed(n)
    xyz = (torch.rand(2, n, 3) * size).round() / 7 - 5  # With many ties.
    count = n // 4 + 1
    cells = torch.arange(n) % count

    def found():
        return ops.curve_keys(xyz), ops.nearest_to_means(xyz[0], cells, count)

    with ops.plain_pytorch():
        defined = found()
    torch.testing.assert_close(found(), defined, atol=0, rtol=0)


def test_softmaxes_survive_huge_scores():
    rows, lists = torch.ones(6, 9), torch.arange(6).view(2, 3)
    scores = torch.randn(6, 9) * 1e6
    torch.testing.assert_close(ops.softmax_pool(rows, scores, lists), rows[:2])
    torch.testing.assert_close(ops.gate(rows, scores, 0 * rows), scores.softmax(1))
    torch.testing.assert_close(ops.attention(scores[None], scores[None], rows[None], 1.0)[0], rows)
    ones = torch.ones(1, 2, 3)
    pooled = ops.encoded_softmax_pool(ones, ones[..., 0], rows[:2] / 2, 1e6 * torch.randn(9, 9))
    torch.testing.assert_close(pooled, rows[:2])


def test_batch_norm_does_not_cancel_far_from_zero():
    rows = torch.randn(50_000, 3) + 1e4
    _, _, variance = ops.batch_norm_act(rows, torch.ones(3), torch.zeros(3), 1e-5, 1.0)
    torch.testing.assert_close(variance, rows.double().var(0, correction=0).float())


def test_the_maximum_passes_nan_on():
    rows = torch.tensor([[1.0], [torch.nan], [2.0]])
    assert ops.neighbour_max(rows, torch.tensor([[0, 1, 2]])).isnan().all()
