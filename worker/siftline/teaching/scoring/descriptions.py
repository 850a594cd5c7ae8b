"""What is known of each label before any answer: its name and its written terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex

from siftline.model.written.dictionary import Dictionary
from siftline.teaching.scoring.arrays import Indices, Matrix, Sparse, standardised, unit_rows
from siftline.teaching.scoring.pool import Pool, Taught, joined

_JOINTS = regex.compile(r"[_\-/.:\s]+|(?<=\p{Ll})(?=\p{Lu})")
_CATCH_ALLS = {"other", "others", "misc", "miscellaneous", "none", "unknown"}
"""Such a name says what a text is not about. Without terms, only answers describe that label."""
_MOST_TERMS = 50
"""Of one label's terms, the teacher reads so many, the weightiest first."""
_WORDS_BESIDE_TEACHER = 0.1
"""What it adds that a text holds a name's very words. More confuses labels whose names overlap."""
_LEAN = 0.6
"""How far a name that is near the centre of all the texts is taken for that of a large label."""


class Descriptions(NamedTuple):
    """The labels, each as if it were a text, in one of the pool's spaces."""

    vectors: Matrix
    terms: Sparse
    likeness: Matrix
    """(texts, labels): how much each text of the pool is like each description."""


class Written(NamedTuple):
    """What the dictionary makes of the pool's texts."""

    scores: Matrix
    """(texts, labels): the sums of the terms' weights, each row scaled to length 1."""
    pinned: Indices
    """By text: the one label that its pins agree on, or -1."""


def by_words(pool: Pool, labels: Sequence[str], dictionary: Dictionary | None) -> Descriptions:
    terms, topics = pool.words.read([" ".join(_phrases(label, dictionary)) for label in labels])
    vectors = unit_rows(topics - topics.mean(axis=0)) * (terms.getnnz(axis=1) > 0)[:, None]
    return Descriptions(vectors, terms, standardised((pool.words.terms @ terms.T).toarray()))


def by_teacher(
    taught: Taught, words: Descriptions, labels: Sequence[str], dictionary: Dictionary | None
) -> Descriptions:
    phrases = [_phrases(label, dictionary)[: _MOST_TERMS + 1] for label in labels]
    embedded = np.zeros((len(labels), len(taught.centre)), np.float32)
    for code, each in enumerate(phrases):
        if each:
            name, *terms = taught.embedder.vectors(each)
            embedded[code] = name + (unit_rows(np.sum(terms, axis=0)[None])[0] if terms else 0)
    embedded = unit_rows(embedded)
    lean = _LEAN * embedded @ taught.centre
    described = embedded.any(axis=1)
    if described.sum() > 1:  # What all the names share, such as being short, says nothing about any of them.
        embedded[described] = unit_rows(embedded[described] - embedded[described].mean(axis=0))
    likeness = standardised(taught.space.vectors[:, : embedded.shape[1]] @ embedded.T + lean)
    return Descriptions(
        joined(embedded, words.vectors), words.terms, likeness + _WORDS_BESIDE_TEACHER * words.likeness
    )


def written(texts: Sequence[str], labels: Sequence[str], dictionary: Dictionary | None) -> Written:
    scores = np.zeros((len(texts), len(labels)), np.float32)
    pins = np.zeros(scores.shape, bool)
    if dictionary and dictionary.entries:
        code_of = {label: code for code, label in enumerate(labels)}
        codes = np.array([code_of[label] for label, _ in dictionary.entries])
        weights = np.array([term.weight for _, term in dictionary.entries])
        is_pin = np.array([term.pin for _, term in dictionary.entries])
        hits = dictionary.hits(texts)
        rows = np.repeat(np.arange(len(texts)), np.diff(hits.bounds))
        rows, entries = np.unique([rows, hits.terms], axis=1)
        np.add.at(scores, (rows, codes[entries]), weights[entries])
        np.logical_or.at(pins, (rows, codes[entries]), is_pin[entries])
    return Written(unit_rows(scores), np.where(pins.sum(axis=1) == 1, pins.argmax(axis=1), -1))


def _phrases(label: str, dictionary: Dictionary | None) -> list[str]:
    """The name as words, such as "card arrival" for `card_arrival`; then the terms that speak for it."""
    terms = dictionary.terms.get(label, ()) if dictionary else ()
    ordered = sorted((-term.weight, term.term.rstrip("* ")) for term in terms if term.weight > 0)
    name = _JOINTS.sub(" ", label).strip().lower() or label
    return [*([] if name in _CATCH_ALLS else [name]), *(term for _, term in ordered)]
