"""Kernels against obvious slow versions."""

import math
from collections import Counter

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from siftline import Classifier
from siftline.kernels.hash_table import build_table, look_up
from siftline.kernels.lanes import LANES
from siftline.model.confidence.candidates import take_best
from siftline.model.evidence import CANDIDATES, NO_LABEL
from siftline.model.explain import _spell_features
from siftline.model.features.corpus import count_holders, vectorise
from siftline.model.features.tokens import KINDS
from siftline.model.learned import svm
from siftline.model.learned import weights as learned
from siftline.model.written import hits
from tests.model.samples import Topics, accuracy, quick


@numba.njit
def rows_of(table, keys):
    return [look_up(table, key, 0) for key in keys]


def test_the_table_finds_its_keys_and_no_others():
    keys = np.random.default_rng(0).choice(2**32, 40_000, replace=False).astype(np.uint32)
    rows = np.array(rows_of(build_table(keys[:20_000], 5), keys))
    found = rows[:20_000] > 0
    assert found.mean() > 0.995
    assert (rows[:20_000] == np.arange(20_000) + 5)[found].all()
    assert not rows[20_000:].any()


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Pay  2x, pay!", ["pay", "^pay", "2x", "pay 2x", ",", "2x,", ", pay", "!", "pay!"]),
        ("退款ok", ["退", "^退", "款", "退款", "ok", "款ok"]),
        ("กขคงจฉ!", ["กขคงจ", "^กขคงจ", "ขคงจฉ", "คงจฉ", "งจฉ", "จฉ", "ฉ", "!", "ฉ!"]),
    ],
)
def test_a_text_is_read_as_tokens_and_their_pairs(text, terms):
    assert _spell_features(Classifier.build(references=[("a", "b")])._cascade.fast.value, text)[0] == terms


def written_out(corpus):
    """The references as a dense matrix, every word's parts spelled out."""
    matrix = np.zeros((len(corpus.overlaps), len(corpus.weights)))
    for text, line in enumerate(matrix):
        for entry in range(*corpus.bounds[text : text + 2]):
            row = corpus.ids[entry]
            line[row] += corpus.values[entry]
            np.add.at(
                line,
                corpus.parts[slice(*corpus.part_bounds[row : row + 2])],
                corpus.values[entry] * corpus.part_shares[row],
            )
    return matrix


def test_the_solver_reaches_the_optimum_of_the_squared_hinge_loss():
    rows = Topics(labels=2).rows(24)
    corpus = vectorise([text for text, _ in rows]).corpus
    matrix, lanes = written_out(corpus) * corpus.weights, np.arange(24, dtype=np.int32) % 2
    assert (matrix**2).sum(axis=1) == pytest.approx(corpus.overlaps, abs=0.02)
    holders = count_holders(corpus, np.arange(24), np.zeros(24, np.int32), 1)
    assert (holders == (matrix > 0).sum(axis=0))[KINDS:].all()

    state, biases = np.zeros((len(corpus.weights), 2, LANES), np.float32), np.zeros(LANES, np.float32)
    state[:, 1] = corpus.weights[:, None] ** 2
    problem = svm._Problem(np.arange(24), 1 << lanes, np.ones(LANES, np.float32), np.full((2, LANES), 0.25))
    svm._descend(corpus, problem, np.tile(np.arange(24), 200), state, biases)

    signs, kernel = 1 - 2 * lanes, matrix @ matrix.T + svm._BIAS_GAIN
    best = minimize(
        lambda a: a @ kernel @ a / 2 + 2 * (np.maximum(1 - signs * (kernel @ a), 0) ** 2).sum(), np.zeros(24)
    )
    assert written_out(corpus) @ state[:, 0, 0] + biases[0] == pytest.approx(kernel @ best.x, abs=0.01)


def test_the_index_finds_the_neighbours_that_a_full_comparison_finds():
    topics = Topics()
    model = Classifier.build(references=topics.rows(200), learn=False)
    fast = model._cascade.fast.value

    def vector(text):
        _, rows, values = _spell_features(fast, text)
        weights = (values * fast.postings.weights[rows]).tolist()
        return Counter(
            {
                row: w / math.hypot(*weights)
                for row, w in zip(rows.tolist(), weights, strict=True)
                if row >= KINDS
            }
        )

    vectors = [vector(row.text) for row in model.references]
    for text, _ in topics.rows(20):
        query = vector(text)
        cosines = sorted(
            (sum(other[row] * weight for row, weight in query.items()) for other in vectors), reverse=True
        )
        assert [1 - each.distance for each in model.explain(text).neighbours[:5]] == pytest.approx(
            cosines[:5], abs=1e-4
        )


def test_many_labels_lose_little_when_the_table_and_the_work_are_cut(monkeypatch):
    topics = Topics(labels=60)
    references, events = topics.rows(1_800), topics.rows(600)
    full = accuracy(Classifier.build(references=references), events)
    monkeypatch.setattr(learned, "_MOST_DENSE_BYTES", 128 * 200)
    monkeypatch.setattr(svm, "_MOST_WORK", 1)
    cut = Classifier.build(references=references)
    assert len(cut._cascade.fast.value.learned.dense) == 200
    assert accuracy(cut, events) > full - 0.03 > 0.7


_SCORE = st.sampled_from([0.0, -0.0, 1.0, -1.0]) | st.floats(width=32, allow_nan=False)


@numba.njit
def best_of(scores):
    candidates = np.empty(CANDIDATES, np.int32)
    take_best(scores, np.empty(len(scores), np.int32), candidates)
    return candidates


@quick
@given(st.lists(_SCORE, min_size=1) | st.lists(_SCORE, min_size=24, max_size=80))
def test_the_candidates_are_the_best_scores_and_a_tie_goes_to_the_lower_code(scores):
    expected = sorted(range(len(scores)), key=lambda code: -scores[code]) + [NO_LABEL] * CANDIDATES
    assert best_of(np.array(scores, np.float32)).tolist() == expected[:CANDIDATES]


@numba.njit
def order_of(spans):
    order = np.empty(len(spans), np.int32)
    hits._sort(spans, 0, len(spans), order)
    return order


@quick
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_hits_are_sorted_by_start_with_the_longest_first(spans):
    expected = sorted(range(len(spans)), key=lambda hit: (spans[hit][0], -spans[hit][1]))
    assert order_of(np.array(spans, np.int32).reshape(-1, 2)).tolist() == expected
