"""The references that decide their close paraphrases, even against the learned terms.

One example among thousands hardly moves a fit, yet whoever adds it expects it to count at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Ints, Longs
from siftline.model.inputs import Reference
from siftline.model.verdicts import Verdicts

_NEW_LABEL = 5
"""A label is taken to be new if it has fewer references than this, and a tenth of what is usual at most."""
_FIRM_LEAD = 1.2
"""A reference that the learned terms follow by this much needs no help."""
_MOST_CORRECTIONS = 2_000
"""Only the newest so many count as corrections, since each slows every event a little."""
_UNPROVEN = 10
"""The newest so many corrections are in doubt as a whole. By the time that one is older, a footer that is
common in the traffic has come again, and is known as a shared phrase."""
_LIVE_FOR_A_FILE_ROW, _LIVE_SHARE = 5, 0.25
"""Where live records are nearly all that a model has, the older ones are its ordinary references. So many
for each file row are in doubt, or this share of them if that is more."""


def may_correct(references: Sequence[Reference], labels: Ints) -> Longs:
    """A person's live records, and their references of new labels."""
    sizes = np.bincount(labels)[labels]
    new = (sizes < _NEW_LABEL) & (10 * sizes <= np.median(sizes))
    live, machine = np.array([(row.offset is not None, row.machine) for row in references]).T
    return np.flatnonzero((live | new) & ~machine)


class Doubts(NamedTuple):
    """The references that could bring a footer that the others lack."""

    texts: Longs
    """Newest first."""
    unproven: int
    """The first so many are in doubt as a whole, and the others only for the phrases that they share."""


def in_doubt(references: Sequence[Reference], texts: Longs) -> Doubts:
    """`texts` are those that `may_correct`."""
    offsets = np.array([references[text].offset for text in texts.tolist()], float)
    of_new_labels, filed = texts[np.isnan(offsets)], sum(row.offset is None for row in references)
    live = texts[np.argsort(-offsets, kind="stable")[: len(texts) - len(of_new_labels)]]
    live = live[: int(max(_LIVE_FOR_A_FILE_ROW * filed, _LIVE_SHARE * len(live)))]
    if len(of_new_labels) > _UNPROVEN:  # Not additions, but a file with many rare labels.
        return Doubts(np.r_[live, of_new_labels], min(len(live), _UNPROVEN))
    return Doubts(np.r_[of_new_labels, live], len(of_new_labels) + _UNPROVEN)


def choose_corrections(
    references: Sequence[Reference], labels: Ints, texts: Longs, verdicts: Verdicts
) -> Longs:
    """Those of `texts` that the dictionary pass, by its `verdicts` on them, does not follow firmly."""
    texts = texts[(verdicts["candidates"][:, 0] != labels[texts]) | (verdicts["lead"] < _FIRM_LEAD)]
    offsets = np.array([references[text].offset for text in texts.tolist()], float)
    return np.sort(texts[np.argsort(-offsets, kind="stable")[:_MOST_CORRECTIONS]])
