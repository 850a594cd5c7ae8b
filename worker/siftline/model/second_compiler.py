"""The kernel that labels takes as long to compile as all of a fit's. A second process does it meanwhile.

That process needs only the types of the kernel's arguments, so it makes them of empty arrays.
"""

import gc
import os
from contextlib import AbstractContextManager
from typing import Any, get_args, get_type_hints

import numba
import numpy as np

from siftline.kernels.cache import compiled_by_another_process
from siftline.kernels.jit import Held
from siftline.model.fast_mode import FastModel
from siftline.model.steps import Rules, run_with_model
from siftline.model.text.letters import FOLDED
from siftline.model.workspaces import held_workspace
from siftline.model.written.hits import no_hits

_DIMENSIONS = {"energies": 2, "surprises": 2, "dense": 2, "sparse": 3, "calibration": 2}
"""By field of the model: the arrays that are not flat."""


def second_compiler() -> AbstractContextManager[None]:
    return compiled_by_another_process(run_with_model, __name__)


def argument_types() -> tuple[Any, ...]:
    hits = no_hits(0)
    model = Held(_blank(FastModel))
    arguments = Held(_blank(Rules)), model, held_workspace(model, 0), FOLDED.pack([]), hits.bounds, hits.terms
    return tuple(map(numba.typeof, arguments))


def _blank(kind: Any, field: str = "") -> Any:
    if hasattr(kind, "_fields"):
        return kind(*(_blank(hint, name) for name, hint in get_type_hints(kind).items()))
    if kind in (bool, int, float):
        return kind()
    return np.zeros((0,) * _DIMENSIONS.get(field, 1), _item_type(kind))


def _item_type(array: Any) -> Any:
    """The last of an annotation's arguments, however deep: `np.int32` of `NDArray[np.int32]`."""
    return _item_type(get_args(array)[-1]) if get_args(array) else array


if __name__ == "__main__":
    gc.disable()
    run_with_model.compile(argument_types())  # type: ignore[attr-defined]
    os._exit(0)  # The first process is waiting, and tidying up the compiler's objects takes a second.
