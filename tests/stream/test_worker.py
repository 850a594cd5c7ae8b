"""What leaves a worker, for each kind of record that can enter it."""

import json

import pytest
from confluent_kafka import TopicPartition
from structlog.testing import capture_logs

from siftline import Classifier
from siftline.errors import UsageError
from siftline.events.codec import Unavailable
from siftline.events.contract import DeadLetterHeaders, LabelledEvent, ReviewEvent
from siftline.events.json_codec import JsonCodec
from siftline.pacing import BATCH_SECONDS
from siftline.settings import Settings
from siftline.stream import preflight
from siftline.stream.kafka.records import now_ms
from tests.brokers.witness import PATIENCE, eventually
from tests.stream.harness import Running, event, events, header, ids, own_headers

HEADERS = [("trace", b"a"), ("trace", b"b"), ("empty", None)]
BAD = {
    "not_utf8": b'{"text": "refund", "name": "\xe9"}',
    "not_json": b"refund",
    "not_object": b'["refund"]',
    "no_text": b'{"body": "refund"}',
    "text_not_string": b'{"text": 7}',
    "schema_registry": b'\0\0\0\0\x07{"text": "refund"}',
    "too_deep": b'{"text": "refund", "a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
    "output_field_taken": b'{"text": "refund", "classification": "mine"}',
    "no_value": None,
}


def test_events_leave_once_in_order_with_key_headers_and_timestamp(pipeline):
    pipeline.topics(3, output={"partitions": 2})
    an_hour_ago = now_ms() - 3_600_000
    pipeline.feed(
        {
            "key": b"k%d" % (n % 9) if n % 4 else None,
            "value": event(n),
            "headers": HEADERS,
            "timestamp": an_hour_ago + n,
        }
        for n in range(3000)
    )
    worker = pipeline.start()
    output, dead_letters = pipeline.drain(worker)

    assert (ids(output), dead_letters) == (list(range(3000)), [])
    sources = {f"{m.topic()}/{m.partition()}/{m.offset()}": m for m in pipeline.witness.read(pipeline.input)}
    count, latest = len({message.partition() for message in output}), {}
    for message in output:
        source = sources[header(message, "source")]
        assert message.value().startswith(source.value()[:-1])
        assert LabelledEvent.model_validate_json(message.value()).classification.label == "refunds"
        assert (message.key(), message.timestamp()) == (source.key(), source.timestamp())
        assert own_headers(message) == message.headers()[:3] == HEADERS
        if message.key() is None:
            assert message.partition() == source.partition() % count
        else:
            assert latest.get(message.key(), -1) < source.offset()
            latest[message.key()] = source.offset()
    eventually(lambda: worker.total("events_total", label="refunds", stage="dictionary") == 3000)
    assert worker.total("event_latency_seconds_count") == 3000
    worker.stop()


def test_a_bad_record_is_a_dead_letter_with_its_reason_and_the_next_flows(any_pipeline, delivery):
    pipeline = any_pipeline.topics(1)
    for number, value in enumerate(BAD.values()):
        pipeline.feed([{"value": value, "key": value and b"k", "headers": HEADERS}, event(number)])
    pipeline.feed([{"key": b"gone", "value": None}])
    worker = pipeline.start(delivery=delivery)
    (*output, tombstone), dead_letters = pipeline.drain(worker)

    assert ids(output) == list(range(len(BAD)))
    assert (tombstone.key(), tombstone.value()) == (b"gone", None)
    assert [(header(letter, "reason"), letter.value()) for letter in dead_letters] == list(BAD.items())
    for number, letter in enumerate(dead_letters):
        assert letter.headers()[:3] == HEADERS
        assert letter.key() == (letter.value() and b"k")
        ours = DeadLetterHeaders.model_validate({name: text.decode() for name, text in letter.headers()[3:]})
        assert ours.source == f"{pipeline.input}/0/{2 * number}"
    eventually(lambda: worker.total("tombstones_total") == 1)
    assert (worker.total("dead_letters_total"), worker.total("events_total")) == (len(BAD), len(BAD))


def test_aborted_input_is_not_labelled_and_lag_reaches_zero(real_pipeline, delivery):
    pipeline = real_pipeline.topics(1)
    producer = pipeline.witness.producer(transactional_id=pipeline.input)
    producer.init_transactions(PATIENCE)
    producer.list_topics(pipeline.input, timeout=PATIENCE)
    for number in range(4):
        producer.begin_transaction()
        producer.produce(pipeline.input, event(number))
        producer.flush(PATIENCE)
        (producer.abort_transaction if number % 2 else producer.commit_transaction)(PATIENCE)
    eventually(lambda: not pipeline.witness.has_open_transaction(pipeline.input))
    worker = pipeline.start(delivery=delivery)
    assert ids(pipeline.drain(worker)[0]) == [0, 2]
    eventually(lambda: [sample.value for sample in worker.samples("consumer_lag")] == [0])
    assert worker.total("offset_gaps_total") == 0


def test_an_offset_lost_to_retention_resumes_at_the_earliest_and_is_reported(real_pipeline):
    pipeline = real_pipeline.topics(1)
    pipeline.feed(events(range(10)))
    pipeline.drain(first := pipeline.start())
    first.stop()
    pipeline.feed(events(range(10, 60)))
    admin = pipeline.witness.admin()
    for deleted in admin.delete_records([TopicPartition(pipeline.input, 0, 50)]).values():
        deleted.result()
    with capture_logs() as logs:
        output, _ = pipeline.drain(second := pipeline.start())
        eventually(lambda: [entry["gap"] for entry in logs if "gap" in entry] == [40])
    assert ids(output) == [*range(10), *range(50, 60)]
    assert second.total("offset_gaps_total") == 1


@pytest.mark.parametrize("client", ["kafka-python"])
def test_a_slow_model_behind_a_backlog_gets_batches_bounded_by_time(real_pipeline, monkeypatch):
    from time import sleep

    classify, sizes = Classifier.classify, []

    def slowly(model, texts):
        sizes.append(len(texts))
        sleep(len(texts) * BATCH_SECONDS / 3.5)
        return classify(model, texts)

    monkeypatch.setattr(Classifier, "classify", slowly)
    pipeline = real_pipeline.topics()
    pipeline.feed(events(range(5000)))
    worker = pipeline.start(delivery="exactly-once")
    eventually(lambda: worker.alive() and worker.total("events_total") >= 15)
    worker.stop()
    assert max(sizes) <= 3
    assert worker.total("commit_failures_total") == 0


def test_doubtful_events_are_copied_for_review_and_missing_topics_created_on_request(real_pipeline):
    pipeline = real_pipeline
    source = pipeline.witness.topic(partitions=3, max_message_bytes=2000)
    pipeline.input, pipeline.output, pipeline.dead_letters = source, f"{source}-out", f"{source}-out.dlq"
    pipeline.settings |= {"input": source, "output": pipeline.output, "group": source}
    assert "--create-topics" in str(pipeline.start().failure())

    pipeline.feed([event(0, "refund money back"), event(1, "hello"), b"x" * 1900], batch_size=1000)
    worker = pipeline.start(create_topics=True, review_topic=f"{source}-review")
    output, (letter,) = pipeline.drain(worker)
    assert (ids(output), letter.value()) == ([0, 1], b"x" * 1900)
    (copy,) = pipeline.witness.read(f"{source}-review")
    assert ReviewEvent.model_validate_json(copy.value()).classification.label is None
    assert json.loads(copy.value())["id"] == 1
    assert f"topic {pipeline.output}: 3 partition" in "\n".join(
        preflight.check_topics(Settings(**pipeline.settings))
    )


@pytest.mark.parametrize(
    "names",
    [
        {"input": "a", "output": "a"},
        {"input": "a.dlq", "output": "a"},
        {"input": "a", "output": "b", "review_topic": "a"},
        {"input": "a", "output": "b", "references_topic": "b"},
    ],
)
def test_one_topic_in_two_roles_is_refused_at_the_start(names):
    with pytest.raises(UsageError, match="same topic"):
        Running(Settings(brokers="127.0.0.1:9092", **names))


def test_a_codec_that_cannot_read_just_now_is_waited_for_with_nothing_committed(memory_pipeline, monkeypatch):
    def unavailable(*_):
        raise Unavailable("the registry is away")

    pipeline = memory_pipeline.topics()
    pipeline.feed(events(range(10)))
    with monkeypatch.context() as patch:
        patch.setattr(JsonCodec, "decode", unavailable)
        worker = pipeline.start()
        eventually(lambda: worker.alive() and "the registry is away" in worker.health.why_not_ready())
        assert pipeline.committed() == 0
    output, letters = pipeline.drain(worker)
    assert (ids(output), letters, worker.health.why_not_ready()) == (list(range(10)), [], [])


def test_an_event_that_goes_to_review_is_classified_once(memory_pipeline, monkeypatch):
    pipeline, texts = memory_pipeline.topics(1), []
    review = pipeline.witness.topic()
    worker, classify = pipeline.start(review_topic=review).wait_until_ready(), Classifier.classify_with_doubts
    monkeypatch.setattr(
        Classifier, "classify_with_doubts", lambda *given: texts.extend(given[1]) or classify(*given)
    )
    for second_way in ("classify", "candidates"):
        monkeypatch.setattr(Classifier, second_way, None)
    pipeline.feed([event(0, "hello"), event(1)])
    pipeline.drain(worker)
    assert (ids(pipeline.witness.read(review)), texts) == ([0], ["hello", "where is my refund"])
