"""Label text with a dictionary and gzip-kNN."""

from importlib import import_module
from typing import TYPE_CHECKING

from siftline.errors import InputError, SiftlineError, UsageError

if TYPE_CHECKING:
    from siftline.api import Classifier
    from siftline.model.inputs import Reference
    from siftline.model.results import Explanation, Match, Prediction, Predictions
    from siftline.model.written.dictionary import Dictionary

__all__ = [
    "Classifier",
    "Dictionary",
    "Explanation",
    "InputError",
    "Match",
    "Prediction",
    "Predictions",
    "Reference",
    "SiftlineError",
    "UsageError",
]

# Resolved on first use: numba takes longer to import than `siftline --help` may take to answer.
_HOMES = {
    "Classifier": "api",
    "Dictionary": "model.written.dictionary",
    "Explanation": "model.results",
    "Match": "model.results",
    "Prediction": "model.results",
    "Predictions": "model.results",
    "Reference": "model.inputs",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'siftline' has no attribute {name!r}")
    return getattr(import_module(f"siftline.{_HOMES[name]}"), name)
