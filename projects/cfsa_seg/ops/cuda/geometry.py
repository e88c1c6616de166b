"""Kernels for the offsets to each point's neighbours, and for their products."""

import triton
import triton.language as tl

from .blocks import Block, own_block, row_kernel, store_share


@row_kernel
def offsets_forward(
    xyz: Block, neighbours: Block, out: Block,
    count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """The columns are the neighbours."""
    row, j, real = own_block(count, WIDTH, ROWS, LANES)
    other = tl.load(neighbours + row * WIDTH + j, real, 0).to(tl.int64)
    offset = out + (row * WIDTH + j) * 4
    square = tl.zeros((ROWS, LANES), xyz.dtype.element_ty)
    for axis in tl.static_range(3):
        own = tl.load(xyz + row * 3 + axis, row < count, 0)
        difference = own - tl.load(xyz + other * 3 + axis, real, 0)
        tl.store(offset + axis, difference, real)
        square += difference * difference
    tl.store(offset + 3, tl.sqrt(square), real)


@triton.jit
def _entry(point: Block, offset: Block, index: Block, real: Block) -> Block:
    """Entry `index` of g = [offset, p_i, 1], in float64."""
    of_offset = tl.load(offset + index, real & (index < 4), 0)
    of_point = tl.load(point + (index - 4), real & (index >= 4) & (index < 7), 1)
    return tl.where(index < 4, of_offset, of_point).to(tl.float64)


@row_kernel
def products_forward(
    xyz: Block, offsets: Block, shares: Block,
    K: tl.constexpr, count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """The columns are the 64 entries of g gᵀ."""
    row, column, real = own_block(count, WIDTH, ROWS, LANES)
    point = xyz + row * 3
    products = tl.zeros((ROWS, LANES), tl.float64)
    for j in range(K):
        offset = offsets + (row * K + j) * 4
        left = _entry(point, offset, column // 8, real)
        products += left * _entry(point, offset, column % 8, real)
    store_share(shares, tl.where(real, products, 0), column, WIDTH)
