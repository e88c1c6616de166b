"""Kernels of the operators in `cfsa_seg.ops.safee` that take raw features and their gains.

They work on a few points at a time, whose rows stay in the cache, and compute them again for the
gradient. That of the gains is returned times the gains, which saves a pass over the raw features.
"""

from typing import Any

import numpy as np

from .geometry import SLOPE
from .matrices import TILE_ROWS, copied, get, multiply, put, scratch
from .simd import LANES, full, item, load, store, total
from .threads import borrowing, kernel
from .tiles import add_dots, soften, through_activation

Array = np.ndarray


@kernel
def _input_tile(raw: Array) -> tuple[int, Array]:
    """The points of a tile, and room for their x, a column for each neighbour."""
    depth, _, count = raw.shape
    points = max(TILE_ROWS // count, 1)
    x = scratch(depth + 1, points * count, raw)
    x[depth] = 1
    return points, x


@borrowing
def _fill(x: Array, raw: Array, gains: Array, start: int, stop: int) -> int:
    """Returns how many columns of `x` now hold these points."""
    depth, points, count = raw.shape
    for a in range(depth):
        row = x[a]
        for i in range(start, stop):
            at = a * points + i
            for j in range(0, count, LANES):
                values = load(raw, at * count + j, count - j) * item(gains, at)
                store(row, (i - start) * count + j, count - j, values)
    return (stop - start) * count


@kernel
def products_forward(first: int, last: int, raw: Array, gains: Array) -> Array:
    points, tile = _input_tile(raw)
    products = np.zeros((len(tile), len(tile)))
    for start in range(first, last, points):
        x = tile[:, : _fill(tile, raw, gains, start, min(start + points, last))]
        add_dots(products, x, x)
    return products


@kernel
def products_backward(
    first: int, last: int, raw: Array, gains: Array, symmetric_grad: Array, out: Array
) -> None:
    (points, tile), count = _input_tile(raw), raw.shape[2]
    grad_x = scratch(len(raw), tile.shape[1], raw)
    for start in range(first, last, points):
        stop = min(start + points, last)
        _fill(tile, raw, gains, start, stop)
        multiply(grad_x, symmetric_grad, tile, None, 1)
        for a in range(len(raw)):
            x, grad = tile[a], grad_x[a]
            for i in range(stop - start):
                products = full(raw, 0)
                for j in range(0, count, LANES):
                    at = i * count + j
                    products += load(x, at, count - j) * load(grad, at, count - j)
                out[a, start + i] = total(products)


@kernel
def pool_forward(
    first: int, last: int, raw: Array, gains: Array, weight: Array, score: Array, out: Array
) -> None:
    """Lanes are channels."""
    (points, tile), count, width = _input_tile(raw), raw.shape[2], len(score)
    encoded, scores = scratch(points * count, width, raw), scratch(points * count, width, raw)
    transposed = copied(score.T)
    for start in range(first, last, points):
        stop = min(start + points, last)
        rows = _fill(tile, raw, gains, start, stop)
        multiply(encoded[:rows], tile.T, weight, None, SLOPE)
        multiply(scores[:rows], encoded, transposed, None, 1)
        for i in range(start, stop):
            for c in range(0, width, LANES):
                pooled, _ = soften(scores, scores, encoded, ((i - start) * count, c), (1, 0), count)
                store(out, i * width + c, width - c, pooled)


@borrowing
def _through_softmax(grad: Any, row: int, c: int, count: int, tiles: tuple) -> None:
    """Turn one list's scores into their gradient, and give the rows their own share of it."""
    encoded, scores, grad_encoded = tiles
    pooled, scale = soften(scores, scores, encoded, (row, c), (1, 0), count)
    scale *= grad
    for j in range(row, row + count):
        share = get(scores, j, c) * scale
        put(grad_encoded, j, c, share)
        put(scores, j, c, share * (get(encoded, j, c) - pooled))


@kernel
def pool_backward(
    first: int,
    last: int,
    raw: Array,
    gains: Array,
    weight: Array,
    score: Array,
    grad: Array,
    out: Array,
) -> tuple[Array, Array]:
    """Returns these points' share of the gradients of `weight` and `score`."""
    (points, tile), count, width = _input_tile(raw), raw.shape[2], len(score)
    rows, weights = points * count, copied(weight)
    tiles = scratch(rows, width, raw), scratch(rows, width, raw), scratch(rows, width, raw)
    straight, transposed = copied(score), copied(score.T)
    grad_weight, own = scratch(len(tile), width, raw), scratch(len(tile), width, raw)
    grad_score = scratch(width, width, raw)
    for start in range(first, last, points):
        stop = min(start + points, last)
        rows = _fill(tile, raw, gains, start, stop)
        encoded, scores, grad_encoded = tiles[0][:rows], tiles[1][:rows], tiles[2][:rows]
        multiply(encoded, tile.T, weights, None, SLOPE)
        multiply(scores, encoded, transposed, None, 1)
        for i in range(start, stop):
            for c in range(0, width, LANES):
                grad_pooled = load(grad, i * width + c, width - c)
                _through_softmax(grad_pooled, (i - start) * count, c, count, tiles)
        multiply(grad_score, scores.T, encoded, grad_score, 1)
        multiply(grad_encoded, scores, straight, grad_encoded, 1)
        through_activation(grad_encoded, encoded)
        for i in range(start, stop):  # A point's own gradient of the weight gives its gains' too.
            row = (i - start) * count
            multiply(own, tile[:, row : row + count], grad_encoded[row:], None, 1)
            for a in range(len(own)):
                products = full(raw, 0)
                for c in range(0, width, LANES):
                    put(grad_weight, a, c, get(grad_weight, a, c) + get(own, a, c))
                    products += get(own, a, c) * get(weights, a, c)
                if a < len(raw):
                    out[a, i] = total(products)
    return grad_weight, grad_score
