import pickle
from importlib.resources import files

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from siftline import Classifier, Dictionary
from siftline.files.labelled.references import read_references, read_texts
from siftline.model.options import ModelOptions
from siftline.sklearn import SiftlineClassifier

DATA = files("siftline.demo") / "data"
ROWS = [row[:2] for row in read_references(str(DATA / "references.csv"))]
X, Y = map(list, zip(*ROWS, strict=True))
EVENTS = list(read_texts(str(DATA / "events.jsonl")))[:100]


def test_it_answers_as_the_classifier_does_and_never_null():
    fitted = SiftlineClassifier().fit(X, Y)
    for label, answer in zip(
        fitted.predict(EVENTS), Classifier.build(references=ROWS).classify(EVENTS), strict=True
    ):
        assert label == answer.label or answer.label is None
    assert fitted.predict([""])[0] in Y


@pytest.mark.parametrize("options", [{}, {"knn": "exact"}, {"min_confidence": 0.9}])
def test_probabilities_sum_to_one_and_peak_at_the_prediction(options):
    fitted = SiftlineClassifier({"legal": ["lawyer"]}, **options).fit(X, Y)
    texts = [*EVENTS[:30], X[0], "", "lawyer"]
    shares = fitted.predict_proba(texts)
    assert "legal" in fitted.classes_
    assert shares.min() >= 0
    assert shares.sum(axis=1) == pytest.approx(1)
    assert list(fitted.classes_[shares.argmax(axis=1)]) == list(fitted.predict(texts))


def test_it_works_in_a_pipeline_under_cross_validation_with_integer_classes():
    numbers = np.unique(Y, return_inverse=True)[1] * 5
    pipeline = make_pipeline(FunctionTransformer(np.char.lower), SiftlineClassifier())
    scoring = ["accuracy", "neg_log_loss"]
    scores = cross_validate(
        pipeline, np.array(X)[:, None], numbers, cv=2, scoring=scoring, error_score="raise"
    )
    assert scores["test_accuracy"].min() > 1 / 6
    assert np.isfinite(scores["test_neg_log_loss"]).all()


def test_a_grid_search_over_a_dictionary_object_can_be_pickled():
    estimator = SiftlineClassifier(Dictionary({"refunds": ["refund*"]}))
    search = GridSearchCV(estimator, {"learn": [True, False]}, cv=2, error_score="raise").fit(X, Y)
    assert search.best_estimator_.model_.options.learn == search.best_params_["learn"]
    assert list(pickle.loads(pickle.dumps(search)).predict(EVENTS)) == list(search.predict(EVENTS))


def test_every_model_option_is_a_parameter():
    assert set(clone(SiftlineClassifier()).get_params()) == {"dictionary", *ModelOptions.model_fields}


def test_wrong_use_is_refused():
    with pytest.raises(NotFittedError):
        SiftlineClassifier().predict(["x"])
    with pytest.raises(ValueError, match="no vectoriser"):
        SiftlineClassifier().fit(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match=r"X\[1\] is float"):
        SiftlineClassifier().fit(["x", float("nan")], [0, 1])
