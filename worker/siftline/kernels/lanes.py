"""Eight floats in one register, so that a kernel treats eight labels at once.

numba does not vectorise a short inner loop over arrays that may overlap, so these few operations are
spelled out for it. They have no meaning outside compiled code. This is the only file that writes LLVM
instructions, and docs/internals.md says what each operation earns.
"""

import math
import operator
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Item = TypeVar("Item", bound=np.generic)

LANES = 8
CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    """The numba type of such a register."""


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(
    context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any, at: int = 0, items: int = LANES
) -> Any:
    """Where argument `at + 1` points in the array `at`. NUMBA_BOUNDSCHECK=1 checks `items` from there."""
    array = context.make_array(signature.args[at])(context, builder, arguments[at])
    offset = arguments[at + 1]
    if context.enable_boundscheck and items:
        for index in (offset, builder.add(offset, offset.type(items - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [offset]), pointee.as_pointer())


def _broadcast(builder: Any, vector: Any, number: Any) -> Any:
    first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _load(_: Any, array: Any, offset: Any) -> Any:
    """`array[offset : offset + 8]` of a flat float32 or int16 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        value = builder.load(_address(context, builder, signature, arguments, stored), align=1)
        return value if array.dtype == types.float32 else builder.sitofp(value, _VECTOR)

    return _LANES(array, types.intp), generate


def _store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write to `array[offset : offset + 8]` of a flat float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, _VECTOR), align=1)

    return types.void(array, types.intp, _LANES), generate


def _copy(_: Any, source: Any, start: Any, target: Any, offset: Any) -> Any:
    """Copy 32 bytes from one flat array to another of the same type: eight items, if they are int32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        integers = ir.VectorType(ir.IntType(32), LANES)
        items = LANES * 32 // source.dtype.bitwidth
        value = builder.load(_address(context, builder, signature, arguments, integers, 0, items), align=1)
        builder.store(value, _address(context, builder, signature, arguments, integers, 2, items), align=1)

    return types.void(source, types.intp, target, types.intp), generate


def _spread(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(builder, _VECTOR, arguments[0])

    return _LANES(types.float32), generate


def _pick(_: Any, array: Any, offset: Any, key: Any) -> Any:
    """Of eight uint32 keys at `offset` and the eight values after them, the value of `key`, or 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(ir.IntType(32), LANES)
        address = _address(context, builder, signature, arguments, integers, items=2 * LANES)
        keys, values = (
            builder.load(builder.gep(address, [ir.IntType(32)(half)]), align=1) for half in (0, 1)
        )
        found = builder.icmp_unsigned("==", keys, _broadcast(builder, integers, arguments[2]))
        merge = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.IntType(32), [integers]), "llvm.vector.reduce.or.v8i32"
        )
        return builder.call(merge, [builder.select(found, values, integers(None))])

    return types.uint32(array, types.intp, types.uint32), generate


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start fetching the cache line of a flat array's item."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        # No item is read, so the address may lie beyond the array.
        address = _address(context, builder, signature, arguments, ir.IntType(8), items=0)
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, number(0), number(3), number(1)])  # To read, to keep, and data.

    return types.void(array, types.intp), generate


def aligned_zeros(shape: tuple[int, ...], dtype: type[Item]) -> NDArray[Item]:
    """Zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + CACHE_LINE, np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    return room[start : start + size].view(dtype).reshape(shape)


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda left, right: _LANES if left == right == _LANES else None)
    lower_builtin(operation, _LanesType, _LanesType)(
        lambda context, builder, signature, arguments: getattr(builder, instruction)(*arguments)
    )


load, store, copy, spread = map(intrinsic, (_load, _store, _copy, _spread))
pick, prefetch = map(intrinsic, (_pick, _prefetch))
_define(operator.add, "fadd")
_define(operator.mul, "fmul")
