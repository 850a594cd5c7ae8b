"""What a correction may teach the learned terms and the neighbours.

A correction comes from today's traffic, and may carry a footer that the other references lack. A fit would
take the footer for the mark of the correction's label, and give that label to every event. So a term is in
doubt where it could be such a footer's, and is then taught only if it is usual for that label anyway.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Floats, Ints, Longs
from siftline.model.features.corpus import Analysis, Corpus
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
"""The share of a label's other references that must hold a term in doubt; one at least."""
_TEMPLATE_ROWS, _TEMPLATE_WORDS = 5, 2
"""So many corrections of one label, with no more words of their own than this, are one template: the
phrases that they share are their message."""


class Lessons(NamedTuple):
    corpus: Corpus
    """Without the terms that are withheld."""
    texts: list[str]
    """By reference: what DEFLATE may see of it."""
    withheld: Floats
    """By reference: the share of its squared length that the corpus lacks."""


def lessons(analysis: Analysis, texts: Sequence[str], labels: Ints, doubts: Doubts) -> Lessons:
    """The references as the fit may see them."""
    corpus, corrections = analysis.corpus, doubts.texts
    if not len(corrections):
        return Lessons(corpus, list(texts), np.zeros(len(texts), np.float32))
    tokens = list_tokens(analysis, texts, corrections)
    shared, unproven = np.zeros((2, len(corpus.rows)), bool)
    boilerplate = _boilerplate(analysis, tokens, labels[corrections])
    shared[tokens.term_entries] = boilerplate[tokens.term_tokens].any(axis=1)
    for text in corrections[: doubts.unproven].tolist():
        unproven[corpus.bounds[text] : corpus.bounds[text + 1]] = True

    owners = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(corpus.bounds))
    doubted = np.flatnonzero(shared | unproven)
    others = np.bincount(np.delete(labels, corrections), minlength=labels.max() + 1)
    needed = np.maximum(_SECONDING * others[labels[owners[doubted]]], 1)
    withheld = doubted[_seconders(corpus, owners, labels, doubted, ~shared) < needed]
    kept = np.ones(len(corpus.rows), bool)
    kept[withheld] = False

    def energy(entries: Longs) -> Doubles:
        energies = corpus.values[entries] ** 2 * analysis.vocabulary.energies[corpus.rows[entries], 0]
        return np.bincount(owners[entries], energies, len(texts)).astype(float)

    # Boilerplate goes as if it had never been written. A term that is only unproven leaves a gap.
    scales = 1 / np.maximum(1 - energy(withheld[shared[withheld]]), 1e-3)
    gaps = np.minimum(energy(withheld[~shared[withheld]]) * scales, 1)
    taught = corpus._replace(
        bounds=corpus.bounds - np.searchsorted(withheld, corpus.bounds),
        rows=corpus.rows[kept],
        values=(corpus.values * np.sqrt(scales).astype(np.float32)[owners])[kept],
        gaps=gaps.astype(np.float32),
    )
    shown = _without(texts, corrections, tokens, kept[tokens.entries])
    return Lessons(taught, shown, energy(withheld).astype(np.float32))


def _boilerplate(analysis: Analysis, tokens: Tokens, labels: Ints) -> Flags:
    """By token: whether it is in a phrase that corrections share as they would a footer."""
    each, ones = np.arange(len(labels)), np.ones(len(labels))
    shares = shared_phrases(tokens, each, 1 / len(labels) + (each < _RECENT) / _RECENT)
    suspect = (shares >= _COMMON) | (shared_phrases(tokens, each, ones, _LONG_PHRASE) > 0)

    kinds = analysis.kinds[analysis.corpus.rows[tokens.entries]]
    words = np.select([kinds == WORD, kinds == IDEOGRAPH, kinds == RUN], [1, 0.5, 0.2]) * tokens.lettered
    bare = np.bincount(tokens.owners, words * ~suspect, len(labels)) <= _TEMPLATE_WORDS
    alike = np.bincount(labels, bare)[labels] * bare
    # A template's phrases are held by few corrections but its own. A footer is held by the wordy ones too.
    room = np.where(alike >= _TEMPLATE_ROWS, 1.25 * alike, 0)
    boilerplate: Flags = suspect & (shared_phrases(tokens, each, ones) > room[tokens.owners])
    return boilerplate


def _seconders(corpus: Corpus, owners: Ints, labels: Ints, entries: Longs, witnesses: Flags) -> Longs:
    """For each of `entries`: the other references of its label that hold its term among the `witnesses`."""
    wanted = np.zeros(len(corpus.weights), bool)
    wanted[corpus.rows[entries]] = True

    def with_label(chosen: Longs) -> Longs:
        return corpus.rows[chosen].astype(np.int64) << 32 | labels[owners[chosen]]

    held, asked = np.sort(with_label(np.flatnonzero(witnesses & wanted[corpus.rows]))), with_label(entries)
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
