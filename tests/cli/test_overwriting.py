"""No command loses anyone's work, and `predict` accounts for all that it was given."""

import os
import shutil
from pathlib import Path

import laspy
import numpy as np
import pytest
import torch

from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, write_las

RELEASED = Path(__file__).parents[1] / 'released'


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(RELEASED / 'checkpoint.pth', '.')
    xyz = np.random.default_rng(0).random((200, 3)) * (20, 20, 1)
    for name, east in (('a', 0), ('b', 1000)):
        codes = np.repeat([0, 2, 64], [100, 70, 30])
        write_las(Path(f'in/{name}.laz'), Cloud(xyz + (east, 0, 0), {}, codes))


def run(line):
    return main(line.split())


def visible_files():
    return {path: path.read_bytes() for path in Path().glob('[!.]*/[!.]*') if path.is_file()}


@pytest.mark.parametrize(
    ('line', 'output'),
    [
        ('predict in -o out', 'out/b.laz'),
        ('predict in/a.laz -o out/a.laz', 'out/a.laz'),
        ('plot in/a.laz -o out/a.png', 'out/a.png'),
        ('export checkpoint.pth -o out/m.safetensors', 'out/m.safetensors'),
        ('generate -o out --count 1 --density 0.1', 'out/generated_0001.laz'),
    ],
)
def test_only_our_untouched_output_is_replaced(line, output, capsys):
    def is_refused(cause):
        before = visible_files()
        capsys.readouterr()
        code, (error,) = run(line), capsys.readouterr().err.splitlines()
        assert f'{output}: {cause}' in error and '--overwrite' in error
        return code == 1 and visible_files() == before

    os.mkdir('out')
    Path(output).write_text('theirs')
    assert is_refused('exists')
    assert run(f'{line} --overwrite') == run(line) == 0
    Path(output).write_bytes(Path(output).read_bytes()[::-1])
    assert is_refused('was changed')


def test_the_demo_refuses_before_it_trains(capsys):
    Path('room.png').write_text('theirs')
    assert run('demo -o .') == 1
    assert 'room.png: exists' in capsys.readouterr().err and not os.path.exists('model.safetensors')


def test_a_protected_output_blocks_only_its_own_replacement(capsys):
    assert run('predict in -o out') == 0
    os.chmod('out/b.laz', 0o444)
    before = visible_files()
    assert run('predict in -o out') == 0 and run('predict in -o out --confidence') == 1
    assert 'b.laz: is write-protected' in capsys.readouterr().err and visible_files() == before


def test_a_wildcard_after_the_output_option_loses_nothing():
    before = visible_files()
    assert run('predict -o in/a.laz in/b.laz') == 1 and visible_files() == before


def test_results_are_inputs_only_when_named():
    assert run('predict in -o in/out') == run('predict in -o in/out2') == 0
    assert run('predict in/out -o again') == 0
    for folder in ('in/out2', 'again'):
        assert sorted(path.name for path in Path(folder).rglob('*.laz')) == ['a.laz', 'b.laz']


def test_a_folder_with_nothing_readable(capsys):
    os.mkdir('scans')
    Path('scans/a.e57').touch()
    assert run('predict scans -o out') == 1 and not os.path.exists('out')
    assert 'a.e57' in capsys.readouterr().err


def test_the_closing_account(capsys):
    assert run('predict in -o out') == 0
    os.remove('out/a.laz')
    Path('in/c.laz').write_text('damaged')
    Path('in/d.e57').touch()
    capsys.readouterr()
    assert run('predict in -o out') == 1
    assert capsys.readouterr().out.splitlines()[-3:] == [
        'Passed over, as no point clouds that we read: in/d.e57',
        'Replaced codes that the model has no class for: 64 (60 points); see --keep',
        'Files: 1 done, 1 skipped as up to date, 1 failed',
    ]
    assert run('predict in/a.laz -o kept.laz --keep 64') == 0
    assert 'Replaced' not in capsys.readouterr().out
    assert (laspy.read('kept.laz').classification[-30:] == 64).all()


def test_a_checkpoint_opens_on_old_torch_with_a_warning(monkeypatch):
    monkeypatch.setattr(torch, '__version__', '2.9.1')
    with pytest.warns(UserWarning, match='only those that you trust'):
        assert run('export checkpoint.pth -o m.safetensors') == 0


@pytest.mark.parametrize('line', ['predict in -o all.laz', 'export checkpoint.pth -o model.pth'])
def test_an_output_is_what_its_name_says(line, capsys):
    output = line.split()[-1]
    assert run(line) == 1 and not os.path.exists(output)
    assert f'error: {output}: ' in capsys.readouterr().err


def test_a_file_of_labels_that_is_read_is_not_passed_over(capsys):
    Path('in/c.txt').write_text('0 0 0\n1 0 0\n')
    Path('in/c.labels').write_text('64\n64\n')
    assert run('predict in -o out') == 0
    account = capsys.readouterr().out
    assert '64 (62 points)' in account and 'Passed over' not in account
