"""A digest of everything that ends up in a kernel's machine code.

numba builds the functions that a kernel calls, and the values of the globals that they read, into the kernel.
So the digest follows the same names, in the code as it is loaded. Files and their times play no part: an edit
to a comment, or to a function that no kernel calls, leaves the digest as it is.
"""

import enum
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}
"""Their functions count by name alone, since the cache notes their versions."""


def fingerprint(*values: object) -> str:
    """Equal in two processes if `values`, and all that they lead to, are the same in both."""
    described = ascii(list(_describe(values, {})))
    return hashlib.sha256(described.encode()).hexdigest()[:20]


def _describe(value: Any, met: dict[object, int]) -> Iterator[object]:
    """Plain values that stand for `value`. `met` numbers the functions so far, which ends a recursion."""
    yield type(value).__qualname__
    if isinstance(value, tuple | list):
        yield len(value), getattr(value, "_fields", None)
        for item in value:
            yield from _describe(item, met)
    elif isinstance(value, dict):
        yield from _describe(list(value.items()), met)
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, np.ndarray | np.generic):
        yield str(value.dtype), value.shape, value.strides, hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, numba.types.Type):
        # Its name leaves out the field names of a named tuple; its key has the class.
        yield from _describe([type(value), value.key, dict(getattr(value, "field_dict", {}))], met)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, value.co_argcount
        yield from _describe(value.co_consts, met)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, type):
        yield from _describe_class(value, met)
    elif isinstance(value, FunctionType):
        yield from _describe_function(value, met)
    elif is_jitted(value):
        yield from _describe([value.py_func, sorted(value.targetoptions.items()), value.locals], met)
    elif isinstance(wrapped := getattr(value, "__wrapped__", None), FunctionType):  # An intrinsic.
        yield _extension_source(wrapped.__module__)
        yield from _describe(wrapped, met)
    elif (shown := repr(value)) != object.__repr__(value):  # That one shows only an address.
        yield shown


def _describe_class(kind: Any, met: dict[object, int]) -> Iterator[object]:
    yield kind.__module__, kind.__qualname__
    if hasattr(kind, "_fields"):
        yield from _describe([kind._fields, kind._field_defaults], met)
    elif issubclass(kind, enum.Enum):
        yield repr(kind.__members__)
    else:
        yield _extension_source(kind.__module__)


def _describe_function(function: FunctionType, met: dict[object, int]) -> Iterator[object]:
    yield function.__module__, function.__qualname__, met.get(function)
    if function in met or _is_library(function.__module__):
        return
    met[function] = len(met)
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    names = sorted(_names(function.__code__))
    read = [*_look_up(names, function.__globals__, set())]
    yield from _describe(
        [function.__code__, function.__defaults__, function.__kwdefaults__, closure, read], met
    )


def _names(code: CodeType) -> set[str]:
    """The globals and attributes that `code`, or a function inside it, names."""
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _look_up(names: list[str], namespace: dict[str, Any], entered: set[ModuleType]) -> Iterator[object]:
    """What the names mean in `namespace`, and in the modules among them, as in `svm.MARGIN`."""
    for name in filter(namespace.__contains__, names):
        value = namespace[name]
        yield name, value
        if isinstance(value, ModuleType) and value not in entered and not _is_library(value.__name__):
            entered.add(value)
            yield from _look_up(names, vars(value), entered)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


@cache
def _extension_source(module: str) -> str | None:
    """A hash of the whole source of a module that teaches numba a new type or operation.

    What such a module registers with numba cannot be found by following a kernel's names.
    """
    if _is_library(module):
        return None
    loaded: Any = sys.modules[module]
    return hashlib.sha256(loaded.__loader__.get_data(loaded.__file__)).hexdigest()  # In a zip too.
