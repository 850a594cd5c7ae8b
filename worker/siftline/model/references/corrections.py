"""The references that decide their close paraphrases, even against the learned terms.

One example among thousands hardly moves a fit, yet whoever adds it expects it to count at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Ints, Longs
from siftline.model.evidence import Evidence
from siftline.model.inputs import Reference

_NEW_LABEL = 5
"""A label counts as new if it has fewer references than this, and at most a tenth of the median label's."""
_FIRM_LEAD = 1.2
"""If the learned terms give a reference its own label with this lead, its paraphrases need no help."""
_MOST_CORRECTIONS = 2_000
"""Only the newest so many count as corrections, since each slows every event a little."""
_UNPROVEN = 10
"""Any part of the newest so many corrections could be a footer. Once so many more have come, a footer that is
common in the traffic has come again, and shows as a shared phrase."""
_LIVE_FOR_A_FILE_ROW, _LIVE_SHARE = 5, 0.25
"""Where live records are nearly all that a model has, the older ones are its ordinary references. So only
the newest are in doubt: the first figure for each file reference, or the second as a share, if more."""


def may_correct(references: Sequence[Reference], sizes: Longs) -> Longs:
    """The numbers of the references that a person labelled, and that are live records or have a new label.

    `sizes` is by reference: how many references its label has.
    """
    new = (sizes < _NEW_LABEL) & (10 * sizes <= np.median(sizes))
    live, machine = np.array([(row.offset is not None, row.machine) for row in references]).T
    return np.flatnonzero((live | new) & ~machine)


class Doubts(NamedTuple):
    """The references that could bring a footer that the others lack."""

    texts: Longs
    """Newest first."""
    unproven: int
    """The first so many are in doubt as a whole, and the others only for the phrases that they share."""


NO_DOUBTS = Doubts(texts=np.zeros(0, np.int64), unproven=0)


def in_doubt(references: Sequence[Reference], texts: Longs) -> Doubts:
    """Which of the references that `may_correct`, listed in `texts`, are to be checked for a footer."""
    live, of_new_labels = _live_and_filed(references, texts)
    filed = sum(row.offset is None for row in references)
    live = live[: int(max(_LIVE_FOR_A_FILE_ROW * filed, _LIVE_SHARE * len(live)))]
    if len(of_new_labels) > _UNPROVEN:  # Not additions, but a file with many rare labels.
        return Doubts(np.r_[live, of_new_labels], min(len(live), _UNPROVEN))
    return Doubts(np.r_[of_new_labels, live], len(of_new_labels) + _UNPROVEN)


def choose_corrections(
    references: Sequence[Reference], codes: Ints, texts: Longs, evidence: Evidence
) -> Longs:
    """Those of `texts` to which the dictionary pass does not give their own label with a firm lead."""
    texts = texts[(evidence["candidates"][:, 0] != codes[texts]) | (evidence["lead"] < _FIRM_LEAD)]
    return newest_corrections(references, texts)


def newest_corrections(references: Sequence[Reference], texts: Longs) -> Longs:
    """As many of `texts` as may count as corrections, in ascending order."""
    return np.sort(np.concatenate(_live_and_filed(references, texts))[:_MOST_CORRECTIONS])


def _live_and_filed(references: Sequence[Reference], texts: Longs) -> tuple[Longs, Longs]:
    """Split `texts` into the live records, newest first, and those from a file, in the order given."""
    offsets = np.array([references[text].offset for text in texts.tolist()], float)  # None becomes NaN.
    filed = np.isnan(offsets)
    return texts[~filed][np.argsort(-offsets[~filed], kind="stable")], texts[filed]
