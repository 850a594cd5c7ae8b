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
from itertools import chain, cycle, islice
from pathlib import Path

from siftline import Classifier
from siftline.files.labelled.references import read_references, read_texts

REFERENCES = 10_000
API_BATCH = 1_000
# Start-up is what this many rows cost.
FEW_ROWS = 100
# What a helpdesk's export has beside the text.
OTHER_COLUMNS = {
    "created": "2026-01-03 09:30",
    "from": "sam@example.org",
    "status": "open",
    "priority": 3,
    "assignee": "",
    "city": "Lyon, France",
    "amount": 12.5,
    "channel": "web",
    "first contact": "yes",
    "order": 8812345,
}
# Runs the command from a small parent, since a child's peak memory starts at its parent's.
LAUNCHER = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def run(*arguments):
    """The command's CPU-seconds and its peak memory in MiB."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "siftline", *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(command).split()))


def write(path, texts, others):
    """Each row has an id, its text, and the `others`."""
    rows = ({"id": number, "text": text, **others} for number, text in enumerate(texts))
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows(chain([("id", "text", *others)], map(dict.values, rows)))
        else:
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

    def classify(file, *flags):
        return run("classify", file, "--model", scratch / "model", *flags)

    narrow = write(scratch / "narrow.csv", texts, {})
    ways = [
        [narrow],
        [narrow, "--to", scratch / "labelled.csv"],
        [write(scratch / "wide.csv", texts, OTHER_COLUMNS)],
        [write(scratch / "lines.jsonl", texts, {})],
    ]
    few = write(scratch / "few.csv", texts[:FEW_ROWS], {})
    tenth = write(scratch / "tenth.csv", texts[: rows // 10], {})
    classify(tenth, "--to", scratch / "labelled.csv")  # Compiles whatever is not cached yet.
    api, commands = [], [[] for _ in ways]
    for _ in range(repeats):
        start_up = classify(few)[0]
        for way, seconds in zip(ways, commands, strict=True):
            seconds.append(classify(*way)[0] - start_up)
        api.append(api_seconds(model, texts))
    # Other work on the machine only ever adds time, so the quickest run is the truest.
    shares = [f"{min(api) / min(seconds):.0%}" for seconds in commands]
    memory = f"{classify(tenth)[1]:.0f}, {classify(narrow)[1]:.0f}"
    print(
        "|", " | ".join([folder.name, f"{round(rows / min(api), -3):,.0f}", *shares, memory]), "|", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(f"--help: {statistics.median(run('--help')[0] for _ in range(9)):.2f} CPU-seconds\n")
    print("| texts | API | CSV | CSV to CSV | CSV of 12 columns | JSON Lines | MiB at a tenth, and at all |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for folder in arguments.folders:
        with tempfile.TemporaryDirectory() as scratch:
            measure(folder, arguments.rows, arguments.repeats, Path(scratch))


if __name__ == "__main__":
    main()
