"""The network's inputs after xyz: each has a name, and is read from the points or derived."""

from .field_set import FieldSet
from .measures import MEASURES
from .read import COLOURS, RETURNS
from .statistics import Observer, Statistics
from .terrain import OVERVIEW_REACH, Terrain

__all__ = [
    'COLOURS',
    'MEASURES',
    'OVERVIEW_REACH',
    'RETURNS',
    'FieldSet',
    'Observer',
    'Statistics',
    'Terrain',
]
