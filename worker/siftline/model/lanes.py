"""Eight floats in one register, so that a kernel treats eight labels at once.

numba does not vectorise a short inner loop over arrays that may overlap, so these few operations are
spelled out for it. They have no meaning outside compiled code.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    """The numba type of such a register."""


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), pointee.as_pointer())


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


def _spread(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(types.float32), generate


def _eight_bytes(_: Any, array: Any, offset: Any) -> Any:
    """`array[offset : offset + 8]` of a byte array, as one integer with the first byte lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, ir.IntType(64)), align=1)

    return types.uint64(array, types.intp), generate


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda left, right: _LANES if left == right == _LANES else None)
    lower_builtin(operation, _LanesType, _LanesType)(
        lambda context, builder, signature, arguments: getattr(builder, instruction)(*arguments)
    )


load, store, spread, eight_bytes = map(intrinsic, (_load, _store, _spread, _eight_bytes))
_define(operator.add, "fadd")
_define(operator.mul, "fmul")
