"""From the raw download of a benchmark to mmdet3d's layout."""

from .command import main
from .s3dis import S3DIS_CLASSES, prepare_s3dis
from .semantic3d import prepare_semantic3d
from .semantickitti import prepare_semantickitti

__all__ = ['S3DIS_CLASSES', 'main', 'prepare_s3dis', 'prepare_semantic3d', 'prepare_semantickitti']
