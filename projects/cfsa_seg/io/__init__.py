"""Point cloud files: one module a format, all yielding one cloud type."""

from .cloud import FIELDS, Cloud, CloudFile, ReadOptions
from .formats import find_clouds, open_cloud, read_labels
from .las import write_las
from .units import UNITS

__all__ = [
    'FIELDS',
    'UNITS',
    'Cloud',
    'CloudFile',
    'ReadOptions',
    'find_clouds',
    'open_cloud',
    'read_labels',
    'write_las',
]
