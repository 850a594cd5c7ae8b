"""Workers on Apache Kafka and Apicurio Registry."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry import header_schema_id_serializer as in_header
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import SerializationContext

from siftline.events.schemas import registry_codec
from siftline.events.schemas.protobuf.descriptors import load_files, to_base64
from siftline.events.schemas.schema import Schema as OwnSchema
from tests.brokers.witness import eventually
from tests.commands import siftline
from tests.events.test_connect import CREATED, DELETED
from tests.stream.harness import event, header
from tests.stream.schemas.shop import CLOSED, PARCEL, PROTO, REFUND, WHO, avro, ticket_class


@pytest.mark.parametrize("form", ["avro", "protobuf", "json"])
def test_events_leave_in_their_format_with_their_bytes_and_their_id_where_it_came(open_shop, form, client):
    shop = open_shop(client=client)
    pipeline, review = shop.pipeline, shop.pipeline.witness.topic()
    # In Avro, the id 0 makes the body start as a framed value does.
    events = [
        {"id": 0, "text": REFUND},
        {"id": 1, "text": PARCEL},
        {"id": 2, "text": ""},
        {"id": 3, "text": "hm"},
    ]
    headed = shop.records(shop.serializer(form, **{"schema.id.serializer": in_header}), *events)
    sent = [*shop.records(shop.serializer(form), *events), *headed]
    pipeline.feed([*sent, {"value": event(9)}, {"key": b"gone"}])
    (*output, plain, tombstone), dead = pipeline.drain(pipeline.start(review_topic=review, review_below=0.01))
    assert shop.labels(form, output) == ["refunds", "delivery", None, None] * 2
    assert (json.loads(plain.value())["classification"]["label"], tombstone.value(), dead) == (
        "refunds",
        None,
        [],
    )
    for record, message in zip(sent, output, strict=True):
        start, ids = (
            5 * (record not in headed),
            [name for name, _ in message.headers() if "schema_id" in name],
        )
        assert message.value()[start:].startswith(record["value"][start:].removesuffix(b"}"))
        assert (len(ids), message.headers()[0]) == (record in headed, ("trace", b"1"))
    copies = pipeline.witness.read(review, 2)
    assert [json.loads(copy.value())["text"] for copy in copies] == ["hm", "hm"]
    assert not [name for copy in copies for name, _ in copy.headers() if "schema_id" in name]
    assert shop.registry.get_versions(f"{pipeline.output}-value") == [1]


def test_three_versions_with_the_newest_first_each_leave_under_their_own_schema(shop):
    # A reader of each version can read the one before it, and not the one after.
    versions = [avro(id="int", old="string"), avro(id="long"), avro(id="double")]
    records = [
        shop.records(shop.serializer("avro", each), {"id": 1, "text": REFUND, "old": "x"})
        for each in versions
    ]
    shop.pipeline.feed(record for each in records[::-1] for record in each)
    output, dead = shop.pipeline.drain(shop.pipeline.start())
    subject = f"{shop.pipeline.output}-value"
    ids = [shop.registry.get_version(subject, version).schema_id for version in (3, 2, 1)]
    assert ([int.from_bytes(message.value()[:5]) for message in output], dead) == (ids, [])
    assert ["old" in shop.read("avro", message) for message in output] == [False, False, True]


@pytest.mark.parametrize(
    ("kind", "text", "body"),
    [
        ("PROTOBUF", 'syntax = "proto3"; message Ticket {{ string text = 1; {} }}', b"\0\n\6refund"),
        (
            "JSON",
            json.dumps(CLOSED).replace("{", "{{").replace("}", "}}").replace('"id"', '{}"id"'),
            event(1),
        ),
    ],
    ids=["protobuf", "json"],
)
def test_the_other_formats_versions_are_registered_in_order_too(shop, kind, text, body):
    added = {
        "PROTOBUF": ["int32 a = 2;", "int32 b = 3;"],
        "JSON": ['"a": {"type": "string"}, ', '"b": {"type": "string"}, '],
    }[kind]
    versions = [Schema(text.format("".join(added[:count])), kind) for count in range(3)]
    ids = [shop.registry.register_schema(f"{shop.pipeline.input}-value", each) for each in versions]
    shop.pipeline.feed(number.to_bytes(5) + body for number in ids[::-1])
    output, dead = shop.pipeline.drain(shop.pipeline.start())
    subject = f"{shop.pipeline.output}-value"
    assert [header(message, "detail") for message in dead] == []
    ids = [shop.registry.get_version(subject, version).schema_id for version in (3, 2, 1)]
    assert [int.from_bytes(message.value()[:5]) for message in output] == ids


def test_references_a_union_of_them_and_proto_text_are_followed(shop):
    name, register = shop.pipeline.input, shop.registry.register_schema
    for each in ("Chat", "Mail"):
        register(f"{name}.{each}", Schema(avro(each)))
    used = [SchemaReference(each, f"{name}.{each}", 1) for each in ("Chat", "Mail")]
    # This release's check of compatibility does not follow references.
    shop.registry.set_compatibility(level="NONE")
    try:
        union = register(f"{name}-value", Schema('["Chat", "Mail"]', "AVRO", used))
    finally:
        shop.registry.set_compatibility(level="BACKWARD")
    register(f"{name}.who", Schema(WHO, "PROTOBUF"))
    proto = register(
        f"{name}-shop.Ticket", Schema(PROTO, "PROTOBUF", [SchemaReference("who.proto", f"{name}.who", 1)])
    )
    values = [union.to_bytes(5) + b"\2\2\x0cparcel", proto.to_bytes(5) + b"\2\2\x12\6refund"]
    shop.pipeline.feed({"value": value} for value in values)
    (mail, ticket), _ = shop.pipeline.drain(shop.pipeline.start())
    assert shop.labels("avro", [mail]) == ["delivery"]
    derived = shop.registry.get_schema(int.from_bytes(ticket.value()[:5])).schema_str
    assert ticket_class(derived).FromString(ticket.value()[7:]).classification.label == "refunds"
    assert shop.subjects() == [f"{shop.pipeline.output}-{suffix}" for suffix in ("shop.Ticket", "value")]


def test_a_registry_that_gives_descriptors_on_request_is_asked_for_them(shop):
    text = 'syntax = "proto3"; message Ticket { string text = 1; }'
    number = shop.registry.register_schema(f"{shop.pipeline.input}-value", Schema(text, "PROTOBUF"))
    descriptor, passed = to_base64(load_files(OwnSchema("PROTOBUF", text))[-1]), shop.front.answer

    def as_confluents(method, path, *rest):
        status, content = passed(method, path, *rest)
        if status == 200 and isinstance(entry := json.loads(content), dict) and entry.get("schema") == text:
            entry["schema"] = descriptor if path.endswith("?format=serialized") else "not for protoc"
            content = json.dumps(entry).encode()
        return status, content

    shop.front.answer = as_confluents
    shop.pipeline.feed([number.to_bytes(5) + b"\0\n\6refund"])
    output, _ = shop.pipeline.drain(shop.pipeline.start())
    assert shop.labels("protobuf", output) == ["refunds"]


def test_a_framed_keys_schema_is_registered_for_each_topic_and_a_number_is_no_such_key(shop):
    pipeline = shop.pipeline
    key = AvroSerializer(shop.registry, '"string"')("k", SerializationContext(pipeline.input, "key"))
    (record,) = shop.records(shop.serializer("avro"), {"id": 1, "text": REFUND})
    number = record["value"][:5] + b"\0\0\0"
    pipeline.feed([record | {"key": number}, record | {"key": key}])
    pipeline.settings["review_topic"] = review = pipeline.witness.topic()
    output, _ = pipeline.drain(pipeline.start())
    assert {message.key() for message in output} == {key, number}
    subjects = [f"{topic}-key" for topic in (pipeline.output, pipeline.dead_letters, review)]
    assert shop.subjects() == sorted([*subjects, f"{pipeline.output}-value"])
    assert all(shop.registry.get_versions(subject) == [1] for subject in subjects)


@pytest.mark.parametrize("status", [503, 404, 401, 0])
def test_a_registry_that_fails_is_waited_for_with_nothing_committed(shop, status):
    pipeline, worker = shop.pipeline, shop.pipeline.start().wait_until_ready()
    shop.front.status, asked = status, len(shop.front.requests)
    pipeline.feed(shop.records(shop.serializer("avro"), {"id": 1, "text": REFUND}))
    eventually(lambda: worker.alive() and len(shop.front.requests) > asked + 1)
    assert "Schema Registry" in str(worker.health.why_not_ready())
    assert pipeline.committed() == 0
    shop.front.status = None
    output, dead = pipeline.drain(worker)
    assert (shop.labels("avro", output), dead) == (["refunds"], [])
    worker.wait_until_ready()


def test_unknown_ids_and_bad_bodies_are_dead_letters_with_their_bytes_and_cost_no_request_each(shop):
    (good,) = shop.records(shop.serializer("avro"), {"id": 1, "text": REFUND})
    huge = good["value"][:5] + b"\2" + b"\x80" * 8 + b"\x20"
    bad = {b"\0\x7f\0\0\0x": "unknown_schema", b"\0\xff\xff\xff\xffx": "unknown_schema", b"\0\0": "bad_body"}
    bad |= {good["value"][:-3]: "bad_body", huge: "bad_body"}
    worker = shop.pipeline.start().wait_until_ready()
    for _ in range(3):
        shop.pipeline.feed([*({"value": value} for value in [*bad] * 20), good])
    output, dead = shop.pipeline.drain(worker)
    assert (len(output), len(dead)) == (3, 300)
    assert {(message.value(), header(message, "reason")) for message in dead} == set(bad.items())
    assert 1 <= shop.front.requests.count(("GET", f"/schemas/ids/{0x7F << 24}")) <= 3


def test_without_the_registry_a_dead_letter_names_the_flag_and_replays_once_it_is_set(shop):
    pipeline = shop.pipeline
    for conf in ({}, {"schema.id.serializer": in_header}):
        pipeline.feed(shop.records(shop.serializer("avro", **conf), {"id": 1, "text": REFUND}))
    worker = pipeline.start(schema_registry=None, register_schemas=False)
    assert ["--schema-registry" in header(message, "detail") for message in pipeline.drain(worker)[1]] == [
        True
    ] * 2
    flags = [f"--schema-registry={shop.front.url}", "--register-schemas"]
    assert (pipeline.replay(*flags, "--dry-run"), shop.subjects()) == ({"replayed": 2, "dry_run": True}, [])
    assert [pipeline.replay(*flags) for _ in range(2)] == [{"replayed": 2}, {"already_there": 2}]
    assert shop.labels("avro", pipeline.witness.read(pipeline.output)) == ["refunds"] * 2


def test_teaching_commands_sample_a_topic_of_schemas_and_register_nothing(shop, tmp_path):
    texts = [f"{text}, number {number}" for text in (REFUND, PARCEL) for number in range(8)]
    shop.pipeline.feed(shop.records(shop.serializer("avro"), *({"id": 1, "text": text} for text in texts)))
    for command, more in (("bootstrap", []), ("review", ["--count=16"])):
        result = siftline(command, *shop.flags, *more, f"--to={tmp_path / command}.jsonl")
        assert result.status == 0, result.err
        rows = (tmp_path / f"{command}.jsonl").read_text().splitlines()
        assert {json.loads(row)["text"] for row in rows} == set(texts)
    assert {method for method, _ in shop.front.requests} == {"GET"}
    unread = siftline("bootstrap", *shop.flags[:-1], f"--to={tmp_path / 'none.jsonl'}")
    assert (unread.status, "--schema-registry" in unread.err) == (2, True)


def test_more_schemas_than_the_caches_hold_are_all_labelled(shop, monkeypatch):
    monkeypatch.setattr(registry_codec, "CACHE_CHARACTERS", 3 * registry_codec.ENTRY_CHARACTERS)
    serializers = [shop.serializer("avro", avro(id=kind)) for kind in ("int", "long", "float", "double")]
    shop.pipeline.feed(
        [each for own in serializers for each in shop.records(own, {"id": 1, "text": REFUND})] * 3
    )
    worker = shop.pipeline.start()
    assert shop.labels("avro", shop.pipeline.drain(worker)[0]) == ["refunds"] * 12
    assert len(worker.worker._context.codec._plans) == 2


def test_debeziums_changes_pass_through_a_worker(memory_pipeline):
    pipeline = memory_pipeline.topics(partitions=1)
    changes = [CREATED.replace(b"order", b"parcel"), DELETED, None]
    pipeline.feed({"key": b"1", "value": value} for value in changes)
    worker = pipeline.start(format="connect", text_fields=["after.body"], missing_text="pass")
    (*output, tombstone), dead = pipeline.drain(worker)
    assert [json.loads(each.value())["payload"]["classification"]["label"] for each in output] == [
        "delivery",
        None,
    ]
    assert (tombstone.value(), dead) == (None, [])


@pytest.mark.parametrize("form", ["avro", "protobuf"])
def test_compare_and_erase_read_a_topic_in_its_format(shop, form, tmp_path):
    pipeline = shop.pipeline
    pipeline.feed(shop.records(shop.serializer(form), {"id": 1, "text": REFUND}, {"id": 2, "text": PARCEL}))
    (tmp_path / "fewer.json").write_text('{"refunds": ["refund", "money back"]}')
    shared = {name: pipeline.settings[name] for name in ("brokers", "input", "schema_registry")}
    for name in ("terms", "fewer"):
        lines = (shared | {"dictionary": str(tmp_path / f"{name}.json")}).items()
        (tmp_path / f"{name}.toml").write_text("\n".join(f"{key} = '{value}'" for key, value in lines))
    moves = siftline("compare", tmp_path / "terms.toml", tmp_path / "fewer.toml", "--json").json()["moves"]
    assert [(move["old"], move["new"], move["examples"]) for move in moves] == [("delivery", None, [PARCEL])]
    references = pipeline.witness.topic(partitions=1, cleanup_policy="compact")
    flags = "--config", tmp_path / "terms.toml", "--references-topic", references, "--containing", PARCEL
    assert f"{pipeline.input}: 1 record" in siftline("references", "erase", *flags).out
