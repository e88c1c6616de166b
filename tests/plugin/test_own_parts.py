"""Parts that users register, and the pieces that the recipe adds to mmdet3d."""

import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest
import torch

import cfsa_seg
from cfsa_seg import airborne
from cfsa_seg.cli import main
from cfsa_seg.plugin import scripts
from cfsa_seg.plugin.loaded import WITH_DETAILS
from cfsa_seg.plugin.muon import MuonAdamW, orthogonalised

RELEASED = Path(__file__).parents[1] / 'released'
OWN_PARTS = """
from mmdet3d.registry import MODELS
from torch import nn

from cfsa_seg.nn import Head, Levels, register
from cfsa_seg.nn.lce import dense


@MODELS.register_module()
class MeanPooling(nn.Module):
    def __init__(self, channels, out_channels):
        super().__init__()
        self.linear = nn.Linear(channels, out_channels)

    def forward(self, geometry, features, neighbours):
        return self.linear((dense(geometry) + features[neighbours]).mean(1))


@register
class FlatHead(Head):
    def __init__(self, num_classes, in_channels, dropout):
        super().__init__(num_classes)
        self.linear = nn.Linear(sum(in_channels), num_classes)

    def forward(self, levels):
        return self.linear(Levels.of(levels)['fa_points']).mT
"""


def test_own_parts_train_export_and_predict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path('own_parts.py').write_text(OWN_PARTS)
    Path('cloud.laz').symlink_to(RELEASED / 'cloud.laz')
    Path('config.py').write_text(
        f'_base_ = {str(RELEASED / "config.py")!r}\n'
        "custom_imports = dict(imports=['cfsa_seg.plugin', 'own_parts'])\n"
        "model = dict(backbone=dict(pooling=dict(type='MeanPooling')), "
        "decode_head=dict(type='FlatHead'))\n"
        'train_dataloader = dict(sampler=dict(num_samples=20))\n'
    )
    assert scripts.train(['config.py', '--work-dir', 'run']) == 0
    assert main(['export', 'run/epoch_2.pth', '-o', 'own.safetensors']) == 0
    expected = cfsa_seg.load('own.safetensors').predict('cloud.laz')
    assert len(set(expected)) > 1

    command = [sys.executable, '-m', 'cfsa_seg.cli', 'predict', 'cloud.laz', '-o', 'out.laz']
    command += ['--model', 'own.safetensors']
    refusal = subprocess.run(command, capture_output=True, text=True)
    assert refusal.returncode == 1 and "'MeanPooling'; import the module" in refusal.stderr
    subprocess.run([*command, '--import', 'own_parts'], check=True)
    assert (laspy.read('out.laz').classification == expected).all()


@pytest.mark.parametrize('stock', WITH_DETAILS)
def test_details_turn_with_their_points(stock):
    voxels, offsets, fields = torch.rand(3, 9, 3)
    crop = WITH_DETAILS[stock](torch.cat([voxels, fields, offsets, fields], 1), 12)
    raw = stock(voxels + offsets)
    for points in (crop, raw):
        points.flip('horizontal')
        points.rotate(0.7)
        points.scale(1.1)
        points.translate(torch.tensor([1.0, 2, 3]))
    torch.testing.assert_close(crop.tensor[:, :3] + crop.tensor[:, 6:9], raw.tensor)
    assert crop.tensor[:, 3:6].equal(fields) and crop.tensor[:, 9:].equal(fields)


def test_the_airborne_config_has_its_data_s_labels():
    head = scripts.Config.fromfile(
        Path(__file__).parents[2] / 'configs' / 'airborne.py'
    ).model.decode_head
    assert head.num_classes == len(airborne.CODES)
    assert list(map(tuple, head.label_sets)) == list(airborne.LABEL_SETS)


@pytest.mark.parametrize('shape', [(20, 50), (50, 20)])
def test_orthogonalising_keeps_the_singular_vectors(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
    middle = u.T @ orthogonalised(matrix[None])[0] @ vh.T
    np.testing.assert_allclose(middle, np.eye(20), atol=0.35)
    np.testing.assert_allclose(middle, middle.diag().diag(), atol=1e-4)


def test_muon_moves_every_weight_and_resumes_exactly():
    def trained(pause):
        torch.manual_seed(0)
        model, rows = torch.nn.Linear(20, 30), torch.randn(50, 20)
        optimiser = MuonAdamW(model.parameters(), 0.02)
        for step in range(60):
            if step == pause:
                state, optimiser = optimiser.state_dict(), MuonAdamW(model.parameters(), 0.02)
                optimiser.load_state_dict(state)
            optimiser.param_groups[0]['lr'] = 0.04 * (1 - step / 60)
            optimiser.zero_grad()
            (loss := (model(rows) - 0.5).square().mean()).backward()
            optimiser.step()
        return loss

    assert trained(pause=None) == trained(pause=30) < 0.01
