import json

import pytest

from tests.commands import siftline


@pytest.fixture
def terms(tmp_path):
    (path := tmp_path / "terms.yaml").write_text("cards: [card]\npost: [parcel]\n")
    return path


def events(**more):
    texts = (f"{('card', 'parcel')[number % 2]} {number}" for number in range(40))
    return [json.dumps({"data": {"body": text}, **more}) for text in texts]


@pytest.mark.parametrize("client", ["kafka-python", "librdkafka"])
def test_the_end_of_a_topic_is_sampled_and_no_group_is_made(kafka, terms, client):
    kafka.write(topic := kafka.topic(partitions=1), [*events(), "not JSON"])
    admin = kafka.admin()
    groups = {group.group_id for group in admin.list_consumer_groups().result().valid}
    source = ("--brokers", kafka.address, "--input", topic, "--client", client, "--dictionary", terms)
    assert "--text-fields" in siftline("bootstrap", *source).err

    source = (*source, "--text-fields", "data.body")
    drafted = siftline("bootstrap", *source, "--limit", 11)
    assert {row["text"]: row["label"] for row in drafted.events()} == {
        f"{word} {number}": label
        for first, word, label in ((30, "card", "cards"), (31, "parcel", "post"))
        for number in range(first, 40, 2)
    }
    assert "1 event gave no text" in drafted.err
    assert len(siftline("review", *source, "--count", 7).events()) == 7
    assert {group.group_id for group in admin.list_consumer_groups().result().valid} <= groups


def test_questions_from_the_review_topic_are_never_called_random_and_skip_live_answers(kafka, terms):
    kafka.write(review := kafka.topic(), events(classification={"label": None, "confidence": 0}))
    topics = ("--brokers", kafka.address, "--references-topic", f"{review}.references")
    added = siftline("references", "add", *topics, "--text", "card 0", "--label", "lost", "--create-topics")
    assert added.status == 0
    source = ("--review-topic", review, "--text-fields", "data.body", "--dictionary", terms)
    rows = siftline("review", *topics, *source, "--count", 50).events()
    assert len(rows) == 39
    assert {row["picked"] for row in rows} == {"chosen"}
    assert any("lost" in row["candidates"] for row in rows)
