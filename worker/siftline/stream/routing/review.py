"""Choose the events that a person should look at."""

from collections.abc import Sequence

import numpy as np

from siftline.api import Classifier
from siftline.model.results import Candidate, Predictions

# Enough for a person to pick from, few enough to fit beside the text in a spreadsheet.
CANDIDATES = 3


def doubtful(
    model: Classifier, texts: Sequence[str], predictions: Predictions, below: float
) -> dict[int, list[Candidate]]:
    """The rows of a batch whose confidence is under `below`, each with its best candidates."""
    rows = np.flatnonzero(predictions.confidences < below).tolist()
    if not rows:
        return {}
    return dict(zip(rows, model.candidates([texts[row] for row in rows], CANDIDATES), strict=True))
