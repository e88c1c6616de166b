"""The fast forms against the papers' equations as printed, in float64, gradients included."""

import copy

import pytest
import torch
import torch.nn.functional as F

from cfsa_seg import nn, ops
from cfsa_seg.nn.hff import Fusion
from cfsa_seg.nn.lce import dense

N, K, C = 60, 7, 10


@pytest.fixture
def level():
    torch.manual_seed(0)
    xyz = torch.randn(N, 3, dtype=torch.float64) + 3
    xyz[1] = xyz[0]  # A duplicate,
    xyz[2] = xyz[0] + torch.tensor([0, 0, 0.01])  # and a neighbour straight above.
    return nn.Neighbourhood(xyz, ops.knn(xyz, xyz, K)[0])


def assert_same(modules, fast, literal):
    """Compare in training, and then in evaluation with the statistics that each has gathered."""
    ours = torch.nn.ModuleList(modules).double()
    for parameter in ours.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    theirs = copy.deepcopy(ours)
    features = torch.randn(N, C, dtype=torch.float64, requires_grad=True)
    for training in (True, False):
        both = []
        for parts, function in ((ours, fast), (theirs, literal)):
            out = function(*parts.train(training), features)
            loss = (out * torch.arange(out.numel()).view(out.shape).cos()).sum() + features.sum()
            both.append([out, *torch.autograd.grad(loss, [features, *parts.parameters()])])
        torch.testing.assert_close(*both, rtol=1e-8, atol=1e-9)


def mlp(module, x):
    return F.leaky_relu(module.norm(module.linear(x).flatten(0, -2)), 0.2).unflatten(
        0, x.shape[:-1]
    )


def literal_lce(lce, level):
    p_j = level.xyz[level.neighbours]
    p_i = level.xyz[:, None].expand_as(p_j)
    terms = [p_i, p_j, p_i - p_j, (p_i - p_j).norm(dim=-1, keepdim=True)]
    return mlp(lce, torch.cat(terms if lce.absolute else terms[2:], -1))


def literal_streams(pair, r, f):
    def attention(stream, x):
        q, k = stream.query(x), stream.key(x)
        if pair.reading == 'channel':
            return torch.diag_embed((q.mT @ k).sum(1).softmax(-1))
        if pair.reading == 'neighbour':
            return (q @ k.mT).sum(1).softmax(-1)[..., None]
        return (q.mT @ k + (q.mT @ k)[:, :1]).softmax(-1)

    weigh = torch.mul if pair.reading == 'neighbour' else torch.matmul
    r_a, f_a = attention(pair.position, r), attention(pair.feature, f)
    r_o = weigh(pair.position.value(r), f_a if pair.crossed else r_a) + r
    f_o = weigh(pair.feature.value(f), r_a if pair.crossed else f_a) + f
    return torch.cat([r_o, f_o], -1).sum(1)


def attentive_sum(score, x):
    return (score(x).softmax(1) * x).sum(1)


POOLINGS = {
    **{
        reading: (
            lambda reading=reading: nn.CFSA(C, 5, reading),
            lambda m, r, f: literal_streams(m.streams, r, f),
        )
        for reading in ('channel', 'neighbour', 'matrix')
    },
    'CSA and SSA': (
        lambda: nn.DCSA(C, 5),
        lambda m, r, f: literal_streams(m.streams, r, f) + literal_streams(m.spatial, r, f),
    ),
    'attentive': (
        lambda: nn.AttentivePooling(C, 5),
        lambda m, r, f: attentive_sum(m.score, torch.cat([r, f], -1)),
    ),
    'SA-FSP': (
        lambda: nn.SAFSP(C, 5),
        lambda m, r, f: attentive_sum(m.geometric_score, r) + attentive_sum(m.semantic_score, f),
    ),
}


@pytest.mark.parametrize('absolute', [True, False])
@pytest.mark.parametrize('name', POOLINGS)
def test_lce_and_pooling(level, name, absolute):
    build, pooled = POOLINGS[name]
    assert_same(
        [nn.LCE(C, 1, absolute), build()],
        lambda lce, pooling, f: pooling(lce(level)[0], f, level.neighbours),
        lambda lce, pooling, f: mlp(
            pooling.mlp, pooled(pooling, literal_lce(lce, level), f[level.neighbours])
        ),
    )


@pytest.mark.parametrize('with_sa_fsp', [False, True])
def test_sa_fee(level, with_sa_fsp):
    def enhance(module, raw):
        f = f_raw = module.norm(raw.flatten(0, 1)).view_as(raw)
        for layer in module.layers:
            f = F.leaky_relu(layer(f), 0.2)
        f_att = (f.softmax(1) * f).sum(1, keepdim=True).expand_as(f)
        gate = module.gate(F.leaky_relu(module.mix(torch.cat([f_raw, f, f_att], -1)), 0.2)).mean(
            1, keepdim=True
        )
        return gate.sigmoid() * raw + raw

    def literal(fee, _):
        x, y, z = (level.xyz[:, None] - level.xyz[level.neighbours]).unbind(-1)
        d = (x * x + y * y + z * z).sqrt()
        spatial = torch.stack([x, y, z, d], -1)
        orientation = torch.stack([z.atan2((x * x + y * y).sqrt()), y.atan2(x), d], -1)
        return mlp(
            fee.mlps[0],
            torch.cat([enhance(fee.spatial, spatial), enhance(fee.orientation, orientation)], -1),
        )

    build, pooled = POOLINGS['SA-FSP']
    if with_sa_fsp:
        assert_same(
            [nn.SAFEE(C, 1), build()],
            lambda fee, fsp, f: fsp(fee(level, computed=False)[0], f, level.neighbours),
            lambda fee, fsp, f: mlp(fsp.mlp, pooled(fsp, literal(fee, f), f[level.neighbours])),
        )
    else:
        assert_same([nn.SAFEE(C, 1)], lambda fee, _: dense(fee(level)[0]), literal)


def test_hff_attends_within_each_sample():
    coarse = torch.randn(2, 6, 4, dtype=torch.float64)

    def literal(fusion, features):
        fine = features.view(2, -1, C)
        affinity = (mlp(fusion.query, coarse) @ mlp(fusion.key, fine).mT / 3).softmax(-1)
        return mlp(fusion.mlp, torch.cat([coarse, affinity @ mlp(fusion.value, fine)], -1)).flatten(
            0, 1
        )

    assert_same([Fusion(C, 4, 9, 4)], lambda fusion, f: fusion(f, coarse.flatten(0, 1), 2), literal)
