"""The command that builds the shipped model, on one small generated file under every name."""

import runpy
import shutil
import sys
from pathlib import Path

import cfsa_seg
from cfsa_seg import airborne
from cfsa_seg.airborne.sources import TRAINING
from cfsa_seg.io import write_las
from cfsa_seg.synthetic import corridor


def test_the_build_gives_a_model_described_as_the_shipped_one(tmp_path, monkeypatch):
    write_las(tmp_path / 'one.laz', corridor(0, (50, 50), 1, 0, 'village'))
    for source in TRAINING:
        (path := tmp_path / f'{source.path}.laz').parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tmp_path / 'one.laz', path)
    loader = {'batch_size': 1, 'num_workers': 0, 'persistent_workers': False}
    loader |= {'sampler.num_samples': 2, 'dataset.generated': 1, 'dataset.pipeline.0.pool': 1}
    options = [f'train_dataloader.{key}={value}' for key, value in loader.items()]
    arguments = [str(tmp_path), '--work-dir', str(tmp_path / 'build'), '--cfg-options', *options]
    monkeypatch.setattr(sys, 'argv', ['', *arguments, 'train_cfg.max_epochs=1'])
    tool = Path(__file__).parents[2] / 'tools' / 'build_airborne.py'
    assert runpy.run_path(str(tool))['main']() == 0
    spec = cfsa_seg.load(tmp_path / 'build' / 'airborne.safetensors').spec
    assert spec.codes == list(airborne.CODES) and spec.airborne and spec.height_bands
    assert spec == cfsa_seg.load().spec
