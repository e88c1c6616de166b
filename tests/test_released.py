"""What users stored with release 0.1.0 opens whole.

That release made everything in released/, from a generated cloud. Never make those files anew.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import cfsa_seg
from cfsa_seg.cli import main

RELEASED = Path(__file__).parent / 'released'
OUTPUTS = dict(np.load(RELEASED / 'outputs.npz'))


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / 'released'))


def assert_gives(model_path, outputs):
    codes, confidence = cfsa_seg.load(model_path, 'cpu').predict('cloud.laz', confidence=True)
    np.testing.assert_array_equal(codes, OUTPUTS[f'{outputs}_codes'])
    np.testing.assert_allclose(confidence, OUTPUTS[f'{outputs}_confidence'], atol=1e-4)


def test_the_model_file_gives_its_labels():
    assert_gives('model.safetensors', 'model')


def test_the_checkpoint_exports():
    assert main(['export', 'checkpoint.pth', '-o', 'exported.safetensors']) == 0
    assert_gives('exported.safetensors', 'checkpoint')


@pytest.mark.parametrize('weights', ['checkpoint.pth', 'model.safetensors'])
def test_the_config_gives_its_scores(weights):
    from cfsa_seg.plugin import scripts

    assert scripts.test(['config.py', weights, '--work-dir', 'run']) == 0
    assert json.loads(Path('run/scores.json').read_text())['matrix'] == OUTPUTS['matrix'].tolist()


def test_the_checkpoint_resumes():
    from cfsa_seg.plugin import scripts

    options = ['train_cfg.max_epochs=3', 'train_dataloader.sampler.num_samples=2']
    arguments = ['config.py', '--work-dir', 'run', '--resume', 'checkpoint.pth']
    assert scripts.train([*arguments, '--cfg-options', *options]) == 0
    before, after = (
        torch.load(path, weights_only=True) for path in ('checkpoint.pth', 'run/epoch_3.pth')
    )
    assert {int(state['step']) for state in after['optimizer']['state'].values()} == {121}
    assert after['optimizer']['param_groups'][0]['lr'] == pytest.approx(0.01 * 0.95**3)
    name = 'decode_head.decoder.classifier.weight'
    assert 0 < (after['state_dict'][name] - before['state_dict'][name]).abs().max() < 0.03
