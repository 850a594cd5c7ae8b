"""The record that a text collects on its way through the cascade. One array of them is cheap to hand on."""

import numpy as np
from numpy.typing import NDArray

CANDIDATES = 4
SIZE, SCORE, NEAREST, NEARNESS, SAVING = range(5)
"""A candidate's features: how many references it has; its dictionary score; the similarity of its nearest
reference, and the mean of its nearest few; and how much better than the worst rival's they compress the
text."""
FEATURES = 5
SIGNALS = 4

VERDICT = np.dtype(
    [
        ("fingerprint", np.uint64),
        ("lead", np.float32),  # Of the best dictionary score over the second.
        ("coverage", np.float32),  # The share of the text that the references have seen.
        ("closeness", np.float32),  # Above 0, the first candidate is that of a correction this close.
        ("step", np.uint8),
        ("written", np.bool_),  # A written term speaks for a candidate.
        ("overruled", np.bool_),  # The correction decides.
        ("candidates", np.int32, CANDIDATES),  # As `fast` mode numbers labels; -1 past the last.
        ("features", np.float32, (CANDIDATES, FEATURES)),
        ("signals", np.float32, SIGNALS),  # What confidence is made from.
        ("codes", np.int32, CANDIDATES),  # As the cascade numbers labels, the answer first, up to a -1.
        ("shares", np.float64, CANDIDATES),  # Their probabilities.
    ],
    align=True,
)
Verdicts = NDArray[np.void]
