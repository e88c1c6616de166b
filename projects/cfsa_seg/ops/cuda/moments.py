"""Σ_j x_j and Σ_j (x_j·u) x_j, of gathered rows and of the encoded geometry."""

import triton
import triton.language as tl

from ..cpu import geometry
from .blocks import Block, listed, own_block, row_kernel, store_share

SLOPE = tl.constexpr(geometry.SLOPE)


@triton.jit
def _dot(a: Block, b: Block) -> Block:
    return tl.sum(a * b, 1)[:, None]


@triton.jit
def _gradients(x: Block, u: Block, grad_sum: Block, grad_weighted: Block) -> Block:
    """What one neighbour adds to the gradients of x and u."""
    grad_along = _dot(x, grad_weighted)
    return grad_sum + _dot(x, u) * grad_weighted + grad_along * u, grad_along * x


@row_kernel
def gathered_forward(
    rows: Block, neighbours: Block, direction: Block, sums: Block, weighted: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    u = tl.load(direction + column, column < WIDTH, 0)
    first = tl.zeros((ROWS, LANES), u.dtype)
    second = first
    for j in range(K):
        x = tl.load(rows + listed(neighbours, row, j, count, K) * WIDTH + column, real, 0)
        first += x
        second += _dot(x, u) * x
    tl.store(sums + row * WIDTH + column, first, real)
    tl.store(weighted + row * WIDTH + column, second, real)


@row_kernel
def gathered_backward(
    rows: Block, neighbours: Block, direction: Block, grad_sums: Block, grad_weighted: Block,
    grad_rows: Block, direction_shares: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    u = tl.load(direction + column, column < WIDTH, 0)
    grad_first = tl.load(grad_sums + row * WIDTH + column, real, 0)
    grad_second = tl.load(grad_weighted + row * WIDTH + column, real, 0)
    grad_u = tl.zeros((ROWS, LANES), u.dtype)
    for j in range(K):
        at = listed(neighbours, row, j, count, K) * WIDTH + column
        for_x, for_u = _gradients(tl.load(rows + at, real, 0), u, grad_first, grad_second)
        tl.atomic_add(grad_rows + at, for_x, real, sem='relaxed')
        grad_u += for_u
    store_share(direction_shares, grad_u, column, WIDTH)


@triton.jit
def _four(first: Block, stride: Block, real: Block) -> Block:
    """Four blocks that lie `stride` elements apart."""
    return (
        tl.load(first, real, 0),
        tl.load(first + stride, real, 0),
        tl.load(first + 2 * stride, real, 0),
        tl.load(first + 3 * stride, real, 0),
    )


@triton.jit
def _point_term(
    xyz: Block, weight: Block, row: Block, column: Block, count: Block, WIDTH: tl.constexpr
) -> Block:
    """[p_i, 1] W, which a point's neighbours share."""
    term = tl.load(weight + 7 * WIDTH + column, column < WIDTH, 0)
    for axis in tl.static_range(3):
        coordinate = tl.load(xyz + row * 3 + axis, row < count, 0)
        term = term + coordinate * tl.load(weight + (4 + axis) * WIDTH + column, column < WIDTH, 0)
    return term


@triton.jit
def _encoded(offset: Block, w: Block, point_term: Block) -> Block:
    linear = point_term + offset[0] * w[0] + offset[1] * w[1] + offset[2] * w[2] + offset[3] * w[3]
    return tl.where(linear > 0, linear, linear * SLOPE)


@row_kernel
def encoded_forward(
    xyz: Block, offsets: Block, weight: Block, direction: Block, sums: Block, weighted: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    u = tl.load(direction + column, column < WIDTH, 0)
    w = _four(weight + column, WIDTH, column < WIDTH)
    point_term = _point_term(xyz, weight, row, column, count, WIDTH)
    first = tl.zeros((ROWS, LANES), u.dtype)
    second = first
    for j in range(K):
        x = _encoded(_four(offsets + (row * K + j) * 4, 1, row < count), w, point_term)
        first += x
        second += _dot(x, u) * x
    tl.store(sums + row * WIDTH + column, first, real)
    tl.store(weighted + row * WIDTH + column, second, real)


@row_kernel
def encoded_backward(
    xyz: Block, offsets: Block, weight: Block, direction: Block, grad_sums: Block,
    grad_weighted: Block, shares: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """`shares` is (9, programs, WIDTH): the weight's eight rows, then the direction."""
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    u = tl.load(direction + column, column < WIDTH, 0)
    w = _four(weight + column, WIDTH, column < WIDTH)
    point_term = _point_term(xyz, weight, row, column, count, WIDTH)
    grad_first = tl.load(grad_sums + row * WIDTH + column, real, 0)
    grad_second = tl.load(grad_weighted + row * WIDTH + column, real, 0)
    zero = tl.zeros((ROWS, LANES), u.dtype)
    grad_w0, grad_w1, grad_w2, grad_w3, grad_term, grad_u = zero, zero, zero, zero, zero, zero
    for j in range(K):
        offset = _four(offsets + (row * K + j) * 4, 1, row < count)
        x = _encoded(offset, w, point_term)
        for_x, for_u = _gradients(x, u, grad_first, grad_second)
        grad_linear = tl.where(x > 0, for_x, for_x * SLOPE)
        grad_w0 += offset[0] * grad_linear
        grad_w1 += offset[1] * grad_linear
        grad_w2 += offset[2] * grad_linear
        grad_w3 += offset[3] * grad_linear
        grad_term += grad_linear
        grad_u += for_u
    px = tl.load(xyz + row * 3, row < count, 0)
    py = tl.load(xyz + row * 3 + 1, row < count, 0)
    pz = tl.load(xyz + row * 3 + 2, row < count, 0)
    grads = (
        grad_w0, grad_w1, grad_w2, grad_w3,
        px * grad_term, py * grad_term, pz * grad_term, grad_term, grad_u,
    )  # fmt: skip
    stride = tl.num_programs(0).to(tl.int64) * WIDTH
    for i in tl.static_range(9):
        store_share(shares + i * stride, grads[i], column, WIDTH)
