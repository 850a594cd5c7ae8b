import csv
import json
import os
import pty
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest

from siftline import Classifier
from siftline.files import events, storage
from tests.commands import siftline

pytestmark = pytest.mark.usefixtures("samples")
TERMS = ["--dictionary", "terms.yaml"]
COMMAND = [sys.executable, "-m", "siftline", "classify", *TERMS]


def labels(result):
    return [event["classification"]["label"] for event in result.events()]


def test_events_leave_in_order_with_the_answers_of_the_api(monkeypatch):
    monkeypatch.setattr(events, "BLOCK_BYTES", 1000)
    result = siftline("classify", "events.jsonl", *TERMS, "--references", "references.csv")
    given = [json.loads(line) for line in Path("events.jsonl").read_bytes().splitlines()]
    model = Classifier.build("terms.yaml", "references.csv")
    answers = model.classify([event["text"] for event in given])
    assert result.status == 0
    assert result.events() == [
        event
        | {
            "classification": {
                "label": a.label,
                "confidence": a.confidence,
                "stage": a.stage,
                "model": model.version,
            }
        }
        for event, a in zip(given, answers, strict=True)
    ]


def test_other_fields_leave_as_they_came():
    event = '{"n": 1.10, "big": 123456789012345678901234567890, "half": "\\ud83d", "text": "refund"'
    assert siftline("classify", "-", *TERMS, stdin=event.encode() + b"}").out.startswith(event)


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.jsonl", b'\xef\xbb\xbf{"text": "refund"}\r\n\r\n{"text": "invoice"}', []),
        ("a.jsonl", '{"text": "refund"}\n{"text": "invoice"}\n'.encode("utf-16"), []),
        ("a.json", b'[\n  {"text": "refund"},\n  {\n"text": "invoice"}\n]', []),
        ("a.jsonl", b'{"a": {"b": "refund"}}\n{"c": "invoice"}\n', ["--text-fields", "a.b,c"]),
        ("a.jsonl", b'{"body": "refund"}\n{"body": "invoice"}\n', ["--text-column", "body"]),
        ("a.csv", "Export\nid;Text\n1;refund café\n2;invoice\n".encode("cp1252"), []),
        ("a.csv", b'Q1. Why,"5% ""off""\\"\nrefund,1\ninvoice,2\n', ["--text-column", "Q1. Why"]),
        ("a.txt", b"refund\ninvoice\n", []),
        ("-", b"refund\ninvoice\n", ["--format", "text"]),
        ("-", b"id,text\n1,refund\n2,invoice\n", []),
    ],
)
def test_every_kind_of_input_is_labelled(name, content, flags):
    Path(name).write_bytes(content)
    result = siftline("classify", name, *TERMS, *flags, stdin=content)
    assert (result.status, labels(result)) == (0, ["refunds", "payments"]), result.err


def test_a_bad_line_is_named_and_its_neighbours_are_labelled(monkeypatch):
    monkeypatch.setattr(events, "BLOCK_BYTES", 50)
    lines = b'{"text": "refund"}\n' * 30 + b'oops\n{"text": 7}\n{"text": "invoice"}\n'
    result = siftline("classify", "-", *TERMS, stdin=lines)
    assert (result.status, labels(result)) == (2, ["refunds"] * 30 + ["payments"])
    assert "standard input, line 31: not JSON" in result.err
    assert "line 32: 'text' is a number" in result.err
    assert "2 rows could not be labelled" in result.err


def test_a_wrong_text_field_is_named_once():
    result = siftline("classify", "events.jsonl", *TERMS, "--text-fields", "body")
    assert (result.status, result.out, result.err.count("no text at 'body'")) == (2, "", 1)
    assert "150 rows could not be labelled" in result.err


def test_a_spreadsheet_gets_every_field_and_no_formula():
    lines = b'{"id": 1, "text": "=refund()"}\n{"text": "zzz", "price": 1.10, "tags": [1.0e3, "a"]}\n'
    assert siftline("classify", "-", *TERMS, "--to", "out.xlsx", stdin=lines).status == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    header, first, second = sheet.values
    assert header == ("id", "text", "price", "tags", "label", "confidence", "stage", "model")
    assert first[:5] == (1, "=refund()", None, None, "refunds")
    assert second[:5] == (None, "zzz", "1.10", '[1.0e3, "a"]', None)
    assert sheet["B2"].data_type == "s"


def test_a_table_can_be_labelled_in_place_and_keeps_its_own_labels():
    Path("a.csv").write_text("text,Label\nrefund,mine\n")
    assert siftline("classify", "a.csv", *TERMS, "--to", "a.csv").status == 0
    header, row = Path("a.csv").read_text(encoding="utf-8-sig").splitlines()
    assert header.startswith("text,Label,classification.label,")
    assert row.startswith("refund,mine,refunds,")
    siftline("classify", "a.csv", *TERMS, "--to", "a.csv")
    names = Path("a.csv").read_text(encoding="utf-8-sig").splitlines()[0].split(",")
    assert len(set(names)) == len(names) == 10


SEVERAL = """
dictionary = "terms.yaml"
[classifiers.topic]
output_field = "found.topic"
[classifiers.both]
text_fields = ["note", "text"]
[classifiers.tags]
mode = "multi_label"
output_field = "found.tags"
"""


@pytest.mark.parametrize(
    ("flags", "last_column", "status"),
    [
        (TERMS, "label", 0),
        ([*TERMS, "--max-event-bytes", "70"], "", 2),
        (TERMS, "classification", 2),
        ([*TERMS, "--overwrite"], "classification", 0),
        (["--config", "several.toml"], "=odd", 0),
    ],
)
def test_a_table_gets_the_output_that_its_rows_get_as_json_lines(monkeypatch, flags, last_column, status):
    monkeypatch.setattr(storage, "PIECE_BYTES", 500)
    Path("several.toml").write_text(SEVERAL)
    words, pick = ["refund", "invoice", "zz", '"é"', "a,b", "x;=1", "-1", "a\nb", "\\"], random.Random(1)
    rows = [[" ".join(pick.sample(words, pick.randrange(4))) for _ in range(3)] for _ in range(300)]
    rows = [
        [str(number), text, note, last * (number > 200)] for number, (text, note, last) in enumerate(rows)
    ]
    with Path("a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", "text", "note", last_column], *rows])
    with storage.open_source("a.csv") as source:
        blocks = events.read_events(source, ["text"], False, [("classification",)]).blocks
        Path("a.jsonl").write_bytes(b"\n".join(value for block in blocks for value in block.values))

    def outputs(name):
        printed = siftline("classify", name, *flags)
        assert (printed.status, siftline("classify", name, *flags, "--to", "out.csv").status) == (status,) * 2
        return printed.out, Path("out.csv").read_bytes()

    printed, table = outputs("a.csv")
    assert (printed, table) == outputs("a.jsonl")
    assert printed.count("\n") > 100


def test_a_pipe_is_answered_line_by_line_and_may_be_closed_early():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "-"], bufsize=0, **pipes) as process:
        for text, label in [(b"refund", b"refunds"), (b"invoice", b"payments")]:
            process.stdin.write(b'{"text": "%b"}\n' % text)
            assert b'"label":"%b"' % label in process.stdout.readline()
        process.stdout.close()
        process.stdin.write(b'{"text": "refund"}\n')
        errors = [line for line in process.stderr if b"compiling the kernels" not in line]
        assert (errors, process.wait()) == ([], 0)


def test_a_terminal_gets_a_progress_bar_and_the_output_stays_clean():
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with Path("out").open("wb") as out:
        process = subprocess.Popen([*COMMAND, "events.jsonl"], stdout=out, stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # Linux reports the end of a terminal as an error.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert process.wait() == 0
    assert b"100%" in shown
    assert Path("out").read_text(encoding="utf-8") == siftline("classify", "events.jsonl", *TERMS).out
