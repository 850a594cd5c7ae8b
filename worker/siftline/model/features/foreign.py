"""Find a foreign passage at a text's start or end: one that is worded unlike the references, as a footer is.

The references show how often a feature of one of their own texts is known from the others. In a foreign
passage that is far rarer. So each feature has a *surprise*: the log of how much likelier it is to be known,
or to be unknown, in a foreign passage than in a usual text. A passage's surprises add up.
"""

import math

import numpy as np

from siftline.kernels.jit import Bytes, Floats, Longs, f32, helper, i64, u64
from siftline.model.features.tokens import KINDS, PAIR, PUNCTUATION, TextFeatures
from siftline.model.features.vocabulary import Vocabulary
from siftline.model.text.letters import POINT, RUN

_RARER = 18.0
"""In a foreign passage, the odds that a feature is known are so many times lower."""
_MOST_KNOWN_TOKENS, _MOST_KNOWN_PAIRS = 0.99, 0.9
"""However much the references repeat each other, new texts are taken to bring some new wording."""
_POOLED_FEATURES = 2_000
"""A kind that the references hold less often than this, as of another script, goes mostly by the others."""
_OVERLAP = 0.4
"""Windows overlap, so each tells only this much of what a word does."""
_FOREIGN = 17.0
"""The surprise from which an event's passage is set aside. Less cuts into messages that are only unusual."""
_FAMILIAR = -2.0
"""What remains of a text must have no more surprise than this. Otherwise all of the text is foreign."""
_FAMILIAR_BETWEEN = -6.0
"""The same between a header and a footer. A long text on any subject has a few familiar words somewhere."""
_WHOLLY_SEEN = 0.9
"""With this share of its energy seen, a word is known itself, and not only by its parts."""
_SHARPNESS, _SENTENCE_END = 0.5, 3.5
"""The log-odds of a cut fall by the first figure for each unit of surprise on its wrong side, and rise by
the second at the end of a sentence."""
_CAUTION = 0.72
"""The cut is made where the message is this likely to be whole. A lost word costs more than a stray one."""
_STOPS = np.array([ord(stop) for stop in ".?!。"])


def surprise_table(kinds: Bytes, holders: Longs) -> Floats:
    """(KINDS, 2): the surprise of an unknown feature and of a known one. The arguments are by feature id."""
    known, total = np.bincount(kinds, holders * (holders > 1), KINDS), np.bincount(kinds, holders, KINDS)
    is_pair = (np.arange(KINDS) >= PAIR).astype(np.int64)
    pooled = (np.bincount(is_pair, known) + 1) / (np.bincount(is_pair, total) + 2)
    usual = (known + _POOLED_FEATURES * pooled[is_pair]) / (total + _POOLED_FEATURES)
    usual = np.minimum(usual, np.where(is_pair, _MOST_KNOWN_PAIRS, _MOST_KNOWN_TOKENS))
    foreign = usual / (usual + _RARER * (1 - usual))
    table = np.log(np.stack([(1 - foreign) / (1 - usual), foreign / usual], axis=1))
    table[RUN] *= _OVERLAP
    table[PUNCTUATION] = 0
    rounded: Floats = table.round(3).astype(np.float32)
    return rounded


@helper
def own_features(surprises: Floats, least: float) -> tuple[int, int]:
    """Where a text's own features start and stop, given each one's surprise in order of first occurrence.

    The rest is foreign: at one edge or at both, with a surprise of `least` or more for each. `surprises` is
    overwritten with its running sum.
    """
    total = lowest = highest = deepest = f32(0)
    first = last = inner_first = inner_stop = 0
    for feature in range(len(surprises)):
        total += surprises[u64(feature)]
        surprises[u64(feature)] = total
        if total < lowest:
            lowest, last = total, feature + 1
        if total > highest:
            highest, first = total, feature + 1
        if total - highest < deepest:
            deepest, inner_first, inner_stop = total - highest, first, feature + 1
    # Without a footer, a surprise of `lowest` remains. Without a header, `total - highest` does.
    if min(lowest, total - highest) > _FAMILIAR:
        if deepest <= _FAMILIAR_BETWEEN and total - deepest >= 2 * least:
            return inner_first, inner_stop
    elif lowest <= total - highest:
        if total - lowest >= least:
            return 0, last
    elif highest >= least:
        return first, len(surprises)
    return 0, len(surprises)


@helper
def own_letters(
    table: Floats, vocabulary: Vocabulary, features: TextFeatures, count: int, letters: int, surprises: Floats
) -> tuple[int, int]:
    """After `weigh_features`: where the text starts and stops without its foreign passage, in letters."""
    for feature in range(count):
        feature_id = u64(features.ids[u64(feature)])
        known = vocabulary.energies[feature_id, 1] > f32(_WHOLLY_SEEN) * vocabulary.energies[feature_id, 0]
        surprises[u64(feature)] = table[features.kinds[u64(feature)], u64(known)]
    first, stop = own_features(surprises[:count], np.float64(_FOREIGN))
    if first == 0 and stop == count:
        return 0, letters
    if first > 0 and stop < count:
        return i64(features.spans[first, 0]), i64(features.spans[stop - 1, 1])
    cut = _cautious_cut(features, surprises[:count], first - 1 if first else stop - 1, first > 0)
    return (min(cut + (features.letters[cut] & POINT == ord(" ")), letters), letters) if first else (0, cut)


@helper
def _cautious_cut(features: TextFeatures, sums: Floats, likeliest: int, is_header: bool) -> int:
    """The letter at which to cut. `sums` is the running sum of surprises, and is overwritten."""
    best, total = sums[likeliest], 0.0
    for feature in range(len(sums)):
        end = features.spans[feature, 1]
        if feature + 1 == len(sums) or features.spans[feature + 1, 1] != end:  # A token's last feature.
            log_odds = -_SHARPNESS * abs(sums[feature] - best)
            for stop in _STOPS:
                log_odds += _SENTENCE_END * (features.letters[end - 1] & POINT == stop)
            total += math.exp(log_odds)
        sums[feature] = total
    feature, wanted = 0, total * (1 - _CAUTION if is_header else _CAUTION)
    while sums[feature] < wanted:
        feature += 1
    return i64(features.spans[feature, 1])
