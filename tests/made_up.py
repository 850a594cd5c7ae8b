"""Made-up labelled texts, of which a model gets most right and some wrong."""

import csv
import random

LABELS = ("birds", "fish", "tools", "trees")
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_WORDS = [one + other for one in _SYLLABLES for other in _SYLLABLES]
random.Random(0).shuffle(_WORDS)


def rows(count, seed=0, labels=LABELS):
    """Each text has two of its label's 40 words, among common ones."""
    chance = random.Random(seed)

    def text(label):
        start = 40 * LABELS.index(label)
        return " ".join(chance.sample(_WORDS[start : start + 40], 2) + chance.sample(_WORDS[160:400], 4))

    return [(text(label), label) for number in range(count) for label in [labels[number % len(labels)]]]


def mislabelled(labelled):
    return [(text, LABELS[LABELS.index(label) - 1]) for text, label in labelled]


def save(path, labelled, columns=("text", "label")):
    """In one step, so that a worker never sees half of the file."""
    with (draft := path.with_suffix(".part")).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *labelled])
    return str(draft.replace(path))
