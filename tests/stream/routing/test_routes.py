"""Copies by label, and the label header."""

import json

import pytest

from siftline import UsageError
from tests.brokers.witness import eventually
from tests.stream.harness import TERMS, event, header, ids

TEXTS = ["where is my refund", "the parcel is late", "hello"]


def mixed(numbers):
    """Those that 3 divides are refunds, and the next ones deliveries."""
    return [{"key": b"k%d" % (number % 17), "value": event(number, TEXTS[number % 3])} for number in numbers]


def route(pipeline, *labels, **config):
    topic = pipeline.witness.topic(**config)
    pipeline.settings["routes"] = [*pipeline.settings.get("routes", ()), {"labels": labels, "topic": topic}]
    return topic


def copies(pipeline, topic):
    eventually(lambda: not pipeline.witness.has_open_transaction(topic))
    return pipeline.witness.read(topic)


def replay(pipeline, *arguments):
    tables = (
        f"[[routes]]\nlabels = {list(r['labels'])}\ntopic = {r['topic']!r}\n"
        for r in pipeline.settings["routes"]
    )
    (pipeline.folder / "routes.toml").write_text("".join(tables))
    return pipeline.replay(f"--config={pipeline.folder / 'routes.toml'}", *arguments)


def labels_in(message, name="classification"):
    return [value.decode() for key, value in message.headers() if key == f"siftline.label.{name}"]


def test_a_copy_is_the_outputs_record_and_a_topic_gets_it_once(any_pipeline, delivery):
    pipeline = any_pipeline.topics()
    refunds, either = route(pipeline, "Refunds", partitions=3), route(pipeline, "refunds", "delivery")
    pipeline.settings["routes"].append({"labels": ["refunds"], "topic": either})
    pipeline.feed([*mixed(range(300)), b"junk", {"key": b"gone", "value": None}])
    output, _ = pipeline.drain(worker := pipeline.start(delivery=delivery, label_header=True))
    assert len(output) == 301
    assert ids(copies(pipeline, refunds)) == list(range(0, 300, 3))
    assert ids(copies(pipeline, either)) == [number for number in range(300) if number % 3 < 2]

    def whole(message):
        return message.key(), message.value(), tuple(message.headers()), message.timestamp()

    assert set(map(whole, copies(pipeline, refunds))) < set(map(whole, output))
    eventually(lambda: worker.total("routed_total", topic=refunds) == 100)


def test_in_multi_label_mode_any_label_routes_and_each_has_a_header(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    deliveries = route(pipeline, "delivery")
    pipeline.feed([event(0, "refund, money back for the parcel"), event(1), event(2, "hello")])
    output, _ = pipeline.drain(pipeline.start(mode="multi_label", label_header=True))
    assert list(map(labels_in, output)) == [["refunds", "delivery"], ["refunds"], []]
    assert ids(copies(pipeline, deliveries)) == [0]


@pytest.mark.parametrize("setting", ["label_header", "overwrite"])
def test_a_stale_label_header_is_dropped_and_another_classifiers_stays(memory_pipeline, setting):
    pipeline = memory_pipeline.topics(1)
    headers = [("siftline.label.classification", b"stale"), ("siftline.label.mood", b"calm")]
    pipeline.feed({"value": event(number, text), "headers": headers} for number, text in enumerate(TEXTS))
    output, _ = pipeline.drain(pipeline.start(**{setting: True}))
    expected = [["refunds"], ["delivery"], []] if setting == "label_header" else [[], [], []]
    assert list(map(labels_in, output)) == expected
    assert [labels_in(message, "mood") for message in output] == [["calm"]] * 3


def test_a_copy_that_is_too_large_becomes_a_dead_letter_beside_its_event(any_pipeline):
    pipeline = any_pipeline.topics(1)
    small = route(pipeline, "refunds", max_message_bytes=1000)
    pipeline.feed([event(0), event(1, padding="x" * 2000), event(2)])
    output, (letter,) = pipeline.drain(pipeline.start())
    assert (ids(output), ids(copies(pipeline, small))) == ([0, 1, 2], [0, 2])
    assert (header(letter, "reason"), letter.value()) == ("route_refused", event(1, padding="x" * 2000))
    assert small in header(letter, "detail")


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("config", [{"max_message_bytes": 1000}, {"cleanup_policy": "compact"}])
def test_replay_writes_a_refused_copy_once_and_only_where_it_is_lacking(
    memory_pipeline, delivery, config, hidden
):
    pipeline = memory_pipeline.topics(1)
    picky, easy = route(pipeline, "refunds", **config), route(pipeline, "refunds")
    stored = pipeline.witness.broker.topics[picky]
    stored.config_hidden = hidden
    pipeline.feed([*mixed([0]), event(1, padding="x" * 2000), *mixed([3])])
    output, letters = pipeline.drain(pipeline.start(delivery=delivery))
    assert (set(ids(output)), ids(letters), set(ids(copies(pipeline, picky)))) == ({0, 1, 3}, [1], {0, 3})
    before = [ids(copies(pipeline, topic)) for topic in (pipeline.output, easy)]

    assert replay(pipeline, f"--delivery={delivery}") == {"still_failing": {"route_refused": 1}}
    stored.config |= {"max.message.bytes": "100000", "cleanup.policy": "delete"}
    assert pipeline.replay() == {"unrouted": 1}
    assert replay(pipeline, f"--delivery={delivery}") == {"replayed": 1}
    assert replay(pipeline) == {"already_there": 1}
    assert ids(copies(pipeline, picky)).count(1) == 1
    assert [ids(copies(pipeline, topic)) for topic in (pipeline.output, easy)] == before


@pytest.mark.parametrize("hidden", [False, True])
def test_replay_routes_and_holds_an_event_back_until_its_copy_is_taken(memory_pipeline, delivery, hidden):
    pipeline = memory_pipeline.topics(1)
    small = route(pipeline, "refunds", max_message_bytes=1000)
    stored = pipeline.witness.broker.topics[small]
    stored.config_hidden = hidden
    bodies = ["refund", "parcel", "refund", "refund " * 300, "refund", "refund"]
    pipeline.feed(json.dumps({"id": number, "body": body}).encode() for number, body in enumerate(bodies))
    pipeline.drain(pipeline.start())
    flags = ("--text-fields=body", "--label-header", f"--delivery={delivery}")
    assert replay(pipeline, *flags) == {"replayed": 5, "still_failing": {"route_refused": 1}}
    stored.config["max.message.bytes"] = "100000"
    assert replay(pipeline, *flags) == {"replayed": 1, "already_there": 5}
    assert ids(pipeline.witness.read(pipeline.output)) == list(range(6))
    assert ids(copies(pipeline, small)) == [0, 2, 3, 4, 5]
    assert [labels_in(message) for message in copies(pipeline, small)] == [["refunds"]] * 5


def test_an_event_that_the_output_refuses_is_not_copied(memory_pipeline):
    pipeline = memory_pipeline.topics(1, output={"max_message_bytes": 1000})
    refunds = route(pipeline, "refunds")
    pipeline.feed([event(0, padding="x" * 2000), event(1)])
    _, letters = pipeline.drain(pipeline.start())
    assert (ids(letters), ids(copies(pipeline, refunds))) == ([0], [1])


def test_a_compacted_route_gets_tombstones_and_is_written_exactly_once(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    latest = route(pipeline, "refunds", cleanup_policy="compact", partitions=1)
    pipeline.feed([{"key": b"k", "value": event(0)}, {"key": b"k", "value": None}])
    pipeline.drain(pipeline.start())
    assert [message.value() is None for message in copies(pipeline, latest)] == [False, True]
    assert any(record is None for record, _ in pipeline.witness.broker.topics[latest].logs[0]), "a marker"


@pytest.mark.parametrize("topic", ["in", "chats", "out", "out.dlq", "doubts", "fixes"])
def test_a_route_into_a_topic_with_another_role_is_refused(memory_pipeline, topic):
    roles = {"input": ["in", "chats"], "output": "out", "review_topic": "doubts", "references_topic": "fixes"}
    with pytest.raises(UsageError, match=f"and a route's topic are the same topic, '{topic}'"):
        memory_pipeline.start(**roles, routes=[{"labels": ["refunds"], "topic": topic}])


def test_a_missing_route_topic_is_named_or_created(memory_pipeline):
    pipeline = memory_pipeline.topics(3)
    pipeline.settings["routes"] = [{"labels": ["refunds"], "topic": "new"}]
    assert "topic 'new' does not exist" in str(pipeline.start().failure())
    pipeline.start(create_topics=True).wait_until_ready()
    assert pipeline.witness.broker.describe(["new"])["new"].partitions == 3


def test_a_label_that_the_model_lacks_stops_a_start_and_a_reload(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    refunds = route(pipeline, "refunds")
    slip = pipeline.start(routes=[{"labels": ["refund"], "topic": refunds}]).failure()
    assert (slip.exit_status, "Did you mean 'refunds'?" in str(slip)) == (2, True)

    worker = pipeline.start(reload_interval=0).wait_until_ready()
    (pipeline.folder / "terms.json").write_text(json.dumps({"returns": TERMS["refunds"]}))
    worker.worker.reload()
    eventually(lambda: worker.total("model_stale"))
    pipeline.feed([event(0)])
    pipeline.drain(worker)
    assert ids(copies(pipeline, refunds)) == [0]
