"""What small made-up models fit and answer, pinned to the model's `REVISION` in pins.json.

Two fits that differ must not share a version, and a saved model must not keep arrays that another fit made.
So when test_revision.py fails after a change that you meant:

1. If the revision is released, raise `REVISION` in assembly.py.
2. Run `python -m tests.model.pins`, and commit pins.json with the change.

For a release, run `python -m tests.model.pins --release`. That revision can then never be pinned again.
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path

import numpy as np

from siftline import Classifier, Reference
from siftline.files.saved import arrays_of
from siftline.model.assembly import REVISION
from tests.model.samples import Tags, Topics, respell

PINS = Path(__file__).with_name("pins.json")
_TOLERANCE = 2e-4
"""Processors differ in the last bits of a logarithm or a sum. That stays far below this."""
_ROUNDED_TOLERANCE = 3e-3
"""For what is made of numbers that were rounded to four places, and may have been rounded the other way."""
_FOOTER = " Sent from my Pocketphone, so kindly forgive the spelling"


def sources():
    """By name: the arguments of `Classifier.build`, and the texts to label."""
    topics = Topics(labels=10, seed=7)
    rows, events, spare = topics.rows(600), topics.rows(40), topics.rows(200)
    terms = {label: topics.words(label)[:4] for _, label in rows[:10]}

    def lengthened(short):
        """Up to 3,000 words, past all that is read of a text."""
        return [
            (" ".join([text] * (1 + number % 9) + [filler for filler, _ in rows[: number**2 % 340]]), label)
            for number, (text, label) in enumerate(short)
        ]

    def with_footer(plain):
        return [(text + _FOOTER, label) for text, label in plain]

    def live(plain):
        return [Reference(text, label, offset=offset) for offset, (text, label) in enumerate(plain)]

    def retyped(plain):
        return [
            (f"Éh, {text[:9].upper()}’s #{len(text)} ﬁ\u200b😀 {text[10:]}?", label) for text, label in plain
        ]

    relabelled = [(text, rows[number % 7][1]) for number, (text, _) in enumerate(spare[:40], 1)]
    near = [(text + " please", label) for text, label in relabelled[::3]] + [(spare[50][0][4:], "new")]
    draft = [Reference(*row, machine=True) for row in rows[:300]]
    corrected = [*rows[:300], *live(with_footer(relabelled)), (spare[50][0] + _FOOTER, "new")]
    tags = Tags(labels=10, seed=7)
    tagged = tags.rows(300)
    cases = {
        "short texts": ({"references": rows}, events),
        "few references": ({"references": rows[:40]}, events),
        "accents and symbols": ({"references": retyped(rows[:200])}, retyped(events)),
        "long texts": ({"references": lengthened(rows[:60])}, lengthened(events)),
        "unspaced alphabet": ({"references": respell(rows[:200], 0x0E01)}, respell(events, 0x0E01)),
        "ideographs": ({"references": respell(rows[:200], 0x4E00)}, respell(events, 0x4E00)),
        "written terms": ({"dictionary": terms, "references": rows[:200]}, events),
        "dictionary alone": ({"dictionary": terms}, events),
        "dictionary and a few": ({"dictionary": terms, "references": relabelled[:4]}, events + near),
        "corrections": ({"references": corrected}, with_footer(events + near)),
        "live records alone": ({"references": live(rows[:300])}, events),
        "machine rows": ({"dictionary": terms, "references": draft}, events),
        "machine rows and answers": ({"dictionary": terms, "references": draft + spare}, events),
        "machine rows and corrections": ({"dictionary": terms, "references": draft + relabelled}, events),
        "no learned terms": ({"references": rows[:200], "learn": False}, events),
        "lists": (
            {"dictionary": terms, "references": [*tagged, *live(tags.rows(20))], "mode": "multi_label"},
            tags.rows(40),
        ),
        "exact": ({"references": rows[:30], "knn": "exact"}, events),
    }
    return {name: (arguments, [text for text, _ in texts]) for name, (arguments, texts) in cases.items()}


def describe(arguments, texts):
    """By part of a model or of its answers: a digest if it is whole numbers, else a few sums."""
    model = Classifier.build(**arguments)
    found = model.classify(texts)
    parts = {
        "answers.labels": _digest([[each.labels or each.label, each.stage] for each in found]),
        "answers.confidences": _sums(found.confidences),
    }
    for name, value in arrays_of(model._cascade).items():
        array = np.asarray(value)
        # Learned weights are stored in 16 bits, and the last may differ.
        whole = array.dtype.kind in "iub" and array.dtype != np.int16
        parts[name] = _digest([array.shape, array.ravel().tolist()]) if whole else _sums(array)
    return parts


def differences(pinned, found):
    """The names of the parts that differ."""

    def same(name):
        old, new = pinned.get(name), found.get(name)
        if not (isinstance(old, list) and isinstance(new, list)):
            return old == new
        tolerance = (
            _ROUNDED_TOLERANCE if name.startswith(("answers", "decision", "multi_label")) else _TOLERANCE
        )
        return old[0] == new[0] and np.allclose(old[1:], new[1:], rtol=0, atol=tolerance * old[1])

    return [name for name in sorted({*pinned, *found}) if not same(name)]


def pin(path, revision, *, release=False):
    """Write today's fit to `path`, unless that would change what a released revision stands for."""
    pins = json.loads(path.read_text(encoding="utf-8"))
    if revision <= pins["last released"]:
        sys.exit(f"Revision {revision} is released. Raise REVISION in assembly.py, then pin again.")
    models = {name: describe(*each) for name, each in sources().items()}
    pins = {"revision": revision, "last released": revision if release else pins["last released"]}
    lines = [f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in (pins | models).items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _sums(array):
    """Its size, its length as a vector, and three sums under weights that look random."""
    values = np.nan_to_num(array.astype(float).ravel(), posinf=1e6, neginf=-1e6)
    waves = np.sin(np.outer([1.1, 2.3, 3.7], np.arange(1, len(values) + 1) ** 1.5))
    return [len(values), *(float(f"{each:.6g}") for each in (np.linalg.norm(values), *waves @ values))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--release", action="store_true", help="also mark the revision as released")
    pin(PINS, REVISION, release=parser.parse_args().release)
