"""siftline beside its peers, on every set."""

import statistics

from benchmarks.classifier import peers
from benchmarks.classifier.data import sets
from benchmarks.classifier.measure import accuracy, race, rate, table, with_means

# By name: how it is built, and how many events it gets where all of them would take too long.
CONTENDERS = {
    "siftline": (peers.siftline, None),
    "siftline `--no-learn`": (lambda references: peers.siftline(references, learn=False), None),
    "fastText": (peers.fast_text, None),
    "word SVM": (peers.word_svm, None),
    "char SVM": (peers.char_svm, None),
    "zstd": (peers.zstd, 1_000),
    "gzip loop": (peers.gzip_loop, 100),
    "clear_bow": (peers.clear_bow, 1_000),
}


def run(arguments):
    accuracies, speeds, ratios = {}, {}, {}
    for name, cut in sets(arguments.data).items():
        built = {
            peer: (build(cut.references), cut.texts[:most]) for peer, (build, most) in CONTENDERS.items()
        }
        labels, rates = race(built)
        accuracies[name] = [accuracy(labels[peer], cut.labels) for peer in CONTENDERS]
        pair = {peer: built[peer] for peer in ("siftline", "fastText")}
        duels = [race(pair, batch)[1] for batch in (1_000, 10)]
        speeds[name] = list((rates | duels[0]).values())
        ratios[name] = [duel["siftline"] / duel["fastText"] for duel in duels]
    count, geometric = len(CONTENDERS), statistics.geometric_mean
    table(
        "Accuracy, %",
        ["set", *CONTENDERS],
        with_means(accuracies, ["{:.2f}".format] * 2 + ["{:.1f}".format] * (count - 2)),
    )
    table("Events per CPU-second", ["set", *CONTENDERS], with_means(speeds, [rate] * count, geometric))
    columns = ["set", "batches of 1,000", "batches of 10"]
    table("Speed against fastText", columns, with_means(ratios, ["{:.2f}×".format] * 2, geometric))
    if arguments.plot:
        _plot(
            arguments.plot,
            map(geometric, zip(*speeds.values(), strict=True)),
            map(statistics.fmean, zip(*accuracies.values(), strict=True)),
        )


def _plot(path, speeds, accuracies):
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7.5, 4.2), layout="constrained")
    for name, speed, right in zip(CONTENDERS, speeds, accuracies, strict=True):
        axes.scatter(speed, right, color="#c2410c" if name.startswith("siftline") else "#475569")
        axes.annotate(
            name.replace("`", ""), (speed, right), xytext=(0, 6), textcoords="offset points", ha="center"
        )
    axes.set(xscale="log", xlabel="events per CPU-second (geometric mean)", ylabel="mean accuracy, %")
    axes.margins(0.1)
    axes.grid(alpha=0.25)
    figure.savefig(path, dpi=110)
