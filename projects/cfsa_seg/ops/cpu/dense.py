"""Kernels of `cfsa_seg.ops.linear`, for narrow layers."""

import numpy as np

from .matrices import TILE_ROWS, copied, multiply, scratch
from .simd import LANES, load, store
from .threads import kernel

Array = np.ndarray


@kernel
def linear_forward(
    first: int,
    last: int,
    rows: Array,
    weight: Array,
    bias: Array,
    plus: Array,
    plus_step: int,
    slope: float,
    out: Array,
) -> None:
    """`plus` is empty, or has its rows `plus_step` apart."""
    width, transposed = len(weight), copied(weight.T)
    for start in range(first, last, TILE_ROWS):
        stop = min(start + TILE_ROWS, last)
        tile = out[start:stop]
        if len(plus):
            for i in range(start, stop):
                for c in range(0, width, LANES):
                    added = load(plus, i * plus_step + c, width - c) + load(bias, c, width - c)
                    store(out, i * width + c, width - c, added)
            multiply(tile, rows[start:], transposed, tile, slope)
        else:
            multiply(tile, rows[start:], transposed, bias, slope)


@kernel
def linear_backward(
    first: int, last: int, grad: Array, rows: Array, weight: Array, grad_rows: Array
) -> Array:
    """Returns these rows' share of the weight's gradient. `grad_rows` may be empty."""
    weights, grad_weight = copied(weight), scratch(len(weight), weight.shape[1], weight)
    for start in range(first, last, TILE_ROWS):
        stop = min(start + TILE_ROWS, last)
        multiply(grad_rows[start:stop], grad[start:stop], weights, None, 1)
        multiply(grad_weight, grad[start:stop].T, rows[start:], grad_weight, 1)
    return grad_weight
