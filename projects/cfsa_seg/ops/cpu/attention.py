"""Kernels of `cfsa_seg.ops.attention`, for one sample. Lanes are queries, already scaled.

Scores exist only for a tile of keys and queries, as in FlashAttention (Dao et al., 2022).
"""

import numpy as np

from .matrices import copied, get, multiply, put, scratch
from .simd import LANES, exp, maximum
from .threads import kernel

Array = np.ndarray

_KEYS, _QUERIES = 60, 3 * LANES  # Two such tiles fit in the first-level cache.


@kernel
def forward(first: int, last: int, inputs: tuple, out: Array, log_masses: Array) -> None:
    """`log_masses` receives the logarithm of each query's sum of exponentials."""
    queries, keys, values = inputs
    for start in range(first, last, _QUERIES):
        columns = copied(queries[start : min(start + _QUERIES, last)].T)
        count = columns.shape[1]
        tile, sums = scratch(_KEYS, count, out), scratch(values.shape[1], count, out)
        peaks, masses = scratch(1, count, out), scratch(1, count, out)
        peaks[:] = -np.inf
        for key in range(0, len(keys), _KEYS):
            scores = tile[: len(keys) - key]
            multiply(scores, keys[key:], columns, None, 1)
            for c in range(0, count, LANES):
                peak = before = get(peaks, 0, c)
                for j in range(len(scores)):
                    peak = maximum(get(scores, j, c), peak)
                fading = exp(before - peak)
                mass = get(masses, 0, c) * fading
                for j in range(len(sums)):
                    put(sums, j, c, get(sums, j, c) * fading)
                for j in range(len(scores)):
                    weight = exp(get(scores, j, c) - peak)
                    put(scores, j, c, weight)
                    mass += weight
                put(peaks, 0, c, peak)
                put(masses, 0, c, mass)
            multiply(sums, values[key : key + _KEYS].T, scores, sums, 1)
        for i in range(count):
            log_masses[start + i] = peaks[0, i] + np.log(masses[0, i])
            for j in range(len(sums)):
                out[start + i, j] = sums[j, i] / masses[0, i]


@kernel
def backward(
    first: int, last: int, inputs: tuple, grad: Array, offsets: Array, grad_queries: Array
) -> tuple[Array, Array]:
    """Returns these queries' share of the gradients of the keys and values.

    `offsets` is (2, M): the negatives of `log_masses`, and of each output times its gradient.
    """
    queries, keys, values = inputs
    grad_keys = scratch(len(keys), keys.shape[1], grad)
    grad_values = scratch(len(keys), values.shape[1], grad)
    for start in range(first, last, _QUERIES):
        stop = min(start + _QUERIES, last)
        columns, grad_columns = copied(queries[start:stop].T), copied(grad[start:stop].T)
        tiles = scratch(_KEYS, stop - start, grad), scratch(_KEYS, stop - start, grad)
        sums = scratch(len(columns), stop - start, grad)
        for key in range(0, len(keys), _KEYS):
            weights, grad_scores = tiles[0][: len(keys) - key], tiles[1][: len(keys) - key]
            multiply(weights, keys[key:], columns, offsets[0, start:], 1)
            multiply(grad_scores, values[key:], grad_columns, offsets[1, start:], 1)
            for j in range(len(weights)):
                for c in range(0, stop - start, LANES):
                    weight = exp(get(weights, j, c))
                    put(weights, j, c, weight)
                    put(grad_scores, j, c, weight * get(grad_scores, j, c))
            of_keys, of_values = grad_keys[key : key + _KEYS], grad_values[key : key + _KEYS]
            multiply(of_values, weights, grad[start:], of_values, 1)
            multiply(of_keys, grad_scores, queries[start:], of_keys, 1)
            multiply(sums, keys[key : key + _KEYS].T, grad_scores, sums, 1)
        for i in range(stop - start):
            for j in range(len(sums)):
                grad_queries[start + i, j] = sums[j, i]
    return grad_keys, grad_values
