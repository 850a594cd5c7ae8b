"""Kafka Connect's envelope, with Connect's own JsonConverter as the judge."""

import json
import subprocess
from pathlib import Path

import pytest

from siftline.events.formats import open_codec
from siftline.model.results import Candidate
from siftline.settings import Settings
from tests.brokers.apache import JARS, QUICK_JVM
from tests.commands import siftline
from tests.events.labelling import ADDED, answers, label


def field(name, kind, optional=True, **more):
    return {"type": kind, "optional": optional, "field": name, **more}


ROW = {"fields": [field("id", "int64", False), field("body", "string")], "name": "shop.tickets.Value"}
CHANGE = {
    "type": "struct",
    "fields": [
        field("before", "struct") | ROW,
        field("after", "struct") | ROW,
        field("op", "string", False),
    ],
    "optional": False,
    "name": "shop.tickets.Envelope",
}
MONGO = CHANGE | {"fields": [field("after", "string"), field("op", "string", False)]}
TICKET = {"id": 2**63 - 1, "body": "where is my café order"}


def envelope(schema, payload):
    return json.dumps({"schema": schema, "payload": payload}).encode()


CREATED = envelope(CHANGE, {"before": None, "after": TICKET, "op": "c"})
DELETED = envelope(CHANGE, {"before": TICKET, "after": None, "op": "d"})
DOCUMENT = envelope(MONGO, {"after": json.dumps(TICKET), "op": "c"})


def codec_of(**options):
    return open_codec(Settings(**{"format": "connect", "text_fields": ["after.body"]} | options))


def converted(values):
    """What JsonConverter writes again once it has read each value: only what the schema declares."""
    command = ["java", *QUICK_JVM, "-cp", f"{JARS}/*", Path(__file__).with_name("Convert.java")]
    run = subprocess.run(command, input=b"\n".join(values), capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    return [json.loads(line or "null") for line in run.stdout.splitlines()]


def test_connects_own_converter_reads_the_output(kafka_jars):
    null = envelope(None, None)
    outside, inside = (
        codec_of(missing_text="pass"),
        codec_of(missing_text="pass", output_field="after.ml.intent"),
    )
    labelled = [label(outside, value)[1] for value in (CREATED, DELETED, DOCUMENT, null)]
    labelled += [label(inside, value)[1] for value in (CREATED, DELETED)]
    labelled += outside.decode([CREATED]).labelled(answers(1, -1, [("a", "b")]))
    added = ADDED | {"labels": None}
    assert [each and each["payload"] for each in converted(labelled)] == [
        {"before": None, "after": TICKET, "op": "c", "classification": added},
        {"before": TICKET, "after": None, "op": "d", "classification": added},
        {"after": json.dumps(TICKET), "op": "c", "classification": added},
        None,
        {"before": None, "after": TICKET | {"ml": {"intent": added}}, "op": "c"},
        {"before": TICKET | {"ml": None}, "after": None, "op": "d"},
        {
            "before": None,
            "after": TICKET,
            "op": "c",
            "classification": ADDED | {"label": None, "labels": ["a", "b"]},
        },
    ]


def test_paths_start_in_the_payload_whose_bytes_are_kept():
    for value in (CREATED, DOCUMENT):
        text, labelled = label(codec_of(), value)
        assert text == TICKET["body"]
        assert value.partition(b'"payload": ')[2][:-2] in labelled
        assert json.loads(labelled)["schema"]["fields"][:-1] == json.loads(value)["schema"]["fields"]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (DELETED, "no_text"),
        (b'{"after": {"body": "x"}}', "not_envelope"),
        (CREATED[:-1] + b', "more": 1}', "not_envelope"),
        (CREATED[:-9], "not_json"),
        (CREATED.replace(b"shop", b"\xff"), "not_utf8"),
        (b'{"schema": ' + b"[" * 10**5 + b"]" * 10**5 + b', "payload": {}}', "too_deep"),
        (envelope({"type": "string"}, "x"), "not_object"),
        (envelope(CHANGE, [1]), "not_object"),
        (b"\0\0\0\0\1x", "schema_registry"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_what_cannot_be_labelled_fails_alone(value, reason):
    decoded = codec_of().decode([CREATED, value, DOCUMENT])
    assert (list(decoded.rows), decoded.failures[1].reason) == ([0, 2], reason)
    assert decoded.labelled(answers(2)) == [label(codec_of(), each)[1] for each in (CREATED, DOCUMENT)]
    (copy,) = decoded.for_review(answers(2), 0, {1: [Candidate("a", 0.5)]})
    assert json.loads(json.loads(copy)["after"]) == TICKET


def test_an_envelope_that_is_read_as_plain_json_names_the_flag():
    assert "--format connect" in label(codec_of(format="json"), CREATED).detail


def test_classify_reads_envelopes_in_json_lines_and_a_table_as_it_is(tmp_path):
    (terms := tmp_path / "terms.json").write_text('{"orders": ["order"]}')
    (lines := tmp_path / "changes.jsonl").write_bytes(CREATED)
    (table := tmp_path / "rows.csv").write_text("after.body\nmy order\n")
    flags = [f"--dictionary={terms}", "--format=connect", "--text-fields=after.body"]
    assert (
        json.loads(siftline("classify", lines, *flags).out)["payload"]["classification"]["label"] == "orders"
    )
    assert json.loads(siftline("classify", table, *flags).out)["classification"]["label"] == "orders"
    refused = siftline("classify", lines, *flags, f"--to={tmp_path / 'out.csv'}")
    assert (refused.status, ".jsonl" in refused.err) == (2, True)
