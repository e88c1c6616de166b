"""Clouds of any size as grid-subsampled scenes, from which crops are cheap to take."""

from .fields import FieldScaler
from .points import Points, in_chunks, points_of
from .scene import Crop, Scene
from .subsample import Subsampled, subsample
from .table import Table

__all__ = [
    'Crop',
    'FieldScaler',
    'Points',
    'Scene',
    'Subsampled',
    'Table',
    'in_chunks',
    'points_of',
    'subsample',
]
