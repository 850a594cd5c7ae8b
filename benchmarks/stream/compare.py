"""siftline beside Quix Streams with fastText and a hand-written loop, on Apache Kafka.

    python -m benchmarks.stream.compare DATA --peer-python PYTHON [--parts PART ...]

DATA holds a folder for each set, with train.jsonl and test.jsonl. PYTHON has fasttext-numpy2, and
quixstreams with its extras avro and protobuf.
"""

import argparse
import gc
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.stream.formats import FORMATS, in_format
from benchmarks.stream.rig import BROKER_JVM, DataSet, Race
from benchmarks.stream.steady import at_rate
from tests.brokers import apache, registry
from tests.brokers.relay import Network
from tests.brokers.witness import Witness

CLIENTS = ["kafka-python", "librdkafka"]
SETS = {"banking77": 150_000, "ag_news": 120_000, "ohsumed": 40_000}
IDLE_SECONDS = 20
STEPS = ["decode", "classify", "encode", "send"]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def throughput(witness, sets, asked):
    """Contestants take turns within each round, so that a slow spell of the machine falls on all."""
    ours = [*CLIENTS, *(f"{client} exactly-once" for client in CLIENTS)]
    contestants = asked.contestants or ["quix", "loop", *ours, *(f"floor {client}" for client in CLIENTS)]
    heading(
        "set", "contestant", "events/CPU-s", "µs", "× first", "events/s", *(f"{step} µs" for step in STEPS)
    )
    for data in sets:
        count = SETS.get(data.name, 120_000)
        with ExitStack() as stack:
            races = {name: stack.enter_context(Race(witness, data)) for name in contestants}
            for name, race in races.items():
                race.start(name)
                race.warm_up()
            before = {name: race.metrics("stage_seconds_sum") for name, race in races.items()}
            rounds = [
                {name: race.measure(count) for name, race in races.items()} for _ in range(asked.rounds)
            ]
            cpu = {name: median(each[name][0] for each in rounds) for name in races}
            for name, race in races.items():
                after, keys = race.metrics("stage_seconds_sum"), [f'stage="{step}"' for step in STEPS]
                steps = [(after[key] - before[name][key]) / asked.rounds for key in keys if key in after]
                row(
                    data.name,
                    name,
                    f"{count / cpu[name]:,.0f}",
                    f"{cpu[name] / count * 1e6:.1f}",
                    f"{cpu[contestants[0]] / cpu[name]:.2f}",
                    f"{count / median(each[name][1] for each in rounds):,.0f}",
                    *([f"{seconds / count * 1e6:.1f}" for seconds in steps] or [""] * len(STEPS)),
                )


def formats(witness, sets, asked):
    """Each format beside siftline's own JSON rate, and beside Quix Streams on the same format."""
    heading("set", "contestant", "format", "events/CPU-s", "of its JSON rate", "× Quix Streams")
    if reason := registry.fetch():
        sys.exit(reason)
    for data in sets:
        count = SETS.get(data.name, 120_000) // 2
        kinds = [(name, form) for name in asked.contestants or ["quix", *CLIENTS] for form in FORMATS]
        with registry.apicurio() as url, ExitStack() as stack:
            races = {
                (name, form): stack.enter_context(Race(witness, in_format(data, form, url)))
                for name, form in kinds
                if (name, form) != ("quix", "connect")
            }
            for (name, _), race in races.items():
                race.start(name)
                race.warm_up()
            rounds = [
                {kind: race.measure(count)[0] for kind, race in races.items()} for _ in range(asked.rounds)
            ]
        cpu = {kind: median(each[kind] for each in rounds) for kind in races}
        for (name, form), seconds in cpu.items():
            lead = f"{cpu['quix', form] / seconds:.1f}" if ("quix", form) in cpu else ""
            row(data.name, name, form, f"{count / seconds:,.0f}", f"{cpu[name, 'json'] / seconds:.0%}", lead)


def steady(witness, sets, asked):
    """Contestants take turns at each rate. Shares of a core and delays are medians over the rounds."""
    contestants = asked.contestants or [
        "quix 5",
        *CLIENTS,
        *(f"{client} --linger=0" for client in CLIENTS),
        "broker",
    ]
    heading("events/s", "contestant", "share of a core", "× first", "p50 ms", "p99 ms", "p99 of each round")
    with ExitStack() as stack:
        races = {name: stack.enter_context(Race(witness, sets[0])) for name in contestants}
        for name, race in races.items():
            if name != "broker":
                race.start(name)
                race.warm_up()
        for rate in asked.rates:
            rounds = [
                {name: at_rate(witness, race, rate) for name, race in races.items()}
                for _ in range(asked.rounds)
            ]
            first = median(each[contestants[0]].share for each in rounds)
            for name in contestants:
                share, p50, p99 = np.median([each[name] for each in rounds], axis=0)
                tails = ", ".join(f"{each[name].p99:.0f}" for each in rounds)
                row(
                    f"{rate:,}",
                    name,
                    f"{share:.1%}",
                    f"{share / first:.2f}",
                    f"{p50:.1f}",
                    f"{p99:.1f}",
                    tails,
                )


def idle(witness, sets, asked):
    heading("idle contestant", "share of a core", "MiB")
    for name in asked.contestants or ["quix", *CLIENTS]:
        with Race(witness, sets[0]) as race:
            race.start(name)
            race.warm_up()
            time.sleep(2)
            cpu = race.cpu_seconds()
            time.sleep(IDLE_SECONDS)
            row(name, f"{(race.cpu_seconds() - cpu) / IDLE_SECONDS:.2%}", f"{race.megabytes():.0f}")


def scale(witness, sets, asked):
    heading("client", "workers", "CPU µs per event", "against one")
    for name in asked.contestants or CLIENTS:
        with ExitStack() as stack:
            races = {workers: stack.enter_context(Race(witness, sets[0])) for workers in (1, 2, 4)}
            for workers, race in races.items():
                race.start(name, workers)
                race.measure(100_000)
            rounds = [{n: race.measure(400_000)[0] for n, race in races.items()} for _ in range(asked.rounds)]
        costs = {workers: median(each[workers] for each in rounds) / 400_000 for workers in races}
        for workers, cost in costs.items():
            row(name, workers, f"{cost * 1e6:.1f}", f"{cost / costs[1] - 1:+.0%}")


def _peak(race, goes_on):
    peak = race.megabytes()
    while goes_on():
        time.sleep(0.1)
        peak = max(peak, race.megabytes())
    return f"{peak:.0f}"


def memory(witness, sets, asked):
    """The peak resident MiB of one worker, through five million events, a stall and then large events."""
    heading("client", *(f"million {n}" for n in range(1, 6)), "stalled 40 s", "900 kB events", "and again")
    data = sets[0]

    def large(number):
        return b'%b,"attachment":"%b"}' % (data.value(number)[:-1], b"x" * 900_000)

    for name in asked.contestants or CLIENTS:
        with Race(witness, data) as race:
            race.start(name, brokers=asked.relayed)
            peaks = []
            for _ in range(5):
                with race.backlog(1_000_000):
                    peaks.append(_peak(race, lambda: race.written() < race.fed))
            asked.network.hold("writes")
            with race.backlog(1_000_000):
                until = time.monotonic() + 40
                peaks.append(_peak(race, lambda until=until: time.monotonic() < until))
                asked.network.mend()
            for _ in range(2):
                with race.backlog(1000, large):
                    peaks.append(_peak(race, lambda: race.metrics("events_total")[""] < race.fed))
            row(name, *peaks)


PARTS = {part.__name__: part for part in (throughput, formats, steady, idle, scale, memory)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sets", nargs="+", default=["ag_news", "banking77", "ohsumed"])
    parser.add_argument("--contestants", nargs="+")
    parser.add_argument("--rates", nargs="+", type=int, default=[200, 2000, 20_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--models", type=Path, help="keep the models in this folder, for the next run")
    asked = parser.parse_args()
    if reason := apache.why_unavailable():
        sys.exit(reason)
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Network()) as asked.network,
        apache.ApacheKafka(front=asked.network.front, jvm=BROKER_JVM) as cluster,
    ):
        # Only the stalled worker goes through the relay.
        asked.relayed, witness = cluster.address, Witness(cluster.nodes[0].address("PEER"))
        sets = [
            DataSet(asked.data / name, asked.models or Path(scratch), asked.peer_python)
            for name in asked.sets
        ]
        for part in asked.parts:
            PARTS[part](witness, sets, asked)
            gc.collect()  # An admin client that is left for the interpreter's exit can hang it.


if __name__ == "__main__":
    main()
