"""The ways in which a function is compiled, and the array types that kernels take."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import numba
import numpy as np
from numba.experimental import structref
from numpy.typing import NDArray

from siftline.kernels import internals, pipeline
from siftline.kernels.cache import KernelCache

internals.check_versions()

Bytes = NDArray[np.uint8]
Shorts = NDArray[np.uint16]
Keys = NDArray[np.uint32]
Hashes = NDArray[np.uint64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]

# Typed loosely, since compiled code mixes them with plain integers. An unsigned index also spares a hot
# loop the check for a negative one.
u64: Callable[[Any], Any] = np.uint64
u8: Callable[[Any], Any] = np.uint8
u32: Callable[[Any], Any] = np.uint32
i64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
f32: Callable[[Any], Any] = np.float32

Value = TypeVar("Value")
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python can call. It is cached on disk, and runs outside the GIL."""
    compiled = _compile(function, nogil=True)
    if not numba.config.DISABLE_JIT:
        internals.attach_cache(compiled, KernelCache(compiled))
    return compiled


def helper(function: Function) -> Function:
    """Compile a function that only compiled code calls. It cannot allocate an array."""
    return _compile(function, **internals.HELPER_OPTIONS)


def allocating(function: Function) -> Function:
    """A `helper` that can allocate arrays. Only a kernel, or another such helper, can call it."""
    return _compile(function, **internals.ALLOCATING_OPTIONS)


def inlined(function: Function) -> Function:
    """A `helper` that is copied into each of its callers.

    A call copies its arguments, at seven words for each array in a tuple. That matters for a function that
    takes large tuples and is called for every text, or more often.
    """
    return _compile(function, forceinline=True, **internals.HELPER_OPTIONS)


def _compile(function: Function, *, forceinline: bool = False, **options: bool) -> Function:
    """No fast-math, so that replicas on different processors add in the same order.

    Unless `forceinline` is given, a function takes it over from the caller that is compiled first.
    """
    compiled = numba.njit(
        error_model="numpy",
        no_cfunc_wrapper=True,
        pipeline_class=pipeline.Pipeline,
        forceinline=forceinline,
        **options,
    )(function)
    if not numba.config.DISABLE_JIT:
        pipeline.ignore_constants(compiled)
    return cast(Function, compiled)


@structref.register
class _HeldType(numba.types.StructRef):  # type: ignore[misc]
    """The numba type of `Held`."""


class Held(structref.StructRefProxy, Generic[Value]):  # type: ignore[misc]
    """Holds a tuple of arrays in a form that a kernel takes as one pointer, and reads as `held.value`.

    A plain tuple is converted array by array at every call, which takes longer than labelling a short text.
    """

    value: Value
    _numba_type_ = structref.StructRefProxy._type  # numba reads it at every call, and its property is slower.

    def __new__(cls, value: Value) -> "Held[Value]":
        held: Held[Value] = _hold(value)
        held.value = value
        return held

    def __reduce__(self) -> tuple[Any, ...]:
        return Held, (self.value,)


structref.define_proxy(Held, _HeldType, ["value"])


@kernel
def _hold(value: Any) -> Any:
    return Held(value)
