"""Every test row of a labelled set through `siftline run` on Apache Kafka, checked from the output topic.

python -m benchmarks.stream.end_to_end DATA/ag_news [CLIENT]
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.stream.rig import DataSet, Race
from tests.brokers import apache
from tests.brokers.witness import Witness

MIN_ACCURACY = 0.895


def main(folder, client="kafka-python"):
    if reason := apache.why_unavailable():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as scratch, apache.ApacheKafka() as cluster:
        data, witness = DataSet(Path(folder), Path(scratch)), Witness(cluster.address)
        with Race(witness, data) as race:
            race.fed = witness.write(
                race.source, (_record(number, row) for number, row in enumerate(data.rows))
            )
            flags = [f"--brokers={cluster.address}", f"--input={race.source}", f"--output={race.target}"]
            race.launch(
                [sys.executable, "-m", "siftline", "run", *flags, f"--client={client}", *data.sources]
            )
            race.wait()
            output, counted = witness.read(race.target), race.metrics("events_total")
            dead_letters = witness.read(f"{race.target}.dlq")

    events = [json.loads(message.value()) for message in output]
    results = [event["classification"] for event in events]
    right = sum(event["classification"]["label"] == data.rows[event["id"]]["label"] for event in events)
    stages = Counter(result["stage"] for result in results)
    series = Counter(f'label="{result["label"] or ""}",stage="{result["stage"]}"' for result in results)
    checks = {
        f"{len(events):,} events out, each once, {len(dead_letters)} dead letters": not dead_letters
        and sorted(event["id"] for event in events) == list(range(len(data.rows))),
        "keys and headers kept": all(
            (message.key(), message.headers()[:1]) == (sent["key"], sent["headers"])
            for message, event in zip(output, events, strict=True)
            for sent in [_record(event["id"], data.rows[event["id"]])]
        ),
        f"stages {dict(stages)}": stages["dictionary"] and stages["knn"],
        f"accuracy {right / len(events):.2%}": right / len(events) >= MIN_ACCURACY,
        "/metrics matches the topic by label and stage": counted[""] == len(events)
        and all(counted.get(key) == count for key, count in series.items()),
    }
    for what, good in checks.items():
        print("ok  " if good else "FAIL", what)
    sys.exit(not all(checks.values()))


def _record(number, row):
    value = json.dumps({"id": number, "text": row["text"]}).encode()
    return {"key": b"row-%d" % number, "value": value, "headers": [("trace", b"%d" % number)]}


if __name__ == "__main__":
    main(*sys.argv[1:])
