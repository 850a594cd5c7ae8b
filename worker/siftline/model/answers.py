"""What the cascade answers for one text, and how that becomes a prediction."""

from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from siftline.kernels.jit import Bytes, Doubles, Ints, helper, kernel
from siftline.model.evidence import CANDIDATES, NO_LABEL
from siftline.model.results import DICTIONARY, KNN, NONE, REFERENCE, Step

STEPS: tuple[Step, ...] = get_args(Step)
PINNED_TERM, KNOWN_TEXT, DICTIONARY_PASS, GZIP_KNN, NO_EVIDENCE, LOW_CONFIDENCE = range(len(STEPS))
"""The five steps, and the outcome for an answer that is withheld because it is under `min_confidence`."""
_STAGE_OF_STEP = np.array([DICTIONARY, REFERENCE, DICTIONARY, KNN, NONE, NONE], np.uint8)

ANSWER = np.dtype(
    [
        ("step", np.uint8),  # The one that answered, as an index into STEPS.
        ("codes", np.int32, CANDIDATES),  # The chosen label and then its rivals, up to the first NO_LABEL.
        ("probabilities", np.float64, CANDIDATES),  # Of those labels. The first is the confidence.
    ],
    align=True,
)
Answers = NDArray[np.void]
"""One `ANSWER` record for each text."""


@helper
def answer_with(answer: Any, step: int, code: int, confidence: float) -> None:
    """Answer with one label, and name no rivals."""
    answer.step, answer.probabilities[0] = step, confidence
    answer.codes[0], answer.codes[1] = code, NO_LABEL


@helper
def rounded(probability: float) -> float:
    """To the four places that users see."""
    return float(np.rint(probability * 10_000) / 10_000)


@kernel
def publish(answers: Answers, min_confidence: float, thresholds: Doubles) -> tuple[Ints, Doubles, Bytes]:
    """By text: the code, the rounded confidence and the stage, as `Predictions` holds them.

    A label under `min_confidence` is withheld, and its answer is marked `LOW_CONFIDENCE`. `thresholds` is by
    code. Where one is not 0, it takes the place of `min_confidence`.
    """
    texts = len(answers)
    codes, confidences, stages = np.empty(texts, np.int32), np.empty(texts), np.empty(texts, np.uint8)
    for text in range(texts):
        answer = answers[text]
        codes[text], confidences[text] = answer.codes[0], rounded(answer.probabilities[0])
        if codes[text] != NO_LABEL and confidences[text] < (thresholds[codes[text]] or min_confidence):
            codes[text], answer.step = NO_LABEL, LOW_CONFIDENCE
        stages[text] = _STAGE_OF_STEP[answer.step]
    return codes, confidences, stages
