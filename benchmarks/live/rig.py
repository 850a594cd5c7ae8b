"""Workers as processes, and traffic for them, for the benchmark of corrections."""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path
from threading import Event, Thread
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from siftline.live.references.records import ReferenceRecord
from tests.brokers.apache import free_port
from tests.brokers.witness import eventually


def rows(path, start=0, stop=None):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in islice(lines, start, stop)]


def reference(text, label):
    """Arguments of `produce` for a record of the references topic."""
    record = ReferenceRecord(text=text, label=label).to_record()
    return {"key": record.key, "value": record.value}


class Worker:
    def __init__(self, flags, log):
        self.port = free_port()
        command = [sys.executable, "-m", "siftline", "run", *flags, f"--metrics-port={self.port}"]
        # Linux shares the processor out by session, and real workers would each have their own.
        self.process = subprocess.Popen(command, stderr=log, start_new_session=True)

    def scrape(self):
        assert self.process.poll() is None, "a worker has stopped: see its log"
        with suppress(OSError), urlopen(f"http://127.0.0.1:{self.port}/metrics", timeout=30) as answer:
            return answer.read().decode()
        return ""

    def total(self, name):
        families = text_string_to_metric_families(self.scrape())
        return sum(each.value for family in families for each in family.samples if each.name == name)

    def peak_memory(self):
        """In bytes. Needs Linux, as the process metrics do."""
        return 1024 * int(
            re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]
        )

    def version(self):
        return re.search(r'siftline_model_info\{version="(\w+)"', self.scrape())[1]


@contextmanager
def workers(number, flags, log):
    started = [Worker(flags, log) for _ in range(number)]
    try:
        eventually(lambda: all(each.total("siftline_ready") for each in started), "ready workers", 900)
        yield started
    finally:
        for each in started:
            each.process.terminate()
        for each in started:
            each.process.wait()


@contextmanager
def steadily(witness, topic, records, rate):
    """Produce `rate` of the records a second, in the background."""
    producer, over = witness.producer(), Event()

    def feed():
        started, sent = time.monotonic(), 0
        while not over.wait(0.02):
            for record in islice(records, int((time.monotonic() - started) * rate) - sent):
                producer.produce(topic, **record)
                sent += 1
            producer.poll(0)

    thread = Thread(target=feed)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        producer.flush()


def new_references(pool):
    """An endless supply of distinct texts, with true labels."""
    for number in count():
        row = pool[number % len(pool)]
        yield reference(f"{row['text']} #{number}", row["label"])
