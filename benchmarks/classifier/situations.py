"""Few examples, unspaced scripts, written terms, off-topic text, single events and a start from no labels."""

import statistics
import time

from sklearn.metrics import roc_auc_score

from benchmarks.classifier import peers
from benchmarks.classifier.data import cut, read, sets
from benchmarks.classifier.measure import accuracy, race, rate, table, with_means
from siftline import Classifier
from siftline.teaching.lesson import Lesson

_ONE_PLACE = "{:.1f}".format


def _both(chosen):
    return [
        accuracy(build(chosen.references)(chosen.texts), chosen.labels)
        for build in (peers.siftline, peers.char_svm)
    ]


def few_examples(arguments):
    rows = {name: _both(each.few(5)) + _both(each.few(20)) for name, each in sets(arguments.data).items()}
    columns = ["set", "5: siftline", "5: char SVM", "20: siftline", "20: char SVM"]
    table("Accuracy with 5 and 20 references for each label, %", columns, with_means(rows, [_ONE_PLACE] * 4))


def unspaced(arguments):
    rows = []
    for name in ("ag_news", "clinc150"):
        thai = cut(arguments.data / name).unspaced()
        builds = {"siftline": peers.siftline, "fastText": peers.fast_text}
        labels, rates = race({peer: (build(thai.references), thai.texts) for peer, build in builds.items()})
        labels["char SVM"] = peers.char_svm(thai.references)(thai.texts)
        accuracies = [_ONE_PLACE(accuracy(each, thai.labels)) for each in labels.values()]
        rows.append([name, *accuracies, f"{rates['siftline'] / rates['fastText']:.2f}×"])
    table(
        "Without spaces, in Thai letters: accuracy in %, and speed",
        ["set", *labels, "speed over fastText"],
        rows,
    )


def written_terms(arguments):
    folder = arguments.data / "ag_news"
    news, terms = cut(folder), folder / "dictionary.json"
    alone = Classifier.build(terms)
    choices = {
        "5 for each label": news.few(5).references,
        "10,000": news.references,
        "from `bootstrap`": Lesson((text for text, _ in read(folder / "train.jsonl")), terms).draft(),
    }
    rows = [["none", "", _ONE_PLACE(accuracy(peers.labeller(alone)(news.texts), news.labels))]]
    for name, references in choices.items():
        labels = (peers.siftline(references, dictionary=each)(news.texts) for each in (None, terms))
        rows.append([name, *(_ONE_PLACE(accuracy(each, news.labels)) for each in labels)])
    table(
        "Accuracy on ag_news with 100 written terms, %",
        ["references", "without the terms", "with them"],
        rows,
    )

    rows = []
    for count in (30, 1_000, 10_000):
        typical = peers.typical_terms(news.references, count)
        rates = race(
            {
                "words": (peers.labeller(Classifier.build(typical)), news.texts),
                "substrings": (peers.labeller(Classifier.build(typical, match="substring")), news.texts),
                "clear_bow": (peers.clear_bow_of(typical), news.texts[: 3_000_000 // count]),
            }
        )[1]
        rows.append(
            [f"{count:,}", *map(rate, rates.values()), rate(rates["words"] / rates["clear_bow"]) + "×"]
        )
    columns = ["terms", "siftline", '`match="substring"`', "clear_bow", "siftline / clear_bow"]
    table("A dictionary alone on ag_news, events per CPU-second", columns, rows)


def off_topic(arguments):
    folder = arguments.data / "clinc150"
    intents, strangers = cut(folder), [text for text, _ in read(folder / "out_of_scope.jsonl")]
    confidences = (
        Classifier.build(references=intents.references).classify(intents.texts + strangers).confidences
    )
    area = roc_auc_score([1] * len(intents.texts) + [0] * len(strangers), confidences)
    medians = (
        statistics.median(part) for part in (confidences[: -len(strangers)], confidences[-len(strangers) :])
    )
    columns = ["AUROC", "median confidence on topic", "off topic"]
    table("Off-topic text on clinc150", columns, [[f"{area:.3f}", *map("{:.2f}".format, medians)]])


def single_events(arguments):
    rows = []
    for name in ("banking77", "ag_news", "ohsumed"):
        chosen, seconds = cut(arguments.data / name), []
        label = peers.siftline(chosen.references)
        for text in chosen.texts:
            started = time.perf_counter()
            label([text])
            seconds.append(time.perf_counter() - started)
        rows.append([name, *(f"{1e6 * statistics.quantiles(seconds, n=100)[at]:.0f}" for at in (49, 98))])
    table("One event for each call, µs", ["set", "p50", "p99"], rows)
