import os
import subprocess
import sys


def test_a_command_says_once_that_it_compiles_and_the_next_one_says_nothing(tmp_path):
    (tmp_path / "terms.json").write_text('{"money": ["refund"]}')

    def errors():
        return subprocess.run(
            [sys.executable, "-m", "siftline", "classify", "-", "--dictionary", tmp_path / "terms.json"],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)},
            input='{"text": "a refund"}',
            capture_output=True,
            text=True,
            check=True,
        ).stderr.splitlines()

    [notice] = errors()
    assert notice.startswith("siftline: compiling the kernels")
    assert errors() == []
