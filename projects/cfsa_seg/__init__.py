"""Fast semantic segmentation of large point clouds."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError
from .powerline.command import lines
from .survey.command import predict
from .training.command import train
from .urls import refuse_url_as_path

if TYPE_CHECKING:
    from .inference.model import Model

__version__ = '0.2.0'
__all__ = ['AIRBORNE_MODEL', 'InputError', 'lines', 'load', 'predict', 'train']

AIRBORNE_MODEL = Path(__file__).parent / 'models' / 'airborne.safetensors'


def load(path: str | os.PathLike | None = None, device: str | None = None) -> 'Model':
    """Open a model file, or the shipped airborne model. It uses a GPU if there is one."""
    from .inference.model import Model  # Late, so that importing the package does not load torch.

    refuse_url_as_path(path := Path(AIRBORNE_MODEL if path is None else path))
    return Model(path, device)
