"""Operators on points. They need PyTorch and numba, but nothing of OpenMMLab."""

from .dispatch import full_precision, plain_pytorch
from .geometry import (
    SLOPE,
    encode_geometry,
    encoded_moments,
    moments,
    neighbour_offsets,
    offset_products,
)
from .knn import knn
from .linear import linear
from .norm import batch_norm_act
from .pooling import gate, gathered_moments, neighbour_max, neighbour_sum, softmax_pool
from .sampling import first_kept, smallest

__all__ = [
    'SLOPE',
    'batch_norm_act',
    'encode_geometry',
    'encoded_moments',
    'first_kept',
    'full_precision',
    'gate',
    'gathered_moments',
    'knn',
    'linear',
    'moments',
    'neighbour_max',
    'neighbour_offsets',
    'neighbour_sum',
    'offset_products',
    'plain_pytorch',
    'smallest',
    'softmax_pool',
]
