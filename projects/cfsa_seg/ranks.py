"""This process's place among those that torchrun, MPI or Slurm started, and its device."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

from .errors import InputError

if TYPE_CHECKING:
    import torch

# From here up, Slurm's step ids mark a job's own processes, such as the shell of `salloc`.
_FIRST_SPECIAL_STEP = 0xFFFFFFF0


class Place(NamedTuple):
    rank: int = 0
    size: int = 1
    local_rank: int = 0  # Among the ranks of this machine.
    launcher: str = 'none'  # In mmengine's words: 'pytorch', 'mpi' or 'slurm'.


def place() -> Place:
    """The innermost launcher counts: torchrun and mpirun inherit the variables of a Slurm job."""
    if found := _read('pytorch', 'RANK', 'WORLD_SIZE', 'LOCAL_RANK'):
        return found
    if found := _read(
        'mpi', 'OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_LOCAL_RANK'
    ):
        return found
    if 'MPI_LOCALRANKID' in os.environ:  # The mpirun of MPICH and of Intel MPI.
        return _read('mpi', 'PMI_RANK', 'PMI_SIZE', 'MPI_LOCALRANKID') or Place()
    if _is_slurm_task():
        size = 'SLURM_STEP_NUM_TASKS' if 'SLURM_STEP_NUM_TASKS' in os.environ else 'SLURM_NTASKS'
        return _read('slurm', 'SLURM_PROCID', size, 'SLURM_LOCALID') or Place()
    return Place()


def pick_device(name: str | None = None) -> torch.device:
    """The device named, or a GPU if one works. Ranks get a GPU each, unless `name` numbers one."""
    import torch

    # With too old a driver, torch counts GPUs that it cannot use.
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    try:
        device = torch.device(name or ('cuda' if gpus else 'cpu'))
        if device.type == 'cuda' and device.index is None and gpus:
            device = torch.device('cuda', place().local_rank % gpus)
        if device.type != 'cuda' or (device.index or 0) >= gpus:
            torch.zeros(1, device=device).cpu()  # Let torch say what is wrong with it.
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f'cannot use the device {name}: {cause}') from None
    return device


def _read(launcher: str, rank: str, size: str, local_rank: str) -> Place | None:
    if rank not in os.environ or size not in os.environ:
        return None
    local = int(os.environ.get(local_rank, 0))
    return Place(int(os.environ[rank]), int(os.environ[size]), local, launcher)


def _is_slurm_task() -> bool:
    """A batch script and a shell have Slurm's variables too, but no other task does as they do."""
    step = os.environ.get('SLURM_STEP_ID', '')
    is_typed = 'SLURM_PTY_PORT' in os.environ and os.isatty(0)  # In `srun --pty bash`.
    return step.isdigit() and int(step) < _FIRST_SPECIAL_STEP and not is_typed
