"""What a Python team would build instead, each doing siftline's job on the wire.

    python peers.py train REFERENCES MODEL
    python peers.py loop MODEL BROKERS INPUT OUTPUT
    python peers.py quix MODEL BROKERS INPUT OUTPUT [LINGER_MS [avro|protobuf REGISTRY LABELLED_SCHEMA]]

It imports nothing of siftline, so that it can run where Quix Streams' own pins are installed.
"""

import base64
import gc
import json
import sys
import tempfile
import time
from pathlib import Path

import fasttext
import orjson

PREFIX = "__label__"


def train(references, path):
    rows = map(json.loads, Path(references).read_bytes().splitlines())
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as lines:
        lines.writelines(f"{PREFIX}{row['label']} {' '.join(row['text'].lower().split())}\n" for row in rows)
        lines.flush()
        options = {"epoch": 25, "lr": 0.5, "wordNgrams": 2, "bucket": 500_000, "thread": 1, "verbose": 0}
        fasttext.train_supervised(lines.name, **options).save_model(path)


def result(label, confidence):
    return {"label": label[len(PREFIX) :], "confidence": confidence, "stage": "fasttext", "model": "1"}


def quix_serializers(form, registry, schema):
    """Quix Streams' own. Protobuf events stay messages, which is quicker than its default of dicts."""
    from google.protobuf import descriptor_pool, message_factory
    from quixstreams.models import SchemaRegistryClientConfig
    from quixstreams.models.serializers import avro, protobuf

    known = {"schema_registry_client_config": SchemaRegistryClientConfig(url=registry)}
    if form == "avro":
        return avro.AvroDeserializer(**known), avro.AvroSerializer(json.loads(schema), **known)
    file = descriptor_pool.Default().AddSerializedFile(base64.b64decode(schema))
    event = message_factory.GetMessageClass(file.message_types_by_name["Event"])
    return protobuf.ProtobufDeserializer(event, to_dict=False, **known), protobuf.ProtobufSerializer(
        event, **known
    )


def quix(path, brokers, source, target, linger_ms=100, form="json", *schemas):
    from quixstreams import Application

    # The binding beneath fastText's `predict`, which would build an array for every event.
    predict = fasttext.load_model(path).f.predict

    def label(event):
        ((confidence, name),) = predict(event["text"].lower().replace("\n", " ") + "\n", 1, 0.0, "strict")
        event["classification"] = result(name, confidence)

    def label_message(event):
        ((confidence, name),) = predict(event.text.lower().replace("\n", " ") + "\n", 1, 0.0, "strict")
        answer = event.classification
        answer.label, answer.confidence, answer.stage, answer.model = result(name, confidence).values()

    reader, writer = quix_serializers(form, *schemas) if schemas else ("json", "json")
    app = Application(
        brokers,
        consumer_group=target,
        auto_offset_reset="earliest",
        auto_create_topics=False,
        use_changelog_topics=False,
        loglevel="WARNING",
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        producer_extra_config={"linger.ms": linger_ms, "socket.nagle.disable": True},
    )
    events = app.dataframe(app.topic(source, value_deserializer=reader))
    events.update(label_message if form == "protobuf" else label).to_topic(
        app.topic(target, value_serializer=writer)
    )
    gc.freeze()
    app.run()


def loop(path, brokers, source, target):
    """A batch at a time: consume, predict, produce, and once a second flush and commit."""
    from confluent_kafka import Consumer, Producer

    predict, failures = fasttext.load_model(path).predict, []
    shared = {"bootstrap.servers": brokers}
    consumer = Consumer(
        shared
        | {"group.id": target, "auto.offset.reset": "earliest", "enable.auto.commit": False}
        | {"fetch.queue.backoff.ms": 10}
    )
    producer = Producer(
        shared
        | {"enable.idempotence": True, "partitioner": "murmur2_random", "linger.ms": 20}
        | {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
        | {"queue.buffering.max.messages": 0}
    )
    consumer.subscribe([source])
    gc.freeze()
    committed_at = time.monotonic()
    while True:
        messages = consumer.consume(2000, 0.1)
        if not messages:
            continue
        events = [orjson.loads(message.value()) for message in messages]
        labels, confidences = predict([event["text"].lower().replace("\n", " ") for event in events])
        for message, event, label, confidence in zip(messages, events, labels, confidences, strict=True):
            event["classification"] = result(label[0], float(confidence[0]))
            value, timestamp = orjson.dumps(event), message.timestamp()[1]
            producer.produce(target, value, message.key(), timestamp=timestamp, headers=message.headers())
        producer.poll(0)
        if time.monotonic() > committed_at + 1:
            producer.flush()
            assert not failures
            consumer.commit(asynchronous=False)
            committed_at = time.monotonic()


if __name__ == "__main__":
    {"train": train, "quix": quix, "loop": loop}[sys.argv[1]](*sys.argv[2:])
