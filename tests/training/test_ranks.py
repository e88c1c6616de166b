"""Stand-ins for the launchers, with every rank on this machine's loopback interface."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

from cfsa_seg import InputError
from cfsa_seg.plugin.launch import join_ranks

SLURM = {'SLURM_JOB_ID': '1', 'SLURM_STEP_ID': '0', 'SLURM_NODELIST': 'node[1]'}


@pytest.fixture(autouse=True)
def scontrol(tmp_path):
    script = tmp_path / 'bin' / 'scontrol'
    script.parent.mkdir()
    script.write_text('#!/bin/sh\necho 127.0.0.1\n')
    script.chmod(0o755)
    with mock.patch.dict(os.environ, PATH=f'{script.parent}:{os.environ["PATH"]}'):
        for name in ('MASTER_ADDR', 'SLURM_NODELIST', 'SLURM_STEP_NODELIST'):
            os.environ.pop(name, None)
        yield


def test_srun_trains_one_model_on_all_its_tasks(write):
    write('d/a.las', [2, 6])
    for name in 'abc':
        write(f'val/{name}.las', [2, 6])
    with socket.socket() as free:
        free.bind(('127.0.0.1', 0))
        port = str(free.getsockname()[1])
    shared = {**os.environ, **SLURM, 'SLURM_NTASKS': '2'}
    shared.update(MASTER_PORT=port, GLOO_SOCKET_IFNAME='lo', OMP_NUM_THREADS='1')
    arguments = ['train', 'd', '--val', 'val', '-o', 'run', '--steps=1']
    tasks = [
        subprocess.Popen(
            [sys.executable, '-m', 'cfsa_seg.cli', *arguments],
            env={**shared, 'SLURM_PROCID': rank, 'SLURM_LOCALID': rank},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in '01'
    ]
    try:
        first, second = (task.communicate(timeout=300)[0] for task in tasks)
    finally:
        for task in tasks:
            task.kill()
    assert [task.returncode for task in tasks] == [0, 0]
    assert '1 steps on 1 files, on 2 ranks' in first and 'Rank 1 of 2' in second
    scores = json.loads(Path('run/scores.json').read_text())
    assert [row['points'] for row in scores['classes']] == [300, 300]


@pytest.mark.parametrize(('visible', 'gpu'), [(4, 3), (1, 0)])
@pytest.mark.parametrize('launcher', ['srun', 'mpirun in sbatch'])
def test_each_rank_gets_its_own_gpu(monkeypatch, launcher, visible, gpu):
    os.environ.update(SLURM, SLURM_NTASKS='8', LOCAL_RANK='0')
    if launcher == 'srun':
        os.environ.update(SLURM_PROCID='7', SLURM_LOCALID='3')
    else:
        os.environ.update(SLURM_PROCID='0', SLURM_LOCALID='0', OMPI_COMM_WORLD_SIZE='8')
        os.environ.update(OMPI_COMM_WORLD_RANK='7', OMPI_COMM_WORLD_LOCAL_RANK='3')
    selected, groups = [], []
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    monkeypatch.setattr(torch.cuda, 'device_count', lambda: visible)
    monkeypatch.setattr(torch.cuda, 'set_device', selected.append)
    monkeypatch.setattr(
        torch.distributed, 'init_process_group', lambda **given: groups.append(given)
    )
    monkeypatch.setattr('torch.multiprocessing.get_start_method', lambda allow_none: 'fork')
    join_ranks({'backend': 'nccl'})
    assert selected == [gpu] and groups == [{'backend': 'nccl'}]
    names = ('RANK', 'WORLD_SIZE', 'LOCAL_RANK', 'MASTER_ADDR')
    assert [os.environ[name] for name in names] == ['7', '8', str(gpu), '127.0.0.1']


def test_ranks_that_cannot_find_each_other_say_so():
    os.environ.update(OMPI_COMM_WORLD_RANK='1', OMPI_COMM_WORLD_SIZE='2')
    with pytest.raises(InputError, match='set MASTER_ADDR'):
        join_ranks({})
