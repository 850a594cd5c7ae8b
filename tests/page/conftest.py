"""`siftline teach` as a process of its own, and real Chromium. REQUIRE_BROWSER=1 forbids skipping."""

import json
import os
import re
import shutil
from contextlib import ExitStack

import pytest

from tests.brokers.witness import PATIENCE, eventually
from tests.stream.harness import Spawned

SUBJECTS = {
    "refunds": ["refund for the {}", "money back on my {}", "please refund the broken {}"],
    "delivery": ["parcel with my {} is late", "the courier lost the {}", "where is the parcel with the {}"],
    "account": ["cannot log in to see the {}", "password reset to order a {}", "my account hides the {}"],
}
THINGS = [
    "lamp",
    "kettle",
    "chair",
    "desk",
    "scarf",
    "radio",
    "boots",
    "clock",
    "sofa",
    "mirror",
    "tent",
    "drill",
]
TRUTH = {form.format(thing): label for label, forms in SUBJECTS.items() for form in forms for thing in THINGS}
TERMS = {"refunds": ["refund"], "delivery": ["parcel"], "account": ["password"]}


@pytest.fixture
def teach(tmp_path):
    """Starts the command on some texts, and gives its process, which has the page's `address`."""
    with ExitStack() as stack:

        def start(texts=TRUTH, terms=TERMS, **settings):
            (tmp_path / "texts.jsonl").write_text(
                "".join(json.dumps({"text": text}) + "\n" for text in texts)
            )
            (tmp_path / "terms.json").write_text(json.dumps(terms))
            usual = {"dictionary": tmp_path / "terms.json", "references": tmp_path / "answers.csv"}
            given = {name: value for name, value in (usual | settings).items() if value}
            command = ["siftline", "teach", str(tmp_path / "texts.jsonl"), f"--to={tmp_path / 'draft.jsonl'}"]
            process = Spawned(command, given, tmp_path)
            stack.callback(process.kill)
            found = eventually(
                lambda: process.alive() and re.search(r"Open (\S+)\n", process.log()),
                "the page",
                4 * PATIENCE,
            )
            process.address = found[1]
            return process

        yield start


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") == "1" else pytest.skip)(
            "Chromium is not installed"
        )
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture
def open_tab(browser):
    """Opens an address. The test fails on any error in a page, and on any request to elsewhere."""
    context, faults = browser.new_context(), []

    def open_tab(address):
        page, origin = context.new_page(), address.partition("/?")[0]
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        page.goto(address)
        page.wait_for_selector("#text[data-key]", timeout=1000 * PATIENCE)
        return page

    yield open_tab
    context.close()
    assert not faults
