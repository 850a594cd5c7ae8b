import numpy as np
import pytest

from siftline import Classifier, InputError


class Frame:
    """Like pandas' and others' tables, it has a shape, and a loop over it gives the columns' names."""

    shape = (2, 1)

    def __iter__(self):
        return iter(["text"])


@pytest.fixture(scope="module")
def model():
    return Classifier.build({"refunds": ["refund"]})


@pytest.mark.parametrize("table", [Frame(), {"text": ["a refund"]}, np.array([["a refund"]])])
def test_a_table_is_not_taken_for_its_texts(model, table):
    with pytest.raises(InputError, match="one column"):
        model.classify(table)


@pytest.mark.parametrize("missing", [float("nan"), None, b"bytes", 7])
def test_a_value_that_is_no_text_is_named_by_its_place(model, missing):
    for call in (model.classify, model.candidates):
        with pytest.raises(InputError, match="Text 2 is a"):
            call(iter(["a refund", missing]))


def test_a_column_of_numpy_strings_is_labelled(model):
    assert model.classify(np.array(["a refund"]))[0].label == "refunds"
