"""The desk's state as the JSON that the page shows."""

from itertools import islice
from typing import Any

import numpy as np

from siftline.model.inputs import labels_of
from siftline.model.results import Explanation
from siftline.model.text.normalising import normalise, text_key
from siftline.page.desk import Desk
from siftline.page.new_kinds import Group
from siftline.teaching.estimate import FEWEST_RANDOM

Json = dict[str, Any]

# How much of one text is sent. The rest is cut off, with a mark.
MOST_CHARACTERS = 200_000
# How much is sent of a text in a list.
PREVIEW_CHARACTERS = 400
# The lengths of the page's lists: past answers, pairs of confused labels, and nearest references.
ANSWERS_SHOWN, PAIRS_SHOWN, NEIGHBOURS_SHOWN = 100, 6, 5


def pieces(why: Explanation) -> list[Json]:
    """The text in runs, each with the label whose term it is and the reason for which it was set aside."""
    text = why.text[:MOST_CHARACTERS]
    # By character: the number of its match, and of its span that was set aside; -1 for none.
    marks = np.full((2, len(text)), -1)
    for number, found in enumerate(why.matches):
        marks[0, found.start : found.end] = number
    for number, span in enumerate(why.set_aside):
        marks[1, span.start : span.end] = number
    starts = [0, *(np.flatnonzero(np.diff(marks).any(axis=0)) + 1).tolist()] if text else []
    runs: list[Json] = []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        match, aside = marks[:, start].tolist()
        runs.append(
            {
                "text": text[start:end],
                "label": why.matches[match].label if match >= 0 else None,
                "aside": why.set_aside[aside].kind if aside >= 0 else None,
            }
        )
    if len(why.text) > len(text):
        runs.append({"text": " …", "label": None, "aside": "cut"})
    return runs


def progress(desk: Desk) -> Json:
    answers, learner = desk.answers, desk.learner
    return {
        "book": desk.book.name,
        "separator": learner.lesson.separator,
        "answers": len(answers),
        "texts": len(learner.lesson.texts),
        "labels": list(desk.label_counts().items()),
        "random": sum(answer.random for answer in answers.values()),
        "random_needed": FEWEST_RANDOM,
        "curve": [
            {"answers": count, "accuracy": each.accuracy, "low": each.low, "high": each.high}
            for count, each in learner.curve
        ],
        "confused": [[*pair, count] for pair, count in desk.confusions().most_common(PAIRS_SHOWN)],
        "learning": learner.busy,
        "restored": desk.book.restored,
        "fault": desk.fault or learner.fault,
    }


def past_answers(desk: Desk, query: str) -> Json:
    """The newest answers whose text or label holds every word of the query."""
    words = normalise(query).split()
    found = [
        (key, answer)
        for key, answer in reversed(desk.answers.items())
        if not words
        or all(map(normalise(" ".join([*labels_of(answer.label), answer.text])).__contains__, words))
    ]
    rows = [
        {"key": key, "text": answer.text[:PREVIEW_CHARACTERS], "label": answer.label}
        for key, answer in islice(found, ANSWERS_SHOWN)
    ]
    return {"found": len(found), "rows": rows}


def group(found: Group) -> Json:
    examples = [{"key": text_key(text), "text": text[:PREVIEW_CHARACTERS]} for text in found.examples]
    return {"size": len(found.texts), "words": found.words, "examples": examples}


def explanation(why: Explanation) -> Json:
    return {
        "pieces": pieces(why),
        "label": why.prediction.label if why.prediction.labels is None else why.prediction.labels,
        "confidence": why.prediction.confidence,
        "step": why.step,
        "candidates": [each._asdict() for each in why.candidates],
        "terms": [each.term for each in why.learned_terms],
        "neighbours": [
            {"text": each.text[:PREVIEW_CHARACTERS], "label": each.label}
            for each in why.neighbours[:NEIGHBOURS_SHOWN]
        ],
    }
