"""Seeded, labelled scenes for the demo, the tests and training."""

from .airborne import CORRIDOR_NAMES, corridor
from .indoor import S3DIS_NAMES, room, write_raw_s3dis

__all__ = ['CORRIDOR_NAMES', 'S3DIS_NAMES', 'corridor', 'room', 'write_raw_s3dis']
