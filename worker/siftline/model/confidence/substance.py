"""Whether a text of very few words says anything about its label.

A text is scaled to length 1, so a lone "thanks" scores as highly as a sentence full of telling words does.
The confidence of such a text is therefore limited by how its words are spread over the references.
"""

from siftline.kernels.binary_search import first_at_least
from siftline.kernels.jit import helper, i64, inlined, u64
from siftline.model.features.tokens import KINDS, PAIR, TOKEN_WORDS, TextFeatures
from siftline.model.knn.index import InvertedIndex
from siftline.model.knn.neighbours import ReferenceTable

ENOUGH_WORDS = 4
"""The limit eases with each word, and a text with so many distinct ones has none."""
_DOUBT = 3.0
"""Added to a word's holders, so that a word that one reference holds is not taken for a sure sign."""
_BOLDNESS = 2
"""A word that is all of a text counts as so many. It says more there than as one word of a reference."""


@inlined
def count_words(features: TextFeatures, count: int) -> float:
    """A text's distinct words, counted no further than `ENOUGH_WORDS`."""
    words = 0.0
    for feature in range(count):
        words += TOKEN_WORDS[features.kinds[u64(feature)]]
        if words >= ENOUGH_WORDS:
            return ENOUGH_WORDS
    return words


@helper
def most_confidence(
    postings: InvertedIndex,
    references: ReferenceTable,
    features: TextFeatures,
    count: int,
    code: int,
    words: float,
    coverage: float,
) -> float:
    """The most confidence that a text's `words` allow for the label `code`.

    A feature speaks for the label as far as its holders have that label more often than chance would have it.
    """
    first, stop = references.label_bounds[code], references.label_bounds[code + 1]
    chance = (stop - first) / (len(references.codes) + 1)
    doubt, best_pair = 1 - (max(words - 1, 0) / (ENOUGH_WORDS - 1)) ** 2, 0.0
    for feature in range(count):
        feature_id, kind = features.ids[feature], features.kinds[feature]
        if not (words > 1 if kind >= PAIR else TOKEN_WORDS[kind] > 0):  # Punctuation, or a lone word's pair.
            continue
        start, end = i64(postings.bounds[feature_id]), i64(postings.bounds[feature_id + 1])
        own = first_at_least(postings.texts, start, end, stop) - first_at_least(
            postings.texts, start, end, first
        )
        speaks = max(own - chance * (end - start), 0) / ((1 - chance) * (end - start + _DOUBT))
        if kind >= PAIR:
            best_pair = max(best_pair, speaks)
        else:
            # An unknown word may be a misspelt one, and then its parts speak for it.
            doubt *= (1 - (coverage if feature_id < KINDS else speaks)) ** _BOLDNESS
    return 1 - doubt * (1 - best_pair) ** _BOLDNESS
