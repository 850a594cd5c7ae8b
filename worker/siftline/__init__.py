"""Label text with a dictionary and gzip-kNN."""

from importlib import import_module
from typing import TYPE_CHECKING

from siftline.errors import InputError, SiftlineError, UsageError

if TYPE_CHECKING:
    from siftline.analysis.comparing.comparison import Comparison, compare
    from siftline.api import Classifier
    from siftline.model.inputs import Reference
    from siftline.model.results import Explanation, Match, Prediction, Predictions
    from siftline.model.written.dictionary import Dictionary
    from siftline.teaching.answers import Answer
    from siftline.teaching.estimate import Estimate
    from siftline.teaching.lesson import Lesson, Question

__all__ = [
    "Answer",
    "Classifier",
    "Comparison",
    "Dictionary",
    "Estimate",
    "Explanation",
    "InputError",
    "Lesson",
    "Match",
    "Prediction",
    "Predictions",
    "Question",
    "Reference",
    "SiftlineError",
    "UsageError",
    "compare",
]

# Resolved on first use: numba takes longer to import than `siftline --help` may take to answer.
_HOMES = {
    "Answer": "teaching.answers",
    "Classifier": "api",
    "Comparison": "analysis.comparing.comparison",
    "Dictionary": "model.written.dictionary",
    "Estimate": "teaching.estimate",
    "Explanation": "model.results",
    "Lesson": "teaching.lesson",
    "Match": "model.results",
    "Prediction": "model.results",
    "Predictions": "model.results",
    "Question": "teaching.lesson",
    "Reference": "model.inputs",
    "compare": "analysis.comparing.comparison",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'siftline' has no attribute {name!r}")
    return getattr(import_module(f"siftline.{_HOMES[name]}"), name)
