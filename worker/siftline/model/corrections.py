"""The references that decide their close paraphrases, even against the learned terms.

One example among thousands hardly moves a fit, yet whoever adds it expects it to count at once.
"""

from collections.abc import Sequence

import numpy as np

from siftline.model.corpus import Analysis
from siftline.model.index import Index, build_index
from siftline.model.inputs import Reference
from siftline.model.jit import Ints, Longs
from siftline.model.letters import RUN, WORD
from siftline.model.tokens import PAIR, PUNCTUATION
from siftline.model.verdicts import Verdicts

_NEW_LABEL = 5
"""A label is taken to be new if it has fewer references than this, and a tenth of what is usual at most."""
_FIRM_LEAD = 1.2
"""A reference that the learned terms follow by this much needs no help."""
_MOST_CORRECTIONS = 2_000
"""Only the newest so many count as corrections, since each slows every event a little."""
_UNKNOWN_PARTS = {WORD: 12, RUN: 2}
"""A word that no reference holds is taken to be as long as one with so many parts."""


def may_correct(references: Sequence[Reference], labels: Ints) -> Longs:
    """A person's live records, and their references of new labels."""
    sizes = np.bincount(labels)[labels]
    new = (sizes < _NEW_LABEL) & (10 * sizes <= np.median(sizes))
    live, machine = np.array([(row.offset is not None, row.machine) for row in references]).T
    return np.flatnonzero((live | new) & ~machine)


def choose_corrections(
    references: Sequence[Reference], labels: Ints, texts: Longs, verdicts: Verdicts
) -> Longs:
    """Those of `texts` that the dictionary pass, by its `verdicts` on them, does not follow firmly."""
    texts = texts[(verdicts["candidates"][:, 0] != labels[texts]) | (verdicts["lead"] < _FIRM_LEAD)]
    offsets = np.array([references[text].offset for text in texts.tolist()], float)
    return np.sort(texts[np.argsort(-offsets, kind="stable")[:_MOST_CORRECTIONS]])


def paraphrase_index(analysis: Analysis, texts: Longs) -> Index:
    """An index that weighs words by length and rarity, whatever their labels and order."""
    if not len(texts):
        return Index(
            np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(0, np.float32)
        )
    parts = analysis.part_counts.copy()
    parts[list(_UNKNOWN_PARTS)] = list(_UNKNOWN_PARTS.values())
    weights = np.sqrt(analysis.corpus.weights * (1 + parts) ** 0.7) * ~np.isin(
        analysis.kinds, (PAIR, PUNCTUATION)
    )
    return build_index(analysis.corpus, texts, weights.astype(np.float32))
