"""`make test-bounds` is worth its time only if a stray index is really caught, by every way of reading."""

import os
import subprocess
import sys

PROGRAM = """
import numpy as np
from siftline.kernels import lanes
from siftline.kernels.jit import kernel, helper, u64

@helper
def item(array, index):
    return array[u64(index)]

@kernel
def touch(way, offset, floats, integers, keys):
    if way == 0:
        floats[0] = item(floats, offset)
    elif way == 1:
        lanes.store(floats, 0, lanes.load(floats, offset))
    elif way == 2:
        lanes.store(floats, offset, lanes.spread(1.0))
    elif way == 3:
        lanes.copy(integers, offset, integers, 0)
    elif way == 4:
        lanes.copy(integers, 0, integers, offset)
    else:
        keys[0] = lanes.pick(keys, offset, 1)

# Views into larger arrays, so that a stray index that is not caught harms nothing.
arrays = [np.zeros(96, kind)[32:64] for kind in (np.float32, np.int32, np.uint32)]
for way, last in enumerate([31, 24, 24, 24, 24, 16]):
    touch(way, last, *arrays)
    for offset in (last + 1, -1):
        try:
            touch(way, offset, *arrays)
            print("missed", way, offset)
        except IndexError:
            pass
"""


def test_an_index_just_outside_an_array_is_caught_in_helpers_and_in_vector_operations(tmp_path):
    (tmp_path / "stray.py").write_text(PROGRAM)
    ran = subprocess.run(
        [sys.executable, tmp_path / "stray.py"],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, ran.stdout) == (0, ""), ran.stderr
