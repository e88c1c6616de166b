"""Seeded, labelled scenes for the demo, the tests and training."""

from .airborne import corridor, corridor_with_truth
from .indoor import S3DIS_NAMES, room, write_raw_s3dis

__all__ = [
    'S3DIS_NAMES',
    'corridor',
    'corridor_with_truth',
    'room',
    'write_raw_s3dis',
]
