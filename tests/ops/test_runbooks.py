"""The operations page's runbooks, by the page's own commands, beside a real worker on Apache Kafka."""

import json
import re
import shlex
import signal
from pathlib import Path

import pytest

from siftline.live.references import topic as topic_module
from tests.brokers.witness import eventually
from tests.commands import siftline
from tests.made_up import LABELS, rows, save
from tests.stream.harness import Pipeline, Spawned

PAGE = (Path(__file__).parents[2] / "docs" / "operations.md").read_text(encoding="utf-8")
CHARGER, CUSTOMER = "The charger is smoking", "This is Mara Voss, about my oak"
FIRST_ROWS = [*rows(150, labels=LABELS[:3]), (CHARGER, "tools"), (CUSTOMER, "birds")]


class Production:
    """One worker with the page's config file, and a shell beside it."""

    def __init__(self, pipeline):
        self.pipeline, self.topic = pipeline, f"{pipeline.input}.references"
        config = re.search(r'title="worker.toml"\n(.*?)```', PAGE, re.DOTALL)[1]
        for written, ours in {
            "localhost:9092": pipeline.witness.address,
            "tickets": pipeline.input,
            "tickets.labelled": pipeline.output,
            "tickets.references": self.topic,
        }.items():
            config = config.replace(f'"{written}"', f'"{ours}"')
        Path("worker.toml").write_text(config)
        Path("terms.yaml").write_text("fish: [cod]\n")
        save(Path("references.csv"), FIRST_ROWS)
        save(Path("holdout.csv"), rows(120, seed=1, labels=LABELS[:3] * 3 + LABELS[3:]))
        self.run("siftline build models/live --dictionary terms.yaml --references references.csv")
        self.run(
            "siftline references add --text 'salmon and trout' --label fish --create-topics", config=True
        )
        self.sent = 0

    def start(self):
        command = ["siftline", "run", "--config", "worker.toml"]
        self.worker = Spawned(command, {"reload_interval": 0.05, "group": self.topic}, Path.cwd())
        self.pipeline.callback(self.worker.kill)
        return self

    def run(self, line, config=False):
        program, *arguments = shlex.split(line + " --config worker.toml" * config)
        if [program, *arguments] == ["kill", "-HUP", "$WORKER_PID"]:
            return self.worker.signal(signal.SIGHUP) or ""
        assert program == "siftline"
        result = siftline(*arguments)
        assert result.status == 0, f"{line}\n{result.out}{result.err}"
        return result.out

    def follow(self, title, block=0):
        """Run one block of a runbook, and give each command's output."""
        section = PAGE.split(f"### {title}\n")[1].split("\n##")[0]
        return list(map(self.run, re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[block].splitlines()))

    def answer(self, text):
        self.pipeline.feed([json.dumps({"text": text})])
        self.sent += 1
        last = self.pipeline.witness.read(self.pipeline.output, self.sent)[-1]
        return json.loads(last.value())["classification"]

    def wait_for_version(self, checked):
        version = re.search(r"\b[0-9a-f]{12}\b", checked)[0]
        eventually(lambda: self.worker.alive() and version in self.worker.get("/metrics")[1], version)
        return version

    def settle(self):
        return self.wait_for_version(self.run("siftline check", config=True))


@pytest.fixture
def production(kafka, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # As siftline creates the topic, but with seconds for minutes.
    monkeypatch.setattr(topic_module, "PROMPTLY", {"segment.ms": "500", "max.compaction.lag.ms": "1000"})
    with Pipeline(kafka, tmp_path) as pipeline:
        production = Production(pipeline.topics(partitions=1)).start()
        production.worker.wait_until_ready()
        yield production


def test_shipping_a_new_model_and_rolling_it_back(production):
    about_trees = rows(1, seed=3, labels=["trees"])[0][0]
    old = production.answer(about_trees)
    save(Path("references.csv"), [*FIRST_ROWS, *rows(600, seed=2)])
    _, judged, moves, *_, checked = production.follow("Shipping a new model")
    assert ("clearly better" in judged, "1 of 1 text" in moves) == (True, True)
    assert "trees" in Path("moves.html").read_text()
    version = production.wait_for_version(checked)
    new = production.answer(about_trees)
    assert (new["label"], new["model"]) == ("trees", version)

    assert production.wait_for_version(production.follow("Rolling back")[-1]) == old["model"]
    assert production.answer(about_trees) == old


def test_undoing_a_correction(production):
    before = production.settle()
    production.run(f"siftline references add --text '{CHARGER}' --label birds --author kim", config=True)
    save(
        Path("wrong.csv"),
        [("salmon and trout", "tools", "sam"), ("new", "tools", "sam")],
        ("text", "label", "author"),
    )
    production.run("siftline references add wrong.csv", config=True)
    eventually(lambda: production.answer("salmon and trout")["label"] == "tools")
    assert production.answer(CHARGER)["label"] == "birds"

    assert json.loads(production.follow("Undoing a correction")[0])["author"] == "kim"
    assert production.settle() == before
    assert [production.answer(text)["label"] for text in (CHARGER, "salmon and trout")] == ["tools", "fish"]


def test_erasing_a_customer(production, kafka):
    for copy in ("new", "previous"):
        production.run(f"siftline build models/{copy} --model models/live")
    production.run("siftline references add --text 'MARA VOSS wants a saw' --label tools", config=True)
    texts = CUSTOMER, "Mara Voss wants a saw"
    eventually(lambda: {production.answer(text)["stage"] for text in texts} == {"reference"})

    _, erased = production.follow("Erasing a customer")
    holding = erased.partition("still hold")[2].partition("\n\n")[0]
    for place in ("references.csv", "models/live", "models/previous", production.pipeline.output):
        assert place in holding
    production.settle()
    assert "reference" not in {production.answer(text)["stage"] for text in texts}
    eventually(
        lambda: not any(b"voss" in (each.value() or b"").lower() for each in kafka.read(production.topic))
    )

    save(Path("references.csv"), FIRST_ROWS[:-1])
    checked = production.follow("Erasing a customer", block=1)[-1]
    assert f"No record of {production.topic}" in checked
    assert "models/live" in checked.partition("free of it")[2]
    assert "voss" not in production.worker.log().lower()
