"""What every fit needs first, with one label for a text or several: teachable references, and folds."""

from collections.abc import Sequence

import numpy as np

from siftline.kernels.jit import Flags, Floats, Ints, Longs
from siftline.model.features.corpus import Vectorised, feature_energies, over_chunks
from siftline.model.features.tokens import PUNCTUATION
from siftline.model.features.vocabulary import Vocabulary
from siftline.model.knn.neighbours import (
    ReferenceTable,
    SearchEffort,
    cut_snippets,
)
from siftline.model.references.corrections import Doubts
from siftline.model.references.folds import deal_folds
from siftline.model.references.footers import withhold_footers
from siftline.model.references.foreign_passages import foreign_entries

_FOLDS = 5
_ENOUGH_HELD_OUT = 3_800
"""Once so many fair references have been held out, a further fold would only slow the start."""
_HEAVY_WORK = 40_000_000
"""Where a fit takes more `svm.work` than this, half as many held-out references have to do."""


def read_teachable(
    vectorised: Vectorised,
    texts: Sequence[str],
    codes: Ints,
    doubts: Doubts,
    surprises: Floats,
    effort: SearchEffort,
) -> tuple[Vectorised, ReferenceTable]:
    """The references without their footers and foreign passages: as a fit sees them, and as gzip-kNN does."""
    foreign = foreign_entries(vectorised, texts, codes, surprises)
    teachable = withhold_footers(vectorised, texts, codes, doubts, foreign)
    snippets, lengths = over_chunks(teachable.texts, cut_snippets, effort.snippet_bytes)
    return vectorised._replace(corpus=teachable.corpus), ReferenceTable(
        codes=codes,
        label_bounds=np.cumsum([0, *np.bincount(codes)], dtype=np.int32),
        label_sizes=np.zeros(codes.max() + 1, np.float32),
        snippets=snippets,
        snippet_bounds=np.r_[0, np.cumsum(lengths)],
        withheld=teachable.withheld,
    )


def familiar_vocabulary(vectorised: Vectorised, holders: Floats) -> Vocabulary:
    """The vocabulary, in which only the features that have `holders` count as seen."""
    vocabulary, corpus, kinds, _ = vectorised
    familiar = feature_energies(corpus, corpus.weights * (holders > 0) * (kinds != PUNCTUATION))
    return vocabulary._replace(energies=np.stack([vocabulary.energies[:, 0], familiar], axis=1))


def folds_to_hold_out(
    units: Longs, eligible: Flags, fair: Flags, included: Flags, work_of_a_fit: int
) -> list[tuple[Flags, Longs]]:
    """For as many folds as are needed: the references to fit, and the `eligible` ones to hold out."""
    numbers, folds = deal_folds(units, _FOLDS), []
    missing = _ENOUGH_HELD_OUT // 2 if work_of_a_fit > _HEAVY_WORK else _ENOUGH_HELD_OUT
    for number in range(_FOLDS):
        fitted, held = included & (numbers != number), included & (numbers == number) & eligible
        if missing > 0 and fair[held].any() and fitted.any():
            folds.append((fitted, np.flatnonzero(held)))
            missing -= fair[held].sum()
    return folds
