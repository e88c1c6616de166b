import pytest
import torch

from cfsa_seg import InputError
from cfsa_seg.ranks import pick_device, place

JOB = 'SLURM_JOB_ID=9 SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_LOCALID=0'
TASK = f'{JOB} SLURM_STEP_ID=0 SLURM_PROCID=2 SLURM_LOCALID=1'
OPEN_MPI = 'OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=3'


@pytest.mark.parametrize(
    ('variables', 'expected'),
    [
        (JOB, (0, 1, 0, 'none')),
        (f'{JOB} SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=1', (0, 1, 0, 'none')),
        (TASK, (2, 4, 1, 'slurm')),
        (f'{TASK} SLURM_STEP_NUM_TASKS=3', (2, 3, 1, 'slurm')),
        (f'{JOB} {OPEN_MPI}', (5, 8, 3, 'mpi')),
        (f'{TASK} {OPEN_MPI}', (5, 8, 3, 'mpi')),
        (f'{TASK} PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=3', (5, 8, 3, 'mpi')),
        (f'{TASK} RANK=6 WORLD_SIZE=7 LOCAL_RANK=2', (6, 7, 2, 'pytorch')),
    ],
)
def test_the_innermost_launcher_gives_the_place(variables, expected, monkeypatch):
    for variable in variables.split():
        monkeypatch.setenv(*variable.split('='))
    assert place() == expected


def test_each_rank_gets_a_gpu_that_works(monkeypatch):
    for variable in f'{JOB} {OPEN_MPI}'.split():
        monkeypatch.setenv(*variable.split('='))
    monkeypatch.setattr(torch.cuda, 'device_count', lambda: 4)
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: True)
    picked = [str(pick_device(name)) for name in (None, 'cuda', 'cuda:1', 'cpu')]
    assert picked == ['cuda:3', 'cuda:3', 'cuda:1', 'cpu']
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: False)  # Too old a driver.
    assert str(pick_device()) == 'cpu'


@pytest.mark.parametrize('name', ['gpu', 'cuda:99', 'meta'])
def test_a_device_that_cannot_be_used(name):
    with pytest.raises(InputError, match=f'cannot use the device {name}'):
        pick_device(name)
