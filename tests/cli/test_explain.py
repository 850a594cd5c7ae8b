from pathlib import Path

import pytest

from tests.commands import siftline

pytestmark = pytest.mark.usefixtures("samples")


@pytest.mark.parametrize("flags", [[], ["--knn", "exact"], ["--no-learn", "--min-confidence", "0.7"]])
def test_explain_agrees_with_classify(flags):
    built = siftline("build", "model", "--dictionary", "terms.yaml", "--references", "references.csv", *flags)
    events = siftline("classify", "events.jsonl", "--model", "model").events()
    assert events[0]["classification"]["model"] in built.out
    one_of_each_stage = {event["classification"]["stage"]: event for event in events}
    assert len(one_of_each_stage) > 1
    for event in one_of_each_stage.values():
        why = siftline("explain", event["text"], "--model", "model", "--json").json()
        assert event["classification"].items() <= why.items()


def test_it_shows_the_matches_in_the_text_the_neighbours_and_the_step():
    Path("a.yaml").write_text("refunds: [{term: money back, pin: true}, back today]")
    shown = siftline(
        "explain", "My MONEY back today!", "--dictionary", "a.yaml", "--references", "references.csv"
    ).out
    assert shown.startswith("My [MONEY back today]!\n")
    assert "decided by  pinned term" in shown
    assert "Nearest references" in shown


def test_a_text_cannot_steer_the_terminal():
    shown = siftline("explain", "-", "--dictionary", "terms.yaml", stdin=b"\x1b[2J [/b] :smile: refund\n").out
    assert shown.startswith(r"\x1b[2J [/b] :smile: [refund]" + "\n")


def test_it_shows_what_was_set_aside_unless_nothing_is_cleaned():
    mail, terms = "Hi team,\n\nI want a refund\n\nSent from my iPhone", ("--dictionary", "terms.yaml")
    parts = siftline("explain", mail, *terms, "--json").json()["set_aside"]
    assert [(part["kind"], mail[part["start"] : part["end"]]) for part in parts] == [
        ("greeting", "Hi team,"),
        ("footer", "Sent from my iPhone"),
    ]
    assert "Set aside" in siftline("explain", mail, *terms).out
    assert "Set aside" not in siftline("explain", mail, *terms, "--no-clean").out
