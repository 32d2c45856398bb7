"""Machine operations that Numba lacks, in portable LLVM IR. Vectors become whatever the processor has."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from arrowset.tokenizer.engine.abi import BUCKET

_BYTE, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
LANES = 16


def _operation(emit: Callable[..., Any]) -> Callable[..., int]:
    """Make `emit(builder, *values)` callable from kernels. Integers arrive as int64, and the result is one."""

    def define(context: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            values = [
                value if isinstance(kind, types.CPointer) else context.cast(builder, value, kind, types.int64)
                for value, kind in zip(values, signature.args[0], strict=True)
            ]
            return emit(builder, *values) or _INT64(0)

        return types.int64(types.StarArgTuple.from_types(arguments)), generate

    define.__name__ = emit.__name__
    return cast(Callable[..., int], intrinsic(define))


def _at(builder: Any, pointer: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), kind.as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(blank, value, _INT32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT32, lanes), None))


@_operation
def load_word(builder: Any, pointer: Any, index: Any) -> Any:
    """The eight bytes at `pointer[index]`, which need not be aligned."""
    return builder.load(_at(builder, pointer, index, _INT64), align=1)


@_operation
def between(builder: Any, pointer: Any, index: Any, low: Any, high: Any) -> Any:
    """A mask whose bit k tells whether `low <= pointer[index + k] <= high`, for 64 bytes."""
    block = builder.load(_at(builder, pointer, index, ir.VectorType(_BYTE, 64)), align=1)
    low, span = (_spread(builder, builder.trunc(each, _BYTE), 64) for each in (low, builder.sub(high, low)))
    return builder.bitcast(builder.icmp_unsigned("<=", builder.sub(block, low), span), _INT64)


@_operation
def matching(builder: Any, pointer: Any, index: Any, shift: Any, value: Any) -> Any:
    """A mask whose bit k tells whether `shift_down(pointer[index + k], shift) == value`, for BUCKET int64."""
    entries = builder.load(_at(builder, pointer, index, ir.VectorType(_INT64, BUCKET)), align=8)
    tops = builder.lshr(entries, _spread(builder, shift, BUCKET))
    equal = builder.icmp_unsigned("==", tops, _spread(builder, value, BUCKET))
    return builder.zext(builder.bitcast(equal, ir.IntType(BUCKET)), _INT64)


@_operation
def smallest(builder: Any, pointer: Any, index: Any) -> Any:
    """The least of the LANES non-negative int32 values from `pointer[index]` on."""
    lanes = builder.load(_at(builder, pointer, index, ir.VectorType(_INT32, LANES)), align=4)
    return builder.zext(_call(builder, f"llvm.vector.reduce.smin.v{LANES}i32", _INT32, lanes), _INT64)


@_operation
def copy(builder: Any, target: Any, target_index: Any, source: Any, source_index: Any, n_bytes: Any) -> None:
    """Copy `n_bytes` between places that do not overlap."""
    places = _at(builder, target, target_index, _BYTE), _at(builder, source, source_index, _BYTE)
    cgutils.raw_memcpy(builder, *places, n_bytes, 1)


@_operation
def prefetch(builder: Any, pointer: Any, index: Any) -> None:
    """Start to bring `pointer[index]` into the processor's cache."""
    for_reading, into_all_levels, as_data = _INT32(0), _INT32(3), _INT32(1)
    place = _at(builder, pointer, index, _BYTE)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, for_reading, into_all_levels, as_data)


@_operation
def lowest_bit(builder: Any, mask: Any) -> Any:
    """The index of the lowest set bit, or 64."""
    return builder.cttz(mask, ir.IntType(1)(0))


@_operation
def bit_count(builder: Any, mask: Any) -> Any:
    """The number of set bits."""
    return builder.ctpop(mask)


@_operation
def shift_down(builder: Any, value: Any, bits: Any) -> Any:
    """`value >> bits`, with zeros coming in at the top."""
    return builder.lshr(value, bits)


@_operation
def unsigned_min(builder: Any, first: Any, second: Any) -> Any:
    """The lesser of two numbers that are read as unsigned."""
    return _call(builder, "llvm.umin.i64", _INT64, first, second)


@_operation
def choose(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """One of two numbers, without a branch: for conditions that the processor cannot predict."""
    choice = builder.select(builder.icmp_signed("!=", condition, _INT64(0)), if_true, if_false)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@_operation
def call(builder: Any, address: Any, first: Any, second: Any, third: Any) -> None:
    """Call the C function `void f(int64, int64, int64)` at `address`."""
    function = builder.inttoptr(address, ir.FunctionType(ir.VoidType(), [_INT64] * 3).as_pointer())
    builder.call(function, [first, second, third])
