"""Who may reach the page, and what the command refuses."""

import json
import re
import signal
import tomllib
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests.brokers.witness import PATIENCE, eventually
from tests.commands import siftline
from tests.page.conftest import TERMS, TRUTH
from tests.stream.harness import Spawned


def ask(address, path, body=None, **headers):
    with closing(HTTPConnection(urlsplit(address).netloc, timeout=PATIENCE)) as connection:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, named)
        answer = connection.getresponse()
        return answer.status, answer.read().decode(), answer.headers


def test_only_requests_with_the_token_from_the_page_itself_are_served(teach, tmp_path):
    process = teach()
    address, place = process.address, urlsplit(process.address)
    token = {"X_Siftline_Token": place.query.removeprefix("token=")}
    status, _, headers = ask(address, f"/?{place.query}")
    assert (status, "default-src 'none'" in headers["content-security-policy"]) == (200, True)
    key = json.loads(ask(address, "/api/card", "{}", **token)[1])["card"]["key"]
    answer = json.dumps({"labels": {key: "refunds"}})

    for wrong in (
        {},
        {"X_Siftline_Token": "é"},
        token | {"Origin": "http://elsewhere.invalid"},
        token | {"Origin": "http://127.0.0.1:1"},
        token | {"Origin": "null"},
        token | {"Host": f"elsewhere.invalid:{place.port}"},
        token | {"Host": "127.0.0.1.elsewhere.invalid"},
    ):
        assert ask(address, "/", **wrong)[0] == ask(address, "/api/answer", answer, **wrong)[0] == 403, wrong
    assert ask(address, "/api/answer", "", Content_Length=str(2**30), **token)[0] == 413
    assert ask(address, "/api/answer", "[", **token)[0] == 400
    for labels in ({"no such key": "refunds"}, {key: "\u200b"}, {key: "x" * 201}):
        assert ask(address, "/api/answer", json.dumps({"labels": labels}), **token)[0] == 409
    assert (tmp_path / "answers.csv").read_text("utf-8-sig").split() == ["text,label"]

    assert ask(address, "/api/answer", answer, Origin=f"http://{place.netloc}", **token)[0] == 200
    listening = [each for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    process.signal(signal.SIGINT)
    assert (process.status(PATIENCE), process.log().count(token["X_Siftline_Token"])) == (0, 1)


def test_it_starts_with_no_labels_at_all(teach):
    address = teach(dictionary=None).address

    def call(action, **body):
        status, text, _ = ask(address, f"/api/{action}?{urlsplit(address).query}", json.dumps(body))
        return status, json.loads(text)

    assert call("kinds")[1]["groups"]
    status, refusal = call("draft")
    assert (status, "two labels" in refusal["error"]) == (409, True)
    for label in ("one", "two"):
        assert call("answer", labels={call("card")[1]["card"]["key"]: label})[0] == 200
    assert call("draft")[1]["rows"] == 106


def test_one_of_several_classifiers_gets_files_and_a_table_of_its_own(tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(TRUTH))
    (tmp_path / "terms.json").write_text(json.dumps(TERMS))
    tables = {name: {"references": [str(tmp_path / f"{name}.csv")]} for name in ("intent", "mood")}
    command = ["siftline", "teach", str(tmp_path / "texts.txt"), "--classifier", "mood"]
    process = Spawned(command, {"classifiers": tables, "dictionary": tmp_path / "terms.json"}, tmp_path)
    try:
        found = eventually(
            lambda: process.alive() and re.search(r"Open (\S+)\n", process.log()), "the page", 4 * PATIENCE
        )
        result = json.loads(ask(found[1], f"/api/draft?{urlsplit(found[1]).query}", "{}")[1])
    finally:
        process.kill()
    assert tomllib.loads(result["command"]) == {"classifiers": {"mood": {"references": [result["file"]]}}}
    assert result["file"] == str(tmp_path / "mood.draft.jsonl")


def test_the_demo_opens_on_the_sample_tickets_and_sigterm_deletes_its_answers(tmp_path):
    process = Spawned(["siftline", "teach", "--demo"], {}, tmp_path)
    try:
        eventually(lambda: process.alive() and "model-written" in process.log(), "the page", 4 * PATIENCE)
        address = process.log().split()[1]
        card = json.loads(ask(address, f"/api/card?{urlsplit(address).query}", "{}")[1])["card"]
        assert "refunds" in {each["label"] for each in card["likely"]}
    finally:
        process.signal(signal.SIGTERM)
        assert process.status(PATIENCE) == 0
    (answers,) = re.findall(r"New answers go to (.+)\. Ctrl-C", process.log())
    assert not Path(answers).parent.exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--references", "answers.json"], "ends in one of"),
        (["--references", "missing/answers.csv"], "folder does not exist"),
        (["--references", "mine.csv", "--to", "mine.csv"], "both go to"),
        (["--to", "mine.csv"], "would be lost"),
        (["--model", "saved"], "not --model"),
    ],
)
def test_a_place_where_answers_would_not_be_safe_is_refused(tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "texts.txt").write_text("one\ntwo\n")
    (tmp_path / "mine.csv").write_text("text,label\nthree,a\n")
    result = siftline("teach", "texts.txt", *arguments)
    assert (result.status, complaint in result.err) == (2, True), result.err
    assert (tmp_path / "mine.csv").read_text() == "text,label\nthree,a\n"
