"""Texts as vectors of their words, with no knowledge but what the texts themselves hold."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from siftline.model.text.normalising import normalise
from siftline.teaching.scoring.arrays import Matrix, Sparse, unit_rows

MOST_CHARACTERS = 1_500
"""How much of a text is read. More is slower, and seldom changes what the text is about."""
_TOPICS = 200
"""Singular vectors kept. Fewer blur rare labels; more are slower, and keep more noise."""
_WORDS, _PIECES, _PAIRS = 0.5, 0.8, 0.4
"""The weights of whole words, of their pieces of three and four letters, and of pairs of words."""
_MOST_TERMS = 100_000
"""Of each of those three kinds. It bounds the memory of the singular vectors."""
_FAMILIAR = 0.5
"""A word from elsewhere is read if the texts hold this share of its pieces. Fewer match only by chance."""
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\w\s]")
_START = "^"
"""Stands before a text's first word, so that this word is in a pair too."""


class Words:
    """Fitted to some texts. Three matrices have a row for each of them.

    `terms` holds the tf-idf weights of words, pieces and pairs; `topics` is that matrix reduced to its
    singular vectors; and `presence` says which whole words a text holds.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        split = [_split(text) or [_START] for text in texts]
        self._counters = [
            CountVectorizer(analyzer=analyzer, max_features=_MOST_TERMS, dtype=np.float32)
            for analyzer in (list, _pieces, _pairs)
        ]
        words = self._counters[0].fit_transform(split)
        # Cutting each distinct word into pieces once is several times quicker than cutting every text.
        pieces = self._counters[1].fit_transform([word] for word in self._counters[0].get_feature_names_out())
        counts = [words, (words @ pieces).tocsr(), self._counters[2].fit_transform(split)]
        self._shared = [_shared_columns(matrix) for matrix in counts]
        self._weighers = [
            TfidfTransformer(sublinear_tf=True).fit(matrix[:, columns])
            for matrix, columns in zip(counts, self._shared, strict=True)
        ]
        self.terms = self._weighed(counts)
        self.presence: Sparse = (words[:, self._shared[0]] > 0).astype(np.float32)
        left, sizes, self._axes = randomized_svd(self.terms, _TOPICS, n_iter=2, random_state=0)
        self._centre = (left * sizes).mean(axis=0)
        self.topics = unit_rows(left * sizes - self._centre)

    def read(self, texts: Sequence[str]) -> tuple[Sparse, Matrix]:
        """The `terms` and the `topics` of other texts. The topics are neither centred nor scaled."""
        split = [[word for word in _split(text) if self._is_familiar(word)] for text in texts]
        terms = self._weighed([counter.transform(split) for counter in self._counters])
        return terms, terms @ self._axes.T

    def topics_of(self, text: str) -> Matrix:
        """One more row of `topics`."""
        return unit_rows(self.read([text])[1] - self._centre)

    def _is_familiar(self, word: str) -> bool:
        pieces = _pieces([word])
        return sum(piece in self._counters[1].vocabulary_ for piece in pieces) >= _FAMILIAR * len(pieces)

    def _weighed(self, counts: Sequence[Sparse]) -> Sparse:
        kinds = zip(counts, self._shared, self._weighers, (_WORDS, _PIECES, _PAIRS), strict=True)
        blocks = [
            weigher.transform(matrix[:, columns]) * weight for matrix, columns, weigher, weight in kinds
        ]
        return normalize(sparse.hstack(blocks, format="csr", dtype=np.float32))


def _split(text: str) -> list[str]:
    return _WORD.findall(normalise(text[:MOST_CHARACTERS]))


def _pieces(words: Sequence[str]) -> list[str]:
    padded = [f" {word} " for word in words]
    return [word[at : at + size] for word in padded for size in (3, 4) for at in range(len(word) - size + 1)]


def _pairs(words: Sequence[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise([_START, *words])]


def _shared_columns(counts: Sparse) -> Sparse:
    """The terms that two texts or more hold. Where there are none, all of them."""
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.flatnonzero(holders >= min(2, holders.max()))
