"""The classifier as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from siftline.api import Classifier
from siftline.errors import UsageError
from siftline.model.options import Matching, Mode, ModelOptions, Ties
from siftline.model.text.normalising import label_key

_DEFAULT = ModelOptions()
# Above zero, so that classes which are no candidates share what is left.
_LEAST_SHARE = 1e-9
# What keeps the predicted class strictly above the next.
_LEAST_LEAD = 1e-6


class SiftlineClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes raw texts, so it needs no vectoriser before it. The parameters are `Classifier.build`'s.

    `predict` returns only members of `classes_`, as scikit-learn's metrics require. Where siftline would
    answer null, it gives the most frequent class; `model_.classify` has the nulls.

    A `y` of lists of labels, or an indicator matrix, means multi_label mode. `predict` then gives an
    indicator matrix with a column for each of `classes_`, since that is what scikit-learn's metrics take.
    """

    def __init__(
        self,
        dictionary: Any = None,
        *,
        knn: str = _DEFAULT.knn,
        k: int = _DEFAULT.k,
        ties: Ties = _DEFAULT.ties,
        seed: int = _DEFAULT.seed,
        learn: bool = _DEFAULT.learn,
        clean: bool = _DEFAULT.clean,
        mode: Mode | None = _DEFAULT.mode,
        match: Matching | None = _DEFAULT.match,
        min_lead: float = _DEFAULT.min_lead,
        min_confidence: float = _DEFAULT.min_confidence,
        label_thresholds: Mapping[Any, float] | None = None,
        max_references: int = _DEFAULT.max_references,
        max_reference_bytes: int = _DEFAULT.max_reference_bytes,
        max_labels: int = _DEFAULT.max_labels,
    ) -> None:
        self.dictionary = dictionary
        self.knn = knn
        self.k = k
        self.ties = ties
        self.seed = seed
        self.learn = learn
        self.clean = clean
        self.mode = mode
        self.match = match
        self.min_lead = min_lead
        self.min_confidence = min_confidence
        self.label_thresholds = label_thresholds
        self.max_references = max_references
        self.max_reference_bytes = max_reference_bytes
        self.max_labels = max_labels

    def fit(self, X: Any, y: Any) -> Self:
        texts, options = _texts(X), self.get_params(deep=False)
        if several := _label_lists(y, wanted=self.mode == "multi_label"):
            classes, labels = several
            options["mode"] = self.mode or "multi_label"
        else:
            y = column_or_1d(y, warn=True)
            check_classification_targets(y)
            (classes, counts), labels = np.unique(y, return_counts=True), list(map(str, y))
        check_consistent_length(texts, labels)
        self.model_ = Classifier.build(references=list(zip(texts, labels, strict=True)), **options)

        seen = {label_key(str(each)) for each in classes}
        written_only = [label for label in self.model_.labels if label_key(label) not in seen]
        try:
            extra = np.array(written_only, str if classes.dtype.kind == "U" else classes.dtype)
        except ValueError:
            raise UsageError(f"The dictionary's labels {written_only} are not of y's type.") from None
        self.classes_ = np.unique(np.concatenate([classes, extra]))
        self._commonest = 0 if several else int(np.searchsorted(self.classes_, classes[counts.argmax()]))
        self._several = several is not None
        columns = {label_key(str(each)): column for column, each in enumerate(self.classes_)}
        self._columns = {label: columns[label_key(label)] for label in self.model_.labels}
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        predictions = self.model_.classify(_texts(X))
        if self._several:
            marks = np.zeros((len(predictions), len(self.classes_)), int)
            for row, labels in zip(marks, predictions.multi_labels or (), strict=True):
                row[[self._columns[label] for label in labels]] = 1
            return marks
        columns = np.array([*(self._columns[name] for name in predictions.names), self._commonest])
        return np.asarray(self.classes_[columns[predictions.codes]])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row sums to 1 and is highest at the class that `predict` gives.

        That class gets siftline's confidence wherever this keeps it on top; the others share the rest by
        their scores as candidates. In multi_label mode each class has its own probability.
        """
        check_is_fitted(self)
        classes = len(self.classes_)
        if self._several:
            found = self.model_.probabilities(_texts(X))
            probabilities = np.zeros((len(found), classes))
            probabilities[:, [self._columns[label] for label in self.model_.labels]] = found
            return probabilities
        predictions, candidates = self.model_.classify_with_candidates(_texts(X), classes)
        shares = np.full((len(predictions), classes), _LEAST_SHARE)
        for row, answer, running in zip(shares, predictions, candidates, strict=True):
            for candidate in running:
                row[self._columns[candidate.label]] += candidate.score
            best = self._commonest if answer.label is None else self._columns[answer.label]
            row[best] = 0
            row /= row.sum() or 1
            # The least confidence that is still above the runner-up's part of the rest.
            on_top = row.max() / (1 + row.max()) + _LEAST_LEAD if classes > 1 else 1
            confidence = max(on_top, 0 if answer.label is None else answer.confidence)
            row *= 1 - confidence
            row[best] = confidence
        return shares

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. In multi_label mode a text counts as right if all its labels are."""
        check_is_fitted(self)
        if not (several := _label_lists(y, wanted=self._several)):
            return float(super().score(X, y, sample_weight))
        got = self.model_.classify(_texts(X)).multi_labels or ()
        right = [
            set(map(label_key, one)) == set(map(label_key, other))
            for one, other in zip(several[1], got, strict=True)
        ]
        return float(np.average(right, weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags


def _label_lists(y: Any, *, wanted: bool) -> tuple[NDArray[Any], list[Any]] | None:
    """The classes, and each row's as a list of texts. None for one label a row, unless lists are `wanted`.

    The classes of an indicator matrix are the numbers of its columns.
    """
    if is_multilabel(y):
        marks = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
        if np.isin(marks, (0, 1)).all():
            return np.arange(marks.shape[1]), [list(map(str, np.flatnonzero(row))) for row in marks]
    rows = list(np.asarray(y) if hasattr(y, "columns") else y) if isinstance(y, Iterable) else []
    lists = [
        list(row) if isinstance(row, list | tuple | set | frozenset | np.ndarray) else [row] for row in rows
    ]
    if not wanted and all(len(row) == 1 for row in lists):
        return None
    return np.unique([each for row in lists for each in row]), [list(map(str, row)) for row in lists]


def _texts(X: Any) -> list[str]:
    """A sequence of texts, or a table of one column."""
    cells = np.asarray(X, dtype=object)
    if cells.ndim == 0 or cells.shape[1:] not in ((), (1,)):
        raise UsageError("X should be a sequence of raw texts, or one column of them. Use no vectoriser.")
    texts: list[str] = cells.ravel().tolist()
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise UsageError(f"X[{row}] is {type(text).__name__}, not text. Fill or drop missing values.")
    return texts
