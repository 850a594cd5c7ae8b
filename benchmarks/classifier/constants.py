"""Find the model's tuned constants again, from train rows alone.

    python -m benchmarks.classifier DATA --only constants
    python -m benchmarks.classifier DATA --only constants --constants svm._COST svm._EPOCHS=2,5,20

Each constant is tried at several values while the others stay as they are. The last train rows of each set
are held out, the rows before them make a model, and the score is the mean over the sets. No test row is read.
"""

import importlib
import logging
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import siftline.model
from benchmarks.classifier import peers
from benchmarks.classifier.corrections import WRAPPERS, draft_with, live, mistakes
from benchmarks.classifier.data import REFERENCES, read
from benchmarks.classifier.measure import table
from siftline import Classifier

_HELD_OUT = 2_000
_FACTORS = (0.25, 0.5, 1, 2, 4)
"""The values tried are the present one times these, unless the command lists its own."""
_CHANCE = 2
"""Standard errors by which another value must win before it is called better."""


# A situation takes a set's pool of rows, its held-out rows, and texts from another set. It gives a model and
# the rows to score it on.


def plain(pool, held_out, _):
    return Classifier.build(references=pool), held_out


def few_references(pool, held_out, _):
    return Classifier.build(references=pool[:200]), held_out


def no_learned_terms(pool, held_out, _):
    return Classifier.build(references=pool, learn=False), held_out


def written_terms(pool, held_out, _):
    return Classifier.build(_terms(pool[300:]), pool[:300]), held_out


def off_topic(pool, held_out, strangers):
    """One event in six is from another set, so that any label is wrong for it."""
    return Classifier.build(references=pool), held_out + [
        (text, "") for text in strangers[: len(held_out) // 5]
    ]


def corrections(pool, held_out, _):
    return _corrected(None, pool[:300], pool[300:], 300), held_out


def corrected_draft(pool, held_out, _):
    terms = _terms(pool)
    return _corrected(terms, draft_with(terms, pool), pool, 300), held_out


def footers(pool, held_out, _):
    """The events and the corrections carry a notice that the other references lack."""

    def wrapped(rows):
        return [(WRAPPERS["notice"].format(text), label) for text, label in rows]

    half = len(pool) // 2
    return _corrected(None, pool[:half], wrapped(pool[half:]), 100), wrapped(held_out)


def _terms(rows):
    return peers.typical_terms(rows[:600], 4 * len({label for _, label in rows}))


def _corrected(terms, references, traffic, count):
    wrong = mistakes(Classifier.build(terms, references), traffic)
    return Classifier.build(terms, [*references, *live(wrong[:count])])


CONSTANTS = {
    plain: """
        svm._COST svm._EPOCHS svm._BALANCE svm._BIAS_GAIN svm._SMOOTHING svm._LEAST_SCALE svm._ODDS_SHARE
        svm._BREADTH_POWER corpus._REACH tokens._PAIR_REACH fitting._LEAST_SIZE calibration._VOTING_SHARE
        calibration._CHANCE neighbours.EFFORT_WITH_LEARNED.candidates=2,3,4
        neighbours.EFFORT_WITH_LEARNED.postings neighbours.EFFORT_WITH_LEARNED.neighbours=3,5,10
        neighbours.EFFORT_WITH_LEARNED.primers=0,1,3,5 neighbours.EFFORT_WITH_LEARNED.snippet_bytes
        neighbours.EFFORT_WITH_LEARNED.contest_margin neighbours.EFFORT_WITH_LEARNED.nearest_weight
        neighbours.EFFORT_WITH_LEARNED.nearness_weight
    """,
    few_references: """
        calibration._VOTE_WITH_LEARNED.size calibration._VOTE_WITH_LEARNED.score
        calibration._VOTE_WITH_LEARNED.nearest calibration._VOTE_WITH_LEARNED.nearness
        calibration._VOTE_WITH_LEARNED.saving calibration._REFERENCES_FOR_VOTE
        calibration._REFERENCES_FOR_SAVING
    """,
    no_learned_terms: """
        index._SMOOTHING index._TELLING_POWER index._RARITY_POWER index._PAIR_FACTOR
        neighbours.EFFORT_ALONE.postings neighbours.EFFORT_ALONE.neighbours=4,6,12
        neighbours.EFFORT_ALONE.primers=0,2,4,6 neighbours.EFFORT_ALONE.snippet_bytes
        neighbours.EFFORT_ALONE.nearest_weight neighbours.EFFORT_ALONE.nearness_weight
    """,
    written_terms: "reliability._WORTH reliability._BENEFIT_OF_DOUBT reliability._LEARNED_AFTER",
    off_topic: "vote._STRENGTH vote._FAMILIARITY calibration._RARE_COVERAGE",
    corrections: """
        fitting._RESTRAINT=0,0.15,0.3,0.6,0.9 fitting._SKEW_SCORE svm._GAP_GAIN corrections._FIRM_LEAD
    """,
    corrected_draft: "fair_sample._MET.0=0.2,0.45,0.7 fair_sample._CLEAR_ENOUGH.0=0.1,0.3,0.45",
    footers: """
        footers._COMMON footers._SECONDING corrections._UNPROVEN paraphrases._CLOSE=0.4,0.5,0.62,0.75,0.9
        paraphrases._PASSAGE_WORDS paraphrases._PASSAGE_SHARE
    """,
}
"""By the situation in which they matter. A constant is its file, its name, and then any field or index.

Values are listed where `_FACTORS` would give some that make no sense. The command takes any other number in
`siftline.model` too, and tries it in the `plain` situation.
"""


def _locate(constant):
    """The module, the name in it, and the field or index in a tuple if there is one."""
    stem, name, *field = constant.split(".")
    root = Path(siftline.model.__file__).parent
    for path in sorted(root.rglob(f"{stem}.py"), key=lambda path: "multi_label" in path.parts):
        module = importlib.import_module(
            ".".join(["siftline.model", *path.relative_to(root).parent.parts, stem])
        )
        if hasattr(module, name):
            return module, name, field[0] if field else None
    sys.exit(f"There is no constant {constant} in siftline.model.")


def _present_value(constant):
    module, name, field = _locate(constant)
    whole = getattr(module, name)
    if field is None:
        return whole
    return whole[int(field)] if field.isdigit() else getattr(whole, field)


def _set(constant, value):
    """Change a constant where it is defined, and in each module that has imported it by name."""
    module, name, field = _locate(constant)
    old = getattr(module, name)
    if field is not None and field.isdigit():
        value = (*old[: int(field)], value, *old[int(field) + 1 :])
    elif field is not None:
        value = old._replace(**{field: value})
    importers = [each for key, each in sys.modules.items() if key.startswith("siftline.") and name[0] != "_"]
    for each in (module, *importers):
        if getattr(each, name, None) is old:
            setattr(each, name, value)


def _score(data, situation, constant, value):
    """By set: whether each held-out row is right, and its confidence. Then the CPU µs for each row.

    It needs a new process, because a constant is built into a kernel when the kernel is first called.
    """
    _set(constant, value)
    logging.disable(logging.WARNING)
    threadpool_limits(1)
    sets = [read(path, REFERENCES + _HELD_OUT) for path in sorted(data.glob("*/train.jsonl"))]
    results, costs = [], []
    for number, rows in enumerate(sets):
        held = min(_HELD_OUT, len(rows) // 4)
        model, scored = situation(rows[:-held], rows[-held:], [text for text, _ in sets[number - 1]])
        texts, labels = zip(*scored, strict=True)
        model.classify(texts)  # So that no kernel is compiled or loaded in the timed pass.
        started = time.process_time()
        predictions = model.classify(texts)
        costs.append(1e6 * (time.process_time() - started) / len(texts))
        right = np.array(
            [each.label == label for each, label in zip(predictions, labels, strict=True)], float
        )
        results.append((right, predictions.confidences))
    return results, np.mean(costs)


def _mean_and_error(by_set):
    """The mean of the sets' means, and its standard error."""
    variance = sum(each.var() / len(each) for each in by_set)
    return np.mean([each.mean() for each in by_set]), np.sqrt(variance) / len(by_set)


def _compare(constant, situation, present, scores):
    """Print a table of `scores`, which has what `_score` gave for each value."""
    right = {value: [100 * hits for hits, _ in results] for value, (results, _) in scores.items()}
    brier = {
        value: [(hits - stated) ** 2 for hits, stated in results] for value, (results, _) in scores.items()
    }
    rows = []
    for value, (_, cost) in scores.items():
        # Differences are taken row by row, which cancels the luck of which rows were held out.
        gain, gain_error = _mean_and_error(list(map(np.subtract, right[value], right[present])))
        loss, loss_error = _mean_and_error(list(map(np.subtract, brier[value], brier[present])))
        notes = {
            "present": value == present,
            "more accurate": gain > _CHANCE * gain_error,
            "less accurate": gain < -_CHANCE * gain_error,
            "better confidence": loss < -_CHANCE * loss_error,
            "worse confidence": loss > _CHANCE * loss_error,
        }
        accuracy, squared_error = _mean_and_error(right[value])[0], _mean_and_error(brier[value])[0]
        figures = [
            f"{accuracy:.2f}",
            f"{gain:+.2f} ± {gain_error:.2f}",
            f"{squared_error:.4f}",
            f"{cost:.1f}",
        ]
        rows.append([f"{value:g}", *figures, ", ".join(note for note, holds in notes.items() if holds)])
    columns = ["value", "accuracy, %", "against the present value", "Brier score", "CPU µs an event", ""]
    table(f"`{constant}`, in the situation `{situation.__name__}`", columns, rows)


def run(arguments):
    listed = {
        entry.partition("=")[0]: (situation, entry.partition("=")[2])
        for situation, entries in CONSTANTS.items()
        for entry in entries.split()
    }
    with (
        tempfile.TemporaryDirectory() as cache,
        # The kernels of other values must not push the usual ones out of their cache.
        mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes,
    ):
        for entry in arguments.constants or listed:
            constant, _, typed = entry.partition("=")
            (situation, usual), present = listed.get(constant, (plain, "")), _present_value(constant)
            wanted = (typed or usual).split(",") if typed or usual else [present * each for each in _FACTORS]
            values = sorted({present, *(type(present)(float(each)) for each in wanted)})
            scores = {
                value: processes.submit(_score, arguments.data, situation, constant, value).result()
                for value in values
            }
            _compare(constant, situation, present, scores)
