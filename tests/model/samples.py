"""Made-up labelled text, and what the property tests share."""

import random
import string

from hypothesis import settings
from hypothesis import strategies as st

from siftline.model.multi_label.label_sets import micro_f1
from siftline.model.references.bounds import admit

quick = settings(derandomize=True, max_examples=120, deadline=None)
# Scripts, accents, foldings and spaces that meet in awkward ways, and any other character.
awkward_text = st.text(
    st.sampled_from("aAbe ßİıſﬁ\t\n\u00a0\u200b’'-%1é\u0301\u0323Σςカガ\u3099ｶ中한ᄒ\u1161กำ\u0e48\ufdfa😀")
    | st.characters(codec="utf-8")
)


class Topics:
    """Texts in which each label has words of its own, among common words and a few of a rival's."""

    def __init__(self, labels=4, seed=0):
        self._chance = random.Random(seed)
        self._common = self._words(150)
        self._own = {f"topic {number}": self._words(25) for number in range(labels)}

    def _words(self, count):
        return [
            "".join(self._chance.choices(string.ascii_lowercase, k=self._chance.randint(3, 8)))
            for _ in range(count)
        ]

    def word(self, label):
        return self._own[label][0]

    def words(self, label):
        return self._own[label]

    def rows(self, count, noise=0.25):
        labels, rows = list(self._own), []
        for index in range(count):
            label, words = labels[index % len(labels)], self._chance.choices(self._common, k=6)
            for _ in range(3):
                source = self._chance.choice(labels) if self._chance.random() < noise else label
                words.append(self._chance.choice(self._own[source]))
            self._chance.shuffle(words)
            rows.append((" ".join(words), label))
        return rows


def respell(rows, first):
    """The rows without spaces, their letters replaced by the 26 from the code point `first` on."""
    table = str.maketrans({chr(ord("a") + index): chr(first + index) for index in range(26)} | {" ": None})
    return [(text.lower().translate(table), label) for text, label in rows]


def keep(references, max_references, max_bytes):
    """The references that a build would keep."""
    return [row.reference for row in admit(references, max_references, max_bytes)[0]]


def labels_of(model, texts):
    return [prediction.label for prediction in model.classify(texts)]


def accuracy(model, rows):
    texts, labels = zip(*rows, strict=True)
    return sum(map(str.__eq__, labels, map(str, labels_of(model, texts)))) / len(rows)


class Tags(Topics):
    """Texts with up to three labels, or none. Each label adds two words of its own."""

    def rows(self, count, noise=0.1):
        labels, rows = list(self._own), []
        for _ in range(count):
            has = sorted(self._chance.sample(labels, self._chance.choice([0, 1, 1, 1, 2, 2, 3])))
            words = self._chance.choices(self._common, k=6)
            for label in has * 2:
                source = self._chance.choice(labels) if self._chance.random() < noise else label
                words.append(self._chance.choice(self._own[source]))
            self._chance.shuffle(words)
            rows.append((" ".join(words), has))
        return rows


def f1(model, rows):
    texts, labels = zip(*rows, strict=True)
    return micro_f1(zip(labels, model.classify(texts).multi_labels, strict=True))
