"""What the references say of one text. It is gathered first, and the cascade then makes an answer from it.

It is a numpy record, so that compiled code can fill it and a whole batch's evidence is one array.
"""

import numpy as np
from numpy.typing import NDArray

NO_LABEL = -1
"""In place of a label's code."""
CANDIDATES = 4
"""The most labels that are in the running for one text."""
SIZE, SCORE, NEAREST, NEARNESS, SAVING = range(5)
"""What is measured of each candidate label: how many references it has; its score in the dictionary pass;
the similarity of its nearest reference; the mean similarity of its nearest few; and how much better those
compress the text than the worst rival's do."""
MEASURES = 5
SIGNALS = 4
"""The numbers that confidence is made from. `confidence/vote.py` lists them."""

EVIDENCE = np.dtype(
    [
        # From reading the text.
        ("fingerprint", np.uint64),  # A hash of its letters; 0 for a blank text.
        ("letter_count", np.int32),
        ("feature_count", np.int32),
        # From scoring the labels.
        ("lead", np.float32),  # How far the best score is above the second.
        ("coverage", np.float32),  # The share of the text that the references have seen.
        ("words", np.float32),  # How many distinct ones it has, counted up to a few.
        ("correction", np.int32),  # The correction that the text paraphrases, as a reference's number, or -1.
        ("closeness", np.float32),  # How close a paraphrase it is, or 0.
        ("written_support", np.bool_),  # A written term speaks for a label that has references.
        ("informed", np.bool_),  # There is something to go on.
        ("clear", np.bool_),  # The lead passes the gate, so no neighbours are needed.
        ("candidates", np.int32, CANDIDATES),  # Their codes, with NO_LABEL after the last.
        # From measuring the candidates.
        ("measured", np.bool_),
        ("measures", np.float32, (CANDIDATES, MEASURES)),  # In the order of `candidates`.
        ("correction_decides", np.bool_),  # No rival has a nearer reference than the correction's label.
        ("ceiling", np.float32),  # The most confidence that the text's words allow for the winner.
        # From the vote on those measures.
        ("ranking", np.int32, CANDIDATES),  # Places in `candidates`, the winner's first.
        ("logits", np.float64, CANDIDATES),  # In the order of `ranking`.
        ("odds", np.float64, CANDIDATES),  # Likewise: how likely each rival is, where the runner-up is 1.
        ("signals", np.float32, SIGNALS),
        ("winner", np.int32),  # Its code, or NO_LABEL.
        ("confidence", np.float64),  # The probability that the winner is right.
    ],
    align=True,
)
Evidence = NDArray[np.void]
"""One `EVIDENCE` record for each text."""
