import json
import os
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pytest
from confluent_kafka import TopicPartition
from fsspec.implementations.memory import MemoryFileSystem
from structlog.testing import capture_logs

from siftline import Classifier, InputError, UsageError
from siftline.live import builder, retries
from siftline.live.layers import Files
from siftline.live.references import topic as topic_module
from siftline.live.references.records import ReferenceRecord
from tests.brokers.witness import eventually


def label(source, text):
    return source.current.classify([text])[0].label


def reference(text, name):
    record = ReferenceRecord(text=text, label=name).to_record()
    return {"key": record.key, "value": record.value}


def compacted(kafka, name=None):
    return kafka.topic(name, partitions=1, cleanup_policy="compact")


def test_a_changed_file_is_reloaded_and_a_broken_one_keeps_the_old_model(start, terms):
    source = start()
    terms.write_text(json.dumps({"fruit": ["apple"], "birds": ["crow"]}))
    eventually(lambda: source.current.labels == ("birds", "fruit"))
    good = source.current.version

    with capture_logs() as logs:
        terms.write_text('{"fruit": ["apple"')
        eventually(lambda: logs)
    assert "terms.json" in logs[0]["error"]
    assert source.current.version == good
    assert (source.metric("model_stale"), source.metric("reloads_total", result="failed") >= 1) == (1, True)

    terms.write_text(json.dumps({"fruit": ["apple"], "fish": ["cod"]}))
    eventually(lambda: source.metric("model_stale") == 0)
    assert source.metric("model_info", version=Classifier.build(terms).version) == 1


@pytest.mark.parametrize("edited", ["first.csv", "second.csv"])
def test_each_references_file_is_watched(start, tmp_path, edited):
    (tmp_path / "first.csv").write_text("text,label\nred robin,birds\n")
    (tmp_path / "second.csv").write_text("text,label,source\nred robin,fish,machine\n")
    source = start(references=[str(tmp_path / "first.csv"), str(tmp_path / "second.csv")])
    assert [row.label for row in source.current.references] == ["birds"]
    (tmp_path / edited).write_text("text,label\nred robin,diners\n")
    eventually(lambda: [row.label for row in source.current.references] == ["diners"])


def test_an_edited_file_on_a_web_server_is_reloaded(start, terms):
    pytest.importorskip("aiohttp")
    handler = partial(SimpleHTTPRequestHandler, directory=terms.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            source = start(dictionary=f"http://127.0.0.1:{server.server_port}/{terms.name}")
            # The same size, so that only the time of the change tells.
            later = terms.stat().st_mtime + 5
            terms.write_text(terms.read_text().replace("tools", "birds"))
            os.utime(terms, (later, later))
            eventually(lambda: source.current.labels == ("birds", "fruit"))
        finally:
            server.shutdown()


def test_a_reload_can_be_asked_for_when_files_are_not_watched(start, terms):
    source = start(reload_interval=0)
    terms.write_text(json.dumps({"birds": ["crow"]}))
    source.reload()
    eventually(lambda: label(source, "a crow") == "birds")


def failing(monkeypatch, owner, method, times, armed=(True,)):
    """Make a method fail so many times, from when `armed` holds something."""
    original, failures = getattr(owner, method), [OSError("503 Slow Down")] * times

    def flaky(*arguments, **options):
        if armed and failures:
            raise failures.pop()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, method, flaky)
    monkeypatch.setattr(retries, "FIRST_RETRY_SECONDS", 0.05)


@pytest.fixture
def remote(tmp_path):
    fsspec.filesystem("memory").pipe(uri := f"memory://{tmp_path.name}/terms.json", b'{"fruit": ["apple"]}')
    return uri


@pytest.mark.parametrize("interval", [0.01, 0])
def test_a_reload_that_fails_for_a_while_is_tried_again_ever_later(start, remote, monkeypatch, interval):
    source = start(dictionary=remote, reload_interval=interval)
    failing(monkeypatch, MemoryFileSystem, "_open", times=3, armed=(written := []))
    with capture_logs() as logs:
        fsspec.filesystem("memory").pipe(remote, b'{"birds": ["a crow"]}')
        written.append(True)
        source.reload()
        eventually(lambda: source.current.labels == ("birds",))
    assert [entry["retry_seconds"] for entry in logs if "error" in entry] == [0.05, 0.1, 0.2]
    eventually(lambda: source.metric("model_stale") == 0)


def test_a_look_that_fails_just_after_a_reload_does_not_lose_it(start, remote, monkeypatch):
    source, read, build = start(dictionary=remote), [], builder.load_classifier
    monkeypatch.setattr(builder, "load_classifier", lambda settings: read.append(True) or build(settings))
    failing(monkeypatch, MemoryFileSystem, "find", times=1, armed=read)
    fsspec.filesystem("memory").pipe(remote, b'{"birds": ["a crow"]}')
    eventually(lambda: source.current.labels == ("birds",))


def test_a_rebuild_that_fails_once_is_tried_again(kafka, start, monkeypatch):
    source = start(brokers=kafka.address, references_topic=(topic := compacted(kafka)))
    failing(monkeypatch, Files, "build", times=1)
    kafka.write(topic, [reference("a red apple", "paint")])
    eventually(lambda: source.current.references)


def test_a_file_that_is_broken_at_the_start_is_an_error(start, terms):
    terms.write_text("{")
    with pytest.raises(InputError, match=r"terms\.json"):
        start()


def test_a_worker_is_ready_only_with_the_whole_topic_and_then_follows_it(kafka, client, start):
    topic = compacted(kafka)
    kafka.write(topic, [reference(f"filler {number % 50}", "filler") for number in range(9000)])
    kafka.write(topic, [{"key": b"k", "value": b"not json"}, reference("the last word", "last")])
    settings = {"brokers": kafka.address, "client": client, "references_topic": topic, "max_references": 20}
    early = start(**settings)
    assert label(early, "the last word") == "last"
    assert early.metric("reference_records_total", result="bad") == 1

    kafka.write(topic, [reference("filler 49", None), reference("a red apple", "paint")])
    eventually(lambda: label(early, "a red apple") == "paint")
    late = start(**settings)
    eventually(lambda: early.current.version == late.current.version)
    assert len(early.current.references) == 20


def test_corrections_count_while_a_file_is_broken(kafka, start, terms):
    source = start(brokers=kafka.address, references_topic=(topic := compacted(kafka)))
    terms.write_text("{")
    eventually(lambda: source.metric("model_stale"))
    kafka.write(topic, [reference("a red apple", "paint")])
    eventually(lambda: source.metric("reloads_total", result="ok"))
    assert (label(source, "a red apple"), label(source, "hammer")) == ("paint", "tools")
    assert source.metric("model_stale") == 1


def test_a_worker_forgets_records_that_were_deleted_from_the_topic(kafka, start, monkeypatch):
    monkeypatch.setattr(topic_module, "AUDIT_SECONDS", 0.1)
    topic = kafka.topic(partitions=1, retention_ms=-1)
    kafka.write(topic, [reference("first text", "old"), reference("second text", "new")])
    source = start(brokers=kafka.address, references_topic=topic)
    assert "old" in source.current.labels
    admin = kafka.admin()
    for answer in admin.delete_records([TopicPartition(topic, 0, 1)]).values():
        answer.result()
    eventually(lambda: source.current.labels == ("fruit", "new", "tools"))


def test_a_topic_that_was_made_again_is_read_again(kafka, client, start, monkeypatch):
    monkeypatch.setattr(topic_module, "AUDIT_SECONDS", 0.1)
    kafka.write(topic := compacted(kafka), [reference("first text", "old")])
    source = start(brokers=kafka.address, client=client, references_topic=topic)
    admin = kafka.admin()
    admin.delete_topics([topic])[topic].result()
    eventually(lambda: source.metric("model_stale"))
    assert label(source, "first text") == "old"
    kafka.write(compacted(kafka, topic), [reference("second text", "new")])
    eventually(lambda: source.current.labels == ("fruit", "new", "tools"))
    assert source.metric("model_stale") == 0


def test_an_aborted_correction_does_not_count_nor_hold_a_worker_up(kafka, client, start):
    topic = compacted(kafka)
    with closing(kafka.producer(transactional_id=topic)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.produce(topic, **reference("an apple", "aborted"))
        producer.flush()
        producer.abort_transaction()
    source = start(brokers=kafka.address, client=client, references_topic=topic)
    assert label(source, "an apple") == "fruit"


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({"partitions": 1}, "would expire"),
        ({"partitions": 1, "cleanup_policy": "compact,delete"}, "would expire"),
        ({"partitions": 2, "cleanup_policy": "compact"}, "2 partitions"),
    ],
)
def test_an_unfit_topic_is_refused(kafka, start, config, complaint):
    with pytest.raises(UsageError, match=complaint):
        start(brokers=kafka.address, references_topic=kafka.topic(**config))
