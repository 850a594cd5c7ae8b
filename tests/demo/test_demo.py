import io
import json
import re
import signal
import subprocess
import sys

from rich.console import Console
from rich.live import Live

from siftline import Classifier
from siftline.demo.rig import Result
from siftline.demo.show import DATA
from siftline.demo.tally import Tally
from siftline.demo.views import Screen
from siftline.events.contract import Classification

DEMO = [sys.executable, "-m", "siftline", "demo"]


def demo(*arguments):
    done = subprocess.run([*DEMO, *map(str, arguments)], capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def test_the_demo_ends_by_itself_and_shows_a_correction_taking_effect():
    status, out, err = demo()
    assert (status, err) == (0, "")
    assert "\x1b" not in out
    assert re.search(r"total: [\d,]+ labelled .* events/s .* p50 .* p99", out)
    assert re.search(r"stages: dictionary .* knn", out)
    assert len(re.findall(r"before .* -> (?!safety)", out)) == 2
    assert len(re.findall(r"after .* -> safety", out)) == 2
    (urgent,) = re.findall(r"^urgency: .* urgent ([\d,]+)$", out, re.MULTILINE)
    assert f"routed to tickets.urgent: {urgent}\n" in out


def test_the_sample_has_a_second_classifier_whose_urgent_tickets_are_routed():
    status, out, _ = demo("--events", DATA / "events.jsonl")
    (urgent,) = re.findall(r"^urgency: null \d+, urgent (\d+)$", out, re.MULTILINE)
    assert (status, f"routed to tickets.urgent: {urgent}\n" in out) == (0, True)


def test_every_event_of_a_file_larger_than_the_broker_keeps_is_accounted_for(tmp_path):
    event = json.dumps({"text": "an apple", "padding": "x" * 5000})
    (events := tmp_path / "events.jsonl").write_text("not json\n" + f"{event}\n" * 6000)
    (terms := tmp_path / "terms.yaml").write_text("fruit: [apple]")
    status, out, _ = demo("--events", events, "--dictionary", terms)
    assert status == 0
    assert "total: 6,000 labelled   1 dead-lettered" in out
    assert "labels: fruit 6,000" in out


def test_follow_repeats_the_events_until_interrupted(tmp_path):
    (events := tmp_path / "events.csv").write_text("id,text\n1,my parcel is late\n")
    with subprocess.Popen(
        [*DEMO, "--follow", "--events", events], stdout=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stdout if re.match(r"\d,\d+ labelled", line))
        process.send_signal(signal.SIGINT)
        assert "labels: delivery" in process.stdout.read()
    assert process.returncode == 0


def test_a_missing_file_gets_one_message(tmp_path):
    status, out, err = demo("--events", tmp_path / "none.jsonl")
    assert (status, out, err.count("\n")) == (2, "", 1)


def test_the_live_view_shows_markup_and_escapes_as_text():
    console, tally = Console(file=io.StringIO(), force_terminal=True, width=80, record=True), Tally()
    verdict = Classification(label="[red]x", confidence=0.5, stage="knn", model="m")
    tally.add(results := [Result(0, b"[/bold] \x1b[2J", 0.004, verdict)])
    with Live(console=console, auto_refresh=False) as live:
        Screen(tally, bytes.decode, live).show(results, [])
    shown = console.export_text()
    assert re.search(r"\[red\]x +knn +0.50 +\[/bold\] \\x1b\[2J", shown)
    assert "p50 4.0 ms" in shown


def test_the_samples_live_view_fits_a_terminal_of_24_lines():
    console, tally = Console(file=io.StringIO(), width=80), Tally({"tickets.urgent": 1})
    labels = Classifier.build(DATA / "terms.yaml").labels
    verdicts = [Classification(label=label, confidence=0.5, stage="knn", model="m") for label in labels]
    tally.add(results := [Result(0, b"text", 0.004, each, "", (("urgency", None),)) for each in verdicts])
    live = Live(console=console)
    Screen(tally, bytes.decode, live).show(results, ["before", "before", "$ add", "after", "after"])
    assert len(console.render_lines(live.renderable)) <= 24


def test_the_sample_events_are_new_to_the_sample_model_and_mostly_labelled_as_meant():
    events = [json.loads(line) for line in (DATA / "events.jsonl").read_text("utf-8").splitlines()]
    answers = Classifier.build(DATA / "terms.yaml", DATA / "references.csv").classify(
        [e["text"] for e in events]
    )
    assert {each.stage for each in answers} >= {"dictionary", "knn"}
    assert "reference" not in {each.stage for each in answers}
    assert sum(a.label == e["expected"] for a, e in zip(answers, events, strict=True)) > 0.85 * len(events)
