"""Start-up time and peak memory, each in a process of its own."""

import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.classifier.data import cut, read
from benchmarks.classifier.measure import table
from siftline import Classifier
from siftline.demo.show import DATA

_PROGRAM = """
import sys
from pathlib import Path
from siftline import Classifier

source, bound = sys.argv[1], int(sys.argv[2])
if Path(source).is_dir():
    model = Classifier.from_disk(source)
else:
    size = bound * 2**24 // 20_000
    model = Classifier.build(references=source, max_references=bound, max_reference_bytes=size)
model.classify([row.text for row in model.references[:1000]])
print(Path("/proc/self/status").read_text())
"""


def _start(source, bound=20_000):
    started = time.perf_counter()
    command = [sys.executable, "-c", _PROGRAM, str(source), str(bound)]
    status = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [f"{time.perf_counter() - started:.1f}", int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024]


def _spliced(rows, count, labels=None):
    """More rows than a set has: halves of two texts, under the first one's label or one of `labels`."""
    chance, texts = random.Random(0), {}
    for text, label in rows:
        texts.setdefault(label, []).append(text)
    for index, (text, label) in enumerate(itertools.islice(itertools.cycle(rows), count)):
        other = chance.choice(texts[label])
        yield (
            text[: len(text) // 2] + other[len(other) // 2 :],
            f"{label} {index % labels}" if labels else label,
        )


def first_run(_arguments):
    """`siftline classify` on the demo's files, with no kernel compiled."""
    command = [sys.executable, "-m", "siftline", "classify", DATA / "events.jsonl"]
    command += ["--dictionary", DATA / "terms.yaml", "--references", DATA / "references.csv"]
    with tempfile.TemporaryDirectory() as folder:
        empty, before = {"NUMBA_CACHE_DIR": folder, "XDG_CACHE_HOME": folder}, os.times()
        subprocess.run(command, env=os.environ | empty, check=True, capture_output=True)
        _, _, user, system, wall = (now - then for now, then in zip(os.times(), before, strict=True))
    table("The first run", ["seconds", "CPU-seconds"], [[f"{wall:.1f}", f"{user + system:.1f}"]])


def run(arguments):
    news, intents = (
        read(arguments.data / "ag_news/train.jsonl"),
        read(arguments.data / "clinc150/train.jsonl"),
    )
    abstracts = read(arguments.data / "ohsumed/train.jsonl") + read(arguments.data / "ohsumed/test.jsonl")
    titles = read(arguments.data / "thucnews_titles/train.jsonl") + read(
        arguments.data / "thucnews_titles/test.jsonl"
    )
    chance = random.Random(0)
    cases = [
        ("10,000 news items", news[:10_000], 20_000),
        ("10,000 queries, 150 labels", intents[:10_000], 20_000),
        ("10,000 abstracts", _spliced(abstracts, 10_000), 20_000),
        ("10,000 news items without spaces", cut(arguments.data / "ag_news").unspaced().references, 20_000),
        ("16 MiB of abstracts", _spliced(abstracts, 20_000), 20_000),
        (
            "16 MiB of Chinese",
            (("".join(t for t, _ in chance.sample(titles, 16)), label) for _, label in titles),
            20_000,
        ),
        ("20,000 news items, 1,000 labels", _spliced(news, 20_000, 250), 20_000),
        ("16 MiB of abstracts, 989 labels", _spliced(abstracts, 20_000, 43), 20_000),
        *(
            (f"{count:,} news items, bounds raised", _spliced(news, count), count)
            for count in (50_000, 100_000, 200_000)
        ),
    ]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        Classifier.build(references=news[:10_000]).to_disk(Path(folder, "model"))
        rows.append(["saved model of 10,000 news items", *_start(Path(folder, "model"))])
        for name, references, bound in cases:
            path = Path(folder, "references.jsonl")
            path.write_text(
                "".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in references)
            )
            rows.append([name, *_start(path, bound)])
    table("From a new process to its first 1,000 labels", ["references", "seconds", "peak MiB"], rows)
