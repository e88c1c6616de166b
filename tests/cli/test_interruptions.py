"""Kills at chosen system calls, full disks and Ctrl-C: nothing is lost, and a rerun finishes."""

import itertools
import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import laspy
import pytest
import torch

import cfsa_seg
from cfsa_seg import files
from cfsa_seg.cli import main
from cfsa_seg.io import write_las
from cfsa_seg.synthetic import room, write_raw_s3dis

# Forks a run that dies just before its n-th rename or removal. Each starts afresh from a process
# that has the slow imports behind it.
KILLER = """
import itertools, os, signal, sys
import {preload}
from {module} import main
for line in sys.stdin:
    if not (child := os.fork()):
        calls = itertools.count(1)
        def die(event, _):
            if event in ('os.rename', 'os.remove', 'os.rmdir') and next(calls) == int(line):
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(die)
        sys.stdout = sys.stderr
        os._exit(main(sys.argv[1:]))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def killed_ever_later(arguments, stride, preload='os', module='cfsa_seg.cli'):
    """Yield after each killed run, until one finishes."""
    command = [sys.executable, '-c', KILLER.format(preload=preload, module=module), *arguments]
    env = {**os.environ, 'OMP_NUM_THREADS': '1'}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
    ) as killer:
        for moment in itertools.count(1, stride):
            print(moment, file=killer.stdin, flush=True)
            code = int(killer.stdout.readline())
            if code != -signal.SIGKILL:
                break
            yield
    assert code == 0 and moment > 3 * stride


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(3):
        write_las(tmp_path / 'in' / f'{seed}.las', room(seed, 3000))
    before = {path: path.read_bytes() for path in (tmp_path / 'in').iterdir()}
    yield
    assert {path: path.read_bytes() for path in (tmp_path / 'in').iterdir()} == before
    assert not list(tmp_path.rglob('.cfsa-seg-*'))


def test_killing_predict(tmp_path, model_path):
    for _ in killed_ever_later(
        ['predict', 'in', '-o', 'out', '--model', model_path], 1, 'cfsa_seg.survey.run'
    ):
        assert all(len(laspy.read(path)) == 3000 for path in tmp_path.glob('out/*.las'))
    assert len(list(tmp_path.glob('out/*.las'))) == 3
    assert not (tmp_path / 'out' / '.cfsa-seg' / 'scratch').exists()


def test_killing_train(tmp_path):
    for _ in killed_ever_later(['train', 'in', '-o', 'run', '--steps=1'], 2, 'cfsa_seg.plugin'):
        if (last := tmp_path / 'run' / 'last_checkpoint').exists():
            assert torch.load(last.read_text(), weights_only=True)['meta']['iter'] == 1
    assert cfsa_seg.load('run/model.safetensors').spec.fields == ['red', 'green', 'blue']


def test_killing_create_data(tmp_path):
    write_raw_s3dis(tmp_path / 'raw', (1,), 3, 1000)
    arguments = ['s3dis', '--root-path', 'raw', '--out-dir', 'out', '--workers', '1']
    for _ in killed_ever_later(arguments, 1, module='cfsa_seg.prepare'):
        assert {path.stat().st_size for path in tmp_path.glob('out/points/*.bin')} <= {24 * 1000}
    assert len(list(tmp_path.glob('out/points/*.bin'))) == 3


def test_a_full_disk_keeps_the_earlier_output(tmp_path, model_path, capsys):
    command = ['predict', 'in/0.las', '-o', 'out.las', '--model', str(model_path)]
    assert main(command) == 0
    whole = (tmp_path / 'out.las').read_bytes()
    with files_limited_to(20_000):
        assert main(command) == 1
    assert (tmp_path / 'out.las').read_bytes() == whole
    assert 'out.las: not written' in capsys.readouterr().err


def test_a_full_disk_stops_training_with_one_line(tmp_path, capsys):
    command = ['train', 'in', '-o', 'run', '--steps=1']
    with files_limited_to(2_000_000):
        assert main(command) == 1
    assert 'epoch_1.pth' in capsys.readouterr().err and not list(tmp_path.glob('run/*.pth'))
    assert main(command) == 0


def test_ctrl_c_during_prediction(tmp_path, model_path, monkeypatch, two_threads):
    from cfsa_seg.inference import labeller

    vote, votes = labeller.Labeller._vote, itertools.count()

    def interrupted(*arguments):
        if next(votes) == 2:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return vote(*arguments)

    monkeypatch.setattr(labeller.Labeller, '_vote', interrupted)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
    threads = torch.get_num_threads()
    assert (
        main(['predict', 'in/0.las', '-o', 'out.las', '--model', str(model_path), '--votes=500'])
        == 130
    )
    assert next(votes) < 20 and not os.path.exists('out.las') and torch.get_num_threads() == threads


def test_a_live_process_keeps_its_scratch_folder(tmp_path):
    with files.scratch_folder(tmp_path) as mine:
        code = (
            'import sys, pathlib, cfsa_seg.files as f\nwith f.scratch_folder(pathlib.Path()): pass'
        )
        subprocess.run([sys.executable, '-c', code], check=True)
        assert mine.exists()
