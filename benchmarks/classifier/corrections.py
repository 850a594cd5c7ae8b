"""What right corrections do to a model: when they carry a footer, and as their number grows."""

import itertools
import random
import re

import numpy as np

from benchmarks.classifier.data import cut, read
from benchmarks.classifier.measure import accuracy, calibration_error, table
from siftline import Classifier, Reference
from siftline.teaching.lesson import Lesson

WRAPPERS = {
    "device": "{} Sent from Outlook for Android",
    "notice": "{} This message and any files with it are private and meant only for the person named. If "
    "you received it in error, please tell the sender and delete it. We accept no liability for any loss, "
    "and a transfer of data by mail is never secure.",
    "header": "ACHTUNG: Diese Nachricht stammt von einem externen Absender, Vorgang {number}, bitte keine "
    "unbekannten Links anklicken. {}",
}
COUNTS = (0, 20, 50, 99, 100, 105, 200, 300, 500, 1_000)
DRAFTED_SETS = ("ag_news", "banking77", "clinc150", "r8", "trec6")
_POOL = 6_000
_TERMS = {
    "r8": {
        "acq": ["acquire*", "acquisition", "merger", "stake", "takeover"],
        "crude": ["oil", "crude", "opec", "barrel*"],
        "earn": ["net", "profit", "dividend", "earnings", "loss"],
        "grain": ["grain", "wheat", "corn"],
        "interest": ["interest", "rate", "rates"],
        "money-fx": ["currency", "dollar", "money"],
        "ship": ["ship*", "port", "vessel*"],
        "trade": ["trade", "tariff*", "deficit"],
    },
    "trec6": {
        "abbreviation": ["stand for", "abbreviation"],
        "description": ["why", "how do", "mean"],
        "entity": ["animal", "color", "what kind"],
        "human": ["who", "whose"],
        "location": ["where", "country", "city"],
        "numeric": ["how many", "when", "year", "how much"],
    },
}
"""For the sets whose labels' names say nothing."""


def labels_of(model, texts):
    return np.array([each.label for each in model.classify(texts)], object)


def live(rows):
    return [Reference(text, label, offset=offset) for offset, (text, label) in enumerate(rows)]


def mistakes(model, rows):
    found = labels_of(model, [text for text, _ in rows])
    return [row for row, label in zip(rows, found, strict=True) if label != row[1]]


def footers(arguments):
    chosen, rows = cut(arguments.data / "banking77"), []
    spare = list(zip(chosen.texts[2_000:], chosen.labels[2_000:], strict=True))
    texts, labels, numbers = chosen.texts[:2_000], chosen.labels[:2_000], itertools.count(10_000)
    for (name, wrapper), carried in itertools.product(WRAPPERS.items(), (False, True)):

        def wrap(text, wrapper=wrapper):
            return wrapper.format(text, number=next(numbers))

        references = [(wrap(text) if carried else text, label) for text, label in chosen.references]
        model, events = Classifier.build(references=references), list(map(wrap, texts))
        wrong = mistakes(model, [(wrap(text), label) for text, label in spare])
        alike = [(wrap(text), label) for text, label in spare if label == wrong[0][1]]
        cases = [live(wrong[:1]), live(wrong[:3]), live(wrong[:30]), live(alike[:30])]
        cases.append([Reference(wrap("my parrot ate the chequebook"), "pets")])
        before, cells = labels_of(model, events), []
        for added in cases:
            after = labels_of(model.refitted([*model.references, *added]), events)
            cells.append(f"{accuracy(after, labels):.1f} ({100 - accuracy(after, before):.1f})")
        rows.append([name, "carry it" if carried else "clean", f"{accuracy(before, labels):.1f}", *cells])
    columns = ["wrapper", "references", "before", "1", "3", "30", "all of one label", "a new label's row"]
    table("Accuracy on banking77 after corrections that carry a wrapper, and events moved, %", columns, rows)


def paraphrases(arguments):
    """The corrections give a random label, so that only the rule on paraphrases can follow them."""
    rows, chance = [], random.Random(0)

    def replace(words, count):
        places = chance.sample(range(len(words)), count)
        return [
            chance.choice(["really", "just", "today"]) if at in places else w for at, w in enumerate(words)
        ]

    edits = {
        "words added": lambda words: ["Hello,", *words, "please"],
        "one dropped": lambda words: words[1:],
        "one replaced": lambda words: replace(words, 1),
        "a quarter replaced": lambda words: replace(words, len(words) // 4),
    }
    for name in ("banking77", "ag_news"):
        chosen = cut(arguments.data / name)
        model = Classifier.build(references=chosen.references)
        texts = [text for text in chosen.texts if len(text.split()) >= 6][:100]
        labels = [chance.choice(model.labels) for _ in texts]
        for wrapper, form in {"none": "{}", "notice": WRAPPERS["notice"]}.items():
            added = live(zip(map(form.format, texts), labels, strict=True))
            after = model.refitted([*model.references, *added])
            events = (
                [form.format(" ".join(edit(text.split()))) for text in texts] for edit in edits.values()
            )
            rows.append([name, wrapper, *(f"{accuracy(labels_of(after, e), labels):.0f}" for e in events)])
    table("Paraphrases that follow their correction, %", ["set", "wrapper", *edits], rows)


def draft_with(terms, pool):
    """The rows that `bootstrap` drafts from the pool's texts."""
    return Lesson((text for text, _ in pool), terms).draft()


def drafted(folder, pool):
    """A set's dictionary, or else the words of its labels' names, and the draft that it gives."""
    terms = folder / "dictionary.json"
    if not terms.exists():
        names = sorted({label for _, label in pool})
        terms = _TERMS.get(folder.name) or {name: re.findall("[a-z]+", name.lower()) for name in names}
    return terms, draft_with(terms, pool)


def standing(model, chosen):
    """Accuracy, mean confidence, calibration error and the share under 0.4; a star if `calibrated`."""
    found = model.classify(chosen.texts)
    figures = (
        accuracy([each.label for each in found], chosen.labels),
        100 * found.confidences.mean(),
        100 * calibration_error(found, chosen.labels),
        100 * (found.confidences < 0.4).mean(),
    )
    return "{:.1f} / {:.0f} / {:.0f} / {:.0f}".format(*figures) + "*" * model.calibrated


def growing(arguments):
    rows = []
    for name in DRAFTED_SETS:
        chosen = cut(arguments.data / name, events=1_500)
        pool = read(arguments.data / name / "train.jsonl", _POOL)
        terms, draft = drafted(arguments.data / name, pool)
        wrong = mistakes(Classifier.build(terms, draft), pool)
        small = [Reference(*row) for row in pool[:300]]
        wrong_of_small = mistakes(Classifier.build(references=small), pool[300:])
        wrong_of_tiny = mistakes(Classifier.build(references=small[:50]), pool[50:])
        wrong_of_terms = mistakes(Classifier.build(terms), pool)

        def filed(answers, draft=draft):
            answered = dict(answers)
            return [*(row for row in draft if row.text not in answered), *answers]

        ways = {
            "draft, mistakes in the file": [(terms, filed(wrong[:count])) for count in COUNTS],
            "draft, mistakes live": [(terms, draft + live(wrong[:count])) for count in COUNTS],
            "draft, random answers": [(terms, filed(pool[:count])) for count in COUNTS],
            "300 rows, mistakes live": [(None, small + live(wrong_of_small[:count])) for count in COUNTS],
            "50 rows, mistakes live": [(None, small[:50] + live(wrong_of_tiny[:count])) for count in COUNTS],
            "terms, mistakes live": [(terms, live(wrong_of_terms[:count])) for count in COUNTS],
            "random answers alone": [(None, pool[:count]) for count in COUNTS],
        }
        for way, sources in ways.items():
            rows.append([name, way, *(standing(Classifier.build(*each), chosen) for each in sources)])
    title = "By a person's rows: accuracy / mean confidence / calibration error / under 0.4, %"
    table(title, ["set", "references", *map(str, COUNTS)], rows)
