import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from siftline.kernels.internals import PINNED


def test_the_versions_that_are_checked_are_the_ones_that_an_install_gets():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert {f"{name}=={version}" for name, version in PINNED.items()} <= set(project["dependencies"])


@pytest.mark.parametrize("library", ["numba", "llvmlite"])
def test_another_version_is_refused_at_the_start_with_the_cure(library, tmp_path):
    (tmp_path / "terms.json").write_text('{"money": ["refund"]}')
    program = f"import numba, llvmlite; {library}.__version__ = '0.99.0'; import siftline.__main__"
    arguments = ["explain", "a refund", "--dictionary", tmp_path / "terms.json"]
    ran = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)
    assert f"{library} 0.99.0 is installed" in ran.stderr
    assert f"{library}=={PINNED[library]}" in ran.stderr
