import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from siftline.live.references.edits import additions
from siftline.live.references.records import ReferenceRecord
from siftline.live.references.store import ReferenceStore
from siftline.model.inputs import Reference
from siftline.model.options import ModelOptions
from siftline.model.text.normalising import text_key
from siftline.stream.kafka.records import Batch, Record
from tests.model.samples import keep


def record(text, label, **more):
    return ReferenceRecord(text=text, label=label, **more).to_record()


def numbered(records):
    return [each._replace(offset=offset) for offset, each in enumerate(records)]


def filled(records, batch_size=1000):
    store = ReferenceStore()
    for start in range(0, len(records), batch_size):
        store.apply(Batch.of("references", records[start : start + batch_size]))
    return store


def listed(*records):
    return [row[:2] for row in filled(numbered(records)).listing()]


TEXTS = st.integers(0, 25).map(lambda number: f"text {number} " + "long " * (number % 7))
GOOD = st.builds(record, TEXTS, st.sampled_from(["a", "a", "a", "b", "b", "c", None]))
SPOILT = st.builds(lambda good, value: good._replace(value=value), GOOD, st.sampled_from([None, b"{"]))
REKEYED = st.builds(lambda good, key: good._replace(key=key), GOOD | SPOILT, st.sampled_from([b"1", b"2"]))
HISTORIES = st.lists(st.one_of(GOOD, GOOD, GOOD, SPOILT, REKEYED), min_size=10, max_size=60).map(numbered)
BOUNDS = st.builds(ModelOptions, max_references=st.integers(1, 12), max_reference_bytes=st.integers(5, 400))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(HISTORIES, BOUNDS, st.integers(1, 9))
def test_history_and_its_compacted_form_give_what_an_unbounded_reader_would_keep(history, bounds, batch_size):
    last = {each.key: each for each in history}
    compacted = [each for each in history if last[each.key] is each and each.value is not None]
    values = [(each.offset, json.loads(each.value)) for each in compacted if each.value != b"{"]
    latest = {text_key(v["text"]): Reference(v["text"], v["label"], False, offset) for offset, v in values}
    files = [Reference(f"row {number}", "ab"[number % 2]) for number in range(5)]
    limits = bounds.max_references, 2**20

    selected, _ = filled(history, batch_size).select(bounds, set())

    assert filled(compacted).select(bounds, set())[0] == selected
    assert sum(len(each.text) for each in selected) <= bounds.max_reference_bytes
    roomy, _ = filled(history).select(ModelOptions(max_references=bounds.max_references), set())
    assert keep(files + roomy, *limits) == keep(files + [r for r in latest.values() if r.label], *limits)


def test_a_long_feed_hands_over_no_more_than_the_bound_and_spares_a_rare_label():
    feed = [record("the only one", "rare"), *(record(f"text {n}", "common") for n in range(5000))]
    selected, _ = filled(numbered(feed)).select(ModelOptions(max_references=100), set())
    assert {each.text for each in selected} == {"the only one", *(f"text {n}" for n in range(4901, 5000))}


def test_long_texts_of_one_label_do_not_crowd_out_the_short_ones_of_another():
    feed = [record(f"{n}\0é", "short") for n in range(10)] + [record(f"{n:0100}", "long") for n in range(50)]
    selected, _ = filled(numbered(feed)).select(ModelOptions(max_reference_bytes=250), set())
    assert [each.text for each in selected] == [*(f"{n}\0é" for n in range(10)), f"{48:0100}", f"{49:0100}"]


def test_a_later_record_replaces_an_earlier_one_for_the_same_normalised_text():
    assert listed(record("Hello  World", "a"), record("hello world", "b")) == [("hello world", "b")]


def test_another_producer_may_use_keys_of_its_own():
    theirs = Record(b"ticket-7", b'\xef\xbb\xbf{"text": "hello", "label": 7, "by": "crm"}')
    assert listed(record("hello", "a"), theirs) == [("hello", "7")]
    assert listed(record("hello", "a"), theirs, Record(b"ticket-7", None)) == [("hello", "a")]


@pytest.mark.parametrize(
    "value",
    [
        b"",
        b"\xff secret",
        b'["secret"]',
        b'{"text": "secret"}',
        b'{"text": " ", "label": "secret"}',
        b'{"text": "secret", "label": " "}',
        b'{"text": "secret \\ud800", "label": "a"}',
        b'{"text": "a", "label": "%b"}' % (b"secret" * 100),
        b"[" * 100_000,
    ],
    ids=range(9),
)
def test_a_bad_record_is_counted_logged_without_its_text_and_acts_as_a_tombstone(value):
    store = filled([good := record("hello", "a")])
    with capture_logs() as logs:
        assert store.apply(Batch.of("references", [good._replace(value=value, offset=41)])) == 1
    assert list(store.listing()) == []
    assert logs[0]["offset"] == 41
    assert "secret" not in repr(logs)


def test_labels_over_the_limit_are_left_out_newest_first():
    store = filled(numbered([record(label, label) for label in ("first", "second", "third", "known")]))
    selected, refused = store.select(ModelOptions(max_labels=3), {"known"})
    assert ({each.label for each in selected}, refused) == ({"first", "second", "known"}, 1)


@pytest.mark.parametrize("label", ["\u200b", " \u2060 ", "\u3164", "\x01", "\ud800"])
def test_a_label_that_no_event_could_show_makes_a_bad_record(label):
    store, value = ReferenceStore(), json.dumps({"text": "one", "label": label}).encode()
    assert store.apply(Batch.of("references", numbered([Record(b"key", value)]))) == 1
    assert not list(store.listing())


def test_the_records_of_the_first_release_open_whole_and_keep_their_keys():
    lines = (Path(__file__).parents[2] / "files/fixtures/references-topic-1.jsonl").read_bytes().splitlines()
    records = [
        Record(row["key"].encode(), row["value"] and row["value"].encode()) for row in map(json.loads, lines)
    ]
    store = ReferenceStore()
    assert store.apply(Batch.of("references", numbered(records))) == 0
    assert [row[:3] for row in store.listing()] == [
        ("My card was declined", "payments", False),
        ("Where is my invoice?", "billing", True),
        ("Die Größe paßt nicht – Café “İstanbul”", "Rückgabe", False),
        ("我要申请退款 😀", "退款", False),
        ("ｶｰﾄﾞが\u00a0使えない\u200b ﬁne\tΣΟΦΟΣ ก้ำ", "payments", False),
        ("the  PARCEL never came", "delivery", False),
    ]
    assert [row[:3] for row in store.listing(removed=True)] == [("Please close my account", None, False)]
    # Under another key, a new record of a text would never compact the old one away.
    for key, value, *_ in records:
        assert value is None or ReferenceRecord.model_validate_json(value).to_record().key == key


def test_the_mark_of_a_random_question_survives_the_topic():
    rows = [("row 1", Reference("one", "a", random=True)), ("row 2", Reference("two", "a"))]
    records = [
        each.record.to_record()._replace(offset=at)
        for at, each in enumerate(additions((*row, None) for row in rows)[0])
    ]
    store = ReferenceStore()
    store.apply(Batch.of("references", records))
    assert [row.random for row in store.select(ModelOptions(), ())[0]] == [True, False]
