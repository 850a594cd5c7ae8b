import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from siftline import Classifier
from siftline.model.workspaces import _KEPT_FOR
from tests.model.samples import Topics

TOPICS = Topics(labels=5, seed=3)
ROWS, TEXTS = TOPICS.rows(300), [text for text, _ in TOPICS.rows(60)]


@pytest.fixture(scope="module")
def model():
    return Classifier.build({label: TOPICS.words(label)[:6] for _, label in ROWS}, ROWS)


def test_a_call_leaves_nothing_behind_that_changes_the_next_answer(model):
    fresh = [Classifier(pickle.loads(pickle.dumps(model._cascade))).classify([text])[0] for text in TEXTS]
    assert [model.classify([text])[0] for text in TEXTS for _ in range(2)][1::2] == fresh


def test_texts_around_the_size_of_a_kept_workspace_are_labelled_as_in_a_larger_one(model):
    # U+FDFA folds to the most letters that any character does.
    texts = [(TEXTS[0] + " ").ljust(_KEPT_FOR + extra, "\ufdfa") for extra in (-1, 0, 1)]
    assert [model.classify([text])[0] for text in texts] == list(model.classify(texts))


def test_threads_that_share_a_model_get_the_answers_of_one_thread(model):
    expected = list(model.classify(TEXTS * 20))
    with ThreadPoolExecutor(4) as pool:
        assert all(found == expected for found in pool.map(model.classify, [TEXTS * 20] * 40))
