"""Fast semantic segmentation of large point clouds."""

import os
from typing import TYPE_CHECKING

from .errors import InputError

if TYPE_CHECKING:
    from .inference.model import Model

__all__ = ['InputError', 'load']


def load(path: str | os.PathLike, device: str | None = None) -> 'Model':
    """Open a model file, on the GPU if there is one and `device` does not say otherwise."""
    from .inference.model import Model  # Late, so that importing the package does not load torch.

    return Model(path, device)
