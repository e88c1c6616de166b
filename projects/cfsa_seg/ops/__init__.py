"""Operators on points. They need PyTorch and numba, but nothing of OpenMMLab."""

from .attention import attention
from .cells import curve_keys, nearest_to_means
from .dispatch import full_precision, plain_pytorch, tracing
from .edges import add_edges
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
from .safee import encode_gained, encoded_softmax_pool, enhance, gained_products
from .sampling import first_kept, smallest

__all__ = [
    'SLOPE',
    'add_edges',
    'attention',
    'batch_norm_act',
    'curve_keys',
    'encode_gained',
    'encode_geometry',
    'encoded_moments',
    'encoded_softmax_pool',
    'enhance',
    'first_kept',
    'full_precision',
    'gained_products',
    'gate',
    'gathered_moments',
    'knn',
    'linear',
    'moments',
    'nearest_to_means',
    'neighbour_max',
    'neighbour_offsets',
    'neighbour_sum',
    'offset_products',
    'plain_pytorch',
    'smallest',
    'softmax_pool',
    'tracing',
]
