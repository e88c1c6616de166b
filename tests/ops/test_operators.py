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
    return {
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
        'linear': (learnt(8 * n, c), learnt(4 * k, c), learnt(4 * k), True),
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


def test_softmaxes_survive_huge_scores():
    rows, lists = torch.ones(6, 9), torch.arange(6).view(2, 3)
    scores = torch.randn(6, 9) * 1e6
    torch.testing.assert_close(ops.softmax_pool(rows, scores, lists), rows[:2])
    torch.testing.assert_close(ops.gate(rows, scores, 0 * rows), scores.softmax(1))


def test_batch_norm_does_not_cancel_far_from_zero():
    rows = torch.randn(50_000, 3) + 1e4
    _, _, variance = ops.batch_norm_act(rows, torch.ones(3), torch.zeros(3), 1e-5, 1.0)
    torch.testing.assert_close(variance, rows.double().var(0, correction=0).float())


def test_the_maximum_passes_nan_on():
    rows = torch.tensor([[1.0], [torch.nan], [2.0]])
    assert ops.neighbour_max(rows, torch.tensor([[0, 1, 2]])).isnan().all()
