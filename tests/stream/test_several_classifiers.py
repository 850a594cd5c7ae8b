"""Every feature works for each classifier, and what is done to one never reaches another."""

import csv
import json

import pytest

from tests.brokers.witness import eventually
from tests.commands import siftline
from tests.stream.harness import event, ids

MOODS = {"angry": ["furious"], "glad": ["thanks"]}


@pytest.fixture
def two(memory_pipeline):
    """`intent` inherits the pipeline's dictionary. The method `command` runs one with the same file."""
    pipeline = memory_pipeline.topics(1)
    (moods := pipeline.folder / "moods.json").write_text(json.dumps(MOODS))
    pipeline.settings["classifiers"] = {"intent": {}, "mood": {"dictionary": str(moods)}}

    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
        return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)

    def command(*arguments):
        lines = (f"{key} = {toml(value)}\n" for key, value in pipeline.settings.items())
        (pipeline.folder / "siftline.toml").write_text("".join(lines))
        return siftline(*arguments, "--config", pipeline.folder / "siftline.toml")

    pipeline.command = command
    return pipeline


def labels(value):
    fields = json.loads(value)
    return fields["intent"]["label"], fields["mood"]["label"]


def answer(pipeline, worker, text):
    pipeline.feed([event(0, text)])
    return labels(pipeline.drain(worker)[0][-1].value())


def test_each_classifier_writes_its_own_field_header_and_series(two):
    two.settings["classifiers"]["mood"] |= {"text_fields": ["note"], "missing_text": "pass"}
    urgent = two.witness.topic()
    routes = [{"classifier": "mood", "labels": ["angry"], "topic": urgent}]
    two.feed([event(0, "refund, thanks", note="furious"), event(1, "parcel"), b'{"id": 2, "note": "thanks"}'])
    output, letters = two.drain(worker := two.start(label_header=True, routes=routes))
    assert [labels(each.value()) for each in output] == [("refunds", "angry"), ("delivery", None)]
    assert (ids(letters), ids(two.witness.read(urgent))) == ([2], [0])
    assert output[0].headers()[:2] == [
        ("siftline.label.intent", b"refunds"),
        ("siftline.label.mood", b"angry"),
    ]
    eventually(lambda: worker.total("events_total", classifier="mood") == 2)
    assert worker.total("events_total", classifier="intent", label="refunds") == 1
    versions = {each.labels["classifier"]: each.labels["version"] for each in worker.samples("model_info")}
    assert versions == {name: json.loads(output[0].value())[name]["model"] for name in ("intent", "mood")}


def test_a_correction_reaches_only_its_own_classifier(two):
    two.settings |= {"references_topic": "fixes", "create_topics": True}
    worker = two.start().wait_until_ready()
    add = ("references", "add", "--text", "this is outrageous", "--label", "angry")
    assert "--classifier" in two.command(*add).err
    assert "to fixes.mood" in two.command(*add, "--classifier", "mood").out
    eventually(lambda: answer(two, worker, "this is outrageous") == (None, "angry"))
    assert worker.total("reference_records_total", classifier="intent") == 0
    assert two.command("references", "list", "--classifier", "intent").out == ""


def test_corrections_are_not_left_behind_when_a_second_classifier_comes(two):
    flags = ("--brokers=memory", "--references-topic=fixes", "--create-topics")
    siftline("references", "add", *flags, "--text", "it never came", "--label", "delivery")
    two.settings |= {"references_topic": "fixes", "create_topics": True}
    assert "topic 'fixes' holds corrections" in str(two.start().failure())
    assert "topic 'fixes' holds corrections" in two.command("check").err
    two.settings["classifiers"]["intent"]["references_topic"] = "fixes"
    assert answer(two, two.start(), "it never came") == ("delivery", None)


def test_a_shared_review_topic_gives_each_classifier_its_own_doubts(two):
    two.settings |= {"review_topic": two.witness.topic(), "review_below": 0.1}
    two.feed([event(0, "my refund"), event(1, "furious"), event(2, "hello"), event(3, "refund, thanks")])
    two.drain(worker := two.start())
    for name, expected in [("intent", {"furious", "hello"}), ("mood", {"my refund", "hello"})]:
        rows = two.command("review", "--classifier", name).out.splitlines()
        assert {(row["text"], row["events"]) for row in map(json.loads, rows)} == {(t, 1) for t in expected}
        eventually(lambda name=name: worker.total("reviews_total", classifier=name) == 2)


def test_one_classifier_reloads_while_another_keeps_its_last_good_model(two):
    worker = two.start(reload_interval=0).wait_until_ready()
    (two.folder / "moods.json").write_text("{broken")
    (two.folder / "terms.json").write_text(json.dumps({"money": ["refund"]}))
    worker.worker.reload()
    eventually(lambda: answer(two, worker, "refund, thanks") == ("money", "glad"))
    eventually(lambda: worker.total("model_stale", classifier="mood"))
    assert not worker.total("model_stale", classifier="intent")
    assert str(two.start().failure()).startswith("classifier 'mood': ")


def test_replay_gives_every_classifiers_answer(two):
    two.feed([b'{"id": 0, "body": "refund, thanks"}'])
    two.drain(worker := two.start())
    worker.stop()
    assert json.loads(two.command("replay", "--text-fields", "body", "--json").out)["replayed"] == 1
    assert labels(two.witness.read(two.output)[0].value()) == ("refunds", "glad")


def test_a_saved_model_answers_as_its_sources_do(two):
    assert two.command("build", two.folder / "saved", "--classifier", "mood").status == 0
    two.settings["classifiers"]["mood"] = {"model": str(two.folder / "saved")}
    assert answer(two, two.start(), "furious about the parcel") == ("delivery", "angry")


def test_classify_gives_all_answers_as_lines_and_as_columns(two):
    two.settings["classifiers"]["mood"]["text_fields"] = ["note"]
    (table := two.folder / "in.csv").write_text("text,note,mood\nrefund,furious,\n")
    assert labels(two.command("classify", table).out) == ("refunds", "angry")
    assert "intent" not in two.command("classify", table, "--classifier", "mood").out
    assert two.command("classify", table, "--to", two.folder / "out.csv").status == 0
    (row,) = csv.DictReader((two.folder / "out.csv").read_text("utf-8-sig").splitlines())
    assert (row["note"], row["intent.label"], row["mood.label"]) == ("furious", "refunds", "angry")


def test_check_covers_every_classifier_and_route(two):
    two.settings["routes"] = [
        {"classifier": "mood", "labels": ["angry"], "topic": (topic := two.witness.topic())}
    ]
    out = two.command("check").out
    assert all(part in out for part in ("intent: model: ", "mood: model: ", f"topic {topic}: "))
    two.settings["routes"][0]["labels"] = ["refunds"]
    assert "classifier 'mood': The route to" in two.command("check").err
