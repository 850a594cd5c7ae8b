"""The page, driven by the keyboard in Chromium."""

import json
import os
import shlex
import signal

import pytest
from playwright.sync_api import expect

from siftline.teaching.answers import read_answers
from tests.brokers.witness import PATIENCE, eventually
from tests.page.conftest import TERMS, THINGS, TRUTH
from tests.stream.harness import Pipeline, Spawned, event


def shown(page):
    return page.locator("#text").text_content()


def press(page, *keys, typed=""):
    """Type, press keys, and wait for another text. Gives the text that was shown before."""
    text, key = shown(page), page.locator("#text").get_attribute("data-key")
    page.keyboard.type(typed)
    for each in keys:
        page.keyboard.press(each)
    expect(page.locator(f'#question:visible #text[data-key="{key}"]')).to_have_count(0)
    return text


def answer_truly(page):
    labels = page.locator("#choices .name").all_text_contents()
    return press(page, str(labels.index(TRUTH[shown(page)]) + 1))


def saved(path):
    return {answer.text: answer.label for answer in read_answers(path)}


def test_an_afternoon_by_keyboard_alone_ends_in_a_running_worker(teach, open_tab, tmp_path, broker):
    page = open_tab(teach().address)
    given = [answer_truly(page) for _ in range(55)]
    assert saved(tmp_path / "answers.csv") == {text: TRUTH[text] for text in given}
    assert sum(answer.random for answer in read_answers(tmp_path / "answers.csv")) >= 10
    expect(page.locator("#total")).to_contain_text("55 of 108")
    expect(page.locator("#accuracy")).to_contain_text("95% interval")
    expect(page.locator("#accuracy svg .band")).to_be_attached()
    expect(page.locator("#choices .name").first).to_have_text(TRUTH[shown(page)])

    page.keyboard.press("Alt+4")
    page.keyboard.type("the courier never came with my parcel")
    expect(page.locator("#why .figure bdi")).to_have_text("delivery")
    expect(page.locator("#why mark")).to_have_text("parcel")

    page.keyboard.press("Alt+5")
    page.keyboard.press("Enter")
    expect(page.locator("#drafted")).to_contain_text("Wrote 53 machine-labelled rows")
    command = shlex.split(page.locator("#command").text_content().replace("\\\n", ""))
    with Pipeline(broker, tmp_path, client="librdkafka") as pipeline:
        pipeline.topics()
        (tmp_path / "terms.json").write_text(json.dumps(TERMS))
        own = [word for word in command if not word.startswith(("--brokers", "--input", "--output"))]
        worker = Spawned(own, pipeline.settings, tmp_path)
        pipeline.callback(worker.kill)
        pipeline.feed([event(0, "cannot log in at all")])
        ((labelled,), _) = pipeline.drain(worker)
    assert json.loads(labelled.value())["classification"]["label"] == "account"


def test_skip_undo_a_new_label_and_a_search_among_many(teach, open_tab, tmp_path):
    many = {f"topic_{one}_{other}": [] for one in THINGS for other in THINGS}
    page, answers = open_tab(teach(terms=TERMS | many).address), tmp_path / "answers.csv"
    skipped = press(page, "ArrowRight")
    first = press(page, "Enter", typed="ket sof")
    assert saved(answers) == {first: "topic_kettle_sofa"}
    press(page, "ArrowLeft")
    assert (shown(page), saved(answers)) == (first, {})
    press(page, "Control+z")
    assert shown(page) == skipped
    press(page, "Enter", typed="Warranty 2")
    second = press(page, "Enter", typed="warr")
    assert saved(answers) == {skipped: "Warranty 2", second: "Warranty 2"}

    page.keyboard.press("Alt+3")
    page.keyboard.type(skipped.upper())
    expect(page.locator("#past-rows .preview")).to_have_text([skipped])
    page.keyboard.press("Tab")
    page.keyboard.type("REFUNDS")
    page.keyboard.press("Tab")
    expect(page.locator("#found")).to_have_text("Changed.")
    assert saved(answers)[skipped] == "refunds"
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_have_text("Removed.")
    assert saved(answers) == {second: "Warranty 2"}


def test_a_search_that_is_answered_late_does_not_save_a_half_typed_label(teach, open_tab, tmp_path):
    page = open_tab(teach().address)
    text = answer_truly(page)
    page.keyboard.press("Alt+3")
    expect(page.locator("#past-rows .preview")).to_have_text([text])
    page.keyboard.press("Tab")
    page.keyboard.type("Warr")
    page.evaluate("showPast()")
    page.keyboard.type("anty")
    page.keyboard.press("Tab")
    expect(page.locator("#found")).to_have_text("Changed.")
    assert saved(tmp_path / "answers.csv") == {text: "Warranty"}


def test_labels_that_the_model_confuses_are_listed(teach, open_tab):
    page = open_tab(teach().address)
    pair = sorted(page.locator("#choices .name").all_text_contents()[:2])
    press(page, "2")
    expect(page.locator("#confused bdi")).to_have_text(pair)


def test_two_tabs_and_a_kill_lose_no_answer_and_the_work_goes_on(teach, open_tab, tmp_path):
    process = teach()
    tabs = [open_tab(process.address) for _ in range(2)]
    given = [answer_truly(tabs[turn % 2]) for turn in range(8)]
    tabs[0].close()
    given.append(answer_truly(tabs[1]))
    os.kill(process.pid, signal.SIGKILL)
    assert saved(tmp_path / "answers.csv") == {text: TRUTH[text] for text in given}
    assert len(set(given)) == 9
    tabs[1].keyboard.press("1")
    expect(tabs[1].locator("#error")).to_contain_text("does not answer")

    again = open_tab(teach().address)
    expect(again.locator("#total")).to_contain_text("9 of 108")
    assert shown(again) not in given


def test_a_new_kind_is_found_and_named_in_one_step(teach, open_tab, tmp_path):
    strangers = [f"unsubscribe me from the newsletter about the {thing}" for thing in THINGS]
    known = list(TRUTH.items())[::2]
    (tmp_path / "answers.csv").write_text(
        "text,label\n" + "".join(f"{text},{label}\n" for text, label in known)
    )
    page = open_tab(teach([*TRUTH, *strangers]).address)
    page.keyboard.press("Alt+2")
    first = page.locator(".group").first
    expect(first.locator(".chips")).to_contain_text("newsletter")
    examples = first.locator(".preview").all_text_contents()
    first.get_by_role("checkbox").last.uncheck()
    first.get_by_label("A name for this kind").fill("marketing")
    page.keyboard.press("Enter")
    expect(page.locator("#counts")).to_contain_text("marketing")
    named = [text for text, label in saved(tmp_path / "answers.csv").items() if label == "marketing"]
    assert named == examples[:-1]
    assert set(named) <= set(strangers)


def test_texts_and_labels_stay_text_and_mail_is_marked_up(teach, open_tab, tmp_path):
    trap, label = "<img src=x onerror=alert(1)>", "=1+1<script>alert(2)</script>"
    mail = (
        f"😀 I want a refund {trap}\n\nOn Mon, 4 Jan 2027, Help <help@example.com> wrote:\n"
        + "> old news\n" * 2000
    )
    page = open_tab(teach([mail, "مرحبا أين طلبي"], terms=TERMS | {trap: []}).address)
    page.set_viewport_size({"width": 380, "height": 700})
    for _ in range(2):
        if "refund" in shown(page):
            expect(page.locator("#text mark")).to_have_text("refund")
            expect(page.locator("#text")).to_contain_text(trap)
            assert "old news" in "".join(page.locator("#text .aside").all_text_contents())
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        press(page, "Enter", typed=label)
    expect(page.locator("#done")).to_be_visible()
    expect(page.locator("#counts")).to_contain_text(label)
    assert page.locator("img").count() == 0
    assert set(saved(tmp_path / "answers.csv").values()) == {label}
    assert ",=1+1" not in (tmp_path / "answers.csv").read_text("utf-8")


def test_answers_in_the_references_topic_reach_a_running_worker(teach, open_tab, tmp_path, kafka):
    topic = kafka.topic(partitions=1, cleanup_policy="compact")
    with Pipeline(kafka, tmp_path, references_topic=topic) as pipeline:
        worker = pipeline.topics().start().wait_until_ready()
        connection = {"brokers": kafka.address, "references_topic": topic, "references": None}
        page = open_tab(teach(**connection).address)
        press(page, "1")
        press(page, "ArrowLeft")
        given = [press(page, "Enter", typed="brand new") for _ in range(6)]
        eventually(lambda: worker.total("references") == 6, "the worker to learn", PATIENCE)
        pipeline.feed([event(0, given[0])])
        ((labelled,), _) = pipeline.drain(worker)
    assert json.loads(labelled.value())["classification"]["label"] == "brand new"
    assert any(b'"picked":"random"' in (record.value() or b"") for record in kafka.read(topic))
    expect(open_tab(teach(**connection).address).locator("#total")).to_contain_text("6 of 108")


@pytest.mark.parametrize("book", ["answers.csv", "answers.jsonl"])
def test_several_labels_are_ticked_by_key_and_none_is_an_answer(teach, open_tab, tmp_path, book):
    def lists():
        return {each.text: each.label for each in read_answers(tmp_path / book, separator="|")}

    page = open_tab(teach(mode="multi_label", references=tmp_path / book).address)
    names = page.locator("#choices .name").all_text_contents()
    for key in (
        "Enter",
        "1",
        "2",
        "3",
        "2",
        "0",
    ):  # Neither Enter with no tick, nor 0 with one, saves anything.
        page.keyboard.press(key)
    expect(page.locator("#choices [aria-checked=true] .name")).to_have_text([names[0], names[2]])
    page.keyboard.type("urgent")
    several = press(page, "Enter", "Enter")
    expect(page.locator("#choices [aria-checked=true]")).to_have_count(0)
    none = press(page, "0")
    assert lists() == {several: tuple(sorted([names[0], names[2], "urgent"])), none: ()}

    press(page, "ArrowLeft")
    assert none not in lists()
    page.keyboard.press("Alt+3")
    page.locator("#past-rows input").fill("Refunds | delivery")
    page.keyboard.press("Enter")
    eventually(lambda: lists() == {several: ("delivery", "refunds")}, "the changed answer")

    page.keyboard.press("Alt+4")
    page.keyboard.type(several)
    expect(page.locator("#why .figure bdi")).to_have_text("delivery, refunds")
    page.keyboard.press("Alt+5")
    page.keyboard.press("Enter")
    expect(page.locator("#command")).to_contain_text("--mode=multi_label")
