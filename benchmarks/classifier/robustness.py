"""Slips of the finger, copies and templates among the references, and a draft beside answers."""

import random

import numpy as np

from benchmarks.classifier.corrections import labels_of, mistakes, standing
from benchmarks.classifier.data import cut, read
from benchmarks.classifier.measure import accuracy, table
from siftline import Classifier, Reference
from siftline.analysis.evaluate import cross_validate
from siftline.teaching.lesson import Lesson

_POOL, _EVENTS = 6_000, 1_500


def _misspelt(text, swap):
    """With two letters of its longest word swapped, or the first of the two dropped."""
    word = max(text.split(), key=len)
    if len(word) < 4:
        return text
    at = random.Random(text).randrange(1, len(word) - 1)
    return text.replace(word, word[:at] + word[at + 1] + word[at] * swap + word[at + 2 :], 1)


def awkward_rows(arguments):
    chosen, chance = cut(arguments.data / "banking77"), random.Random(0)

    def score(model, texts=chosen.texts):
        return accuracy(labels_of(model, texts), chosen.labels)

    def numbered(text):
        return f"{text} #{chance.randrange(100_000)}"

    whole, few = Classifier.build(references=chosen.references), chosen.few(10).references
    template = [(numbered("My new card has not arrived yet, order"), "card_arrival") for _ in range(2_000)]
    copies = Classifier.build(references=[(numbered(t), label) for t, label in chosen.references[:500] * 3])
    rows = {
        "two letters swapped in each event": score(whole, [_misspelt(text, True) for text in chosen.texts]),
        "one dropped": score(whole, [_misspelt(text, False) for text in chosen.texts]),
        "10 rows for each label": score(Classifier.build(references=few)),
        "and 2,000 templated ones for one label": score(Classifier.build(references=few + template)),
        "500 rows, three times each with another number": score(copies, list(map(numbered, chosen.texts))),
        "what `eval` says of those": 100 * cross_validate(copies, 5, lambda *_: None)[0].accuracy,
    }
    table(
        "Accuracy on banking77, %",
        ["case", "accuracy"],
        [[case, f"{each:.1f}"] for case, each in rows.items()],
    )


def drafts(arguments):
    rows = []
    for path in sorted(arguments.data.glob("*/train.jsonl")):
        chosen, pool = cut(path.parent, events=_EVENTS), read(path, _POOL)
        truth, names = dict(pool), sorted({label for _, label in pool})
        lesson = first = Lesson(truth, names)
        for _ in range(3):
            lesson = lesson.with_answers(each.answer(truth[each.text]) for each in lesson.questions(100))
        draft = first.draft() if first._drafter.has_evidence else []
        answers = [Reference(text, label, random=drawn) for text, label, drawn in lesson.answers]

        def beside(added, draft=draft):
            answered = {row[0] for row in added}
            return Classifier.build(references=[*(row for row in draft if row.text not in answered), *added])

        models = [Classifier.build(references=answers), lesson.classifier(), beside(answers)]
        if draft:
            alone = beside([])
            least = np.argsort(alone.classify([text for text, _ in pool]).confidences)[:300]
            models += [alone, beside(mistakes(alone, pool)[:300]), beside([pool[row] for row in least])]
        rows.append([path.parent.name, *(standing(model, chosen) for model in models)])
    columns = ["300 chosen answers", "and their draft", "and the first draft", "the first draft"]
    columns += ["and 300 of its mistakes", "and its 300 least confident"]
    table("Accuracy / mean confidence / calibration error / under 0.4, %", ["set", *columns], rows)
