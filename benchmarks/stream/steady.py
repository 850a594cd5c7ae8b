"""Events that arrive one at a time, at a steady rate: a contestant's share of a core, and their delays."""

import multiprocessing
import re
import time
from contextlib import closing
from typing import NamedTuple

import numpy as np
from confluent_kafka import TopicPartition

from benchmarks.stream.rig import KEYS, PARTITIONS
from tests.brokers.witness import PATIENCE, Witness

SECONDS, WARM_UP_SECONDS = 8, 2


class Steady(NamedTuple):
    share: float
    p50: float
    p99: float
    """Milliseconds from `produce` to a reader of the output."""


def _feed(address, topic, values, rate, started):
    producer = Witness(address).producer(linger_ms=0, socket_nagle_disable=True)
    producer.list_topics(topic, timeout=PATIENCE)
    started.set()
    start = time.monotonic()
    for number, value in enumerate(values):
        if (early := start + number / rate - time.monotonic()) > 0:
            time.sleep(early)
        producer.produce(topic, b'%b,"sent":%d}' % (value[:-1], time.time_ns()), b"user-%d" % (number % KEYS))
        producer.poll(0)
    producer.flush(PATIENCE)


def at_rate(witness, race, rate):
    """A race without processes gives the broker's own delay, read from the input."""
    values = [race.data.value(number) for number in range(rate * (WARM_UP_SECONDS + SECONDS))]
    topic, context = race.target if race.processes else race.source, multiprocessing.get_context("spawn")
    started = context.Event()
    feeder = context.Process(target=_feed, args=(witness.address, race.source, values, rate, started))
    delays, began = [], None
    with closing(witness.consumer(fetch_wait_max_ms=100)) as reader:
        ends = [TopicPartition(topic, partition) for partition in range(PARTITIONS)]
        reader.assign(
            [TopicPartition(topic, at.partition, reader.get_watermark_offsets(at)[1]) for at in ends]
        )
        feeder.start()
        started.wait(PATIENCE)
        while len(delays) < len(values):
            messages = [reader.poll(PATIENCE), *reader.consume(10_000, 0)]
            now = time.time_ns()
            delays += [now - int(re.search(rb'"sent":(\d+)', each.value())[1]) for each in messages]
            if began is None and len(delays) >= rate * WARM_UP_SECONDS:
                began = race.cpu_seconds(), time.monotonic()
        share = (race.cpu_seconds() - began[0]) / (time.monotonic() - began[1])
    feeder.join()
    race.fed += len(values)
    return Steady(share, *np.percentile(delays[rate * WARM_UP_SECONDS :], [50, 99]) / 1e6)
