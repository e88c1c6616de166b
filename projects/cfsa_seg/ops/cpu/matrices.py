"""Products of small matrices inside a kernel, a tile of registers at a time.

They take any 2-D views whose rows are contiguous, and check no shapes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import register_jitable

from .simd import LANES, Vector, aligned, has_feature, intrinsic, read, splat, write

Array = np.ndarray

TILE_ROWS = 96  # For callers: a multiple of every height in which `multiply` works.
_INDEX = ir.IntType(64)
_SHORT, _NARROW = 4, 8  # The rows of a tile at the bottom, and of one at the right edge.


class _Matrix(NamedTuple):
    """Values of LLVM's. Steps count elements."""

    data: Any
    row_step: Any
    column_step: Any

    def dense(self) -> '_Matrix':
        """Known to have contiguous rows."""
        return self._replace(column_step=_INDEX(1))

    def at(self, builder: Any, row: Any, column: Any) -> Any:
        start = builder.gep(self.data, [builder.mul(row, self.row_step)])
        return builder.gep(start, [builder.mul(column, self.column_step)])


def _matrix(context: Any, builder: Any, kind: Any, value: Any) -> _Matrix:
    """A 1-D array stands for as many equal rows as are needed."""
    array = context.make_array(kind)(context, builder, value)
    strides = [_INDEX(0), *cgutils.unpack_tuple(builder, array.strides)][-2:]
    size = _INDEX(kind.dtype.bitwidth // 8)
    return _Matrix(array.data, *(builder.sdiv(s, size, flags=['exact']) for s in strides))


class _Product:
    """Writes the body of the function that `multiply` calls."""

    def __init__(self, context: Any, function: Any) -> None:
        self.context, self.builder = context, ir.IRBuilder(function.append_basic_block())
        self.height, self.width, self.depth, self.slope, *rest = function.args
        out, self.left, right, start = (_Matrix(*rest[i : i + 3]) for i in range(0, len(rest), 3))
        self.out, self.right, self.start = out.dense(), right.dense(), start.dense()

    def emit(self) -> None:
        b = self.builder
        # Eight sums hide a multiply-add's latency. With AVX2 a vector is two registers of sixteen.
        tall = 8 if has_feature(self.context, 'avx512f') else 6

        def suits_tall(left: Any) -> Any:  # Two short tiles beat a tall one and a half-empty one.
            return b.or_(self._over(left, 2 * _SHORT), b.icmp_signed('==', left, _INDEX(tall)))

        def whole(column: Any) -> None:
            row = self._steps(_INDEX(0), self.height, tall, tiles(column, tall, LANES), suits_tall)
            self._steps(row, self.height, _SHORT, tiles(column, _SHORT, LANES))

        def edge(column: Any) -> None:
            self._steps(_INDEX(0), self.height, _NARROW, tiles(column, _NARROW, LANES // 2))

        def tiles(column: Any, height: int, lanes: int) -> Callable:
            return lambda row: self._tile(row, column, height, lanes)

        done = self._steps(_INDEX(0), self.width, LANES, whole, lambda n: self._over(n, LANES - 1))
        self._steps(done, self.width, LANES // 2, edge)
        b.ret_void()

    def _over(self, count: Any, limit: int) -> Any:
        return self.builder.icmp_signed('>', count, _INDEX(limit))

    def _steps(self, first: Any, end: Any, step: int, body: Callable, goes_on: Any = None) -> Any:
        """Loop while what is left `goes_on`, or to the end. Returns where it stopped."""
        b = self.builder
        cursor = cgutils.alloca_once_value(b, first)
        test, inside, after = (b.append_basic_block() for _ in range(3))
        b.branch(test)
        b.position_at_end(test)
        at = b.load(cursor)
        left = b.sub(end, at)
        b.cbranch(goes_on(left) if goes_on else self._over(left, 0), inside, after)
        b.position_at_end(inside)
        body(at)
        b.store(b.add(at, _INDEX(step)), cursor)
        b.branch(test)
        b.position_at_end(after)
        return at

    def _tile(self, row: Any, column: Any, height: int, lanes: int) -> None:
        b, vector = self.builder, ir.VectorType(self.slope.type, lanes)
        count = _INDEX(LANES) if lanes == LANES else b.sub(self.width, column)
        last = b.sub(self.height, _INDEX(1))  # Past the end, this row is computed again.
        rows = [b.add(row, _INDEX(i)) for i in range(height)]
        rows = [b.select(b.icmp_signed('<', i, last), i, last) for i in rows]
        sums = [cgutils.alloca_once_value(b, vector(None)) for _ in rows]
        with b.if_then(cgutils.is_not_null(b, self.start.data)):
            for i, total in zip(rows, sums):
                b.store(read(b, self.start.at(b, i, column), count, vector), total)
        with cgutils.for_range(b, self.depth) as loop:
            right = read(b, self.right.at(b, loop.index, column), count, vector)
            for i, total in zip(rows, sums):
                left = splat(b, b.load(self.left.at(b, i, loop.index)), lanes)
                product = b.fmul(left, right, flags=['contract'])
                b.store(b.fadd(b.load(total), product, flags=['contract']), total)
        with b.if_then(b.fcmp_ordered('!=', self.slope, self.slope.type(1))):
            for total in sums:
                x = b.load(total)
                scaled = b.fmul(x, splat(b, self.slope, lanes))
                b.store(b.select(b.fcmp_ordered('>', x, scaled), x, scaled), total)
        places = [(self.out.at(b, i, column), b.load(total)) for i, total in zip(rows, sums)]
        write(self.context, b, count, places)


@intrinsic
def multiply(_: Any, out: Any, left: Any, right: Any, start: Any, slope: Any) -> Any:
    """out = LeakyReLU(start + left right), of the shape of `out` and the depth of `left`.

    `left` may be transposed. `start` may be None, one row for all, or `out` itself.
    """

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> None:
        kinds = signature.args
        matrices = [_matrix(context, builder, *pair) for pair in zip(kinds[:3], args)]
        if start == types.none:
            matrices.append(matrices[0]._replace(data=matrices[0].data.type(None)))
        else:
            matrices.append(_matrix(context, builder, start, args[3]))
        (height, width), (_, depth) = (
            cgutils.unpack_tuple(builder, context.make_array(kind)(context, builder, value).shape)
            for kind, value in zip(kinds[:2], args)
        )
        values = [height, width, depth, context.cast(builder, args[4], kinds[4], out.dtype)]
        values += [value for matrix in matrices for value in matrix]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, kind, f'multiply_{out.dtype}')
        if function.is_declaration:
            function.linkage = 'internal'
            function.attributes.add('noinline')
            function.attributes.add('optsize')  # Unrolled, its addresses outnumber the registers.
            _Product(context, function).emit()
        builder.call(function, values)

    return types.void(out, left, right, start, slope), emit


def _place(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
    matrix = _matrix(context, builder, signature.args[0], args[0]).dense()
    indices = (context.cast(builder, args[i], signature.args[i], types.int64) for i in (1, 2))
    return matrix.at(builder, *indices)


@intrinsic
def get(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The whole vector that starts there, in a `scratch` matrix."""
    vector = Vector(matrix.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        address = _place(context, builder, signature, args)
        return read(builder, address, _INDEX(LANES), context.get_value_type(vector))

    return vector(matrix, row, column), emit


@intrinsic
def put(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> None:
        address = _place(context, builder, signature, args)
        write(context, builder, _INDEX(LANES), [(address, args[3])])

    return types.void(matrix, row, column, vector), emit


@register_jitable
def scratch(height: int, width: int, like: Array) -> Array:
    """Zeros, in rows of whole vectors. An odd number of those spreads a column over the cache."""
    step = (-(-width // LANES) | 1) * LANES
    strides = step * like.itemsize, like.itemsize
    return np.lib.stride_tricks.as_strided(aligned(height * step, like), (height, width), strides)


@register_jitable
def copied(matrix: Array) -> Array:
    """As a `scratch` matrix."""
    out = scratch(matrix.shape[0], matrix.shape[1], matrix)
    for j in range(np.uint64(matrix.shape[1])):  # By columns, since most are transposed views.
        for i in range(np.uint64(matrix.shape[0])):
            out[i, j] = matrix[i, j]
    return out
