"""The page as an analyst meets it: the wait for the next text, and how well new kinds are found.

    python -m benchmarks.page DATA [--only delay|new-kinds] [--teacher MODEL] [--pictures FOLDER]

The delay needs Chromium. Both parts use the first 6,000 train rows of banking77.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.classifier.data import read
from benchmarks.classifier.measure import table
from siftline import Lesson
from siftline.page.new_kinds import new_kinds

TEXTS, HELD_OUT, GROUPS = 6_000, 5, 10
ANSWERS, SECONDS_AN_ANSWER = 150, 0.4
# Runs in the page, and notes the milliseconds from each key to the next text.
STOPWATCH = """() => {
  window.delays = [];
  let pressed = 0;
  addEventListener("keydown", () => (pressed = performance.now()), true);
  const note = () => delays.push(performance.now() - pressed);
  new MutationObserver(note).observe(document.getElementById("text"), { attributeFilter: ["data-key"] });
}"""


def delay(truth, asked):
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        Path(folder, "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in truth))
        Path(folder, "labels.json").write_text(json.dumps({label: [] for label in truth.values()}))
        command = [sys.executable, "-m", "siftline", "teach", "texts.jsonl", "--dictionary", "labels.json"]
        command += ["--teacher", asked.teacher] if asked.teacher else []
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(server.stdout.readline().split()[1])
                page.wait_for_selector("#text[data-key]")
                page.evaluate(STOPWATCH)
                on_a_key = sum(_answer(page, truth) for _ in range(ANSWERS))
                figures = np.percentile(page.evaluate("delays"), [50, 99, 100])
                if asked.pictures:
                    page.wait_for_selector("#accuracy svg", timeout=120_000)
                    page.screenshot(path=asked.pictures / "teach.png")
            finally:
                server.terminate()
    row = [*(f"{each:.0f} ms" for each in figures), f"{on_a_key / ANSWERS:.0%}"]
    table("From a key to the next text", ["median", "p99", "worst", "right label on a number key"], [row])


def _answer(page, truth):
    """Answer the text that is shown, and say whether one key did it."""
    text, key = page.locator("#text").text_content(), page.locator("#text").get_attribute("data-key")
    likely = page.locator("#choices .name").all_text_contents()
    if truth[text] in likely:
        page.keyboard.press(str(likely.index(truth[text]) + 1))
    else:
        page.keyboard.insert_text(truth[text])
        page.keyboard.press("Enter")
    page.wait_for_selector(f'#text:not([data-key="{key}"])')
    page.wait_for_timeout(1000 * SECONDS_AN_ANSWER)
    return truth[text] in likely


def new_kinds_found(truth, asked):
    """A held-out label is found if it has half a group's texts. The weights were chosen on seeds 0 to 2."""
    counts, rows = (0, 150, 400, 2000), []
    for seed in range(3, 8):
        held_out = set(random.Random(seed).sample(sorted(set(truth.values())), HELD_OUT))
        answers = [row for row in truth.items() if row[1] not in held_out]
        lesson = Lesson(truth, sorted(set(truth.values()) - held_out), teacher=asked.teacher)
        rows.append([seed])
        for count in counts:
            groups = new_kinds(lesson.with_answers(answers[:count]), GROUPS)
            leaders = [
                (Counter(map(truth.get, each.texts)).most_common(1)[0], len(each.texts)) for each in groups
            ]
            rows[-1].append(len(held_out & {label for (label, some), size in leaders if 2 * some >= size}))
    table("Held-out labels among the first ten groups", ["seed", *(f"{n} answers" for n in counts)], rows)


PARTS = {"delay": delay, "new-kinds": new_kinds_found}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", type=Path)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--teacher")
parser.add_argument("--pictures", type=Path, help="keep a picture of the page in this folder")
arguments = parser.parse_args()
for part in arguments.only:
    PARTS[part](dict(read(arguments.data / "banking77/train.jsonl", TEXTS)), arguments)
