import gc
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

from siftline.kernels.jit import allocating, helper, kernel


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    numba.config.reload_config()
    yield
    monkeypatch.undo()
    numba.config.reload_config()


def test_a_helper_is_compiled_once_for_all_the_constants_that_it_is_given():
    twice = helper(lambda number: 2 * number)
    assert kernel(lambda number: twice(1) + twice(2) + twice(number))(3) == 12
    assert len(twice.signatures) == 1


def test_other_users_of_numba_are_undisturbed_even_by_a_kernel_that_does_not_compile():
    ones = allocating(lambda size: np.ones(size))
    assert kernel(lambda size: ones(size).sum())(3) == 3
    with pytest.raises(TypingError):
        kernel(lambda size: ones(size).no_such_method())(3)
    assert gc.isenabled()
    assert numba.njit(lambda size: np.ones(size).sum())(4) == 4
    assert numba.cfunc("float64(int64)")(lambda size: np.ones(size).sum()).ctypes(5) == 5


_NESTED = """
import sys
from siftline.kernels.jit import kernel

@kernel
def inner(number):
    return number + 1

@kernel
def outer(number):
    return 2 * inner(number)

print(*(globals()[name](5) for name in sys.argv[1:]))
"""


def test_a_cached_kernel_still_runs_after_another_one_was_compiled_around_it(tmp_path):
    """The cache is like this after a first run that was interrupted, and after some upgrades."""
    (program := tmp_path / "nested.py").write_text(_NESTED)

    def run(*names):
        return subprocess.check_output([sys.executable, program, *names], text=True).split()

    assert run("inner") == ["6"]
    assert run("outer", "inner") == ["12", "6"]
