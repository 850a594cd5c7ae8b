"""How often `compare` fails a new model that is only another draw, and one that is really worse."""

import random
from itertools import permutations, product

import numpy as np

from benchmarks.classifier.data import read
from benchmarks.classifier.measure import table
from siftline import Classifier, Reference
from siftline.analysis.comparing.chance import paired_test
from siftline.analysis.comparing.fair_answers import row_score
from siftline.guards.known_rows import answers, said
from siftline.model.references.near_duplicates import near_duplicate_groups
from siftline.model.text.normalising import text_key

SETS = ("ag_news", "banking77", "clinc150", "trec6", "tweeteval_emotion", "multi_label/nlupp_banking")
SEEDS, MOST_REFERENCES, FEW_ROWS = 12, 2000, 300


def _mislabelled(rows, share, chance):
    return [(text, chance.choice(rows)[1] if chance.random() < share else label) for text, label in rows]


def run(arguments):
    lines = []
    for name in SETS:
        train, test = (read(arguments.data / name / f"{part}.jsonl") for part in ("train", "test"))
        known, size = {text_key(text) for text, _ in train}, min(MOST_REFERENCES, len(train) // 2)
        rows = [Reference(*row) for row in test if text_key(row[0]) not in known]
        groups, mode = near_duplicate_groups(said(rows)), "multi_label" if "/" in name else "multi_class"

        def scores(references, rows=rows, mode=mode):
            got = answers(Classifier.build(references=references, mode=mode), [row.text for row in rows])
            return np.array([row_score(row.labels, each) for row, each in zip(rows, got, strict=True)])

        chances = [random.Random(seed) for seed in range(SEEDS)]
        common = random.Random(SEEDS).sample(train, size * 10 // 9)
        drawn = [scores(chance.sample(train, size)) for chance in chances]
        pairs = {
            "a tenth of the references differ": permutations(
                [scores(chance.sample(common, size)) for chance in chances], 2
            ),
            "another draw of all references": permutations(drawn, 2),
            "half as many references": product(
                drawn, [scores(each.sample(train, size // 2)) for each in chances]
            ),
            "a fifth of the labels at random": product(
                drawn, [scores(_mislabelled(each.sample(train, size), 0.2, each)) for each in chances]
            ),
        }
        for kind, each in pairs.items():
            gains, picker = [new - old for old, new in each], np.random.default_rng(0)
            few = [picker.choice(len(rows), FEW_ROWS, replace=False) for _ in gains]
            on_few = [paired_test(gain[some], groups[some]) for gain, some in zip(gains, few, strict=True)]
            on_all = [paired_test(gain, groups) for gain in gains]
            fails = [sum(test.verdict == "worse" for test in tests) for tests in (on_few, on_all)]
            counts = [f"{count} of {len(gains)}" for count in fails]
            lines.append(
                [name.split("/")[-1], f"{len(rows):,}", kind, f"{100 * np.mean(gains):+.1f}", *counts]
            )
    columns = ["set", "rows", "new model", "points", f"fails on {FEW_ROWS} rows", "fails on all"]
    table("compare's verdicts", columns, lines)
