"""DEFLATE where it should be strong: few references, typing slips and templates. Train rows only."""

import random
from dataclasses import replace

import numpy as np

from benchmarks.classifier.ablation import without_deflate
from benchmarks.classifier.data import Cut, read
from benchmarks.classifier.measure import table
from benchmarks.classifier.peers import labeller
from siftline import Classifier
from siftline.kernels.jit import Held
from siftline.model.evidence import SAVING

_REFERENCES, _EVENTS = 2_000, 1_500
_SLIPS = 0.08
"""The share of characters that are dropped, doubled or swapped with the next."""
_SLOTS = 0.4
"""The share of a template's words that each copy fills in anew."""
_FACTORS = (0.5, 2, 4)
"""Other weights for DEFLATE in the vote, as multiples of its own."""


def _held_out(path):
    rows = read(path)
    events = min(_EVENTS, len(rows) // 3)
    return Cut(rows[:-events][:_REFERENCES], *map(list, zip(*rows[-events:], strict=True)))


def _with_slips(cut):
    chance = random.Random(0)

    def slip(text):
        letters = list(text)
        for at in reversed(range(len(letters) - 1)):
            if chance.random() < _SLIPS:
                first, second = letters[at : at + 2]
                letters[at : at + 2] = chance.choice([[second], [first, first, second], [second, first]])
        return "".join(letters)

    return cut._replace(texts=list(map(slip, cut.texts)))


def _templates(cut, *, labelled_at_random):
    """Each reference and each event is a copy of one of the references, with other words in its slots.

    Labelled at random, only the template tells the label, and its topic does not.
    """
    chance = random.Random(0)

    def pieces(text):
        return [f"{word} " for word in text.split()[:60]] if text.count(" ") > 3 else list(text)

    fillers = [piece for text in cut.texts for piece in pieces(text)]
    templates = [
        (
            [None if chance.random() < _SLOTS else piece for piece in pieces(text)],
            chance.choice(cut.labels) if labelled_at_random else label,
        )
        for text, label in cut.references[:300]
    ]

    def copies(chosen):
        return [("".join(each or chance.choice(fillers) for each in kept), label) for kept, label in chosen]

    events = copies(chance.choices(templates, k=len(cut.texts)))
    return Cut(copies(templates), *map(list, zip(*events, strict=True)))


SITUATIONS = {
    "1 reference a label": lambda cut: cut.few(1),
    "5 a label": lambda cut: cut.few(5),
    "20 a label": lambda cut: cut.few(20),
    "2,000 references": lambda cut: cut,
    "slips, 5 a label": lambda cut: _with_slips(cut.few(5)),
    "slips, 2,000 references": _with_slips,
    "templates": lambda cut: _templates(cut, labelled_at_random=False),
    "templates with random labels": lambda cut: _templates(cut, labelled_at_random=True),
}


def _weighted(model, factor):
    fast = model._cascade.fast.value
    vote = fast.decision.vote.copy()
    vote[SAVING] *= factor
    weighted = fast._replace(decision=fast.decision._replace(vote=vote))
    return Classifier(replace(model._cascade, fast=Held(weighted)))


def _right(cut, **options):
    """By model and event. The models are without DEFLATE, with it, and then with it at other weights."""
    whole = Classifier.build(references=cut.references, **options)
    models = [without_deflate(cut.references, **options), whole, *(_weighted(whole, f) for f in _FACTORS)]
    return np.array([np.equal(labeller(model)(cut.texts), np.array(cut.labels, object)) for model in models])


def run(arguments):
    cuts = [_held_out(path) for path in sorted(arguments.data.glob("*/train.jsonl"))]
    for title, options in (("the cascade", {}), ("`--no-learn`", {"learn": False})):
        rows = []
        for name, situation in SITUATIONS.items():
            by_set = [_right(situation(cut), **options) for cut in cuts]
            without, whole, *others = 100 * np.mean([right.mean(axis=1) for right in by_set], axis=0)
            gains = [100.0 * right[1] - 100.0 * right[0] for right in by_set]
            error = np.sqrt(sum(gain.var() / len(gain) for gain in gains)) / len(gains)
            rows.append(
                [
                    name,
                    f"{without:.2f}",
                    f"{whole - without:+.2f} ± {error:.2f}",
                    *(f"{other - without:+.2f}" for other in others),
                ]
            )
        columns = ["situation", "no DEFLATE", "what it adds", *(f"at {f:g}× its weight" for f in _FACTORS)]
        table(f"Mean accuracy of {title}, %", columns, rows)
