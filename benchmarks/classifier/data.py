"""The labelled sets: a folder with `train.jsonl` and `test.jsonl` for each."""

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

REFERENCES, EVENTS = 10_000, 3_000
_THAI = str.maketrans({chr(ord("a") + index): chr(0x0E01 + index) for index in range(26)})


class Cut(NamedTuple):
    references: list[tuple[str, str]]
    texts: list[str]
    labels: list[str]

    def few(self, per_label):
        """Only the first references of each label."""
        seen = Counter()
        kept = [row for row in self.references if seen.update([row[1]]) or seen[row[1]] <= per_label]
        return self._replace(references=kept)

    def unspaced(self):
        """The same texts with no spaces and Thai letters for Latin ones."""

        def convert(text):
            return "".join(text.lower().split()).translate(_THAI)

        references = [(convert(text), label) for text, label in self.references]
        return Cut(references, list(map(convert, self.texts)), self.labels)


def read(path, most=None):
    rows = map(json.loads, filter(None, path.read_text(encoding="utf-8").split("\n")[:most]))
    return [(row["text"], row.get("label")) for row in rows]


def cut(folder, references=REFERENCES, events=EVENTS):
    texts, labels = zip(*read(folder / "test.jsonl", events), strict=True)
    return Cut(read(folder / "train.jsonl", references), list(texts), list(labels))


def sets(data: Path):
    return {path.parent.name: cut(path.parent) for path in sorted(data.glob("*/test.jsonl"))}
