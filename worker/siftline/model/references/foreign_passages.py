"""The foreign passages of a file's rows.

A row that was copied from today's traffic may carry a footer that the other rows lack. A fit would take it
for the mark of that row's label. It is found as in an event, except that rows which end alike, or start
alike, cannot vouch for each other's wording.
"""

import re
from collections.abc import Sequence

import numpy as np

from siftline.kernels.jit import Flags, Floats, Ints, Longs, kernel
from siftline.model.features.corpus import Corpus, Vectorised
from siftline.model.features.foreign import own_features, surprise_table

_EDGE_CHARACTERS = 20
"""Rows end alike, or start alike, if so many characters there are the same, numbers apart."""
_NUMBER = re.compile(r"\d+")
_LONG = 80, 160
"""Features of a usual reference. Over this range the search is phased out: a footer hardly moves a long text,
and long texts have unfamiliar passages of their own."""
_USUAL_EDGE = 0.1
"""An edge that this share of all rows have, and no label much more than others, is their own wording."""
_FOREIGN = 13.0
"""The surprise from which a row's passage is not taught. Less would withhold much that is only unusual."""


def measure_surprises(vectorised: Vectorised, distinct: Flags) -> Floats:
    """The `surprise_table` of the `distinct` references. Copies would make all wording seem known."""
    corpus = vectorised.corpus
    ids = corpus.ids[np.repeat(distinct, np.diff(corpus.bounds))]
    table = surprise_table(vectorised.kinds, np.bincount(ids, minlength=len(vectorised.kinds)))
    return table * np.float32(np.interp(np.median(np.diff(corpus.bounds)), _LONG, [1, 0]))


def foreign_entries(vectorised: Vectorised, texts: Sequence[str], codes: Ints, table: Floats) -> Flags:
    """By entry of the corpus: whether it is in a foreign passage.

    An edge that half of a label's rows share is a mark of that label, and so no foreign passage.
    """
    corpus, by_id = vectorised.corpus, table[vectorised.kinds]
    foreign = np.zeros(len(corpus.ids), bool)
    ends = (_NUMBER.sub("0", text[-3 * _EDGE_CHARACTERS :].rstrip())[-_EDGE_CHARACTERS:] for text in texts)
    starts = (_NUMBER.sub("0", text[: 3 * _EDGE_CHARACTERS].lstrip())[:_EDGE_CHARACTERS] for text in texts)
    for at_end, edges in ((True, ends), (False, starts)):
        numbers: dict[str, int] = {}
        families = np.array([numbers.setdefault(edge, len(numbers)) for edge in edges])
        _, with_label, sizes = np.unique(families << 32 | codes, return_inverse=True, return_counts=True)
        in_label, in_all = (
            sizes[with_label] / np.bincount(codes)[codes],
            np.bincount(families)[families] / len(codes),
        )
        suspect = (in_label < 1 / 2) & ((in_all < _USUAL_EDGE) | (in_label > 2 * in_all))
        foreign |= _mark(corpus, by_id, np.argsort(families, kind="stable"), families, suspect, at_end)
    return foreign


@kernel
def _mark(
    corpus: Corpus, table: Floats, order: Longs, families: Longs, suspect: Flags, at_end: bool
) -> Flags:
    """`table` is (feature ids, 2), and `order` lists the references by the edge that they share."""
    holders, last = np.zeros(len(table), np.int32), np.full(len(table), -1, np.int64)
    for text in order:
        for feature_id in corpus.ids[corpus.bounds[text] : corpus.bounds[text + 1]]:
            holders[feature_id] += last[feature_id] != families[text]
            last[feature_id] = families[text]
    foreign, surprises = np.zeros(len(corpus.ids), np.bool_), np.empty(len(corpus.ids), np.float32)
    for text in range(len(suspect)):
        start, stop = corpus.bounds[text], corpus.bounds[text + 1]
        for entry in range(start, stop):
            surprises[entry] = table[corpus.ids[entry], int(holders[corpus.ids[entry]] > 1)]
        first, end = own_features(surprises[start:stop], np.float64(_FOREIGN))
        foreign[start : start + first] = suspect[text] and not at_end
        foreign[start + end : stop] = suspect[text] and at_end
    return foreign
