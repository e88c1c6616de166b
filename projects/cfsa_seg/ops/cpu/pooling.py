"""Kernels of `cfsa_seg.ops.pooling`. Lanes are channels.

A backward kernel owns the rows `first` to `last` of its result and skips the neighbours outside
them, so threads never collide and sums come out the same on every run.
"""

import numpy as np

from .simd import (
    LANES,
    add_to,
    exp,
    first_lanes,
    full,
    item,
    largest,
    load,
    maximum,
    prefetch,
    store,
    total,
    where,
)
from .threads import borrowing, inlined, kernel

Array = np.ndarray


@borrowing
def _owned(first: int, last: int, neighbours: Array, i: int, out: Array) -> int:
    """Put list i's rows from `first` to `last` in `out`, and count them.

    With no branch, since on a shuffled cloud the processor would guess it wrong half of the time.
    """
    count, found = neighbours.shape[1], 0
    for j in range(i * count, (i + 1) * count):
        row = out[np.uint64(found)] = item(neighbours, j)
        found += (first <= row) & (row < last)
    return found


@kernel
def sum_forward(first: int, last: int, rows: Array, neighbours: Array, out: Array) -> None:
    width, count = rows.shape[1], neighbours.shape[1]
    for i in range(first, last):
        for c in range(0, width, LANES):
            result = full(rows, 0)
            for j in range(i * count, (i + 1) * count):
                result += load(rows, item(neighbours, j) * width + c, width - c)
            store(out, i * width + c, width - c, result)


@kernel
def sum_backward(first: int, last: int, grad: Array, neighbours: Array, out: Array) -> None:
    width, owned = grad.shape[1], np.empty(neighbours.shape[1], np.int64)
    out[first:last] = 0
    for i in range(len(neighbours)):
        count = _owned(first, last, neighbours, i, owned)
        for c in range(0, width, LANES):
            share = load(grad, i * width + c, width - c)
            for j in range(count):
                add_to(out, item(owned, j) * width + c, width - c, share)


@kernel
def max_forward(
    first: int, last: int, rows: Array, neighbours: Array, out: Array, winners: Array
) -> None:
    """`winners` receives each maximum's place in its list, unless it is empty."""
    width, count = rows.shape[1], neighbours.shape[1]
    for i in range(first, last):
        for c in range(0, width, LANES):
            best, place, check = full(rows, -np.inf), full(rows, 0), full(rows, 0)
            for j in range(count):
                values = load(rows, item(neighbours, i * count + j) * width + c, width - c)
                place = where(values > best, j, place)
                best = maximum(values, best)
                check += values * 0  # Comparisons drop NaN, which must reach the loss.
            store(out, i * width + c, width - c, best + check)
            if winners.size:
                store(winners, i * width + c, width - c, place)


@kernel
def max_backward(
    first: int, last: int, grad: Array, neighbours: Array, winners: Array, out: Array
) -> None:
    width, count = grad.shape[1], neighbours.shape[1]
    out[first:last] = 0
    for i in range(len(neighbours)):
        for c in range(width):
            row = item(neighbours, i * count + np.int64(item(winners, i * width + c)))
            if first <= row < last:
                out[np.uint64(row), np.uint64(c)] += item(grad, i * width + c)


@inlined
def _dot(left: Array, left_at: int, right: Array, right_at: int, width: int) -> float:
    products = full(left, 0)
    for c in range(0, width, LANES):
        products += load(left, left_at + c, width - c) * load(right, right_at + c, width - c)
    return total(products)


@kernel
def project(first: int, last: int, rows: Array, direction: Array, out: Array) -> None:
    for i in range(first, last):
        out[i] = _dot(rows, i * rows.shape[1], direction, 0, rows.shape[1])


@kernel
def moments_forward(
    first: int,
    last: int,
    rows: Array,
    along: Array,
    neighbours: Array,
    sums: Array,
    weighted: Array,
) -> None:
    width, count = rows.shape[1], neighbours.shape[1]
    for i in range(first, last):
        for c in range(0, width, LANES):
            first_moment, second_moment = full(rows, 0), full(rows, 0)
            for j in range(i * count, (i + 1) * count):
                row = item(neighbours, j)
                values = load(rows, row * width + c, width - c)
                first_moment += values
                second_moment += values * item(along, row)
            store(sums, i * width + c, width - c, first_moment)
            store(weighted, i * width + c, width - c, second_moment)


@kernel
def moments_backward(
    first: int, last: int, rows: Array, along: Array, direction: Array, scattered: Array, out: Array
) -> Array:
    """Finish the rows' gradient from both moments' scattered ones; return the direction's."""
    width = rows.shape[1]
    grad_direction = np.zeros_like(direction)
    for i in range(first, last):
        grad_along = _dot(scattered, (2 * i + 1) * width, rows, i * width, width)
        for c in range(0, width, LANES):
            lanes = width - c
            grad = (
                load(scattered, 2 * i * width + c, lanes) + load(direction, c, lanes) * grad_along
            )
            grad += load(scattered, (2 * i + 1) * width + c, lanes) * along[i]
            store(out, i * width + c, lanes, grad)
            add_to(grad_direction, c, lanes, load(rows, i * width + c, lanes) * grad_along)
    return grad_direction


@kernel
def softmax_forward(
    first: int, last: int, rows: Array, scores: Array, neighbours: Array, out: Array, norms: Array
) -> None:
    """`norms` receives each list's largest score and sum of exponentials, unless it is empty."""
    width, count = rows.shape[1], neighbours.shape[1]
    for i in range(first, last):
        for c in range(0, width, LANES):
            lanes = width - c
            peak, mass, result = full(rows, -np.inf), full(rows, 0), full(rows, 0)
            for j in range(i * count, (i + 1) * count):
                peak = maximum(load(scores, item(neighbours, j) * width + c, lanes), peak)
            for j in range(i * count, (i + 1) * count):
                at = item(neighbours, j) * width + c
                weight = exp(load(scores, at, lanes) - peak)
                mass += weight
                result += weight * load(rows, at, lanes)
            store(out, i * width + c, lanes, result / mass)
            if norms.size:
                store(norms, 2 * i * width + c, lanes, peak)
                store(norms, (2 * i + 1) * width + c, lanes, mass)


@kernel
def softmax_backward(
    first: int, last: int, grad: Array, saved: tuple, grad_rows: Array, grad_scores: Array
) -> None:
    """`saved` holds the arrays of `softmax_forward`."""
    rows, scores, neighbours, pooled, norms = saved
    width, owned = rows.shape[1], np.empty(neighbours.shape[1], np.int64)
    grad_rows[first:last] = 0
    grad_scores[first:last] = 0
    for i in range(len(neighbours)):
        for j in range(_owned(first, last, neighbours, min(i + 1, len(neighbours) - 1), owned)):
            for at in range(item(owned, j) * width, (item(owned, j) + 1) * width, LANES):
                prefetch(rows, at)
                prefetch(scores, at)
                prefetch(grad_rows, at)
                prefetch(grad_scores, at)
        count = _owned(first, last, neighbours, i, owned)
        for c in range(0, width, LANES):
            lanes = width - c
            peak, result = load(norms, 2 * i * width + c, lanes), load(pooled, i * width + c, lanes)
            scaled = load(grad, i * width + c, lanes) / load(norms, (2 * i + 1) * width + c, lanes)
            for j in range(count):
                at = item(owned, j) * width + c
                share = exp(load(scores, at, lanes) - peak) * scaled
                add_to(grad_rows, at, lanes, share)
                add_to(grad_scores, at, lanes, share * (load(rows, at, lanes) - result))


@inlined
def _exponentials(logits: Array, i: int, out: Array) -> float:
    """Store the stabilised exponentials of row i, zero-padded, and return 1 over their sum."""
    width = logits.shape[1]
    peaks, mass = full(logits, -np.inf), full(logits, 0)
    for c in range(0, width, LANES):
        values = load(logits, i * width + c, width - c)
        peaks = maximum(where(first_lanes(width - c), values, -np.inf), peaks)
    peak = largest(peaks)
    for c in range(0, width, LANES):
        values = where(
            first_lanes(width - c), exp(load(logits, i * width + c, width - c) - peak), 0
        )
        store(out, c, LANES, values)
        mass += values
    return np.reciprocal(total(mass))


@kernel
def gate_forward(
    first: int, last: int, values: Array, logits: Array, residual: Array, out: Array
) -> None:
    width = values.shape[1]
    weights = np.empty(width + LANES, values.dtype)
    for i in range(first, last):
        scale = _exponentials(logits, i, weights)
        for c in range(0, width, LANES):
            at, lanes = i * width + c, width - c
            gated = load(values, at, lanes) * load(weights, c, LANES) * scale
            store(out, at, lanes, gated + load(residual, at, lanes))


@kernel
def gate_backward(
    first: int,
    last: int,
    grad: Array,
    values: Array,
    logits: Array,
    grad_values: Array,
    grad_logits: Array,
) -> None:
    width = values.shape[1]
    weights = np.empty(width + LANES, values.dtype)
    for i in range(first, last):
        scale, products = _exponentials(logits, i, weights), full(values, 0)
        for c in range(0, width, LANES):
            at, lanes = i * width + c, width - c
            share = load(grad, at, lanes) * load(weights, c, LANES) * scale
            store(grad_values, at, lanes, share)
            products += share * load(values, at, lanes)
        mean = total(products)
        for c in range(0, width, LANES):
            at, lanes = i * width + c, width - c
            centred = load(grad, at, lanes) * load(values, at, lanes) - mean
            store(grad_logits, at, lanes, centred * load(weights, c, LANES) * scale)
