"""The recipe's losses in deterministic mode."""

import os

import pytest
import torch
from torch.testing import assert_close

pytest.importorskip('mmengine')

import cfsa_seg.plugin  # noqa: F401  It lets mmdet3d import with mmcv-lite.
from cfsa_seg.errors import InputError
from cfsa_seg.plugin import determinism
from cfsa_seg.plugin.losses import WeightedCrossEntropy


def lovasz():
    return determinism.LovaszLoss(reduction='none')


@pytest.mark.parametrize('make', [WeightedCrossEntropy, lovasz])
def test_a_loss_repeats_every_bit_or_is_refused_at_the_start(deterministic, device, make):
    count = 200_000 if device.type == 'cuda' else 200
    logits = torch.randn(count, 5, device=device, requires_grad=True)
    labels = torch.randint(5, (count,), device=device)
    try:
        determinism.prepare_determinism(make())
    except InputError:
        with pytest.raises(RuntimeError, match='deterministic'):
            make()(logits, labels)
        pytest.skip('this torch has no deterministic cumsum, and the loss was rightly refused')
    grads = [torch.autograd.grad(make()(logits, labels), logits)[0] for _ in range(2)]
    assert grads[0].any()
    assert_close(*grads, rtol=0, atol=0)


def test_only_known_labels_are_counted(deterministic, device):
    loss, labels = WeightedCrossEntropy(), torch.tensor([0, 2, 2, 1, -1, 3], device=device)
    loss(torch.zeros(6, 3, device=device), labels, ignore_index=1)
    assert loss.counts.tolist() == [1, 0, 2]


def test_lovasz_is_refused_where_cumsum_raises(deterministic, monkeypatch):
    def old_cumsum():
        raise RuntimeError('cumsum_cuda_kernel does not have a deterministic implementation')

    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    monkeypatch.setattr(determinism, '_cumulative_sum_on_gpu', old_cumsum)
    monkeypatch.delenv('CUBLAS_WORKSPACE_CONFIG')
    determinism.prepare_determinism(WeightedCrossEntropy())
    assert os.environ['CUBLAS_WORKSPACE_CONFIG'] == ':4096:8'
    with pytest.raises(InputError, match='LovaszLoss needs cumsum'):
        determinism.prepare_determinism(torch.nn.ModuleList([lovasz()]))
