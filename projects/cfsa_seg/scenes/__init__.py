"""Clouds of any size as scenes of voxels, from which crops are cheap to take."""

from .context import Context, Surroundings
from .scene import Crop, Scene
from .subsample import Subsampled, in_chunks
from .training_scene import training_scene

__all__ = [
    'Context',
    'Crop',
    'Scene',
    'Subsampled',
    'Surroundings',
    'in_chunks',
    'training_scene',
]
