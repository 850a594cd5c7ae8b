"""Several classifiers and a route, on events with a schema."""

import pytest

from siftline.events.schemas.registry import Refused, Registry
from tests.stream.schemas.shop import PARCEL, REFUND


@pytest.mark.parametrize("form", ["avro", "protobuf", "json"])
def test_a_routed_copy_has_every_classifiers_field_under_a_schema_of_its_topic(shop, form):
    pipeline, refunds = shop.pipeline, shop.pipeline.witness.topic()
    pipeline.feed(shop.records(shop.serializer(form), {"id": 0, "text": REFUND}, {"id": 1, "text": PARCEL}))
    worker = pipeline.start(
        classifiers={"intent": {}, "tags": {"mode": "multi_label"}},
        routes=[{"classifier": "tags", "labels": ["refunds"], "topic": refunds}],
    )
    output, letters = pipeline.drain(worker)
    (copy,) = (shop.read(form, message) for message in pipeline.witness.read(refunds))
    assert (copy["intent"]["label"], copy["tags"]["labels"], len(output), letters) == (
        "refunds",
        ["refunds"],
        2,
        [],
    )
    assert shop.registry.get_versions(f"{refunds}-value") == [1]


def test_losing_the_race_to_create_a_subject_makes_no_dead_letter(shop, monkeypatch):
    register, asked = Registry.register, set()

    def behind_another_worker(registry, subject, schema):
        registered = register(registry, subject, schema)
        if subject not in asked:
            asked.add(subject)
            raise Refused("an artifact with this ID already exists")
        return registered

    monkeypatch.setattr(Registry, "register", behind_another_worker)
    shop.pipeline.feed(shop.records(shop.serializer("avro"), {"id": 0, "text": REFUND}))
    output, letters = shop.pipeline.drain(shop.pipeline.start())
    assert (shop.labels("avro", output), letters, len(asked)) == (["refunds"], [], 1)
