"""Point cloud files: one module a format, all yielding one cloud type."""

from .cloud import CHUNK, FIELDS, Cloud, ReadOptions
from .cloud_file import CloudFile, array_to_metres
from .formats import SUFFIXES, open_cloud, read_labels, search_clouds
from .labelling import UNLABELLED
from .las import write_las
from .remote import open_staged
from .units import UNITS

__all__ = [
    'CHUNK',
    'FIELDS',
    'SUFFIXES',
    'UNITS',
    'UNLABELLED',
    'Cloud',
    'CloudFile',
    'ReadOptions',
    'array_to_metres',
    'open_cloud',
    'open_staged',
    'read_labels',
    'search_clouds',
    'write_las',
]
