"""The examples in the README and the docs run, in a folder that starts with the sample data.

A block with title="NAME" is saved under that name, python is executed and pycon is a doctest. In sh and
console blocks each siftline command runs, and a console block's output must match, with ... for anything.
"""

import doctest
import re
import shlex
import shutil
from importlib.resources import files
from pathlib import Path
from unittest import mock

import pytest

from siftline.cli import options
from tests.commands import siftline

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# The other pages speak of a reader's own files and topics, so their commands are only parsed.
SELF_CONTAINED = {
    "text.md",
    "classifiers.md",
    "README.md",
    "tutorial.md",
    "files.md",
    "python.md",
    "settings.md",
    "commands.md",
}
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


class Parsed(Exception):
    """The command line was accepted."""


def check_command(line, expected, run):
    words = shlex.split(line, comments=True)
    names = [Path(word).name for word in words]
    start = next((i for i, name in enumerate(names) if name == "siftline" and words[i - 1] == "|"), 0)
    if names[start : start + 1] != ["siftline"]:
        return
    stdin = words[1].encode() if words[0] == "echo" else b""
    end = next((i for i, word in enumerate(words) if i > start and word in {"|", ">", "&"}), None)
    arguments = words[start + 1 : end]
    if not run or {"--brokers", "--teacher"} & set(arguments) or arguments[0] in {"demo", "run", "teach"}:
        with mock.patch.object(options, "load_settings", side_effect=Parsed), pytest.raises(Parsed):
            pytest.fail(f"{line}\n{siftline(*arguments).err}")
        return
    result = siftline(*arguments, stdin=stdin)
    shown = result.err + result.out
    if expected.strip():
        assert doctest.OutputChecker().check_output(expected, shown, LOOSELY), f"{line}\n{shown}"
    else:
        assert result.status == 0, f"{line}\n{shown}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_work(page, tmp_path, monkeypatch):
    shutil.copytree(str(files("siftline.demo") / "data"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    run, names = page.name in SELF_CONTAINED, {}
    for language, title, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        joined = body.replace("\\\n", " ")
        if title:
            Path(title).write_text(body, encoding="utf-8")
        elif language == "python" and run:
            exec(body, names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(body, names, page.name, None, 0)
            assert not doctest.DocTestRunner(optionflags=LOOSELY).run(example, clear_globs=False).failed
            names = example.globs
        elif language in {"sh", "bash"}:
            for line in joined.splitlines():
                check_command(line, "", run)
        elif language == "console":
            for step in re.split(r"^\$ ", joined, flags=re.MULTILINE)[1:]:
                check_command(*step.split("\n", 1), run)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_project_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
