"""A small package of kernels is run in new processes, while its files and its cache are tampered with."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import siftline

FILES = {
    "constants.py": "import numpy as np\nFACTOR = 2\nOFFSET = 100\nTABLE = np.array([1000, 2000])\n",
    "shapes.py": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    left: int\n    right: int\n",
    "helpers.py": """
from siftline.kernels.jit import helper
from toy import constants
from toy.constants import FACTOR, TABLE

@helper
def inner(number):
    return number * FACTOR + constants.OFFSET + TABLE[0]

@helper
def outer(number):
    return inner(number) + 1

def describe():
    return "plain Python"
""",
    "entries.py": """
from siftline.kernels.jit import kernel
from toy.helpers import outer

@kernel
def compute(number):
    return outer(number)

@kernel
def left_of(held):
    return held.value.left

@kernel
def item(array, index):
    return array[index]
""",
    "__main__.py": """
import json
import numpy as np
from siftline.kernels.jit import Held
from toy.entries import compute, item, left_of
from toy.shapes import Pair

try:
    beyond = int(item(np.arange(9)[:3], 5))
except IndexError:
    beyond = "refused"
answers = {"compute": compute(5), "left": left_of(Held(Pair(left=1, right=2))), "beyond": beyond}
compiled = [entry.__name__ for entry in (compute, item, left_of) if entry.stats.cache_misses]
print(json.dumps([answers, compiled]))
""",
}
ANSWERS = {"compute": 1111, "left": 1, "beyond": 5}
ALL = ["compute", "item", "left_of"]


class Toy:
    def __init__(self, root):
        self.package, self.home = root / "toy", root / "home"
        self.package.mkdir()
        self.home.mkdir()
        for name, source in FILES.items():
            (self.package / name).write_text(source)
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("NUMBA", "XDG"))}
        self.environment = inherited | {
            "PYTHONPATH": os.pathsep.join([str(root), str(Path(siftline.__file__).parents[1])]),
            "PYTHONDONTWRITEBYTECODE": "1",
            "HOME": str(self.home),
        }

    def start(self, limit=None, **variables):
        return subprocess.Popen(
            [sys.executable, "-m", "toy"],
            env=self.environment | variables,
            preexec_fn=limit,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process):
        """The answers, and the names of the kernels that had to be compiled."""
        output, self.errors = process.communicate()
        assert process.returncode == 0, self.errors
        return tuple(json.loads(output))

    def run(self, limit=None, **variables):
        return self.finish(self.start(limit, **variables))

    def edit(self, name, old, new):
        """As an installer may do it: the file's time stays the same."""
        path = self.package / name
        before = path.stat()
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def entries(self, folder=None):
        return sorted((folder or self.package).rglob("entries.*.nb[ic]"))

    def block_own_folder(self):
        """A file in the folder's place stops even root, whom permissions do not."""
        (self.package / "__pycache__").touch()


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path)


def test_an_edit_to_anything_that_a_kernel_uses_runs_the_new_code_and_replaces_the_old(toy):
    assert toy.run() == (ANSWERS, ALL)
    count = len(toy.entries())
    for name, old, new, result in [
        ("helpers.py", "number * FACTOR", "number + FACTOR", 1108),
        ("constants.py", "FACTOR = 2", "FACTOR = 3", 1109),
        ("constants.py", "OFFSET = 100", "OFFSET = 200", 1209),
        ("constants.py", "[1000,", "[3000,", 3209),
    ]:
        toy.edit(name, old, new)
        assert toy.run() == (ANSWERS | {"compute": result}, ["compute"])
    assert len(toy.entries()) == count


def test_fields_that_swap_places_are_noticed_and_edits_that_no_kernel_sees_compile_nothing(toy):
    toy.run()
    toy.edit("helpers.py", "plain Python", "other Python")
    toy.edit("entries.py", "from toy", "# A comment, which moves every line.\nfrom toy")
    assert toy.run() == (ANSWERS, [])
    toy.edit("shapes.py", "left: int\n    right: int", "right: int\n    left: int")
    assert toy.run() == (ANSWERS, ["left_of"])


def test_damaged_files_are_compiled_again_and_mended(toy):
    def garbled(content):
        start = content.index(b"ELF") if b"ELF" in content else len(content) // 2
        return content[:start] + b"\xff" * 200 + content[start + 200 :]

    toy.run()
    damages = [lambda content: b"", lambda content: content[: len(content) // 2], garbled]
    for path, damage in zip(toy.entries(), damages * 2, strict=False):
        path.write_bytes(damage(path.read_bytes()))
    assert toy.run() == (ANSWERS, ALL)
    assert toy.run() == (ANSWERS, [])


def test_it_runs_where_nothing_can_be_written_and_says_so_once(toy):
    toy.block_own_folder()
    (toy.home / ".cache").touch()
    assert toy.run() == (ANSWERS, ALL)
    assert toy.errors.count("NUMBA_CACHE_DIR") == 1


def test_a_full_disk_stops_nothing_and_leaves_no_half_file(toy):
    assert toy.run(limit=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512))) == (ANSWERS, ALL)
    assert not [path for path in toy.package.parent.rglob("*.nb*") if path.is_file()]


def test_a_valid_cache_is_read_though_it_cannot_be_written(toy, tmp_path):
    toy.run(NUMBA_CACHE_DIR=str(tmp_path / "baked"))
    # Root writes anywhere, so the refusal is made by a hook that sees every file opened.
    refusal = """
import os, sys
def refuse(event, details):
    if event in ("os.mkdir", "os.utime") or event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse)
"""
    toy.edit("__main__.py", "import json", f"{refusal}import json")
    assert toy.run(NUMBA_CACHE_DIR=str(tmp_path / "baked")) == (ANSWERS, [])


def test_the_home_stands_in_for_a_read_only_install_unless_others_can_write_there(toy):
    toy.block_own_folder()
    toy.run()
    assert toy.run() == (ANSWERS, [])
    compute = toy.entries(toy.home)[0]
    compute.chmod(0o666)
    assert toy.run() == (ANSWERS, ["compute"])
    compute.parent.chmod(0o777)
    assert toy.run() == (ANSWERS, ALL)


def test_processes_that_compile_at_once_leave_a_whole_cache(toy):
    for process in [toy.start(), toy.start()]:
        assert toy.finish(process)[0] == ANSWERS
    assert toy.run() == (ANSWERS, [])


def test_kernels_with_and_without_bounds_checks_are_kept_apart(toy):
    toy.run()
    assert toy.run(NUMBA_BOUNDSCHECK="1") == (ANSWERS | {"beyond": "refused"}, ALL)
    assert toy.run() == (ANSWERS, [])


def test_the_files_of_a_kernel_that_is_gone_are_cleared_away_in_time(toy):
    toy.run()
    long_ago = time.time() - 40 * 24 * 3600
    for path in toy.entries():
        os.utime(path, (long_ago, long_ago))
    for name in ("entries.py", "__main__.py"):
        toy.edit(name, "left_of", "first_of")
    assert toy.run() == (ANSWERS, ["first_of"])
    assert [path.name.split(".")[1] for path in toy.entries()] == ["compute", "first_of", "item"]


def test_an_edit_to_a_vector_operation_is_noticed_and_one_to_the_rest_of_siftline_is_not(toy, tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(siftline.__file__).parent, tmp_path / "siftline", ignore=ignored)
    toy.edit("entries.py", "from toy", "import numpy as np\nfrom siftline.kernels import lanes\nfrom toy")
    added = """sums = np.zeros(8, np.float32)
    lanes.store(sums, 0, lanes.spread(number) + lanes.spread(2))
    return int(sums[0])"""
    toy.edit("entries.py", "return outer(number)", added)
    assert toy.run() == (ANSWERS | {"compute": 7}, ALL)
    toy.edit("../siftline/errors.py", "exit_status = 1", "exit_status = 3")
    assert toy.run() == (ANSWERS | {"compute": 7}, [])
    toy.edit("../siftline/kernels/lanes.py", '"fadd"', '"fsub"')
    assert toy.run() == (ANSWERS | {"compute": 3}, ["compute"])


@pytest.mark.parametrize(
    ("program", "compiled_here"),
    [("from toy.entries import compute; compute(1)", ALL[1:]), ("raise SystemExit(1)", ALL)],
)
def test_another_process_spares_the_compiling_and_does_no_harm_if_it_fails(toy, program, compiled_here):
    (toy.package / "other.py").write_text(f"open({str(toy.home / 'runs')!r}, 'a').write('x')\n{program}")
    block = """from siftline.kernels.cache import compiled_by_another_process
with compiled_by_another_process(compute, "toy.other"):
    compute(5)
try:"""
    toy.edit("__main__.py", "try:", block)
    assert toy.run() == (ANSWERS, compiled_here)
    assert toy.run() == (ANSWERS, [])
    assert (toy.home / "runs").read_text() == "x"
