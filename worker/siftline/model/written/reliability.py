"""How much each written term adds to its label's score, given how often the references agree with it."""

from collections.abc import Mapping, Sequence

import numpy as np

from siftline.kernels.jit import Doubles, Floats, Ints, Longs
from siftline.model.evidence import NO_LABEL
from siftline.model.text.letters import FOLDED
from siftline.model.written.dictionary import Dictionary, find_hits

_BENEFIT_OF_DOUBT = 2.0
"""A term starts as if it had been right this many times. More makes the references slower to overrule it."""
_WORTH = 0.7
"""What a reliable term of weight 1 adds. For scale, learned terms aim at 1 for the right label, else -1."""
_LEARNED_AFTER = 2.0
"""A term that so many references hold adds only half as much, since the learned terms now carry the rest."""


class TermReliability:
    """Which references hold each written term. `texts` is by reference.

    Reference `owners[i]` has the label `codes[i]`.
    """

    def __init__(
        self,
        dictionary: Dictionary | None,
        code_of: Mapping[str, int],
        texts: Sequence[str],
        owners: Longs,
        codes: Ints | Longs,
    ) -> None:
        entries = dictionary.entries if dictionary else ()
        self.codes = np.array([code_of.get(label, NO_LABEL) for label, _ in entries], np.int32)
        """By term: its label's code, or NO_LABEL where no reference has that label."""
        self._weights = np.array([term.weight for _, term in entries], np.float64)
        self._owners, self._owned_codes = owners, codes
        pairs, start = [np.zeros(0, np.int64)], 0
        for chunk, packed in FOLDED.chunks(texts) if dictionary else ():
            hits = find_hits(dictionary, chunk, packed)
            holders = start + np.repeat(np.arange(len(chunk)), np.diff(hits.bounds))
            pairs.append(np.unique(holders << 32 | hits.terms))
            start += len(chunk)
        # Side by side: each distinct pair of a reference and a term that it holds.
        self._holders, self._terms = np.divmod(np.concatenate(pairs), 2**32)
        self._agreeing = np.isin(self._holders << 32 | self.codes[self._terms], owners << 32 | codes)

    def weights(self, say: Doubles, *, learning: bool) -> Floats:
        """By term: what it adds to its label's score. `say` is, by reference, how much it counts here.

        A term that is right no more often than chance adds nothing. With `learning`, a term that many
        references hold adds little, because the learned terms already score it.
        """
        held = np.bincount(self._terms, say[self._holders], len(self.codes))
        novelty = 1 / (1 + held / _LEARNED_AFTER) if learning else 1
        weights: Floats = (_WORTH * self._weights * self.reliability(say) * novelty).astype(np.float32)
        return weights

    def reliability(self, say: Doubles) -> Doubles:
        """By term: 0 if it is right no more often than chance, and about 1 if it always is."""
        counts = say[self._holders]
        held = np.bincount(self._terms, counts, len(self.codes))
        held_by_own_label = np.bincount(self._terms, counts * self._agreeing, len(self.codes))
        sizes = np.bincount(self._owned_codes, say[self._owners], self.codes.max(initial=0) + 1)
        chance = (sizes[self.codes] + 0.5) / (say.sum() + 1)
        beyond_chance = (held_by_own_label - held * chance) / np.where(self._weights > 0, 1 - chance, -chance)
        reliability: Doubles = np.maximum(beyond_chance + _BENEFIT_OF_DOUBT, 0) / (held + _BENEFIT_OF_DOUBT)
        return reliability
