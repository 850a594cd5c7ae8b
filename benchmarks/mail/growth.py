"""Time and memory on texts that are made to be hard, each in a process of its own."""

import multiprocessing
import resource
import time

from benchmarks.classifier.measure import table
from siftline.model.text.cleaning.reduce import clean_texts

UNITS = {
    "nested tags": "<div>",
    "nested lists": "<ul><li>a",
    "nested quotes in HTML": "<blockquote>a",
    "formats left open": "<p><b id={n}>a",
    "attributes of one tag": " a{n}",
    "unclosed brackets": "<a b",
    "entities": "&amp;",
    "quote marks": ">",
    "quoted lines": "> >\n",
    "quotes between answers": "> a\nb\n",
    "blank lines": "\n",
    "spaces": " ",
    "attributions": "On 9 March 2027 at 16:41, a@b.example wrote:\n",
    "fields": "From: a\n",
    "rules": "--------\n",
    "one line of openers": " On 9 Kind regards This message",
}
MIB = 2**20


def measure(unit, size):
    """CPU seconds, and MiB over what the process held before."""
    clean_texts(["<p>warm</p>"])
    stretch = "".join(unit.format(n=n) for n in range(50_000))
    body = (stretch * (size // len(stretch) + 1))[:size]
    text = (
        f"<p>Hello</p><i{body}>end" if unit.startswith(" a") else f"{'<br>' * ('<' in unit)}Help\n{body}end"
    )
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    clean_texts([text])
    return time.process_time() - started, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def run(_):
    rows = []
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name, unit in UNITS.items():
            small, large = (pool.apply(measure, (unit, size * MIB)) for size in (2, 8))
            rows.append([name, f"{small[0]:.2f}", f"{large[0]:.2f}", f"{small[1]:.0f}", f"{large[1]:.0f}"])
    table("Hard texts", ["made of", "2 MiB, s", "8 MiB, s", "2 MiB, MiB", "8 MiB, MiB"], rows)
