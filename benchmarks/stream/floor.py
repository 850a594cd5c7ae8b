"""Copies a topic unchanged through siftline's adapters: what a worker costs before it does any work.

python -m benchmarks.stream.floor CLIENT BROKERS INPUT OUTPUT
"""

import sys
from types import SimpleNamespace

from siftline.settings.stream import StreamSettings
from siftline.stream.kafka.clients import connect
from siftline.stream.kafka.topics import BATCH_EVENTS, STALL_SECONDS, WIRE_BYTES, of_topic
from siftline.stream.process import tune_collector


def main(client, brokers, source, target):
    settings = StreamSettings(brokers=brokers, client=client, group=target)
    cluster = connect(settings)
    member = cluster.member(
        {source: ""}, settings, SimpleNamespace(releasing=lambda: None, assigned=lambda _: None)
    )
    writer, offsets = cluster.writer(WIRE_BYTES), {}
    tune_collector()
    while True:
        batches = member.poll(BATCH_EVENTS, 0.1)
        assert writer.flush(STALL_SECONDS)
        if offsets:
            member.commit(offsets)
        offsets = {}
        for batch in batches:
            offsets, batch.topic = of_topic(source, batch.next_offsets()), target
            writer.send(batch)


if __name__ == "__main__":
    main(*sys.argv[1:])
