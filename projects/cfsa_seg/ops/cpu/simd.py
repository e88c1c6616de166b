"""A 16-lane vector type for numba kernels.

LLVM's auto-vectoriser gives up on our short, gathered loops. These intrinsics state the vectors
outright, and LLVM lowers them to AVX-512, AVX2 or NEON. Arithmetic and comparison operators work
between vectors, and between a vector and a scalar. Offsets count elements of a C-contiguous array.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_jitable, register_model

intrinsic: Any = extending.intrinsic  # Its stubs count the typing context as an argument.

LANES = 16
_CACHE_LINE = 64  # Bytes.
_ALIGNMENT = 4  # Bytes. A vector may start at any element.
_I32 = ir.IntType(32)
_MASK = ir.VectorType(ir.IntType(1), LANES)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f'Vector({dtype})')


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        is_mask = vector.dtype == types.boolean
        lane = _MASK.element if is_mask else manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


def _call(builder: Any, name: str, result: ir.Type, *args: Any, flags: tuple = ()) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, args, fastmath=flags)


def has_feature(context: Any, feature: str) -> bool:
    """Whether the processor that we compile for has it."""
    return f'+{feature}' in context.codegen().magic_tuple()[2].split(',')


def _suffix(vector: Vector) -> str:
    return f'v{LANES}{vector.dtype.name[0]}{vector.dtype.bitwidth}'


def splat(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(blank, scalar, _I32(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_I32, lanes)(None))


def _as_vector(context: Any, builder: Any, value: Any, kind: types.Type, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    return splat(builder, context.cast(builder, value, kind, vector.dtype))


def _address(context: Any, builder: Any, kinds: tuple, args: tuple) -> Any:
    """The address of a vector, for arguments that begin with (array, offset)."""
    data = context.make_array(kinds[0])(context, builder, args[0]).data
    address = builder.gep(data, [context.cast(builder, args[1], kinds[1], types.intp)])
    return builder.bitcast(address, context.get_value_type(Vector(kinds[0].dtype)).as_pointer())


def _first_lanes(builder: Any, count: Any, lanes: int = LANES) -> Any:
    limit = splat(builder, builder.trunc(count, _I32), lanes)
    return builder.icmp_signed('<', ir.VectorType(_I32, lanes)(list(range(lanes))), limit)


def _masked(action: str, kind: Any) -> str:
    return f'llvm.masked.{action}.v{kind.count}{kind.element.intrinsic_name}.p0'


def read(builder: Any, address: Any, count: Any, kind: Any) -> Any:
    """The instructions of `load`, for a vector of any length."""
    address = builder.bitcast(address, kind.as_pointer())
    mask = _first_lanes(builder, count, kind.count)
    return _call(builder, _masked('load', kind), kind, address, _I32(_ALIGNMENT), mask, kind(None))


def write(context: Any, builder: Any, count: Any, places: list[tuple[Any, Any]]) -> None:
    """The instructions of `store`, for pairs of an address and a vector."""
    kind, done = places[0][1].type, builder.append_basic_block()
    # Without AVX-512, AMD's masked stores take ten times as long as whole ones.
    whole_or_half = [('>=', kind.count), ('==', kind.count // 2)]
    for sign, lanes in [] if has_feature(context, 'avx512f') else whole_or_half:
        with builder.if_then(builder.icmp_signed(sign, count, count.type(lanes))):
            for address, vector in places:
                which = ir.VectorType(_I32, lanes)(list(range(lanes)))
                part = builder.shuffle_vector(vector, vector, which)
                builder.store(part, builder.bitcast(address, part.type.as_pointer()), _ALIGNMENT)
            builder.branch(done)
    name, mask = _masked('store', kind), _first_lanes(builder, count, kind.count)
    for address, vector in places:
        address = builder.bitcast(address, kind.as_pointer())
        _call(builder, name, ir.VoidType(), vector, address, _I32(_ALIGNMENT), mask)
    builder.branch(done)
    builder.position_at_end(done)


@intrinsic
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """Read up to `count` elements. The other lanes are zero, and their memory is not touched."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        address = _address(context, builder, signature.args, args)
        count = context.cast(builder, args[2], signature.args[2], types.int32)
        return read(builder, address, count, context.get_value_type(vector))

    return vector(array, offset, count), emit


@intrinsic
def item(_: Any, array: Any, offset: Any) -> Any:
    """One element, without the test for a negative index that `array[i]` costs."""

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        address = _address(context, builder, signature.args, args)
        return builder.load(
            builder.bitcast(address, context.get_value_type(array.dtype).as_pointer())
        )

    return array.dtype(array, offset), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for an element's cache line, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> None:
        address = builder.bitcast(
            _address(context, builder, signature.args, args), cgutils.voidptr_t
        )
        to_read, into_all_levels, as_data = _I32(0), _I32(3), _I32(1)
        _call(
            builder, 'llvm.prefetch.p0', ir.VoidType(), address, to_read, into_all_levels, as_data
        )

    return types.void(array, offset), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, count: Any, vector: Any) -> Any:
    """Write the first `count` lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        address = _address(context, builder, signature.args, args)
        count = context.cast(builder, args[2], signature.args[2], types.int32)
        write(context, builder, count, [(address, args[3])])

    return types.void(array, offset, count, vector), emit


def _store_by_table(context: Any, builder: Any, address: Any, mask: Any, lanes: Any) -> None:
    """AVX2 can permute half of the lanes at once. A table has the order for each of their masks."""
    half = ir.VectorType(_I32, LANES // 2)
    is_left_out = ~np.arange(2**half.count)[:, None] >> np.arange(half.count) & 1
    orders = is_left_out.argsort(1, kind='stable').astype(np.int32)
    table = context.insert_const_bytes(builder.module, orders.tobytes(), 'lane_orders')
    cursor = builder.bitcast(address, _I32.as_pointer())
    lanes = builder.bitcast(lanes, ir.VectorType(_I32, LANES))
    for start in (0, half.count):
        which = half(list(range(start, start + half.count)))
        chosen = builder.bitcast(builder.shuffle_vector(mask, mask, which), ir.IntType(half.count))
        chosen = builder.zext(chosen, _I32)
        row = builder.gep(builder.bitcast(table, half.as_pointer()), [chosen])
        values, order = builder.shuffle_vector(lanes, lanes, which), builder.load(row, align=1)
        packed = _call(builder, 'llvm.x86.avx2.permd', half, values, order)
        builder.store(packed, builder.bitcast(cursor, half.as_pointer()), align=_ALIGNMENT)
        cursor = builder.gep(cursor, [builder.ctpop(chosen)])


@intrinsic
def store_selected(_: Any, array: Any, offset: Any, mask: Any, vector: Any) -> Any:
    """Write the lanes that `mask` selects side by side, and maybe junk up to a whole vector."""

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        address, lanes = _address(context, builder, signature.args, args), args[3]
        if vector.dtype.bitwidth == 32 and has_feature(context, 'avx512f'):
            name = f'llvm.x86.avx512.mask.compress.{_suffix(vector)}'
            packed = _call(builder, name, lanes.type, lanes, lanes.type(None), args[2])
            builder.store(packed, address, align=_ALIGNMENT)
            return
        if vector.dtype.bitwidth == 32 and has_feature(context, 'avx2'):
            _store_by_table(context, builder, address, args[2], lanes)
            return
        # LLVM's portable form branches on each lane. This one writes them all and skips ahead.
        cursor = builder.bitcast(address, lanes.type.element.as_pointer())
        for lane in map(_I32, range(LANES)):
            builder.store(builder.extract_element(lanes, lane), cursor)
            cursor = builder.gep(
                cursor, [builder.zext(builder.extract_element(args[2], lane), _I32)]
            )

    return types.void(array, offset, mask, vector), emit


@intrinsic
def full(_: Any, like: Any, value: Any) -> Any:
    """A vector of the element type of the array `like`, with `value` in every lane."""
    vector = Vector(like.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        return _as_vector(context, builder, args[1], signature.args[1], vector)

    return vector(like, value), emit


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    vector = yes if isinstance(yes, Vector) else no

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        choices = (_as_vector(context, builder, args[i], signature.args[i], vector) for i in (1, 2))
        return builder.select(args[0], *choices)

    return vector(mask, yes, no), emit


def _lanewise(operation: Callable, compares: bool = False) -> Any:
    def typer(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
            pairs = zip(args, signature.args)
            return operation(builder, *(_as_vector(context, builder, *p, vector) for p in pairs))

        return (Vector(types.boolean) if compares else vector)(left, right), emit

    return intrinsic(typer)


def _bind(python_operators: tuple, implementation: Any) -> None:
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: implementation(left, right)
        return None

    for python_operator in python_operators:
        overload(python_operator, strict=False)(choose)


def _arithmetic(name: str) -> Any:
    return _lanewise(lambda builder, a, b: getattr(builder, name)(a, b, flags=('contract',)))


def _comparison(sign: str) -> Any:
    return _lanewise(lambda builder, a, b: builder.fcmp_ordered(sign, a, b), compares=True)


_bind((operator.add, operator.iadd), _arithmetic('fadd'))
_bind((operator.sub, operator.isub), _arithmetic('fsub'))
_bind((operator.mul, operator.imul), _arithmetic('fmul'))
_bind((operator.truediv,), _arithmetic('fdiv'))
_bind((operator.lt,), _comparison('<'))
_bind((operator.le,), _comparison('<='))
_bind((operator.gt,), _comparison('>'))
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered('>', a, b), a, b))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered('<', a, b), a, b))


def _reduction(name: str, flags: tuple) -> Any:
    def typer(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
            lane = args[0].type.element
            operands = (lane(-0.0), args[0]) if name == 'fadd' else args
            function = f'llvm.vector.reduce.{name}.{_suffix(vector)}'
            return _call(builder, function, lane, *operands, flags=flags)

        return vector.dtype(vector), emit

    return intrinsic(typer)


total = _reduction('fadd', ('reassoc',))
largest = _reduction('fmax', ('nnan',))
smallest = _reduction('fmin', ('nnan',))


@intrinsic
def first_lanes(_: Any, count: Any) -> Any:
    """The mask that is true in the first `count` lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        return _first_lanes(builder, context.cast(builder, args[0], signature.args[0], types.int32))

    return Vector(types.boolean)(count), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """The mask as an integer, lane 0 lowest."""

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        return _call(builder, f'llvm.sqrt.{_suffix(vector)}', args[0].type, args[0])

    return vector(vector), emit


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """e to the power of each lane, for lanes of at most 0, as a stabilised softmax has them."""

    def emit(context: Any, builder: Any, signature: Any, args: tuple) -> Any:
        x, kind = args[0], args[0].type
        if vector.dtype != types.float32:
            return _call(builder, f'llvm.exp.{_suffix(vector)}', kind, x)

        def fma(a: Any, b: Any, c: Any) -> Any:
            return _call(builder, f'llvm.fmuladd.{_suffix(vector)}', kind, a, b, c)

        # e^x = 2^n e^r with |r| <= ln(2) / 2. The floor keeps denormals, which are slow, away.
        floor = kind([-60.0] * LANES)
        x = builder.select(builder.fcmp_ordered('<', x, floor), floor, x)
        scaled = builder.fmul(x, kind([math.log2(math.e)] * LANES))
        n = _call(builder, f'llvm.rint.{_suffix(vector)}', kind, scaled)
        r = fma(n, kind([-math.log(2)] * LANES), x)
        series = kind([1 / 720] * LANES)  # Taylor's, by Horner's rule.
        for coefficient in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
            series = fma(series, r, kind([coefficient] * LANES))
        # 2^n, bit by bit: a float32 keeps its exponent plus 127 above 23 bits of fraction.
        integers = ir.VectorType(_I32, LANES)
        exponent = builder.add(builder.fptosi(n, integers), integers([127] * LANES))
        return builder.fmul(
            series, builder.bitcast(builder.shl(exponent, integers([23] * LANES)), kind)
        )

    return vector(vector), emit


@register_jitable(inline='always')
def add_to(array: np.ndarray, offset: int, count: int, vector: Any) -> None:
    store(array, offset, count, load(array, offset, count) + vector)


@register_jitable
def aligned(size: int, like: np.ndarray) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(size + LANES, like.dtype)
    return spare[-np.int64(spare.ctypes.data) % _CACHE_LINE // spare.itemsize :]
