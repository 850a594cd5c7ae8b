"""What a correction may teach the learned terms and the neighbours.

A correction comes from today's traffic, and may carry a footer that the other references lack. A fit would
take the footer for the mark of the correction's label, and give that label to every event. So a feature is in
doubt where it could be such a footer's, and is then taught only if it is usual for that label anyway.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Floats, Ints, Longs
from siftline.model.features.corpus import Corpus, Vectorised
from siftline.model.features.phrases import Tokens, list_tokens, shared_phrases
from siftline.model.features.tokens import TOKEN_WORDS
from siftline.model.references.corrections import Doubts
from siftline.model.text.letters import IDEOGRAPH, RUN, WORD
from siftline.model.text.normalising import normalise

_COMMON, _RECENT = 0.06, 30
"""Take the share of all corrections that hold a phrase, and add its share of the newest `_RECENT`. From
`_COMMON` on, the phrase may be a footer. Corrections also share phrases that say what they are about, but
seldom so widely."""
_LONG_PHRASE = 9
"""A phrase of so many tokens may be a footer as soon as two corrections share it."""
_SECONDING = 0.5
"""A feature in doubt is taught after all if this share of its label's other references hold it, and one of
them at least."""
_TEMPLATE_REFERENCES, _TEMPLATE_WORDS = 5, 2
"""If so many corrections of one label have no more than so many words outside their shared phrases, they come
from one template. The shared phrases are then their message, and no footer."""
_TEMPLATE_SLACK = 1.25
"""A phrase is still the template's own if its holders number up to so many times the template's."""


class Teachable(NamedTuple):
    """The references as the fit may see them."""

    corpus: Corpus
    """Without the features that are withheld."""
    texts: list[str]
    """By reference: what DEFLATE may see of it."""
    withheld: Floats
    """By reference: the share of its squared length that the corpus lacks."""


def withhold_footers(
    vectorised: Vectorised, texts: Sequence[str], codes: Ints, doubts: Doubts, foreign: Flags
) -> Teachable:
    """Take out of the references whatever could be a footer, unless it is usual for their label.

    `foreign` marks the entries of foreign passages. It counts for the references that are no corrections.
    """
    corpus, corrections = vectorised.corpus, doubts.texts
    if not (len(corrections) or foreign.any()):
        return Teachable(corpus, list(texts), np.zeros(len(texts), np.float32))
    shared, unproven = foreign.copy(), np.zeros(len(corpus.ids), bool)
    if len(corrections):
        tokens = list_tokens(vectorised, texts, corrections)
        boilerplate = _boilerplate(vectorised, tokens, codes[corrections])
        shared[tokens.feature_entries] = boilerplate[tokens.feature_tokens].any(axis=1)
    for text in corrections[: doubts.unproven].tolist():
        unproven[corpus.bounds[text] : corpus.bounds[text + 1]] = True

    owners = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(corpus.bounds))
    doubted = np.flatnonzero(shared | unproven)
    others = np.bincount(np.delete(codes, corrections), minlength=codes.max() + 1)
    needed = np.maximum(_SECONDING * others[codes[owners[doubted]]], 1)
    withheld = doubted[_seconders(corpus, owners, codes, doubted, ~shared) < needed]
    kept = np.ones(len(corpus.ids), bool)
    kept[withheld] = False

    def energy(entries: Longs) -> Doubles:
        energies = corpus.values[entries] ** 2 * vectorised.vocabulary.energies[corpus.ids[entries], 0]
        return np.bincount(owners[entries], energies, len(texts)).astype(float)

    # A shared footer goes as if it had never been written: the rest is scaled up to length 1. A feature that
    # is withheld only because its correction is new leaves a gap, and the rest counts as it did.
    scales = 1 / np.maximum(1 - energy(withheld[shared[withheld]]), 1e-3)
    gaps = np.minimum(energy(withheld[~shared[withheld]]) * scales, 1)
    taught = corpus._replace(
        bounds=corpus.bounds - np.searchsorted(withheld, corpus.bounds),
        ids=corpus.ids[kept],
        values=(corpus.values * np.sqrt(scales).astype(np.float32)[owners])[kept],
        gaps=gaps.astype(np.float32),
    )
    shown, cut = list(texts), np.unique(owners[withheld]).astype(np.int64)
    if len(cut):
        tokens = list_tokens(vectorised, texts, cut)
        shown = _without(texts, cut, tokens, kept[tokens.entries])
    return Teachable(taught, shown, energy(withheld).astype(np.float32))


def _boilerplate(vectorised: Vectorised, tokens: Tokens, codes: Ints) -> Flags:
    """By token: whether it is in a phrase that corrections share as they would a footer."""
    each, ones = np.arange(len(codes)), np.ones(len(codes))
    shares = shared_phrases(tokens, each, 1 / len(codes) + (each < _RECENT) / _RECENT)
    suspect = (shares >= _COMMON) | (shared_phrases(tokens, each, ones, _LONG_PHRASE) > 0)

    kinds = vectorised.kinds[vectorised.corpus.ids[tokens.entries]]
    words = TOKEN_WORDS[kinds] * np.isin(kinds, (WORD, IDEOGRAPH, RUN)) * tokens.lettered
    has_no_own_words = np.bincount(tokens.owners, words * ~suspect, len(codes)) <= _TEMPLATE_WORDS
    template_size = np.bincount(codes, has_no_own_words)[codes] * has_no_own_words
    # A phrase is a template's if hardly any corrections hold it but the template's own. A footer is also held
    # by corrections that have words of their own.
    template_holders = np.where(template_size >= _TEMPLATE_REFERENCES, _TEMPLATE_SLACK * template_size, 0)
    boilerplate: Flags = suspect & (shared_phrases(tokens, each, ones) > template_holders[tokens.owners])
    return boilerplate


def _seconders(corpus: Corpus, owners: Ints, codes: Ints, entries: Longs, witnesses: Flags) -> Longs:
    """For each of `entries`: how many other references of its label hold its feature.

    Only the entries that are marked as `witnesses` are counted.
    """
    wanted = np.zeros(len(corpus.weights), bool)
    wanted[corpus.ids[entries]] = True

    def with_label(chosen: Longs) -> Longs:
        return corpus.ids[chosen].astype(np.int64) << 32 | codes[owners[chosen]]

    held, asked = np.sort(with_label(np.flatnonzero(witnesses & wanted[corpus.ids]))), with_label(entries)
    return np.searchsorted(held, asked, "right") - np.searchsorted(held, asked) - witnesses[entries]


def _without(texts: Sequence[str], corrections: Longs, tokens: Tokens, shown: Flags) -> list[str]:
    """The texts, with only the `shown` tokens of the corrections."""
    cut = list(texts)
    for index in np.unique(tokens.owners[~shown]).tolist():
        own = slice(tokens.bounds[index], tokens.bounds[index + 1])
        letters, starts = normalise(texts[corrections[index]]), tokens.starts[own].tolist()
        pieces = zip(starts, [*starts[1:], len(letters)], shown[own].tolist(), strict=True)
        cut[corrections[index]] = "".join(letters[start:stop] for start, stop, keep in pieces if keep)
    return cut
