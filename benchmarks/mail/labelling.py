"""Accuracy and speed on public sets, as they are and wrapped as mail."""

import json
import statistics
from itertools import cycle

from benchmarks.classifier.data import cut, sets
from benchmarks.classifier.measure import accuracy, race, rate, table
from benchmarks.mail.wrappers import LANGUAGES, PROGRAMS, wrap
from siftline import Classifier

SETS = ("banking77", "clinc150")
REVIEW_BELOW = 0.5


def families(arguments):
    given = {"given": json.loads(arguments.wrappers.read_text("utf-8"))} if arguments.wrappers else {}
    return given | {"programs": PROGRAMS, "languages": LANGUAGES}


def wrapped(texts, wrappers):
    """Each text in the next wrapper. It quotes the text before it, which has any label."""
    return [wrap(*row) for row in zip(cycle(wrappers), texts, [texts[-1], *texts], strict=False)]


def labeller(model):
    return lambda texts: [prediction.label for prediction in model.classify(texts)]


def score(model, texts, labels):
    """Accuracy, and the share that goes to review."""
    predictions = model.classify(texts)
    right = accuracy([prediction.label for prediction in predictions], labels)
    return right, 100 * (predictions.confidences < REVIEW_BELOW).mean()


def wrapped_accuracy(arguments):
    rows = []
    for name in SETS:
        references, texts, labels = cut(arguments.data / name)
        model, raw = (Classifier.build(references=references, clean=clean) for clean in (True, False))
        right, review = score(model, texts, labels)
        rows.append([name, "none", right, right, score(raw, texts, labels)[0], review, review, "", ""])
        for family, wrappers in families(arguments).items():
            events = [wrapped(texts, [wrapper]) for wrapper in wrappers.values()]
            rights, reviews = zip(*(score(model, mails, labels) for mails in events), strict=True)
            uncleaned = statistics.fmean(score(raw, mails, labels)[0] for mails in events)
            mails = wrapped([text for text, _ in references], wrappers.values())
            taught = Classifier.build(
                references=[(mail, row[1]) for mail, row in zip(mails, references, strict=True)]
            )
            on_clean, on_mail = (
                score(taught, some, labels)[0] for some in (texts, wrapped(texts, wrappers.values()))
            )
            figures = [
                statistics.fmean(rights),
                min(rights),
                uncleaned,
                statistics.fmean(reviews),
                max(reviews),
            ]
            rows.append([name, f"{family} ({len(wrappers)})", *figures, on_clean, on_mail])
    columns = ["set", "wrappers", "mean", "worst", "`--no-clean`", "to review", "most to review"]
    columns += ["wrapped references, clean events", "both wrapped"]
    table(
        "Wrapped as mail, %",
        columns,
        [[f"{c:.1f}" if isinstance(c, float) else c for c in row] for row in rows],
    )


def behind_libraries(classify):
    from mailparser_reply import EmailReplyParser
    from selectolax.lexbor import LexborHTMLParser

    parser = EmailReplyParser(languages=["en", "de"])

    def reduce(text):
        if "</" in text:
            tree = LexborHTMLParser(text)
            tree.strip_tags(["style", "script"])
            text = tree.text(separator="\n")
        replies = parser.read(text).replies
        return replies[0].body if replies else ""

    return lambda texts: classify([reduce(text) for text in texts])


def wrapped_speed(arguments):
    from benchmarks.classifier.peers import fast_text

    references, texts, labels = cut(arguments.data / SETS[0])
    ours, peer = labeller(Classifier.build(references=references)), behind_libraries(fast_text(references))
    rows = []
    for family, wrappers in families(arguments).items():
        mails = wrapped(texts, wrappers.values())
        found, rates = race({"ours": (ours, mails), "peer": (peer, mails)})
        rights = (f"{accuracy(found[name], labels):.1f}" for name in rates)
        rows.append([family, *map(rate, rates.values()), *rights])
    columns = ["wrappers", "siftline", "fastText behind the libraries", "siftline, %", "fastText, %"]
    table("Wrapped events per CPU-second", columns, rows)


def clean_sets(arguments):
    rows = []
    for name, (references, texts, labels) in sets(arguments.data).items():
        models = {
            clean: labeller(Classifier.build(references=references, clean=clean)) for clean in (True, False)
        }
        found, rates = race({clean: (model, texts) for clean, model in models.items()}, passes=41)
        rights = (f"{accuracy(found[clean], labels):.2f}" for clean in models)
        rows.append([name, *rights, f"{100 * rates[True] / rates[False]:.1f}"])
    table(
        "The sets as they are", ["set", "accuracy, %", "with `--no-clean`", "speed, % of `--no-clean`"], rows
    )
