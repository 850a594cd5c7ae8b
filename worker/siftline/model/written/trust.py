"""How much each written term adds to its label's score, given what the references say of it."""

from collections.abc import Sequence

import numpy as np

from siftline.kernels.jit import Doubles, Floats, Ints
from siftline.model.text.letters import FOLDED
from siftline.model.written.dictionary import Dictionary

_BENEFIT_OF_DOUBT = 2.0
"""A term starts as if it had been right this many times."""
_WORTH = 0.7
"""The score of a trusted term of weight 1. Learned terms aim at 1 for the right label, else -1."""
_LEARNED_AFTER = 2.0
"""Occurrences after which a term has handed half its worth to the learned terms."""


class Trust:
    """The written terms' record on the references."""

    def __init__(
        self, dictionary: Dictionary | None, label_of_code: Ints, texts: Sequence[str], labels: Ints
    ) -> None:
        table = dictionary.table if dictionary else None
        self.labels = label_of_code[table.labels] if table else np.zeros(0, np.int32)
        """By term: its label, or -1 where no reference has that label."""
        self._weights = table.weights if table else np.zeros(0)
        self._text_labels = labels
        pairs = [np.zeros(0, np.int64)]
        if dictionary:
            start = 0
            for chunk, batch in FOLDED.chunks(texts):
                hits = dictionary.hits(chunk, batch)
                owners = start + np.repeat(np.arange(len(chunk)), np.diff(hits.bounds))
                pairs.append(np.unique(owners << 32 | hits.terms))
                start += len(chunk)
        self._texts, self._terms = np.divmod(np.concatenate(pairs), 2**32)

    def weights(self, judges: Doubles, *, learning: bool) -> Floats:
        """By term, from the references, each of which counts as much as `judges` says.

        A term that is right no more often than chance counts for nothing. Nor, beside learned terms, does
        one that the references hold often: what it tells has been learned.
        """
        counts, agreeing = judges[self._texts], self._text_labels[self._texts] == self.labels[self._terms]
        hits = np.bincount(self._terms, counts, len(self.labels))
        own = np.bincount(self._terms, counts * agreeing, len(self.labels))
        sizes = np.bincount(self._text_labels, judges, self.labels.max(initial=0) + 1)
        chance = (sizes[self.labels] + 0.5) / (judges.sum() + 1)
        excess = (own - hits * chance) / np.where(self._weights > 0, 1 - chance, -chance)
        reliability = np.maximum(excess + _BENEFIT_OF_DOUBT, 0) / (hits + _BENEFIT_OF_DOUBT)
        novelty = 1 / (1 + hits / _LEARNED_AFTER) if learning else 1
        weights: Floats = (_WORTH * self._weights * reliability * novelty).astype(np.float32)
        return weights
