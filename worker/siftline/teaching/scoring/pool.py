"""The texts of a lesson, read once. Nothing here depends on a label or an answer."""

import heapq
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from siftline.errors import InputError
from siftline.model.references.bounds import BLANK_KEY
from siftline.model.text.cleaning.reduce import clean_texts
from siftline.model.text.normalising import text_key
from siftline.teaching.scoring.arrays import Matrix, nearest, unit_rows
from siftline.teaching.scoring.space import Space
from siftline.teaching.scoring.words import Words
from siftline.teaching.teacher.embedder import Embedder, Progress

MOST_TEXTS = 20_000
"""Of more unlabelled texts, a fair sample is taken. Finding neighbours takes the square of this in time."""
_TOPICS_BESIDE_TEACHER = 0.4
"""The weight of the words' topics, where the teacher's vector has 1."""
_NEAREST = 5
"""A text from outside the pool gets the mean scores of so many texts within it."""


def sample(texts: Iterable[str], most: int = MOST_TEXTS) -> dict[str, str]:
    """By key: the distinct texts with the lowest keys. A key is a hash, so that is a fair sample."""
    if isinstance(texts, str | bytes):
        raise TypeError("Give a list of texts, not one text or a file's name.")
    kept: dict[str, str] = {}
    for number, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise InputError(f"Text {number} is a {type(text).__name__}, not a string.")
        if (key := text_key(text)) != BLANK_KEY:
            kept[key] = min(str(text), kept.get(key, text))
        if len(kept) == 2 * most:
            kept = dict(heapq.nsmallest(most, kept.items()))
    return dict(heapq.nsmallest(most, kept.items()))


class Pool:
    """Texts in the order of their keys, so that nothing depends on the order of a file."""

    def __init__(
        self, by_key: Mapping[str, str], embedder: Embedder | None, progress: Progress | None, *, clean: bool
    ) -> None:
        keys = sorted(by_key)
        self.row_of = {key: row for row, key in enumerate(keys)}
        self.texts = tuple(by_key[key] for key in keys)
        self._clean = clean
        self.read = clean_texts(self.texts) if clean else self.texts
        """The texts as a model reads them. A shared footer must not make two of them neighbours."""
        embedded = embedder.vectors(self.read, progress) if embedder else None
        self.words = Words(self.read)
        self.by_words = Space(self.words.topics)
        self.by_teacher: Taught | None = None
        if embedder and embedded is not None:
            centre = embedded.mean(axis=0)
            space = Space(joined(unit_rows(embedded - centre), self.words.topics))
            self.by_teacher = Taught(embedder, space, centre, embedder.trust(self.read))

    def teacher_share(self, evidence: float = 0.0) -> float:
        """The teacher's say, from 0 to 1, given the log-odds that answers add in its favour."""
        return float(expit(self.by_teacher.trust + evidence)) if self.by_teacher else 0.0

    def nearest_to(self, text: str, space: Space) -> list[int]:
        """The rows of the few texts that are most like one from elsewhere, in one of the two spaces."""
        text = clean_texts([text])[0] if self._clean else text
        vector = self.words.topics_of(text)
        if (taught := self.by_teacher) and space is taught.space:
            vector = joined(unit_rows(taught.embedder.vectors([text]) - taught.centre), vector)
        return list(nearest(vector, space.vectors, _NEAREST)[0])


class Taught(NamedTuple):
    """The pool as a teacher sees it."""

    embedder: Embedder
    space: Space
    centre: Matrix
    trust: float
    """The log-odds that the teacher knows the pool's language."""


def joined(embedded: Matrix, topics: Matrix) -> Matrix:
    """The vectors of the teacher's space."""
    return unit_rows(np.hstack([embedded, _TOPICS_BESIDE_TEACHER * topics]))
