"""This process's place among those that torchrun, Slurm or MPI started."""

import os

_VARIABLES = (
    ('RANK', 'WORLD_SIZE', 'LOCAL_RANK'),
    ('SLURM_PROCID', 'SLURM_NTASKS', 'SLURM_LOCALID'),
    ('OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_LOCAL_RANK'),
)


def rank_and_size() -> tuple[int, int]:
    # A batch script's own process has Slurm's variables too, but no other task runs its commands.
    in_batch_script = 'SLURM_JOB_ID' in os.environ and 'SLURM_STEP_ID' not in os.environ
    for rank, size, _ in _VARIABLES:
        if {rank, size} <= os.environ.keys() and not (in_batch_script and 'SLURM' in rank):
            return int(os.environ[rank]), int(os.environ[size])
    return 0, 1


def local_rank() -> int:
    return next((int(os.environ[name]) for _, _, name in _VARIABLES if name in os.environ), 0)
