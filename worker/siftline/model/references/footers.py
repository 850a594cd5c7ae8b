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
from siftline.model.references.corrections import Doubts
from siftline.model.text.letters import IDEOGRAPH, RUN, WORD
from siftline.model.text.normalising import normalise

_COMMON, _RECENT = 0.06, 30
"""A shared phrase is in doubt if its share of all corrections and of the newest so many adds up to this.
Corrections also share the phrases that say what they are about, but seldom so widely."""
_LONG_PHRASE = 9
"""A shared phrase of so many tokens is in doubt however rare it is."""
_SECONDING = 0.5
"""The share of a label's other references that must hold a feature in doubt; one at least."""
_TEMPLATE_ROWS, _TEMPLATE_WORDS = 5, 2
"""So many corrections of one label, with no more words of their own than this, are one template: the
phrases that they share are their message."""


class Teachable(NamedTuple):
    corpus: Corpus
    """Without the features that are withheld."""
    texts: list[str]
    """By reference: what DEFLATE may see of it."""
    withheld: Floats
    """By reference: the share of its squared length that the corpus lacks."""


def withhold_footers(vectorised: Vectorised, texts: Sequence[str], codes: Ints, doubts: Doubts) -> Teachable:
    """The references as the fit may see them."""
    corpus, corrections = vectorised.corpus, doubts.texts
    if not len(corrections):
        return Teachable(corpus, list(texts), np.zeros(len(texts), np.float32))
    tokens = list_tokens(vectorised, texts, corrections)
    shared, unproven = np.zeros((2, len(corpus.ids)), bool)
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

    # Boilerplate goes as if it had never been written. A feature that is only unproven leaves a gap.
    scales = 1 / np.maximum(1 - energy(withheld[shared[withheld]]), 1e-3)
    gaps = np.minimum(energy(withheld[~shared[withheld]]) * scales, 1)
    taught = corpus._replace(
        bounds=corpus.bounds - np.searchsorted(withheld, corpus.bounds),
        ids=corpus.ids[kept],
        values=(corpus.values * np.sqrt(scales).astype(np.float32)[owners])[kept],
        gaps=gaps.astype(np.float32),
    )
    shown = _without(texts, corrections, tokens, kept[tokens.entries])
    return Teachable(taught, shown, energy(withheld).astype(np.float32))


def _boilerplate(vectorised: Vectorised, tokens: Tokens, codes: Ints) -> Flags:
    """By token: whether it is in a phrase that corrections share as they would a footer."""
    each, ones = np.arange(len(codes)), np.ones(len(codes))
    shares = shared_phrases(tokens, each, 1 / len(codes) + (each < _RECENT) / _RECENT)
    suspect = (shares >= _COMMON) | (shared_phrases(tokens, each, ones, _LONG_PHRASE) > 0)

    kinds = vectorised.kinds[vectorised.corpus.ids[tokens.entries]]
    words = np.select([kinds == WORD, kinds == IDEOGRAPH, kinds == RUN], [1, 0.5, 0.2]) * tokens.lettered
    bare = np.bincount(tokens.owners, words * ~suspect, len(codes)) <= _TEMPLATE_WORDS
    alike = np.bincount(codes, bare)[codes] * bare
    # A template's phrases are held by few corrections but its own. A footer is held by the wordy ones too.
    room = np.where(alike >= _TEMPLATE_ROWS, 1.25 * alike, 0)
    boilerplate: Flags = suspect & (shared_phrases(tokens, each, ones) > room[tokens.owners])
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
