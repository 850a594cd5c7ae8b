import json
import re

import pytest

from siftline.files.output import write_rows
from tests.commands import siftline

ACTIVE = "\x9b\u202e\u2066\x1b\x7f"
TEXT, LABEL = f"refund{ACTIVE}31m now", "re\x9b\u202efunds"
MODEL = ["--dictionary", "terms.jsonl", "--references", "rows.jsonl"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows("terms.jsonl", ["label", "term"], [(LABEL, "refund"), ("other", TEXT), (LABEL, TEXT)])
    write_rows("rows.jsonl", ["text", "label"], [(TEXT, LABEL), (TEXT, "other"), (f"a {TEXT}", LABEL)])


@pytest.mark.parametrize(
    "command",
    [
        ["classify", "rows.jsonl"],
        ["classify", "rows.jsonl", "--format", "text"],
        ["explain", TEXT],
        ["explain", TEXT, "--json"],
        ["eval", "rows.jsonl"],
        ["terms"],
        ["check"],
    ],
    ids=lambda command: command[0],
)
def test_no_command_lets_a_text_act_on_the_terminal(command):
    result = siftline(*command, *MODEL, terminal=True)
    assert (result.status, "funds" in result.out or "other" in result.out) == (0, True)
    without_our_styles = re.sub(r"\x1b\[(0|1|1;36)m", "", result.out + result.err)
    assert not set(ACTIVE) & set(without_our_styles)


def test_a_terminal_gets_the_same_events_and_a_pipe_the_very_bytes():
    shown, piped = (siftline("classify", "rows.jsonl", *MODEL, terminal=each) for each in (True, False))
    assert shown.events() == piped.events()
    assert json.dumps(TEXT, ensure_ascii=False) in piped.out
