"""Whether a text is a close paraphrase of a correction.

Two texts can have most of their words in common only because they share a footer. So beside the cosine of
their words there is a second one, in which the passages that they share word for word count as a few
words, however long they are. Both must be close.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Flags, Floats, Ints, Keys, Longs, allocating, f32, helper, i64, u64
from siftline.model.features.corpus import Vectorised
from siftline.model.features.phrases import first_occurrences, list_tokens, shared_phrases
from siftline.model.features.tokens import (
    KINDS,
    PAIR,
    PUNCTUATION,
    TextFeatures,
    find,
    has_digit,
    token_features,
)
from siftline.model.knn.index import InvertedIndex, SearchWorkspace, build_index, search_index
from siftline.model.text.letters import IDEOGRAPH, RUN, WORD

_CLOSE = 0.62
"""The cosine from which a text is a close paraphrase: two words in six may differ, one in two may not."""
_POSTINGS = 120
"""While there are corrections, so many postings are read for every text, to find the most similar one."""
_PROMISING = 0.5
"""That correction is compared with the text in full if those postings give it this cosine or more."""
_PASSAGE_WORDS, _PASSAGE_SHARE = 3.0, 0.3
"""Shared passages count as so many average words in all, or as this share of a usual reference if that
is more. More would take short texts with one footer for paraphrases; less would miss real ones."""
_BESIDE_MATCHES = 0.7
"""Where words also match outside the passages, only this share of what passages count for is added."""
_NUMBER = 0.1
"""The weight of a token with a digit in the second cosine. Footers hold numbers that never repeat."""
_NEUTRAL_LABELS = 3
"""A phrase that corrections of so many labels share says nothing of any, and counts for nothing."""
_UNKNOWN_PARTS = {WORD: 12, RUN: 3}
"""A word that no reference holds is taken to be as long as one with so many parts."""
_TOKENS_IN_A_WORD = {IDEOGRAPH: 1.5, RUN: 4}
"""For scripts without spaces: how many tokens count as one word."""


class Paraphrases(NamedTuple):
    """The references that decide their close paraphrases."""

    words: InvertedIndex
    """Weighs words by length and rarity, whatever their labels and order."""
    promising: Floats
    """By reference: `_PROMISING`, times the share of the reference that lies outside shared phrases."""
    bounds: Longs
    """(references + 1,): into the five arrays that follow, which are by token."""
    keys: Keys
    squares: Floats
    """Each token's squared weight in the second cosine."""
    values: Floats
    """As in `words`, and 0 for a token that came before in its text."""
    numbers: Flags
    """By token: whether it has a digit."""
    neutral: Flags
    """By token: whether it is known to be in a footer or the like."""
    passage: float
    """The most squared weight that shared passages count for."""


class AlignmentWorkspace(NamedTuple):
    """The arrays that are needed to match a text's tokens with a correction's."""

    features: Ints
    """By token: the index of its feature."""
    following: Ints
    """By token: the next of the same feature, or -1."""
    matched: Flags
    first: Ints
    """By feature: its first token that may not be matched yet, or -1."""


@allocating
def new_alignment(features: TextFeatures) -> AlignmentWorkspace:
    size = len(features.keys)
    return AlignmentWorkspace(
        np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.bool_), np.empty(size, np.int32)
    )


def no_paraphrases() -> Paraphrases:
    ints, floats = np.zeros(0, np.int32), np.zeros(0, np.float32)
    return Paraphrases(
        InvertedIndex(ints, ints, floats, floats),
        floats,
        np.zeros(0, np.int64),
        np.zeros(0, np.uint32),
        floats,
        floats,
        np.zeros(0, bool),
        np.zeros(0, bool),
        0.0,
    )


def index_paraphrases(
    vectorised: Vectorised, every_text: Sequence[str], codes: Ints, texts: Longs
) -> Paraphrases:
    """`texts` are the corrections among the references, in ascending order."""
    if not len(texts):
        return no_paraphrases()
    corpus, parts = vectorised.corpus, vectorised.part_counts.copy()
    parts[list(_UNKNOWN_PARTS)] = list(_UNKNOWN_PARTS.values())
    counted = ~np.isin(vectorised.kinds, (PAIR, PUNCTUATION))
    weights = (np.sqrt(corpus.weights * (1 + parts) ** 0.7) * counted).astype(np.float32)
    # Pairs of ideographs help to find the correction, but only tokens are compared.
    tokens = list_tokens(vectorised, every_text, texts)
    ids = corpus.ids[tokens.entries]
    squares = (corpus.values[tokens.entries] * weights[ids]).astype(float) ** 2 * first_occurrences(tokens)
    squares /= np.bincount(tokens.owners, squares)[tokens.owners] + 1e-12
    promising, lengths = np.zeros(len(every_text), np.float32), np.zeros(len(every_text), np.int64)
    lone = shared_phrases(tokens, np.arange(len(texts)), np.ones(len(texts))) == 0
    holders = np.bincount(corpus.ids, minlength=len(weights))
    # A feature that most references hold is a footer of theirs, and says nothing either.
    everywhere = holders > max(_NEUTRAL_LABELS, len(every_text) / 2)
    neutral = shared_phrases(tokens, codes[texts], np.ones(codes.max() + 1)) >= _NEUTRAL_LABELS
    promising[texts] = _PROMISING * np.bincount(tokens.owners, squares * lone)
    lengths[texts] = np.diff(tokens.bounds)
    return Paraphrases(
        build_index(corpus, texts, weights),
        promising,
        np.r_[0, np.cumsum(lengths)],
        tokens.keys,
        (weights[ids] ** 2 * np.where(tokens.lettered, 1, _NUMBER)).astype(np.float32),
        np.sqrt(squares).astype(np.float32),
        ~tokens.lettered,
        neutral | everywhere[ids],
        _passage(vectorised, weights * ~everywhere, holders, texts),
    )


def _passage(vectorised: Vectorised, weights: Floats, holders: Longs, corrections: Longs) -> float:
    """The most that shared passages count for, as a squared weight. See `_PASSAGE_WORDS`."""
    corpus = vectorised.corpus
    squares = weights.astype(float) ** 2 * (vectorised.kinds < PAIR)
    words = np.ones(KINDS)
    words[list(_TOKENS_IN_A_WORD)] = 1 / np.array(list(_TOKENS_IN_A_WORD.values()))
    word = (holders * squares).sum() / ((holders * words[vectorised.kinds])[squares > 0].sum() + 1e-9)
    others = np.delete(np.add.reduceat(squares[corpus.ids], corpus.bounds[:-1]), corrections)
    usual = np.median(others) if len(others) else 0
    return round(float(max(_PASSAGE_WORDS * word, _PASSAGE_SHARE * usual)), 3)


@helper
def closest_correction(
    paraphrases: Paraphrases,
    features: TextFeatures,
    letters: int,
    count: int,
    reach: int,
    search: SearchWorkspace,
    alignment: AlignmentWorkspace,
) -> tuple[int, float]:
    """The correction that the text in `features` paraphrases, and how closely; or -1 and 0."""
    best, most = -1, f32(0)
    if len(paraphrases.keys):
        for index in range(search_index(paraphrases.words, features, count, None, i64(_POSTINGS), search)):
            text = u64(search.reached[u64(index)])
            if search.sums[text] > max(most, paraphrases.promising[text]):
                best, most = i64(text), search.sums[text]
            search.sums[text] = 0
    if best < 0:
        return -1, 0.0
    closeness = _cosine(paraphrases, best, features, count)
    if closeness > _CLOSE:
        tokens = token_features(features, letters, count, reach, alignment.features)
        if _cosine_beyond_passages(paraphrases, best, features, count, tokens, alignment) > _CLOSE:
            return best, min(closeness, 1.0)
    return -1, 0.0


@helper
def _cosine(paraphrases: Paraphrases, text: int, features: TextFeatures, count: int) -> float:
    """The plain cosine between the tokens of the correction `text` and those in `features`."""
    weights, energy, product = paraphrases.words.weights, 1e-12, 0.0
    for feature in range(count):
        energy += (features.kinds[feature] < PAIR) * (
            features.values[feature] * weights[features.ids[feature]]
        ) ** 2
    for token in range(paraphrases.bounds[text], paraphrases.bounds[text + 1]):
        feature = find(features, count, paraphrases.keys[token])
        if feature < count:
            product += paraphrases.values[token] * features.values[feature] * weights[features.ids[feature]]
    return product / math.sqrt(energy)


@helper
def _cosine_beyond_passages(
    paraphrases: Paraphrases,
    text: int,
    features: TextFeatures,
    count: int,
    tokens: int,
    alignment: AlignmentWorkspace,
) -> float:
    """The cosine in which a shared passage counts for little; 1 if the text holds the whole correction.

    The tokens that the two share at their starts and at their ends are passages. In between, each of the
    correction's tokens is matched with one of the text's. What is left over is `missing` from the text, or
    `extra` in it.
    """
    keys, squares, own = paraphrases.keys, paraphrases.squares, alignment.features
    start, stop, first, last = paraphrases.bounds[text], paraphrases.bounds[text + 1], 0, tokens
    passages, neutral, most = 0.0, paraphrases.neutral, paraphrases.passage
    while start < stop and first < last and _alike(paraphrases, start, features, first, own):
        passages += squares[start] * (not neutral[start])
        start, first = start + 1, first + 1
    while start < stop and first < last and _alike(paraphrases, stop - 1, features, last - 1, own):
        stop, last = stop - 1, last - 1
        passages += squares[stop] * (not neutral[stop])

    alignment.first[:count] = -1
    extra = 0.0
    for token in range(last - 1, first - 1, -1):
        alignment.following[token], alignment.matched[token] = alignment.first[own[token]], False
        alignment.first[own[token]] = token
        square = paraphrases.words.weights[features.ids[own[token]]] ** 2
        extra += square * (
            _NUMBER if has_digit(features.letters, features.starts[token], features.starts[token + 1]) else 1
        )
    # Between the edges, a run of matches is a passage only if it is longer than passages may count.
    matches, run, missing, at = 0.0, 0.0, 0.0, -1
    for token in range(start, stop):
        feature, square = find(features, count, keys[token]), squares[token]
        if 0 <= at < last - 1 and own[at + 1] == feature and not alignment.matched[at + 1]:
            at += 1
        else:
            passages, matches, run = passages + run * (run > most), matches + run * (run <= most), 0.0
            at = _unmatched(alignment, feature) if feature < count else -1
        if at < 0:
            missing += square
        else:
            alignment.matched[at], run, extra = True, run + square * (not neutral[token]), extra - square
    matches, allowance = matches + run * (run <= most), min(passages + run * (run > most), most)
    # The allowance excuses a small edit. It must not add up with a few chance matches to excuse a large one.
    shared = max(allowance, matches + _BESIDE_MATCHES * allowance)
    return shared / math.sqrt((shared + missing) * (shared + max(extra, 0.0)) + 1e-12) if missing else 1.0


@helper
def _alike(paraphrases: Paraphrases, theirs: int, features: TextFeatures, token: int, own: Ints) -> bool:
    """Whether a correction's token and the text's are the same, or both are numbers."""
    if paraphrases.keys[theirs] == features.keys[own[token]]:
        return True
    return paraphrases.numbers[theirs] and has_digit(
        features.letters, features.starts[token], features.starts[token + 1]
    )


@helper
def _unmatched(alignment: AlignmentWorkspace, feature: int) -> int:
    """A feature's first token that is not matched yet, or -1."""
    while alignment.first[feature] >= 0 and alignment.matched[alignment.first[feature]]:
        alignment.first[feature] = alignment.following[alignment.first[feature]]
    return i64(alignment.first[feature])
