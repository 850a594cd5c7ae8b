import gzip
import random
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from zlib_ng import zlib_ng

from siftline import Classifier
from siftline.model.knn.exact import ExactKnn
from siftline.model.knn.gzip import ncd
from siftline.model.options import ModelOptions
from tests.model.samples import Topics, labels_of, quick


def published(text, reference):
    one, other, both = (
        len(gzip.compress(each.encode())) for each in (text, reference, f"{text} {reference}")
    )
    return (both - min(one, other)) / max(one, other)


texts = (
    st.text()
    | st.text("ab ", max_size=600)
    | st.lists(st.sampled_from(["refund ", "é中", "aaaa", "my card"])).map("".join)
)


@quick
@given(texts, st.lists(texts, min_size=1, max_size=5))
def test_distances_equal_those_of_gzip_compress(text, references):
    assert ncd.Distances(references).to(text).tolist() == [published(text, each) for each in references]


def test_distances_equal_gzips_on_long_skewed_and_repetitive_texts():
    chance, prose = random.Random(1), " ".join(text for text, _ in Topics().rows(1_400))
    samples = [
        prose[start : start + size] for start, size in enumerate([300, 2_000, 7_000, 9_000, 40_000, 70_000])
    ]
    samples += [
        "a" * 400,
        "ab" * 3_000,
        prose[:280] * 9,
        "".join(map(chr, chance.choices(range(0x4E00, 0x9000), k=900))),
    ]
    samples += [
        "".join(chance.choices("abcdefghijklmnopq", [base**-rank for rank in range(17)], k=6_000))
        for base in (1.2, 1.7)
    ]
    distances = ncd.Distances(samples)
    for text in samples:
        assert distances.to(text).tolist() == [published(text, each) for each in samples]


@pytest.mark.skipif("ng" in zlib.ZLIB_RUNTIME_VERSION, reason="this Python compresses with zlib-ng")
def test_ordinary_texts_are_counted_and_not_left_to_zlib():
    distances = ncd.Distances([text for text, _ in Topics().rows(200)])
    assert distances._counting_holds
    assert np.count_nonzero(ncd._joined_sizes(*ncd._pack([b"one more text "]), *distances._packed)) > 195


def test_zlib_is_believed_where_it_disagrees_with_the_count(monkeypatch):
    counted = ncd._joined_sizes
    monkeypatch.setattr(ncd, "_joined_sizes", lambda *arguments: counted(*arguments) + 1)
    assert ncd.Distances(["my card"]).to("a card").tolist() == [published("a card", "my card")]


@pytest.mark.parametrize("named", [True, False], ids=["by its name", "by its sizes alone"])
def test_where_python_carries_zlib_ng_every_size_is_zlib_ngs(monkeypatch, named):
    texts = [text for text, _ in Topics().rows(150)]
    texts += [" ".join(texts[:count]) for count in (10, 40, 150)] + [" ".join(texts) * 9]
    queries = texts[:10] + texts[-4:]
    classic = [[published(query, each) for each in texts] for query in queries]
    nameless = SimpleNamespace(
        **{name: value for name, value in vars(zlib_ng).items() if not name.startswith("ZLIBNG")}
    )
    for module in (gzip, ncd):
        monkeypatch.setattr(module, "zlib", zlib_ng if named else nameless)
    expected = [[published(query, each) for each in texts] for query in queries]
    assert expected != classic or "ng" in zlib.ZLIB_RUNTIME_VERSION
    distances = ncd.Distances(texts)
    assert [distances.to(query).tolist() for query in queries] == expected


def winner(order, text="", **options):
    knn = ExactKnn(order, [ord(label) for label in order], ModelOptions(**options))
    knn.neighbours = lambda _: (np.arange(len(order)), None)
    return chr(knn.vote(text)[0][0])


@pytest.mark.parametrize(
    ("order", "k", "ties", "expected"),
    [
        ("abb", 3, "nearest", "b"),
        ("abba", 4, "nearest", "a"),
        ("abcb", 2, "expand", "b"),
        ("abc", 2, "expand", "a"),
        ("abba", 4, "shrink", "b"),
        ("ab", 9, "shrink", "a"),
    ],
)
def test_tied_votes_go_by_the_rule(order, k, ties, expected):
    assert winner(order, k=k, ties=ties) == expected


def test_a_random_tie_is_seeded_and_falls_on_a_tied_label():
    def draws(seed):
        return [winner("abc", str(number), ties="random", seed=seed) for number in range(30)]

    assert set(draws(0)) == {"a", "b"}
    assert draws(0) == draws(0) != draws(1)


def test_exact_mode_gives_the_nearest_references_label_even_for_a_known_text():
    topics = Topics()
    references = topics.rows(60)
    events = [text for text, _ in topics.rows(25) + references[:1]]
    model = Classifier.build(references=references, knn="exact", k=1)
    for text, prediction in zip(events, model.classify(events), strict=True):
        least = min(published(text, each) for each, _ in references)
        assert prediction.label in {label for each, label in references if published(text, each) == least}
        assert prediction.stage == "knn"
    assert labels_of(model, [" "]) == [None]


def test_in_exact_mode_a_written_lead_of_min_lead_is_clear():
    references = [("the sky is blue today", "weather"), ("pay the bill today", "money")]
    model = Classifier.build({"money": ["cash", "coins"], "weather": []}, references, knn="exact")
    one, two = model.classify(["the sky is blue today, cash", "the sky is blue today, cash and coins"])
    assert (one.label, one.stage, two.label, two.stage) == ("weather", "knn", "money", "dictionary")
