"""A worker's peak memory on highly compressed input, and its rate under a quota. Needs Linux.

python -m benchmarks.stream.hardships [compressed] [quota]
"""

import re
import sys
import tempfile
import time
from pathlib import Path

from tests.brokers import apache
from tests.brokers.quotas import producer_quota
from tests.brokers.witness import PATIENCE, Witness, eventually
from tests.stream.harness import Pipeline, event

CLIENTS = ("kafka-python", "librdkafka")
QUOTA_BYTES, QUOTA_SECONDS = 10**6, 40
# By name: the number of events, the bytes of each, and the bytes in one batch before compression.
COMPRESSED = {
    "1.1 GB in batches of 1 MB": (22_000, 50_000, 10**6),
    "one batch of 381 MiB": (400, 10**6, 10**9),
    "one record of 381 MiB": (1, 4 * 10**8, 10**9),
}


def compressed(witness, folder):
    for name, (count, size, batch_bytes) in COMPRESSED.items():
        source, text = witness.topic(partitions=1), "where is my refund " * (size // 19)
        packing = {"batch_size": batch_bytes, "linger_ms": 5000, "message_max_bytes": 10**9}
        packing |= {"compression_type": "zstd", "queue_buffering_max_kbytes": 2**21}
        witness.write(source, (event(number, text) for number in range(count)), **packing)
        for client in CLIENTS:
            with Pipeline(witness, folder, client=client) as pipeline:
                group = pipeline.topics(1).input
                worker = pipeline.spawn(input=source)
                peak = _peak_mib(worker, lambda group=group, source=source: not witness.lag(group, source))
                outcome = "done" if worker.status() is None else worker.log().splitlines()[-1][:150]
                print(f"{name:28}{client:14}{peak:6} MiB  {outcome}", flush=True)
                worker.kill()
                witness.delete(pipeline.output)


def _peak_mib(worker, done):
    peak, next_look = 0, 0.0
    while worker.status() is None:
        if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{worker.pid}/status").read_text()):
            peak = int(found[1]) >> 10
        if time.monotonic() > next_look:
            if done():
                break
            next_look = time.monotonic() + 1
        time.sleep(0.02)
    return peak


def quota(witness, folder):
    for client in CLIENTS:
        with Pipeline(witness, folder, client=client, delivery="exactly-once") as pipeline:
            pipeline.topics(4).feed(event(number, "refund " * 600) for number in range(25_000))
            with producer_quota(witness.address, pipeline.input, QUOTA_BYTES):
                worker = pipeline.spawn(client_properties={"client.id": pipeline.input})
                eventually(lambda worker=worker: worker.get("/readyz")[0] == 200, "readiness", 2 * PATIENCE)
                # A quota lets its first eleven seconds' worth through at once.
                time.sleep(12)
                before = pipeline.committed()
                time.sleep(QUOTA_SECONDS)
                events = pipeline.committed() - before
            size = len(witness.read(pipeline.output)[0].value())
            share = events * size / QUOTA_SECONDS / QUOTA_BYTES
            print(f"exactly-once under 1 MB/s   {client:14}{share:6.0%} of the quota, in labelled values")


if __name__ == "__main__":
    if reason := apache.why_unavailable():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as scratch, apache.ApacheKafka() as cluster:
        for part in (compressed, quota):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Witness(cluster.address), Path(scratch))
