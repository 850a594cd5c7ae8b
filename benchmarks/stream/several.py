"""Three classifiers in one worker beside three chained workers, and one classifier beside another checkout.

    python -m benchmarks.stream.several DATA [--baseline CHECKOUT] [--parts PART ...]

DATA holds a folder for each set, with train.jsonl and test.jsonl.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.stream.compare import CLIENTS, SETS, heading, row
from benchmarks.stream.rig import BROKER_JVM, PARTITIONS, REFERENCES, DataSet, Race
from tests.brokers import apache
from tests.brokers.witness import PATIENCE, Witness, eventually

NAMES = ("first", "second", "third")


class Chain(Race):
    """Workers one behind the other. Their metrics count each event once for each classifier."""

    def __init__(self, witness, data, client, stages):
        """`stages` has each worker's classifiers: by name, the folder of its model."""
        super().__init__(witness, data)
        between = [witness.topic(partitions=PARTITIONS) for _ in stages[1:]]
        made = [*between, *(witness.topic(f"{name}.dlq", 1) for name in between)]
        self.callback(lambda: list(map(witness.delete, made)))
        self._answers = sum(map(len, stages))
        for source, target, models in zip(
            [self.source, *between], [*between, self.target], stages, strict=True
        ):
            tables = {name: {"model": str(folder)} for name, folder in models.items()}
            flags = {"brokers": witness.address, "input": source, "output": target, "client": client}
            self.launch(
                [
                    sys.executable,
                    "-m",
                    "siftline",
                    "run",
                    *(f"--{key}={value}" for key, value in flags.items()),
                ],
                env=os.environ | {"SIFTLINE_CLASSIFIERS": json.dumps(tables)},
            )

    def wait(self):
        super().wait()
        eventually(
            lambda: self.metrics("events_total")[""] >= self.fed * self._answers, "the commits", PATIENCE
        )


def three_models(folder, scratch):
    """Three models of one set, from every third train row each, so that they share no reference."""
    lines = (folder / "train.jsonl").read_bytes().splitlines(keepends=True)[: len(NAMES) * REFERENCES]
    models = {name: scratch / f"{folder.name}-{name}" for name in NAMES}
    for number, path in enumerate(models.values()):
        if not path.exists():
            path.with_suffix(".jsonl").write_bytes(b"".join(lines[number :: len(NAMES)]))
            command = [
                sys.executable,
                "-m",
                "siftline",
                "build",
                path,
                "--references",
                path.with_suffix(".jsonl"),
            ]
            subprocess.run(command, check=True, capture_output=True)
    return models


def _cpu_seconds(races, count, rounds):
    """For each round, each race's. They take turns, so that a slow spell of the machine falls on all."""
    for race in races:
        race.warm_up()
    return [[race.measure(count)[0] for race in races] for _ in range(rounds)]


def chained(witness, data, client, asked):
    models, count = three_models(asked.data / data.name, asked.models), SETS.get(data.name, 120_000)
    for name, other in zip(NAMES[1:], asked.others, strict=False):
        models[name] = three_models(asked.data / other, asked.models)[name]
    arrangements = [[models], [{name: folder} for name, folder in models.items()]]
    with ExitStack() as stack:
        races = [stack.enter_context(Chain(witness, data, client, stages)) for stages in arrangements]
        rounds = _cpu_seconds(races, count, asked.rounds)
        one, three = (race.megabytes() for race in races)
    costs = (f"{median(seconds) / count * 1e6:.1f}" for seconds in zip(*rounds, strict=True))
    share = median(ours / theirs for ours, theirs in rounds)
    row(data.name, client, *costs, f"{share:.0%}", f"{one:.0f}", f"{three:.0f}", f"{one / three:.0%}")


def baseline(witness, data, client, asked):
    count = SETS.get(data.name, 120_000)
    with ExitStack() as stack:
        races = [stack.enter_context(Race(witness, data)) for _ in range(2)]
        for race, checkout in zip(races, [Path(__file__).parents[2], asked.baseline], strict=True):
            flags = {
                "brokers": witness.address,
                "input": race.source,
                "output": race.target,
                "client": client,
            }
            command = [
                sys.executable,
                "-m",
                "siftline",
                "run",
                *(f"--{key}={at}" for key, at in flags.items()),
            ]
            # Each builds its own model, since they may save it in different forms.
            race.launch([*command, *data.sources], env=os.environ | {"PYTHONPATH": str(checkout / "worker")})
        rounds = _cpu_seconds(races, count, asked.rounds)
    costs = (f"{median(seconds) / count * 1e6:.1f}" for seconds in zip(*rounds, strict=True))
    changes = sorted(theirs / ours - 1 for ours, theirs in rounds)
    row(data.name, client, *costs, f"{median(changes):+.1%}", f"{changes[0]:+.0%} to {changes[-1]:+.0%}")


PARTS = {
    "chained": (chained, "one worker µs", "chain µs", "CPU", "one worker MiB", "chain MiB", "memory"),
    "baseline": (baseline, "this µs", "baseline µs", "throughput", "in single rounds"),
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--baseline", type=Path, help="a checkout to compare one classifier's throughput with"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS)
    parser.add_argument("--sets", nargs="+", default=["banking77", "ag_news"])
    parser.add_argument(
        "--others", nargs=2, default=[], help="sets for the second and third model to learn from"
    )
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=CLIENTS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--models", type=Path, help="keep the models in this folder, for the next run")
    asked = parser.parse_args()
    if reason := apache.why_unavailable():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as scratch, apache.ApacheKafka(jvm=BROKER_JVM) as cluster:
        asked.models, witness = asked.models or Path(scratch), Witness(cluster.address)
        for name in asked.parts or (PARTS if asked.baseline else ["chained"]):
            part, *columns = PARTS[name]
            heading("set", "client", *columns)
            for data in (DataSet(asked.data / each, asked.models) for each in asked.sets):
                for client in asked.clients:
                    part(witness, data, client, asked)


if __name__ == "__main__":
    main()
