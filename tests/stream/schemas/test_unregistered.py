"""A worker that may not register, and what `siftline check` prints for it."""

from itertools import pairwise

import httpx2
import pytest
from confluent_kafka.schema_registry import Schema

from tests.brokers.registry import JSON
from tests.brokers.witness import eventually
from tests.stream.harness import header
from tests.stream.schemas.shop import REFUND, avro


def register_what_is_printed(shop, out):
    for line, body in pairwise(out.splitlines()):
        if " POST " in line and "Other" not in line:
            httpx2.post(
                shop.front.url + line.partition(" POST ")[2], content=body, headers=JSON
            ).raise_for_status()


@pytest.mark.parametrize("form", ["avro", "protobuf", "json"])
def test_nothing_is_registered_unasked_and_what_check_prints_is_what_the_worker_needs(shop, form):
    pipeline = shop.pipeline
    pipeline.feed(shop.records(shop.serializer(form), {"id": 1, "text": REFUND}))
    assert "--register-schemas" in str(pipeline.start(register_schemas=False).failure())
    lacking, asked = shop.check(), shop.check("--register-schemas")
    assert (lacking.status, asked.status, shop.subjects()) == (2, 0, [])
    register_what_is_printed(shop, lacking.out)
    assert "leaves as schema" in shop.check().out
    astray = shop.check("--text-fields=body")
    assert (astray.status, "1 of the latest 1 event cannot be labelled: no text at 'body'" in astray.out) == (
        2,
        True,
    )
    shop.front.requests.clear()
    assert shop.labels(form, pipeline.drain(pipeline.start(register_schemas=False))[0]) == ["refunds"]
    assert {method for method, _ in shop.front.requests} == {"GET"}


def test_a_new_version_waits_for_its_schema_and_a_stray_or_refused_one_is_a_dead_letter(shop):
    pipeline, given = shop.pipeline, {"id": 1, "text": REFUND}
    stray = (
        shop.registry.register_schema(
            f"{pipeline.input}.other", Schema(avro("Other", id="boolean"))
        ).to_bytes(5)
        + b"\1\0"
    )
    pipeline.feed([*shop.records(shop.serializer("avro"), given), {"value": stray}])
    first = pipeline.start()
    (refused,) = pipeline.drain(first)[1]
    assert "the registry refuses" in header(refused, "detail")
    first.stop()
    worker = pipeline.start(register_schemas=False).wait_until_ready()
    pipeline.feed([{"value": stray}])
    assert [header(message, "reason") for message in pipeline.drain(worker)[1]] == [
        "schema_not_registered"
    ] * 2
    pipeline.feed(shop.records(shop.serializer("avro", avro(id="long")), given))
    eventually(lambda: worker.alive() and "siftline check" in str(worker.health.why_not_ready()))
    register_what_is_printed(shop, shop.check().out)
    output, dead = pipeline.drain(worker)
    assert (shop.labels("avro", output), len(dead)) == (["refunds"] * 2, 2)
