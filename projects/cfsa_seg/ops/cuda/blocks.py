"""How a kernel's work is cut up: each program takes a block of whole rows of a 2-D tensor.

A kernel takes its sizes by name. Those in capitals are compiled in, so none of them may depend on
the number of points.
"""

from typing import Any, TypeAlias

import torch
import triton
import triton.language as tl
from torch import Tensor

Block: TypeAlias = tl.tensor  # Values or pointers.
INF = tl.constexpr(float('inf'))

_BLOCK_ELEMENTS = 1024  # Eight for each thread of four warps.

# Left alone, Triton compiles a kernel again for a count of 1, and for a multiple of 16.
row_kernel = triton.jit(do_not_specialize=['count'])


def _block_shape(width: int) -> tuple[int, int]:
    lanes = triton.next_power_of_2(width)
    return max(_BLOCK_ELEMENTS // lanes, 1), lanes


def block_count(count: int, width: int) -> int:
    return triton.cdiv(count, _block_shape(width)[0])


def launch(kernel: Any, programs: int, *tensors: Tensor | None, **named: Tensor | int) -> None:
    """Run `kernel` on the device of its first tensor, which need not be the current one."""
    with torch.cuda.device_of(tensors[0]):
        kernel[(programs,)](*(t if t is None else t.contiguous() for t in tensors), **named)


def launch_rows(kernel: Any, count: int, width: int, *tensors: Tensor | None, **sizes: int) -> None:
    """Run a kernel that takes the parameters of `own_block` over (count, width) elements."""
    rows, lanes = _block_shape(width)
    programs = block_count(count, width)
    launch(kernel, programs, *tensors, count=count, WIDTH=width, ROWS=rows, LANES=lanes, **sizes)


@triton.jit
def own_block(count: Block, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr) -> Block:
    """This program's (ROWS, 1) rows and (1, LANES) columns, and which of their pairs exist.

    Rows are 64-bit, and so is every address that is computed from them.
    """
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, LANES)[None, :]
    return row, column, (row < count) & (column < WIDTH)


@triton.jit
def listed(neighbours: Block, row: Block, j: Block, count: Block, K: tl.constexpr) -> Block:
    """The j-th entry of each row's list."""
    return tl.load(neighbours + row * K + j, row < count, 0).to(tl.int64)


@triton.jit
def store_share(shares: Block, values: Block, column: Block, WIDTH: tl.constexpr) -> None:
    """Write the sum of a block's rows as this program's row of `shares`."""
    at = tl.program_id(0).to(tl.int64) * WIDTH + column
    tl.store(shares + at, tl.sum(values, 0)[None, :], column < WIDTH)
