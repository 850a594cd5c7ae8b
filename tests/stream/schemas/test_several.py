"""Several classifiers and a route, on events with a schema."""

import pytest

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
