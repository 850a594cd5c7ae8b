"""Speed and memory of `siftline classify` on a million rows, beside the Python API, and `--help`'s time.

python benchmarks/files/classify.py DATA/ag_news DATA/banking77

Each folder holds train.jsonl and test.jsonl, rows of {"text", "label"}.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from siftline import Classifier
from siftline.files.labelled.references import read_references, read_texts

REFERENCES = 10_000
API_BATCH = 1_000
# Start-up is what this many rows cost.
FEW_ROWS = 100
# Runs the command from a small parent, since a child's peak memory starts at its parent's.
LAUNCHER = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def run(*arguments):
    """The command's CPU-seconds and its peak memory in MiB."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "siftline", *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(command).split()))


def write(path, texts):
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
        else:
            rows = ({"id": number, "text": text} for number, text in enumerate(texts))
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return path


def api_seconds(model, texts):
    model.classify(texts[:API_BATCH])
    began = time.process_time()
    for start in range(0, len(texts), API_BATCH):
        model.classify(texts[start : start + API_BATCH])
    return time.process_time() - began


def measure(folder, rows, repeats, scratch):
    model = Classifier.build(references=islice(read_references(folder / "train.jsonl"), REFERENCES))
    model.to_disk(scratch / "model")
    # A number makes each row unlike every other.
    samples = islice(cycle(read_texts(folder / "test.jsonl")), rows)
    texts = [f"{text} {number}" for number, text in enumerate(samples)]
    for form in ("jsonl", "csv"):
        files = [write(scratch / f"{count}.{form}", texts[:count]) for count in (FEW_ROWS, rows // 10, rows)]
        api, command = [], []
        for _ in range(repeats):
            few, tenth, whole = (run("classify", file, "--model", scratch / "model") for file in files)
            command.append(whole[0] - few[0])
            api.append(api_seconds(model, texts))
        share = statistics.median(a / c for a, c in zip(api, command, strict=True))
        speeds = [f"{rows / statistics.median(seconds):,.0f}" for seconds in (api, command)]
        cells = [folder.name, form, *speeds, f"{share:.0%}", f"{tenth[1]:.0f}", f"{whole[1]:.0f}"]
        print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"--help: {statistics.median(run('--help')[0] for _ in range(9)):.2f} CPU-seconds\n")
    print("| set | input | API, rows/CPU-s | `classify` | share | MiB at a tenth of the rows | MiB at all |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for folder in arguments.folders:
        with tempfile.TemporaryDirectory() as scratch:
            measure(folder, arguments.rows, arguments.repeats, Path(scratch))


if __name__ == "__main__":
    main()
