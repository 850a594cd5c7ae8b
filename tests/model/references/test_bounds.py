import itertools
import random
from collections import Counter
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftline import Classifier, InputError, Reference
from siftline.model.references import bounds
from siftline.model.text.normalising import label_key, text_key
from tests.model.samples import Topics, keep, labels_of, quick

rows = st.lists(
    st.builds(Reference, st.text("abé", min_size=1, max_size=9), st.sampled_from("xyz"), offset=st.none()),
    max_size=30,
)


@quick
@given(rows, st.integers(1, 20), st.integers(1, 120), st.randoms(use_true_random=False))
def test_the_bounds_hold_and_row_order_does_not_matter(references, most, most_bytes, chance):
    kept = keep(references, most, most_bytes)
    assert len(kept) <= most
    assert sum(len(row.text.encode()) for row in kept) <= most_bytes
    assert kept == keep(chance.sample(references, len(references)), most, most_bytes)


@quick
@given(rows, st.integers(1, 20))
def test_only_the_largest_labels_give_way(references, most):
    offered, kept = (
        Counter(row.label for row in each) for each in (references, keep(references, most, 10**6))
    )
    assert kept.total() == min(most, len(references))
    assert all(kept[label] >= max(kept.values()) - 1 for label in offered if kept[label] < offered[label])


def test_over_the_byte_bound_the_label_with_most_bytes_gives_way():
    references = [Reference(f"{number} " + "x" * 98, "long") for number in range(5)]
    references += [Reference(f"s{number}", "short") for number in range(9)]
    assert Counter(row.label for row in keep(references, 100, 250)) == {"long": 2, "short": 9}


def test_file_rows_go_before_live_records_and_old_records_before_new():
    references = [Reference("file", "x"), Reference("old", "x", offset=0), Reference("new", "x", offset=7)]
    assert [{row.text for row in keep(references, most, 99)} for most in (2, 1)] == [{"old", "new"}, {"new"}]


def test_a_live_record_replaces_every_earlier_row_of_its_text():
    references = [Reference("Hi", "x"), Reference("hi ", "y", offset=3), Reference("HI", "z", offset=1)]
    assert keep(references, 9, 99) == [references[1]]


def test_a_rare_label_survives_a_flood_and_can_win(caplog):
    flood = [(text, "common") for text, _ in Topics().rows(50_000)]
    rare = [
        (f"the {thing} caught fire in the warehouse", "fire")
        for thing in ("van", "roof", "box", "fan", "desk")
    ]
    model = Classifier.build(references=flood + rare, max_references=1_000)
    assert Counter(row.label for row in model.references) == {"common": 995, "fire": 5}
    assert "49005 of 50005 references were left out" in caplog.text
    assert labels_of(model, ["a pallet caught fire", flood[0][0] + " too"]) == ["fire", "common"]


def test_too_many_labels_are_refused():
    with pytest.raises(InputError, match="max_labels"):
        Classifier.build(references=[(f"a longer text, number {n}", n) for n in range(4)], max_labels=3)


@pytest.mark.parametrize("count", [4, 40])
def test_swapped_columns_are_refused(count):
    with pytest.raises(InputError, match="swapped"):
        Classifier.build(references=[(label, text) for text, label in Topics().rows(count)])


def test_version_and_answers_follow_the_sources_and_not_their_order():
    topics = Topics()
    references, events = topics.rows(300), [text for text, _ in topics.rows(200)]
    terms = {"topic 0": ["one", "two"], "topic 1": ["three"]}
    first = Classifier.build(terms, references)
    second = Classifier.build(
        {label: terms[label][::-1] for label in reversed(terms)}, random.Random(1).sample(references, 300)
    )
    assert (first.version, first.classify(events)) == (second.version, second.classify(events))
    others = [
        Classifier.build(terms, references[1:]),
        Classifier.build(None, references),
        Classifier.build(terms, references, learn=False),
    ]
    assert len({model.version for model in (first, *others)}) == 4


def keep_slowly(references, most, most_bytes):
    """The rule, with every row at hand."""

    def identity(row):
        return text_key(row.text), row.label, row.text, row.machine

    ranked, ranks, depths = [], Counter(), Counter()
    standing = [row for _, row in bounds.current(references) if len(row.text.encode()) <= most_bytes]
    for row in sorted(standing, key=lambda r: (1 if r.offset is None else -r.offset, r.machine, identity(r))):
        label = label_key(row.label)
        ranks[label] += 1
        depths[label] += len(row.text.encode())
        ranked.append((ranks[label], identity(row), depths[label], row))
    rows = [entry[3] for entry in sorted(sorted(ranked)[:most], key=lambda entry: (entry[2], entry[1]))]
    totals = itertools.accumulate(len(row.text.encode()) for row in rows)
    return sorted((row for row, total in zip(rows, totals, strict=True) if total <= most_bytes), key=identity)


mixed_rows = st.lists(
    st.builds(Reference, st.text("aAé ", max_size=6), st.sampled_from("xXyz"), st.booleans(), st.none()),
    min_size=20,
    max_size=80,
)


@quick
@given(mixed_rows, st.integers(0, 8), st.integers(1, 20), st.integers(1, 60))
def test_pruning_while_reading_keeps_the_rows_that_the_rule_keeps(references, live, most, most_bytes):
    references[:live] = [row._replace(offset=offset) for offset, row in enumerate(references[:live])]
    with mock.patch.multiple(bounds, _SPARE_ROWS=1, _SPARE_BYTES=1):
        kept, left_out = bounds.admit(iter(references), most, most_bytes)
    assert [row.reference for row in kept] == keep_slowly(references, most, most_bytes)
    assert left_out == len(bounds.current(references)) - len(kept)


def test_rows_beyond_the_bounds_are_let_go_while_the_rest_are_read():
    class Text(str):
        alive = 0

        def __del__(self):
            Text.alive -= 1

    def rows():
        for number in range(60_000):
            Text.alive += 1
            yield Reference(Text(f"row {number}"), "a")
        assert Text.alive < 20_000

    assert Classifier.build(references=rows(), max_references=10).left_out == 59_990


def test_endless_labels_are_refused_without_reading_on():
    with pytest.raises(InputError, match="over 11,000 labels"):
        Classifier.build(references=((f"a longer text, number {n}", n) for n in range(20_000)))
