"""Kernels that reduce rows over lists of neighbours, and the gate."""

import triton
import triton.language as tl

from .blocks import INF, Block, listed, own_block, row_kernel


@row_kernel
def sum_forward(
    rows: Block, neighbours: Block, out: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    total = tl.zeros((ROWS, LANES), rows.dtype.element_ty)
    for j in range(K):
        total += tl.load(rows + listed(neighbours, row, j, count, K) * WIDTH + column, real, 0)
    tl.store(out + row * WIDTH + column, total, real)


@row_kernel
def sum_backward(
    grad_out: Block, neighbours: Block, grad_rows: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    grad = tl.load(grad_out + row * WIDTH + column, real, 0)
    for j in range(K):
        at = listed(neighbours, row, j, count, K) * WIDTH + column
        tl.atomic_add(grad_rows + at, grad, real, sem='relaxed')


@row_kernel
def max_forward(
    rows: Block, neighbours: Block, out: Block, winners: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """`winners` receives each maximum's place in its list, unless it is None."""
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    best = tl.full((ROWS, LANES), -INF, rows.dtype.element_ty)
    place = tl.zeros((ROWS, LANES), tl.int32)
    for j in range(K):
        x = tl.load(rows + listed(neighbours, row, j, count, K) * WIDTH + column, real, 0)
        wins = (x > best) | (x != x)  # NaN must reach the loss.
        best = tl.where(wins, x, best)
        place = tl.where(wins, j, place)
    tl.store(out + row * WIDTH + column, best, real)
    if winners is not None:
        tl.store(winners + row * WIDTH + column, place, real)


@row_kernel
def max_backward(
    grad_out: Block, neighbours: Block, winners: Block, grad_rows: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    place = tl.load(winners + row * WIDTH + column, real, 0)
    grad = tl.load(grad_out + row * WIDTH + column, real, 0)
    at = listed(neighbours, row, place, count, K) * WIDTH + column
    tl.atomic_add(grad_rows + at, grad, real, sem='relaxed')


@triton.jit
def _softmax_pooled(
    rows: Block, scores: Block, neighbours: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> Block:  # fmt: skip
    """The pooled rows, and each list's largest score and sum of exponentials."""
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    peak = tl.full((ROWS, LANES), -INF, scores.dtype.element_ty)
    for j in range(K):
        at = listed(neighbours, row, j, count, K) * WIDTH + column
        peak = tl.maximum(peak, tl.load(scores + at, real, 0))
    mass = tl.zeros((ROWS, LANES), peak.dtype)
    total = mass
    for j in range(K):
        at = listed(neighbours, row, j, count, K) * WIDTH + column
        weight = tl.exp(tl.load(scores + at, real, 0) - peak)
        mass += weight
        total += weight * tl.load(rows + at, real, 0)
    return total / mass, peak, mass


@row_kernel
def softmax_forward(
    rows: Block, scores: Block, neighbours: Block, out: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    pooled = _softmax_pooled(rows, scores, neighbours, K, count, WIDTH, ROWS, LANES)[0]
    tl.store(out + row * WIDTH + column, pooled, real)


@row_kernel
def softmax_backward(
    rows: Block, scores: Block, neighbours: Block, grad_out: Block, grad_rows: Block,
    grad_scores: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    pooled, peak, mass = _softmax_pooled(rows, scores, neighbours, K, count, WIDTH, ROWS, LANES)
    grad = tl.load(grad_out + row * WIDTH + column, real, 0) / mass
    for j in range(K):
        at = listed(neighbours, row, j, count, K) * WIDTH + column
        for_row = grad * tl.exp(tl.load(scores + at, real, 0) - peak)
        for_score = for_row * (tl.load(rows + at, real, 0) - pooled)
        tl.atomic_add(grad_rows + at, for_row, real, sem='relaxed')
        tl.atomic_add(grad_scores + at, for_score, real, sem='relaxed')


@triton.jit
def _channel_softmax(logits: Block, real: Block, is_channel: Block) -> Block:
    x = tl.where(is_channel, tl.load(logits, real, 0), -INF)
    weights = tl.exp(x - tl.max(x, 1)[:, None])
    return weights / tl.sum(weights, 1)[:, None]


@row_kernel
def gate_forward(
    values: Block, logits: Block, residual: Block, out: Block,
    count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    at = row * WIDTH + column
    gated = tl.load(values + at, real, 0) * _channel_softmax(logits + at, real, column < WIDTH)
    tl.store(out + at, gated + tl.load(residual + at, real, 0), real)


@row_kernel
def gate_backward(
    values: Block, logits: Block, grad_out: Block, grad_values: Block, grad_logits: Block,
    count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    at = row * WIDTH + column
    attention = _channel_softmax(logits + at, real, column < WIDTH)
    for_values = tl.load(grad_out + at, real, 0) * attention
    gated = for_values * tl.load(values + at, real, 0)
    tl.store(grad_values + at, for_values, real)
    tl.store(grad_logits + at, gated - attention * tl.sum(gated, 1)[:, None], real)
