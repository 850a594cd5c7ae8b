import csv
import json
import uuid

import pytest

from siftline import Classifier
from siftline.cli import main
from siftline.files.output import write_rows
from siftline.model.text.normalising import text_key
from tests.model.samples import Tags
from tests.stream.harness import Pipeline, event


@pytest.fixture
def topic():
    return f"references-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def siftline(kafka, topic, capsys, caplog):
    """Runs a command against the broker, and gives its exit status and all that it said."""

    def run(*arguments):
        caplog.clear()
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments), "--brokers", kafka.address, "--references-topic", topic])
        out, err = capsys.readouterr()
        run.out = out
        return ended.value.code or 0, out + err + caplog.text

    return run


def listed(siftline, *flags):
    assert siftline("references", "list", *flags)[0] == 0
    return [tuple(json.loads(line).values())[:3] for line in siftline.out.splitlines()]


def test_references_are_added_relabelled_removed_and_listed(siftline, kafka, topic, tmp_path):
    (file := tmp_path / "new.csv").write_text("Text;Label;source\none;a;\ntwo;b;machine\nthree;007;\n")
    assert siftline("references", "add", file)[0] == 2
    assert siftline("references", "add", file, "--create-topics")[0] == 0
    assert siftline("references", "add", "--text", "ONE", "--label", "c")[0] == 0
    assert siftline("references", "remove", "--text", "three")[0] == 0

    assert listed(siftline) == [("two", "b", "machine"), ("ONE", "c", None)]
    assert listed(siftline, "--removed") == [(None, None, None)]
    first, _, third, relabelled, removal = kafka.read(topic)
    assert (relabelled.key(), removal.key()) == (first.key(), third.key())
    assert json.loads(removal.value())["text_key"] == text_key("three")
    assert b"three" not in removal.value()


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [("same,a\nSame,b", "Keep one"), (f"{'long ' * 500},a", "too long"), (f"a,{'x' * 201}", "label")],
    ids=["two labels", "long text", "long label"],
)
def test_a_file_with_one_bad_row_adds_nothing(siftline, kafka, topic, tmp_path, rows, complaint):
    kafka.topic(topic, 1, cleanup_policy="compact", max_message_bytes=2000)
    (file := tmp_path / "new.csv").write_text(f"text,label\nfine,a\n{rows}\n")
    status, said = siftline("references", "add", file)
    assert (status, kafka.read(topic)) == (2, [])
    assert complaint in said
    assert "new.csv" in said


def test_add_says_when_a_pin_will_override_the_reference(siftline, tmp_path):
    (terms := tmp_path / "terms.json").write_text(json.dumps({"legal": [{"term": "sue", "pin": True}]}))
    add = ("references", "add", "--create-topics", "--dictionary", terms, "--text", "Ask Sue", "--label")
    assert "pinned term 'sue' overrides" in siftline(*add, "people")[1]
    assert "overrides" not in siftline(*add, "Legal")[1]


def test_a_pin_in_a_quote_overrides_only_where_the_model_does_not_clean(siftline, tmp_path):
    mail = "Where is my parcel?\n\n> We will not sue."
    for clean in (True, False):
        model = Classifier.build({"legal": [{"term": "sue", "pin": True}]}, clean=clean)
        model.to_disk(folder := tmp_path / str(clean))
        add = (
            "references",
            "add",
            "--create-topics",
            "--model",
            folder,
            "--text",
            mail,
            "--label",
            "parcels",
        )
        assert ("pinned term 'sue' overrides" in siftline(*add)[1]) != clean


def test_only_the_corrected_rows_of_a_review_table_become_references(siftline, kafka, tmp_path):
    verdict = {"label": "a", "confidence": 0.3, "candidates": [{"label": "a", "score": 0.3}]}
    texts = ["rare", "=often()", "=OFTEN()", "=often()", "unread"]
    events = [json.dumps({"data": {"body": text}, "classification": verdict}) for text in texts]
    kafka.write(review := kafka.topic(partitions=1), events)
    siftline("references", "add", "--text", "rare", "--label", "b", "--create-topics")
    export = ("review", "--review-topic", review, "--to", file := tmp_path / "review.csv")
    assert "--text-fields" in siftline(*export)[1]
    assert siftline(*export, "--text-fields", "data.body")[0] == 0

    rows = list(csv.reader(file.read_text("utf-8-sig").splitlines()))
    assert rows[1:] == [
        ["'=often()", "", "a", "0.3", "a (0.30)", "3"],
        ["unread", "", "a", "0.3", "a (0.30)", "1"],
    ]
    rows[1][1] = "c"
    with file.open("w", newline="") as corrected:
        csv.writer(corrected).writerows(rows)
    assert "Skipped 1 row" in siftline("references", "add", file)[1]
    assert listed(siftline) == [("rare", "b", None), ("=often()", "c", None)]


def test_a_label_with_nothing_visible_is_not_added(siftline):
    status, said = siftline("references", "add", "--text", "one", "--label", "\u200b", "--create-topics")
    assert status == 2
    assert "no visible character. Nothing was written" in said


def test_a_likely_slip_in_a_label_is_refused_unless_insisted_on(siftline, kafka, topic, tmp_path):
    (terms := tmp_path / "terms.json").write_text(json.dumps({"refunds": ["money back"]}))
    (rows := tmp_path / "rows.csv").write_text("text,label\nlate again,delivery\n")
    (new := tmp_path / "new.csv").write_text("body,label\na,privcay\nb,privacy\nc,privacy\n")
    add = ("references", "add", "--create-topics", "--dictionary", terms, "--references", rows)
    assert siftline(*add, "--text", "one", "--label", "card_arrival")[0] == 0
    for slip, meant in [("card_arival", "card_arrival"), ("refund", "refunds"), ("delivrey", "delivery")]:
        status, said = siftline(*add, "--text", "two", "--label", slip)
        assert (status, f"a slip for {meant!r}" in said) == (2, True)
    assert "new.csv, row 2: the label 'privcay'" in siftline(*add, new, "--text-column", "body")[1]
    assert len(kafka.read(topic)) == 1
    assert siftline(*add, "--text", "two", "--label", "card_arival", "--force")[0] == 0
    assert siftline(*add, "--text", "three", "--label", "card_arival")[0] == 0


def test_a_text_that_is_nowhere_is_not_stored_and_a_files_row_is_removed(siftline, kafka, topic, tmp_path):
    (rows := tmp_path / "rows.csv").write_text("text,label\nlate again,delivery\n")
    (texts := tmp_path / "texts.txt").write_text("Late  again\nmy secret\n")
    kafka.topic(topic, 1, cleanup_policy="compact")
    status, said = siftline("references", "remove", "--text", "my secret")
    assert (status, "Not found" in said, "Marked" in said, kafka.read(topic)) == (2, True, False, [])

    status, said = siftline("references", "remove", texts, "--references", rows)
    assert (status, "Marked 1 text" in said, "first: text 2" in said) == (2, True, True)
    assert siftline("references", "remove", "--text", "far away", "--force")[0] == 0
    assert [each.key().decode() for each in kafka.read(topic)] == [
        text_key("late again"),
        text_key("far away"),
    ]
    assert len(listed(siftline, "--removed", "--containing", "Far away")) == 1


def test_lists_reach_a_running_worker_and_its_doubts_come_back_for_review(siftline, kafka, topic, tmp_path):
    tags, mode = Tags(), ("--mode", "multi_label")
    write_rows(tmp_path / "tags.jsonl", ["text", "label"], tags.rows(200))
    (file := tmp_path / "new.csv").write_text("text,label\nit smokes,fire|safety\nso hot,fire\nthanks,[]\n")
    assert "looks like several" in siftline("references", "add", file, "--create-topics")[1]
    assert siftline("references", "add", file, *mode)[0] == 0
    assert "holds lists" in siftline("references", "add", "--text", "one more", "--label", "fire")[1]
    assert [label for _, label, _ in listed(siftline)] == [["fire", "safety"], ["fire"], []]

    review, texts = kafka.topic(), [text for text, _ in tags.rows(40)]
    with Pipeline(kafka, tmp_path, client="librdkafka") as pipeline:
        own = {"references": str(tmp_path / "tags.jsonl"), "references_topic": topic, "review_topic": review}
        worker = pipeline.topics(1).start(**own, dictionary=None, mode="multi_label", review_below=0.7)
        pipeline.feed([event(number, text) for number, text in enumerate(["It smokes", "thanks", *texts])])
        answers = [json.loads(record.value())["classification"] for record in pipeline.drain(worker)[0]]
    assert [(each["labels"], each["stage"]) for each in answers[:2]] == [
        (["fire", "safety"], "reference"),
        ([], "reference"),
    ]
    assert siftline("review", "--review-topic", review, "--to", tmp_path / "review.jsonl")[0] == 0
    rows = [json.loads(line) for line in (tmp_path / "review.jsonl").read_text().splitlines()]
    assert 0 < len(rows) < len(texts)
    assert all(row["predicted"] == answers[2 + texts.index(row["text"])]["labels"] for row in rows)
