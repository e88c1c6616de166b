"""What `randomness.deterministic=True` needs on CUDA, beyond the switches that mmengine sets."""

import os

import torch
from mmdet3d.models.losses import LovaszLoss

from ..errors import InputError


def prepare_determinism(model: torch.nn.Module) -> None:
    """Call before the model's first step. It refuses a loss that would raise in that step."""
    if not (torch.are_deterministic_algorithms_enabled() and torch.cuda.is_available()):
        return
    # cuBLAS repeats its results only with fixed workspaces: here 8 of 4,096 KiB, as NVIDIA advises.
    os.environ.setdefault('CUBLAS_WORKSPACE_CONFIG', ':4096:8')
    if any(isinstance(module, LovaszLoss) for module in model.modules()):
        try:
            _cumulative_sum_on_gpu()
        except RuntimeError as error:
            if 'deterministic' not in str(error):
                raise
            raise InputError(
                f'LovaszLoss needs cumsum, which torch {torch.__version__} cannot repeat exactly '
                'on a GPU; upgrade torch, drop that loss, or set randomness.deterministic=False'
            ) from None


def _cumulative_sum_on_gpu() -> None:
    # Tried rather than looked up: torch's manual still lists it as raising where it no longer does.
    torch.ones(2, device='cuda').cumsum(0)
