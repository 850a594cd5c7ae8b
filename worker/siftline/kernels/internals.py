"""The private names of numba that siftline uses, and the check that this numba has them.

Most are needed to replace numba's cache. That cache misses an edit to a function that a kernel calls in
another file, and it runs a damaged entry unchecked. Its public hook cannot mend either: it only chooses a
folder, and does so for the whole process.
"""

import pickle
from collections.abc import Callable
from typing import Any

import llvmlite
import numba
from numba.core import compiler, serialize
from numba.cpython.unsafe import numbers
from numba.experimental import structref
from numba.extending import intrinsic

from siftline.errors import SiftlineError

PINNED = {"numba": "0.68.1", "llvmlite": "0.50.0"}
"""The same as in pyproject.toml. A mismatch in machine code shows as a crash or a wrong answer, if at all."""

HELPER_OPTIONS = {"_nrt": False, "no_cpython_wrapper": True}
"""For a function that allocates nothing and that Python never calls. The first spares it counting references
to its arrays, and the second spares compiling a way in from Python."""
ALLOCATING_OPTIONS = HELPER_OPTIONS | {"_nrt": True}

trailing_zeros: Callable[[Any], Any] = numbers.trailing_zeros
"""In compiled code: the number of an integer's lowest set bit, in one instruction."""


def _borrow(_: Any, held: Any) -> Any:
    """`held.value`, for a helper only. A kernel that reads it counts a reference to each of its arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = structref._Utils(context.subtarget(enable_nrt=True), builder, held)
        return fields.get_data_struct(arguments[0]).value

    return held.field_dict["value"](held), generate


borrow = intrinsic(_borrow)


def check_versions() -> None:
    for library in (numba, llvmlite):
        name, found = library.__name__, library.__version__
        if found != PINNED[name]:
            pins = " ".join(f"{pinned}=={version}" for pinned, version in PINNED.items())
            raise SiftlineError(
                f"{name} {found} is installed, but siftline relies on the internals of {PINNED[name]}. "
                f"Run: pip install {pins}"
            )


def attach_cache(dispatcher: Any, cache: object) -> None:
    """Have numba ask `cache.load_overload` before it compiles, and call `cache.save_overload` after."""
    dispatcher._cache = cache


def cache_of(kernel: Any) -> Any:
    """What `attach_cache` gave it, or None where NUMBA_DISABLE_JIT has left it a plain function."""
    return getattr(kernel, "_cache", None)


def processor(context: Any) -> object:
    """The system, processor and processor features that `context` compiles for."""
    return context.codegen().magic_tuple()


def to_bytes(compiled: Any) -> bytes | None:
    """None for code that holds addresses of this process, as it does for a very large global array."""
    return None if compiled.library.has_dynamic_globals else bytes(serialize.dumps(compiled._reduce()))


def from_bytes(saved: bytes, context: Any) -> Any:
    context.refresh()
    return compiler.CompileResult._rebuild(context, *pickle.loads(saved))
