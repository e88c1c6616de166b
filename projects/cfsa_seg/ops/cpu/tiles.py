"""Steps of a layer on `scratch` matrices, which several kernels share."""

from typing import Any

import numpy as np

from .geometry import SLOPE
from .matrices import get, put
from .simd import LANES, exp, first_lanes, full, maximum, total, where
from .threads import borrowing

Array = np.ndarray


@borrowing
def soften(
    weights: Array, scores: Array, values: Array, start: tuple, step: tuple, count: int
) -> tuple[Any, Any]:
    """A softmax in each lane, over `count` vectors from a (row, column) on.

    Returns the weighted mean of the values, and the factor that the stored `weights` still lack.
    """
    peak, mass, result = full(scores, -np.inf), full(scores, 0), full(scores, 0)
    for j in range(count):
        peak = maximum(get(scores, start[0] + j * step[0], start[1] + j * step[1]), peak)
    for j in range(count):
        row, column = start[0] + j * step[0], start[1] + j * step[1]
        weight = exp(get(scores, row, column) - peak)
        put(weights, row, column, weight)
        mass += weight
        result += weight * get(values, row, column)
    scale = 1 / mass
    return result * scale, scale


@borrowing
def through_activation(grad: Array, activated: Array) -> None:
    """Take a gradient back through LeakyReLU, in place."""
    for i in range(len(grad)):
        for c in range(0, grad.shape[1], LANES):
            g = get(grad, i, c)
            put(grad, i, c, where(get(activated, i, c) > 0, g, g * SLOPE))


@borrowing
def add_dots(out: Array, left: Array, right: Array) -> None:
    """out += left rightᵀ, for four rows of `left` at a time."""
    end, width = len(left) - 1, left.shape[1]
    whole = (width - 1) // LANES * LANES
    for i in range(0, len(left), 4):
        rows = i, min(i + 1, end), min(i + 2, end), min(i + 3, end)
        for j in range(len(right)):
            x = where(first_lanes(width - whole), get(right, j, whole), 0)
            s0, s1 = x * get(left, rows[0], whole), x * get(left, rows[1], whole)
            s2, s3 = x * get(left, rows[2], whole), x * get(left, rows[3], whole)
            for c in range(0, whole, LANES):
                x = get(right, j, c)
                s0, s1 = s0 + x * get(left, rows[0], c), s1 + x * get(left, rows[1], c)
                s2, s3 = s2 + x * get(left, rows[2], c), s3 + x * get(left, rows[3], c)
            sums = total(s0), total(s1), total(s2), total(s3)
            for row in range(min(4, len(left) - i)):
                out[i + row, j] += sums[row]
