"""`exact` mode against the published loop and the published figures."""

from benchmarks.classifier import peers
from benchmarks.classifier.data import cut
from benchmarks.classifier.measure import accuracy, race, rate, table
from siftline.model.knn.gzip.ncd import Distances

_RECOUNT = {"r8": 91.3, "ohsumed": 36.5}
_TIMED = 20


def run(arguments):
    rows = []
    for name, figure in _RECOUNT.items():
        whole = cut(arguments.data / name, None, None)
        ours, sample = peers.siftline(whole.references, knn="exact", k=1), whole.texts[:_TIMED]
        rates = race({"ours": (ours, sample), "loop": (peers.gzip_loop(whole.references), sample)})[1]
        distances = Distances([text for text, _ in whole.references])
        unequal = sum(
            (distances.to(text) != peers.published_distances(text, whole.references)).sum() for text in sample
        )
        right = accuracy(ours(whole.texts), whole.labels)
        speeds = [*map(rate, rates.values()), f"{rates['ours'] / rates['loop']:.1f}×"]
        rows.append(
            [name, f"{right:.1f}", figure, *speeds, f"{unequal} of {_TIMED * len(whole.references):,}"]
        )
    columns = [
        "set",
        "accuracy, %",
        "published",
        "events per CPU-second",
        "the loop's",
        "ratio",
        "distances that differ",
    ]
    table("`--knn exact --k 1` on the full sets", columns, rows)
