"""gzip-kNN as published: NCD to every reference, then a vote among the nearest."""

import random
from collections import Counter
from collections.abc import Sequence

import numpy as np

from siftline.kernels.jit import Doubles, Longs
from siftline.model.knn.gzip.ncd import Distances
from siftline.model.options import ModelOptions
from siftline.model.text.normalising import utf8

_WITNESSES = 8
"""A label's confidence is its share of the nearest `k` references, or of so many if that is more. Nearer
ones count for more, and one more is counted for no label, so that the confidence never reaches 1."""


class ExactKnn:
    """Equal distances are settled by the order of the references, which must not depend on their labels."""

    def __init__(self, texts: Sequence[str], codes: Sequence[int], options: ModelOptions) -> None:
        self._distances, self._codes, self._options = Distances(texts), np.array(codes), options

    def neighbours(self, text: str) -> tuple[Longs, Doubles]:
        """Every reference's index, nearest first, and their distances."""
        distances = self._distances.to(text)
        order = np.argsort(distances, kind="stable")
        return order, distances[order]

    def vote(self, text: str) -> list[tuple[int, float]]:
        """The codes of the `k` nearest references, each with its confidence, the winner first."""
        codes = self._codes[self.neighbours(text)[0]].tolist()
        k = min(self._options.k, len(codes))
        winner = self._winner(codes, k, text)
        witnesses = np.array(codes[: max(k, _WITNESSES)])
        weights = 1 / np.sqrt(np.arange(1, len(witnesses) + 2))
        voted = dict.fromkeys([winner, *(code for code, _ in Counter(codes[:k]).most_common())])
        return [(code, float(weights[:-1][witnesses == code].sum() / weights.sum())) for code in voted]

    def _winner(self, codes: list[int], k: int, text: str) -> int:
        ties, votes = self._options.ties, Counter(codes[:k])
        tied = first_tied = _leaders(votes)
        while len(tied) > 1 and (ties == "shrink" or (ties == "expand" and k < len(codes))):
            if ties == "shrink":
                k -= 1
                votes[codes[k]] -= 1
            else:
                votes[codes[k]] += 1
                k += 1
            tied = _leaders(votes)
        if ties == "random":
            # Seeded by the text, so that the answer depends neither on the batch nor on the replica.
            return random.Random(b"%d " % self._options.seed + utf8(text)).choice(tied)
        return tied[0] if len(tied) == 1 else first_tied[0]


def _leaders(votes: Counter[int]) -> list[int]:
    """The codes with the most votes, in the order of their nearest references."""
    most = max(votes.values())
    return [code for code, count in votes.items() if count == most]
