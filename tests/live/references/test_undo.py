import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftline.live.references.history import MOST_EARLIER, read_history
from siftline.live.references.records import ReferenceRecord, Removal, parse
from siftline.model.text.normalising import text_key
from siftline.stream.kafka.records import Batch, Record
from tests import commands
from tests.made_up import save

KEY = text_key("one")


@pytest.fixture
def references(memory, tmp_path, monkeypatch):
    """Runs a `references` command, on a broker in memory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SIFTLINE_BROKERS", memory.address)
    monkeypatch.setenv("SIFTLINE_REFERENCES_TOPIC", memory.topic(partitions=1, cleanup_policy="compact"))
    monkeypatch.setenv("LOGNAME", "kim")
    return lambda *arguments: commands.siftline("references", *arguments)


def listed(references, *flags):
    return [(row["text"], row["label"], row["author"]) for row in references("list", *flags).events()]


def test_authors_come_from_the_column_the_setting_or_the_login_and_can_be_searched(references, tmp_path):
    save(tmp_path / "new.csv", [("Late parcel", "a", "Ann"), ("two", "b", "")], ("text", "label", " Author"))
    references("add", "new.csv", "--author", "sam")
    references("add", "--text", "lost  PARCEL", "--label", "b")
    first, second, third = ("Late parcel", "a", "Ann"), ("two", "b", "sam"), ("lost  PARCEL", "b", "kim")
    assert listed(references) == listed(references, "--since", "1h") == [first, second, third]
    assert listed(references, "--containing", "parcel") == [first, third]
    assert listed(references, "--containing", "t parcel", "--label", "B") == [third]
    assert listed(references, "--author", "ann") == [first]
    assert listed(references, "--since", "2999-01-01") == []
    time = references("list").events()[-1]["time"]
    assert abs((datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()) < 600
    assert third in listed(references, "--since", time)
    references("list", "--to", "copy.xlsx")
    references("add", "copy.xlsx")
    assert listed(references) == [first, second, third]


def test_each_undo_goes_one_step_further_back(references):
    references("add", "--text", "one", "--label", "a", "--author", "ann")
    (original,) = references("list").events()
    for _ in range(2):
        references("add", "--text", "ONE", "--label", "b")
    references("remove", "--text", "one")
    assert references("undo", "--text", "one", "--dry-run").status == 0
    assert listed(references) == []
    references("undo", "--text", "one")
    assert listed(references) == [("ONE", "b", "kim")]
    references("undo", "--text", "one")
    assert references("list").events() == [original | {"text": "ONE"}]
    assert "the files' row" in references("undo", "--text", "one").out
    assert listed(references) == listed(references, "--removed") == []
    assert references("undo", "--text", "one").status == 2


def test_an_authors_records_are_taken_back_except_under_anothers(references):
    steps = ["one a ann", "one b sam", "one c sam", "two a sam", "three a sam", "three b ann"]
    for text, label, author in map(str.split, steps):
        references("add", "--text", text, "--label", label, "--author", author)
    references("remove", "--text", "a file's row", "--force", "--author", "sam")
    assert "'ann', 'sam'" in references("undo", "--author", "sam", "--since", "2999-01-01").err
    assert "3 texts" in references("undo", "--author", "Sam", "--since", "1h").out
    assert sorted(listed(references)) == [("one", "a", "ann"), ("three", "b", "ann")]
    assert listed(references, "--removed") == []


@pytest.mark.parametrize("flags", [[], ["--text", "one", "--author", "sam"], ["--since", "lately"]])
def test_an_unclear_undo_is_refused(references, flags):
    references("add", "--text", "one", "--label", "a", "--author", "sam")
    assert (references("undo", *flags).status, len(listed(references))) == (2, 1)


def test_it_says_so_where_a_saved_model_has_its_own_copy_of_the_record(references):
    references("add", "--text", "one", "--label", "a")
    assert "It holds 1 record" in commands.siftline("build", "saved").out
    result = references("undo", "--text", "one", "--model", "saved")
    assert (result.status, "still counts" in result.err, listed(references)) == (2, True, [])


def past_of(log):
    return read_history([Batch.of("references", log)] if log else [], {KEY}).pasts.get(KEY)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["a", "b", None, "undo"]), st.booleans()), max_size=MOST_EARLIER))
def test_undo_gives_the_same_whenever_the_topic_is_compacted(steps):
    log, expected = [], []
    for step, compact in steps:
        past = past_of(log)
        if step != "undo":
            new = ReferenceRecord(text="one", label=step) if step else Removal(text_key=KEY, label=None)
            log.append((past.followed_by(new) if past else new).to_record())
            expected.append(step)
        elif expected:
            log += past.undo_latest("one").records
            latest = expected[-1]
            while expected and expected[-1] == latest:
                expected.pop()
        log = log[-1:] if compact else log
        assert [parse(each.value).label for each in log[-1:] if each.value] == expected[-1:]


def test_another_producers_records_are_undone_under_their_own_keys():
    def foreign(key, **value):
        return Record(key, json.dumps({"text": "one"} | value).encode())

    log = [
        foreign(b"1", label="a", author={"id": 7}, earlier=True, written="never"),
        foreign(b"2", label="b"),
    ]
    log += past_of(log).undo_latest().records
    assert [entry.label for entry in past_of(log).standing.values()] == ["a"]
    log += past_of(log).undo_latest().records
    assert past_of(log) is None
