"""Kernels of `cfsa_seg.ops.safee.enhance`, whose layers are as narrow as four channels.

So lanes are points. A tile has a row for each channel, and in it a vector for each neighbour. A row
of ones under a layer's input stands for its bias. The gradient computes the tile again.
"""

import numpy as np

from .geometry import SLOPE
from .matrices import get, multiply, put, scratch
from .simd import LANES, full, item, load, maximum, store, where
from .threads import borrowing, kernel
from .tiles import add_dots, soften, through_activation

Array = np.ndarray


@kernel
def _tiles(raw: Array, hidden: int) -> tuple[tuple, tuple]:
    """Room for what each neighbour has, and for what each point has."""
    depth, width = len(raw), raw.shape[2] * LANES
    joined = scratch(depth + 1 + hidden, width, raw)  # [raw, 1, f]
    first, second = scratch(hidden + 1, width, raw), scratch(hidden + 1, width, raw)
    joined[depth] = first[hidden] = second[hidden] = 1
    softmax, mixed = scratch(hidden, width, raw), scratch(hidden, width, raw)
    attended, scales = scratch(hidden, LANES, raw), scratch(hidden, LANES, raw)
    return (joined, first, second, softmax, mixed), (attended, scales, scratch(hidden, LANES, raw))


@borrowing
def _layers(start: int, stop: int, raw: Array, weights: tuple, tiles: tuple) -> None:
    """All but the last activation, whose input is `mixed` plus `shared`."""
    (joined, first, second, softmax, mixed), (attended, scales, shared) = tiles
    (depth, points, count), hidden = raw.shape, len(mixed)
    for a in range(depth):
        for i in range(start, stop):
            for j in range(count):
                place = np.uint64(a), np.uint64(j * LANES + i - start)
                joined[place] = item(raw, (a * points + i) * count + j)
    f = joined[depth + 1 :]
    multiply(first[:hidden], weights[0], joined, None, SLOPE)
    multiply(second[:hidden], weights[1], first, None, SLOPE)
    multiply(f, weights[2], second, None, SLOPE)
    for c in range(hidden):
        pooled, scale = soften(softmax, f, f, (c, 0), (0, LANES), count)
        put(attended, c, 0, pooled)
        put(scales, c, 0, scale)
    multiply(mixed, weights[3], joined, None, 1)
    multiply(shared, weights[4], attended, None, 1)


@kernel
def forward(first: int, last: int, raw: Array, weights: tuple, out: Array) -> None:
    (_, points, count), tiles = raw.shape, _tiles(raw, len(out))
    mixed, shared = tiles[0][-1], tiles[1][-1]
    for start in range(first, last, LANES):
        _layers(start, min(start + LANES, last), raw, weights, tiles)
        for c in range(len(out)):
            sums = full(raw, 0)
            for j in range(0, count * LANES, LANES):
                x = get(mixed, c, j) + get(shared, c, 0)
                sums += maximum(x, x * SLOPE)
            store(out, c * points + start, last - start, sums / count)


@kernel
def backward(first: int, last: int, raw: Array, weights: tuple, grad: Array) -> list[Array]:
    """These points' share of the gradient of each weight."""
    (depth, points, count), hidden = raw.shape, len(grad)
    tiles, grads = _tiles(raw, hidden), [np.zeros(weight.shape) for weight in weights]
    (joined, layer_1, layer_2, softmax, mixed), (attended, scales, shared) = tiles
    f, grad_f = joined[depth + 1 :], scratch(hidden, count * LANES, raw)
    grad_attended = scratch(hidden, LANES, raw)
    for start in range(first, last, LANES):
        _layers(start, min(start + LANES, last), raw, weights, tiles)
        for c in range(hidden):  # `mixed` and `shared` become their gradients.
            g, sums = load(grad, c * points + start, last - start) / count, full(raw, 0)
            for j in range(0, count * LANES, LANES):
                share = where(get(mixed, c, j) + get(shared, c, 0) > 0, g, g * SLOPE)
                put(mixed, c, j, share)
                sums += share
            put(shared, c, 0, sums)
        add_dots(grads[4], shared, attended)
        add_dots(grads[3], mixed, joined)
        multiply(grad_attended, weights[4].T, shared, None, 1)
        multiply(grad_f, weights[3].T[depth + 1 :], mixed, None, 1)
        for c in range(hidden):  # f is both the softmax's scores and its values.
            g, offset = get(grad_attended, c, 0) * get(scales, c, 0), 1 - get(attended, c, 0)
            for j in range(0, count * LANES, LANES):
                share = g * get(softmax, c, j) * (get(f, c, j) + offset)
                put(grad_f, c, j, get(grad_f, c, j) + share)
        through_activation(grad_f, f)
        add_dots(grads[2], grad_f, layer_2)
        multiply(mixed, weights[2].T, grad_f, None, 1)
        through_activation(mixed, layer_2)
        add_dots(grads[1], mixed, layer_1)
        multiply(grad_f, weights[1].T, mixed, None, 1)
        through_activation(grad_f, layer_1)
        add_dots(grads[0], grad_f, joined[: depth + 1])
    return grads
