"""`fast` mode: a fitted model, and how it answers a batch."""

from typing import NamedTuple

import numpy as np

from siftline.model.decision import Decision
from siftline.model.evidence import Effort, Evidence, Examples, Fit, gather
from siftline.model.jit import Ints, Longs
from siftline.model.letters import Batch
from siftline.model.scan import Hits
from siftline.model.vocabulary import Vocabulary

_NO_HITS = (np.zeros(0, np.int64), np.zeros(0, np.int32))


class FastModel(NamedTuple):
    """Nothing but arrays and numbers, so that it is saved as it is."""

    vocabulary: Vocabulary
    examples: Examples
    fit: Fit
    effort: Effort
    decision: Decision
    calibrated: bool
    codes: Ints
    """By its own number for a label: the cascade's."""
    sources: Longs
    """By its own number for a reference: the cascade's."""

    def gather(self, batch: Batch, hits: Hits | None, gate: float, *, detailed: bool = False) -> Evidence:
        written = _NO_HITS if hits is None else hits[:2]
        return Evidence(
            *gather(batch, *written, self.vocabulary, self.examples, self.fit, self.effort, gate, detailed)
        )
