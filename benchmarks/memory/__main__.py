"""Peak resident memory on inputs that could exhaust it, each in a process of its own. Needs Linux.

    python -m benchmarks.memory [the start of a case's name ...]

A case passes if it stays under the limit, and either works or is refused with a message that names a limit.
The peak is that of the largest process: a workbook's reader is a second one. Run it twice after a change to a
kernel, since compiling takes memory too.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.memory.cases import CASES

LIMIT_MIB = 600


def prepare(name, folder):
    return CASES[name](folder)


def measure(name):
    with tempfile.TemporaryDirectory() as scratch:
        # Prepared elsewhere, since a child's peak starts at that of the process which started it.
        with ProcessPoolExecutor(1) as pool:
            command = pool.submit(prepare, name, Path(scratch)).result()
        with (output := Path(scratch, "output")).open("wb") as file:
            child = subprocess.Popen(command, stdout=file, stderr=file)
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        with output.open("rb") as file:
            file.seek(max(0, output.stat().st_size - 400))
            last = file.read().decode(errors="replace").strip().rpartition("\n")[2].replace(scratch, "")
    peak, seconds = usage.ru_maxrss >> 10, usage.ru_utime + usage.ru_stime
    outcome = "works" if child.returncode == 0 else "refused" if "limit" in last else "FAILS"
    print(f"{name:24}{peak:6,} MiB {seconds:6.1f} CPU-s  {outcome:8}{last[-110:]}", flush=True)
    return peak < LIMIT_MIB and outcome != "FAILS"


if __name__ == "__main__":
    passed = [measure(name) for name in CASES if name.startswith(tuple(sys.argv[1:]) or "")]
    sys.exit(not passed or not all(passed))
