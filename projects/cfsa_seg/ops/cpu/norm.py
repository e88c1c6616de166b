"""Kernels of `cfsa_seg.ops.norm`. Lanes are channels, and `terms` has a row for each term."""

import numpy as np

from .simd import LANES, full, load, prefetch, store, where
from .threads import borrowing, kernel

Array = np.ndarray
_RUN = 64  # Rows summed in the working precision before the sums move to float64.
_AHEAD = 2048  # Elements to prefetch. The processor's own guesses leave these loops waiting.


@borrowing
def _flush(sums: Array, partial: Array, c: int, first: object, second: object) -> None:
    store(partial, 0, LANES, first)
    store(partial, LANES, LANES, second)
    for lane in range(min(LANES, sums.shape[1] - c)):
        sums[0, c + lane] += partial[lane]
        sums[1, c + lane] += partial[LANES + lane]


@kernel
def power_sums(first: int, last: int, rows: Array) -> Array:
    """(2, C): the sums of x and x², with x measured from row 0 so that they do not cancel."""
    width = rows.shape[1]
    sums, partial = np.zeros((2, width)), np.empty(2 * LANES, rows.dtype)
    for start in range(first, last, _RUN):
        for c in range(0, width, LANES):
            origin, plain, squares = load(rows, c, width - c), full(rows, 0), full(rows, 0)
            for i in range(start, min(start + _RUN, last)):
                prefetch(rows, (i + _RUN) * width + c)
                x = load(rows, i * width + c, width - c) - origin
                plain += x
                squares += x * x
            _flush(sums, partial, c, plain, squares)
    return sums


@kernel
def apply(first: int, last: int, rows: Array, terms: Array, slope: float, out: Array) -> None:
    """Terms: mean, scale, bias."""
    width = rows.shape[1]
    for i in range(first, last):
        for c in range(0, width, LANES):
            at, lanes = i * width + c, width - c
            prefetch(rows, at + _AHEAD)
            prefetch(out, at + _AHEAD)
            x = load(rows, at, lanes) - load(terms, c, lanes)
            y = x * load(terms, width + c, lanes) + load(terms, 2 * width + c, lanes)
            store(out, at, lanes, where(y > 0, y, y * slope))


@kernel
def grad_sums(first: int, last: int, grad: Array, rows: Array, terms: Array, slope: float) -> Array:
    """(2, C): the sums of the gradient before the activation, and of it times the centred input."""
    width = rows.shape[1]
    sums, partial = np.zeros((2, width)), np.empty(2 * LANES, rows.dtype)
    for start in range(first, last, _RUN):
        for c in range(0, width, LANES):
            lanes = width - c
            mean, scale = load(terms, c, lanes), load(terms, width + c, lanes)
            bias, plain, products = load(terms, 2 * width + c, lanes), full(rows, 0), full(rows, 0)
            for i in range(start, min(start + _RUN, last)):
                prefetch(rows, (i + _RUN) * width + c)
                prefetch(grad, (i + _RUN) * width + c)
                x, g = load(rows, i * width + c, lanes) - mean, load(grad, i * width + c, lanes)
                g = where(x * scale + bias > 0, g, g * slope)
                plain += g
                products += g * x
            _flush(sums, partial, c, plain, products)
    return sums


@kernel
def grad_rows(
    first: int, last: int, grad: Array, rows: Array, terms: Array, slope: float, out: Array
) -> None:
    """Terms: mean, scale, bias, and the constant and multiple of x to take from the gradient."""
    width = rows.shape[1]
    for i in range(first, last):
        for c in range(0, width, LANES):
            at, lanes = i * width + c, width - c
            prefetch(rows, at + _AHEAD)
            prefetch(grad, at + _AHEAD)
            prefetch(out, at + _AHEAD)
            x, g = load(rows, at, lanes) - load(terms, c, lanes), load(grad, at, lanes)
            scale = load(terms, width + c, lanes)
            g = where(x * scale + load(terms, 2 * width + c, lanes) > 0, g, g * slope)
            g = g - load(terms, 3 * width + c, lanes) - x * load(terms, 4 * width + c, lanes)
            store(out, at, lanes, g * scale)
