"""Reruns: we replace only what we made, and nothing stale is passed off as fresh."""

import json
import os
import shutil
from pathlib import Path

import laspy
import pytest
import torch

import cfsa_seg
from cfsa_seg import InputError
from cfsa_seg.cli import main
from cfsa_seg.plugin import scripts
from cfsa_seg.plugin.progress import ProgressBar


def contents(folder):
    files = (path for path in Path(folder).rglob('*') if path.is_file())
    return {path: path.read_bytes() for path in files}


@pytest.fixture
def stopped_after_two_of_three_steps(monkeypatch):
    def interrupt(self, runner):
        if runner.iter == 2:
            raise KeyboardInterrupt

    def stop(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(ProgressBar, 'before_train_epoch', interrupt)
            assert main(['train', *arguments, '--steps=3']) == 130

    monkeypatch.setattr('cfsa_seg.training.config._STEPS_PER_EPOCH', 1)
    return stop


@pytest.mark.parametrize('name', ['config.json', 'model.safetensors', 'scores.json', 'epoch_1.pth'])
def test_a_users_file_is_refused_before_any_work(write, name, capsys):
    write('cache/tiles/a.las', [2, 6])
    write('val/a.las', [2, 6])
    Path(name).write_text('{"mine": 1}')
    before = contents('.')
    assert main(['train', 'cache/tiles', '--val', 'val', '-o', '.', '--steps=1']) == 1
    said = capsys.readouterr()
    assert name in said.err and '--overwrite' in said.err and not said.out
    assert contents('.') == before


def test_overwrite_replaces_only_the_files_in_the_way(write):
    write('cache/tiles/a.las', [2, 6])
    Path('config.json').write_text('{"mine": 1}')
    Path('epoch_7.pth').write_text('mine')
    cache = contents('cache')
    assert main(['train', 'cache/tiles', '-o', '.', '--steps=1', '--overwrite']) == 0
    assert contents('cache') == cache and Path('epoch_7.pth').read_text() == 'mine'
    assert 'overwrite' not in json.loads(Path('config.json').read_text())
    assert not list(Path().rglob('*.voxels'))
    with pytest.raises(InputError, match='would overwrite the input'):
        cfsa_seg.train('cache/tiles', '.', init='model.safetensors', overwrite=True)


def test_a_validation_file_that_lacks_a_field_leaves_the_model_alone(write):
    las = laspy.read(write('d/a.las', [1, 2]))
    las.intensity = range(200)
    las.write('d/a.las')
    model = cfsa_seg.train('d', 'run', steps=1).model
    first = model.read_bytes()
    with pytest.raises(InputError, match=r'plain\.las: has no intensity'):
        cfsa_seg.train('d', 'run', steps=1, val=write('plain.las', [1, 2]))
    assert model.read_bytes() == first
    cfsa_seg.train('d', 'run', steps=1, val='plain.las', overwrite=True)
    assert cfsa_seg.load(model).spec.fields == []


def test_changed_data_gives_fresh_results_and_chmod_or_touch_nothing(write):
    def train(**options):
        return cfsa_seg.train('d', 'run', val='val', **{'steps': 1, **options})

    cloud = write('d/a.txt', [1, 2])
    write('val/a.txt', [1, 2])
    model = train().model
    first = model.read_bytes()

    for path in (cloud, Path('d/a.labels'), model):
        os.utime(path, (1, 1))
        path.chmod(0o444)
    again = train()
    assert (again.steps, again.earlier_steps, again.scores.points.tolist()) == (0, 1, [100, 100])

    write('val/b.txt', [2])
    again = train()
    assert (again.steps, again.scores.points.tolist()) == (0, [100, 200])
    assert model.read_bytes() == first

    Path('d/a.labels').chmod(0o644)
    Path('d/a.labels').write_text('2\n' * 100 + '1\n' * 100)
    with pytest.raises(InputError, match=r'model\.safetensors: is write-protected'):
        train()
    model.chmod(0o644)
    again = train()
    assert (again.steps, again.earlier_steps) == (1, 0) and model.read_bytes() != first

    with pytest.raises(InputError, match='other options'):
        train(steps=2)
    assert cfsa_seg.train('d', 'run', steps=2, overwrite=True).steps == 2
    assert not Path('run/scores.json').exists()  # They were another model's.


def test_a_stopped_run_inside_its_inputs_goes_on(write, stopped_after_two_of_three_steps, capsys):
    write('a.las', [2, 6])
    stopped_after_two_of_three_steps('.', '-o', 'run')
    assert list(Path('run').rglob('*.scene'))
    capsys.readouterr()
    assert main(['train', '.', '-o', 'run', '--steps=3']) == 0
    assert '3 steps on 1 files (2 of the steps in an earlier run)' in capsys.readouterr().out


def test_a_half_done_run_of_the_first_release_is_refused_with_a_way_that_works(
    write, stopped_after_two_of_three_steps
):
    write('a.las', [2, 6])
    stopped_after_two_of_three_steps('a.las', '-o', 'run')
    # That release kept no records, and had this key.
    shutil.rmtree('run/.cfsa-seg')
    config = json.loads(Path('run/config.json').read_text())
    Path('run/config.json').write_text(json.dumps({**config, 'data_version': '0' * 32}))
    before = contents('run')
    for overwrite in (False, True):
        with pytest.raises(InputError, match=r'tools/train\.py \S*run/config\.json --resume'):
            cfsa_seg.train('a.las', 'run', steps=3, overwrite=overwrite)
    assert contents('run') == before

    options = ['--cfg-options', 'train_dataloader.num_workers=0']
    assert scripts.train(['run/config.json', '--resume', *options]) == 0
    assert torch.load('run/epoch_3.pth', weights_only=True)['meta']['iter'] == 3
    assert Path('run/epoch_1.pth').read_bytes() == before[Path('run/epoch_1.pth')]
    assert main(['export', 'run/epoch_3.pth', '-o', 'model.safetensors']) == 0
