"""The fault run: workers label a stream while they, the brokers and the network fail.

    python -m tests.faults.run [--seed N] [--faults N] [--events N] [--client C] [--delivery D] [--broken]
                               [--format json|avro|mixed]

Each client and delivery mode has a group of three workers, and all groups meet the same faults.
The workers read two inputs, and a route copies most events to a further topic.
The seed fixes the faults, their order and their victims; the timing is the machine's.
"""

import argparse
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from itertools import cycle, islice
from pathlib import Path
from threading import Event, Lock

from tests.brokers import apache, registry
from tests.brokers.quotas import producer_quota
from tests.brokers.relay import Network
from tests.brokers.witness import PATIENCE, Witness, eventually
from tests.faults.checker import check, check_copies
from tests.faults.events import FORMATS, TEXTS, Events
from tests.stream.harness import Pipeline

CLIENTS = ("kafka-python", "librdkafka")
DELIVERIES = ("at-least-once", "exactly-once")
FAULTS = (
    "kill_worker",
    "freeze_worker",
    "replace_worker",
    "kill_broker",
    "cut_connections",
    "remake_input",
    "impose_quota",
    "feed_bad_run",
)
REGISTRY_FAULTS = ("fail_registry",)
PARTITIONS, KEYS = 6, 1000
SESSION_SECONDS = 4
# Events a second: each fault strikes during a burst, and a trickle goes on between the bursts.
BURST_RATE, TRICKLE_RATE = 4000, 200
# Bytes a second that each broker takes from all workers together, and for how long: about half of a burst.
QUOTA_BYTES, QUOTA_SECONDS = 300_000, 8
# More than a worker takes before it doubts its settings.
BAD_RUN = 12_000


class Lane:
    """One group of workers, with a client and a delivery mode, and topics of its own to write."""

    def __init__(self, pipeline, size, module):
        self.pipeline, self._module = pipeline, module
        self.workers = [self.spawn() for _ in range(size)]
        self.crashes = []

    def spawn(self):
        return self.pipeline.spawn(module=self._module)

    def revive(self):
        """Replace workers that ended by themselves. Only one that started with no broker or input may."""
        for place, worker in enumerate(self.workers):
            if worker.status() is not None:
                if "worker started" in worker.log() or not re.search("cannot |not exist", worker.log()):
                    self.crashes.append(worker.log()[-2000:])
                self.workers[place] = self.spawn()

    def wait_until_working(self):
        def working():
            self.revive()
            return all(worker.get("/readyz")[0] == 200 for worker in self.workers)

        eventually(working, "every worker to be ready", 3 * PATIENCE)


class FaultRun(ExitStack):
    """`kinds` gives each lane's client, delivery mode, number of workers, and whether it is broken.

    Avro events need `registry_url`.
    """

    def __init__(self, cluster, network, folder, kinds, seed, form="json", registry_url=None):
        super().__init__()
        self._cluster, self._network, self._random = cluster, network, random.Random(seed)
        # The feeder and the checker bypass the relays.
        self._witness = Witness(",".join(node.address("PEER") for node in cluster.nodes))
        self._inputs = [self._witness.topic(partitions=PARTITIONS) for _ in range(2)]
        self._events = self.enter_context(closing(Events(form, registry_url)))
        self._events.new_version(self._inputs)
        self._registry = registry_url and self.enter_context(registry.Front(registry_url))
        self._fed = self._burst_until = self._bad_until = 0
        self._feeding, self._hold_feed = Lock(), Event()
        self._of_earlier_inputs = []
        self.lanes = [self._lane(folder, *kind) for kind in kinds]

    def _lane(self, folder, client, delivery, size, broken):
        pipeline = self.enter_context(Pipeline(self._witness, folder, client=client, delivery=delivery))
        pipeline.output, pipeline.copies = (self._witness.topic(partitions=n) for n in (PARTITIONS, 2))
        pipeline.dead_letters = self._witness.topic(f"{pipeline.output}.dlq")
        pipeline.settings |= {
            "brokers": self._cluster.address,
            "input": self._inputs,
            "routes": [{"labels": ["refunds"], "topic": pipeline.copies}],
            "output": pipeline.output,
            "group": pipeline.output,
            "session_timeout": SESSION_SECONDS,
            "transaction_timeout": SESSION_SECONDS + 1,
        }
        if self._registry:
            pipeline.settings |= {"schema_registry": self._registry.url, "register_schemas": True}
        return Lane(pipeline, size, "tests.faults.early_commit" if broken else "siftline")

    def run(self, faults, events, report=lambda fault: None):
        """Inflict the faults while at least so many events flow, and give each lane's two verdicts.

        The first is on the output and the dead letters, and the second on the route's copies.
        A fault is a method's name and a number, from which that method picks its victim and its manner.
        """
        self._recover()
        enough = Event()
        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(self._feed, enough)
            try:
                for lane in self.lanes:
                    self._wait_for_first_writes(lane)
                for fault, pick in faults:
                    report(fault)
                    self._burst_until = max(self._burst_until, self._fed) + -(-events // len(faults))
                    time.sleep(self._random.random())
                    getattr(self, fault)(pick)
                    # Most faults meet a working group; the others, one that is still recovering.
                    if self._random.random() < 0.7:
                        self._recover()
            finally:
                enough.set()
            feeding.result()
        self._cluster.wait_until_up()
        verdicts = [self._verdict(lane) for lane in self.lanes]
        assert all(main.events == self._fed >= events and copies.events for main, copies in verdicts)
        return verdicts

    def kill_worker(self, pick):
        """kill -9; every other time, with its writes stuck in the network while its commits get through."""
        if pick % 2 == 0:
            self._network.hold("writes")
            time.sleep(2)
        for lane, place in self._victims(pick):
            lane.workers[place].kill()
            lane.workers[place] = lane.spawn()
        if pick % 2 == 0:
            self._network.cut()
            self._network.mend()

    def freeze_worker(self, pick):
        for order in (signal.SIGSTOP, signal.SIGCONT):
            for lane, place in self._victims(pick):
                lane.workers[place].signal(order)
            time.sleep((SESSION_SECONDS + 1 + pick % 4) * (order == signal.SIGSTOP))

    def replace_worker(self, pick):
        """One more joins, and one leaves on SIGTERM."""
        for lane in self.lanes:
            lane.workers.append(lane.spawn())
        self._recover()
        leaving = [lane.workers.pop(place) for lane, place in self._victims(pick)]
        for worker in leaving:
            worker.signal(signal.SIGTERM)
        for worker in leaving:
            assert worker.status(PATIENCE) is not None

    def kill_broker(self, pick):
        self._cluster.wait_until_up()
        node = self._cluster.nodes[pick % len(self._cluster.nodes)]
        node.kill()
        time.sleep(pick % 5)
        node.start()

    def cut_connections(self, pick):
        """Lose the answers to requests that were carried out, or the requests too; then disconnect."""
        self._network.hold(*["answers", "requests"][: 1 + pick % 2])
        time.sleep(0.5 + pick % 5)
        self._network.cut()
        self._network.mend()

    def remake_input(self, pick):
        """Delete an input once it is labelled, and make it again, at once or after a few seconds."""
        self._cluster.wait_until_up()
        self._hold_feed.set()
        with self._feeding:
            for lane in self.lanes:
                self._finish(lane)
            name = self._inputs[pick // 2 % 2]
            self._of_earlier_inputs += self._records(name)
            self._witness.delete(name)
            time.sleep(pick % 2 * 4)
            self._witness.topic(name, PARTITIONS)
            self._burst_until = self._fed + 2 * BURST_RATE
            self._hold_feed.clear()

    def impose_quota(self, pick):
        self._cluster.wait_until_up()
        self._burst_until += QUOTA_SECONDS // 2 * BURST_RATE
        with producer_quota(self._cluster.nodes[0].address("PEER"), "siftline", QUOTA_BYTES):
            time.sleep(QUOTA_SECONDS)

    def feed_bad_run(self, pick):
        """Records without text, all of one key and so on one partition."""
        self._bad_until = self._fed + BAD_RUN
        self._burst_until = max(self._burst_until, self._bad_until)
        eventually(lambda: self._fed > self._bad_until, "the bad run to be fed")

    def fail_registry(self, pick):
        """The registry answers 503 or hangs up, just as the events move to a new schema."""
        self._registry.status, asked = (503, 0)[pick % 2], len(self._registry.requests)
        self._events.new_version(self._inputs)
        eventually(
            lambda: len(self._registry.requests) > asked + len(self.lanes), "workers to need the registry"
        )
        if pick % 3 == 0:
            self.kill_worker(1)
        time.sleep(2 + pick % 11)
        self._registry.status = None

    def _victims(self, pick):
        return [(lane, pick // 2 % len(lane.workers)) for lane in self.lanes]

    def _recover(self):
        for lane in self.lanes:
            lane.wait_until_working()

    def _wait_for_first_writes(self, lane):
        """A first write to a topic waits for its leaders: under a fault, a broken worker would stall."""
        for topic in (lane.pipeline.output, lane.pipeline.dead_letters, lane.pipeline.copies):
            self._witness.read(topic, at_least=1)

    def _feed(self, enough):
        def more():
            return self._fed < self._burst_until or not enough.is_set()

        def records():
            while more() and not self._hold_feed.is_set():
                number, bad = self._fed, self._fed < self._bad_until
                if number % 50 == 0:
                    time.sleep(50 / (BURST_RATE if number < self._burst_until else TRICKLE_RATE))
                value = self._events.write(number, with_text=number % 97 and not bad)
                # A key keeps to one input, since order holds within an input.
                key, topic = (b"bad", 0) if bad else (b"%d" % (number % KEYS), number % 2)
                yield {"topic": self._inputs[topic], "key": key, "value": value}
                self._fed += 1

        while more():
            eventually(lambda: not self._hold_feed.is_set(), "the input", 6 * PATIENCE)
            with self._feeding:
                self._witness.write(self._inputs[0], records(), message_timeout_ms=0, linger_ms=50)

    def _records(self, topic):
        return ((message.key(), message.value()) for message in self._witness.stream(topic))

    def _finish(self, lane):
        def done():
            lane.revive()
            return not any(self._witness.lag(lane.pipeline.output, name) for name in self._inputs)

        eventually(done, "the group to finish", 3 * PATIENCE)

    def _verdict(self, lane):
        self._finish(lane)
        written = lane.pipeline.output, lane.pipeline.dead_letters
        for topic in (*written, lane.pipeline.copies):
            eventually(lambda topic=topic: not self._witness.has_open_transaction(topic))
        sent = [
            *self._of_earlier_inputs,
            *(record for name in self._inputs for record in self._records(name)),
        ]
        return (
            check(self._events, sent, *map(self._records, written)),
            check_copies(self._events, sent, self._records(lane.pipeline.copies), TEXTS[0]),
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=48)
    parser.add_argument("--events", type=int, default=500_000)
    parser.add_argument("--client", choices=CLIENTS)
    parser.add_argument("--delivery", choices=DELIVERIES)
    parser.add_argument("--format", choices=FORMATS, default="json")
    parser.add_argument("--broken", action="store_true", help="commit before the acknowledgement")
    parser.add_argument("--logs", type=Path, help="keep the workers' logs in this folder")
    asked = parser.parse_args()
    if reason := apache.why_unavailable() or (asked.format != "json" and registry.fetch()):
        sys.exit(reason)
    chance = random.Random(asked.seed)
    possible = FAULTS if asked.format == "json" else FAULTS + REGISTRY_FAULTS
    faults = [(fault, chance.randrange(60)) for fault in islice(cycle(possible), asked.faults)]
    chance.shuffle(faults)
    kinds = [
        (client, delivery, 3, asked.broken)
        for client in ([asked.client] if asked.client else CLIENTS)
        for delivery in ([asked.delivery] if asked.delivery else DELIVERIES)
    ]
    with (
        closing(Network()) as network,
        apache.ApacheKafka(3, front=network.front) as cluster,
        tempfile.TemporaryDirectory() as scratch,
        nullcontext() if asked.format == "json" else registry.apicurio() as url,
        FaultRun(cluster, network, asked.logs or Path(scratch), kinds, asked.seed, asked.format, url) as run,
    ):
        verdicts = run.run(faults, asked.events, lambda fault: print(fault, file=sys.stderr))
    print(dict(Counter(fault for fault, _ in faults)))
    failed = False
    for (client, delivery, *_), lane, (verdict, copies) in zip(kinds, run.lanes, verdicts, strict=True):
        good = verdict.holds(delivery) and copies.holds(delivery) and not lane.crashes
        failed |= not good
        print(
            "PASS" if good else "FAIL",
            client,
            delivery,
            verdict,
            "copies:",
            copies,
            f"crashes={len(lane.crashes)}",
        )
        for log in lane.crashes:
            print(log, file=sys.stderr)
    sys.exit(failed)


if __name__ == "__main__":
    main()
