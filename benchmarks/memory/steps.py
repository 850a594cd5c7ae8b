"""The cases that no command runs on its own."""

import json
import sys
from pathlib import Path

from siftline import Classifier, SiftlineError
from siftline.live.layers import Files
from siftline.live.references.store import ReferenceStore
from siftline.settings import Settings


def matches(terms, event):
    print(len(Classifier.build(terms).dictionary.matches(json.loads(Path(event).read_bytes())["text"])))


def explain(terms, event):
    print(len(Classifier.build(terms).explain(json.loads(Path(event).read_bytes())["text"]).matches))


def worker(references):
    """What a worker with a references topic does at its start, and at its first rebuild."""
    files, store = Files.read(Settings(references=references)), ReferenceStore()
    first = files.build(store)
    print(first.model.version, files.build(store).model.version)


if __name__ == "__main__":
    try:
        {"matches": matches, "explain": explain, "worker": worker}[sys.argv[1]](*sys.argv[2:])
    except SiftlineError as error:
        sys.exit(str(error))
