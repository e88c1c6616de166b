"""Joining the ranks that torchrun, Slurm or MPI started, with a GPU each or on the CPU."""

import os
import subprocess

import torch
from mmengine.dist import barrier, init_dist

from ..errors import InputError
from ..ranks import pick_device, place

_TORCH_DEFAULT_PORT = 29500


def join_ranks(dist_cfg: dict) -> None:
    here, settings = place(), dict(dist_cfg)
    if 'MASTER_ADDR' not in os.environ:
        os.environ['MASTER_ADDR'] = _first_host(here.size)
    if port := settings.pop('port', None):
        os.environ['MASTER_PORT'] = str(port)
    os.environ.setdefault('MASTER_PORT', str(_TORCH_DEFAULT_PORT))
    if not torch.cuda.is_available():  # Each of mmengine's launchers selects a CUDA device.
        torch.distributed.init_process_group('gloo', rank=here.rank, world_size=here.size)
        return
    # mmengine takes the local rank for the GPU's number, though a task may see only its own GPU.
    gpu = str(pick_device().index)
    if here.launcher == 'slurm':
        os.environ.update(SLURM_LOCALID=gpu, SLURM_NTASKS=str(here.size))
        init_dist('slurm', **settings)
    else:
        # Its MPI launcher knows only Open MPI, and leaves unset the LOCAL_RANK that it needs later.
        os.environ.update(RANK=str(here.rank), WORLD_SIZE=str(here.size), LOCAL_RANK=gpu)
        init_dist('pytorch', **settings)


def wait_for_ranks() -> None:
    barrier()


def _first_host(ranks: int) -> str:
    ranks_here = os.environ.get('OMPI_COMM_WORLD_LOCAL_SIZE') or os.environ.get('MPI_LOCALNRANKS')
    if ranks == int(ranks_here or 1):
        return '127.0.0.1'
    # A step may have only some of the job's nodes.
    nodes = os.environ.get('SLURM_STEP_NODELIST') or os.environ.get('SLURM_NODELIST')
    advice = 'set MASTER_ADDR to the name of the machine that runs rank 0'
    if not nodes:
        raise InputError(f'the {ranks} ranks cannot find each other; {advice}')
    try:
        hosts = subprocess.check_output(['scontrol', 'show', 'hostnames', nodes], text=True)
    except (OSError, subprocess.CalledProcessError):
        raise InputError(f'scontrol did not list the nodes {nodes}; {advice}') from None
    return hosts.split()[0]
