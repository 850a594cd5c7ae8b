"""How soon a correction counts, what a steady feed of them costs, and what a million leave behind.

    python -m benchmarks.live.corrections DATA/ag_news [delays] [throughput] [endurance] [flood]

The folder holds train.jsonl and test.jsonl, with `text` and `label`, and dictionary.json. Two workers run on
Apache Kafka, which is started here, with the first 10,000 train rows as their references.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
import uuid
from contextlib import closing, nullcontext
from itertools import cycle, islice
from pathlib import Path

from confluent_kafka import OFFSET_END, TopicPartition

from benchmarks.live.rig import new_references, reference, rows, steadily, workers
from tests.brokers import apache
from tests.brokers.witness import Witness, eventually

REFERENCES, TRAFFIC, UPDATES = 10_000, 2_000, 10
# Seconds after which a correction is reported as never having counted.
GIVE_UP = 45


class Bench:
    def __init__(self, options, witness, scratch, log):
        self.options, self.witness, self.log = options, witness, log
        train, self.test = rows(options.data / "train.jsonl"), rows(options.data / "test.jsonl")
        self.spare = train[REFERENCES:] or train
        self.events = [{"value": json.dumps({"text": row["text"]})} for row in self.test]
        self.file = scratch / "references.jsonl"
        self.file.write_text("".join(json.dumps(row) + "\n" for row in train[:REFERENCES]))

    def setting(self, source=None, **config):
        """Fresh topics, and the flags of a worker on them."""
        source = source or self.witness.topic()
        output = self.witness.topic(retention_bytes=2**27, segment_bytes=2**26, file_delete_delay_ms=0)
        references = self.witness.topic(partitions=1, cleanup_policy="compact", **config)
        flags = {
            "brokers": self.witness.address,
            "client": self.options.client,
            "input": source,
            "output": output,
            "group": uuid.uuid4().hex,
            "references-topic": references,
            "references": self.file,
            "dictionary": self.options.data / "dictionary.json",
        }
        return source, output, references, ["--create-topics", *(f"--{k}={v}" for k, v in flags.items())]

    def delays(self):
        source, output, references, flags = self.setting()
        chance = random.Random(0)
        probes = iter(chance.sample(self.test, 2 * self.options.trials))
        with workers(2, flags, self.log) as pair, steadily(self.witness, source, cycle(self.events), TRAFFIC):
            sharing(pair)
            for rate in (0, UPDATES):
                seen = []
                with steadily(self.witness, references, new_references(self.spare), rate):
                    for trial, row in enumerate(islice(probes, self.options.trials)):
                        time.sleep(chance.uniform(2, 10))
                        other = next(each["label"] for each in self.test if each["label"] != row["label"])
                        label = other if trial % 2 else f"new-{rate}-{trial}"
                        seen.append(self._correct(source, output, references, row["text"], label))
                for what, seconds in zip(
                    ("the text", "its paraphrase"), zip(*seen, strict=True), strict=True
                ):
                    print(
                        f"{rate:2} other updates/s, {what}: median {statistics.median(seconds):.1f} s, "
                        f"worst {max(seconds):.1f} s, of {' '.join(f'{each:.1f}' for each in seconds)}"
                    )

    def _correct(self, source, output, references, text, label):
        """Seconds until both partitions, and so both workers, give the label to the text and a paraphrase."""
        words = text.split()
        paraphrase = " ".join(["Update:", *(word for at, word in enumerate(words) if at % 8 != 3)])
        questions = {
            f"{kind}{each}".encode(): (each, asked)
            for each in (0, 1)
            for kind, asked in (("t", text), ("p", paraphrase))
        }
        producer, answered = self.witness.producer(), {}
        with closing(self.witness.consumer()) as consumer:
            consumer.assign([TopicPartition(output, partition, OFFSET_END) for partition in (0, 1)])
            producer.list_topics(references)
            started = time.monotonic()
            producer.produce(references, **reference(text, label))
            while len(answered) < len(questions) and time.monotonic() < started + GIVE_UP:
                for key, (partition, asked) in questions.items():
                    producer.produce(source, json.dumps({"text": asked}), key, partition=partition)
                for message in consumer.consume(10_000, 0.1):
                    if message.key() and json.loads(message.value())["classification"]["label"] == label:
                        answered.setdefault(message.key(), time.monotonic() - started)
        producer.flush()
        return [
            max(answered.get(kind + each, float("inf")) for each in (b"0", b"1")) for kind in (b"t", b"p")
        ]

    def throughput(self):
        source, backlog = self.witness.topic(), self.options.backlog
        self.witness.write(source, islice(cycle(self.events), backlog), compression_type="lz4", linger_ms=50)
        rates = {0: [], UPDATES: []}
        for rate in (0, UPDATES, UPDATES, 0):
            _, _, references, flags = self.setting(source)
            feed = steadily(self.witness, references, new_references(self.spare), rate)
            with workers(2, flags, self.log) as pair, feed if rate else nullcontext():
                sharing(pair)
                first = last = progress(pair)
                while last[0] < first[0] + self.options.seconds and last[1] < 0.8 * backlog:
                    time.sleep(1)
                    last = progress(pair)
            seconds, events, cpu, rebuilds = (
                after - before for before, after in zip(first, last, strict=True)
            )
            rates[rate].append((events / seconds, events / cpu))
            print(
                f"{rate:2} updates/s: {events / seconds:,.0f} events/s, {events / cpu:,.0f} per CPU-second, "
                f"over {seconds:.0f} s and {rebuilds / 2:.0f} rebuilds"
            )
        wall, cpu = (sum(a[at] for a in rates[UPDATES]) / sum(b[at] for b in rates[0]) for at in (0, 1))
        print(f"with updates: {wall:.0%} of the throughput, {cpu:.0%} of the events per CPU-second")

    def endurance(self):
        compact = {"segment_ms": 5000, "min_cleanable_dirty_ratio": 0.01, "delete_retention_ms": 60_000}
        source, _, references, flags = self.setting(**compact)
        rare = "The zeppelin's ballast valve is frozen shut"
        updates, total = self._updates(), self.options.updates
        with workers(2, flags, self.log) as pair, steadily(self.witness, source, cycle(self.events), TRAFFIC):
            self.witness.write(references, [reference(rare, "rare")])
            for done in range(total // 5, total + 1, total // 5):
                self.witness.write(references, islice(updates, total // 5), compression_type="lz4")
                settle(pair)
                memory = (each.total("process_resident_memory_bytes") / 2**20 for each in pair)
                print(f"{done:9,} updates: {' and '.join(f'{each:.0f}' for each in memory)} MiB resident")
            # The newest segment is never compacted, so later records must close it.
            for _ in range(2):
                time.sleep(45)
                self.witness.write(references, [next(updates)])
            time.sleep(20)
            settle(pair)
            started = time.monotonic()
            with workers(1, flags, self.log) as (third,):
                read = third.total("siftline_reference_records_total")
                print(f"third worker: ready in {time.monotonic() - started:.0f} s, from {read:,.0f} records")
                print("versions:", *(each.version() for each in (*pair, third)))
                print("peak MiB:", *(each.peak_memory() >> 20 for each in (*pair, third)))
            self.witness.write(source, [json.dumps({"text": rare})])
            eventually(lambda: any('label="rare"' in each.scrape() for each in pair), "the rare label")
            print("the label with one reference, the oldest, still decides its text")

    def flood(self):
        """One worker's peak under the updates of `endurance`, with no pause between them."""
        source, _, references, flags = self.setting()
        traffic = steadily(self.witness, source, cycle(self.events), TRAFFIC)
        with workers(1, flags, self.log) as (worker,), traffic:
            updates, total = self._updates(), self.options.updates
            self.witness.write(references, islice(updates, total), compression_type="lz4")
            settle([worker])
            rebuilds = worker.total("siftline_reloads_total")
            print(f"peak {worker.peak_memory() >> 20} MiB, over {rebuilds:.0f} rebuilds")

    def _updates(self):
        """Seven in ten are new texts; the others relabel, remove or tombstone one of the last 50,000."""
        chance, labels = random.Random(1), sorted({row["label"] for row in self.spare})
        made = 0
        while True:
            kind = chance.random()
            made += kind < 0.7
            number = made if kind < 0.7 else chance.randint(max(0, made - 50_000), made)
            row = self.spare[number % len(self.spare)]
            label = row["label"] if kind < 0.7 else chance.choice(labels) if kind < 0.8 else None
            record = reference(f"{row['text']} #{number}", label)
            yield record | {"value": None} if kind > 0.9 else record


def sharing(pair):
    eventually(
        lambda: all(each.scrape().count("siftline_consumer_lag{") == 1 for each in pair), "a partition each"
    )


def progress(pair):
    names = ("siftline_events_total", "process_cpu_seconds_total", "siftline_reloads_total")
    return time.monotonic(), *(sum(each.total(name) for each in pair) for name in names)


def settle(group):
    """Wait until the workers have stopped reading, and stay on one version."""

    def state():
        return [(each.version(), each.total("siftline_reference_records_total")) for each in group]

    while True:
        before = state()
        time.sleep(15)
        if state() == before and len({version for version, _ in before}) == 1:
            return


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["delays", "throughput", "endurance"])
    parser.add_argument("--client", default="kafka-python")
    parser.add_argument("--trials", type=int, default=6, help="corrections timed at each rate")
    parser.add_argument("--seconds", type=int, default=40, help="the longest that one throughput run lasts")
    parser.add_argument("--backlog", type=int, default=6_000_000, help="events behind a throughput run")
    parser.add_argument("--updates", type=int, default=1_000_000)
    parser.add_argument("--log", type=Path, help="keep the workers' log here")
    options = parser.parse_args()
    if reason := apache.why_unavailable():
        parser.error(reason)
    cleaning = {
        "log.cleaner.backoff.ms": 2000,
        "log.cleaner.dedupe.buffer.size": 2**26,
        "log.retention.check.interval.ms": 5000,
    }
    with (
        tempfile.TemporaryDirectory() as scratch,
        (options.log or Path(scratch, "log")).open("w") as log,
        apache.ApacheKafka(properties=cleaning, jvm=["-Xmx1g"]) as cluster,
    ):
        bench = Bench(options, Witness(cluster.address), Path(scratch), log)
        for part in options.parts:
            print(f"# {part}", flush=True)
            getattr(bench, part)()


if __name__ == "__main__":
    main()
