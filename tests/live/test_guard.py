"""What a running worker does with a change that would spoil its model."""

import pytest
from structlog.testing import capture_logs

from siftline import Classifier, InputError
from siftline.live import schedule
from siftline.live.references import topic as topic_module
from siftline.live.references.records import ReferenceRecord, Removal
from siftline.model.text.normalising import text_key
from siftline.stream.kafka.records import Record
from tests.brokers.witness import eventually
from tests.made_up import mislabelled, rows, save


@pytest.fixture(autouse=True)
def _quick_rebuilds(monkeypatch):
    monkeypatch.setattr(schedule, "CPU_SHARE", 10)
    monkeypatch.setattr(topic_module, "AUDIT_SECONDS", 0.1)


@pytest.fixture
def file(tmp_path):
    save(path := tmp_path / "rows.csv", rows(200))
    return path


@pytest.fixture
def floor(tmp_path):
    return {"holdout": save(tmp_path / "holdout.csv", rows(100, seed=1)), "min_accuracy": 0.7}


@pytest.fixture
def topic(kafka):
    name = kafka.topic(partitions=1, cleanup_policy="compact")

    def write(records):
        kafka.write(name, [{"key": record.key, "value": record.value} for record in records])

    write.settings = {"brokers": kafka.address, "references_topic": name, "dictionary": None}
    return write


def references(labelled):
    return [ReferenceRecord(text=text, label=label).to_record() for text, label in labelled]


def erasure(text):
    return Removal(text_key=text_key(text), label=None, erased=True).to_record()


def texts(source):
    return {row.text for row in source.current.references}


def wait_for(source, result, count=1):
    eventually(lambda: source.metric("reloads_total", result=result) >= count, f"a reload that is {result}")


def test_a_filtered_export_is_held_until_sighup_and_the_log_has_no_text(start, file):
    source = start(references=str(file), dictionary=None)
    version = source.current.version
    with capture_logs() as logs:
        save(file, rows(150, labels=["fish"]))
        (entry,) = eventually(lambda: [each for each in logs if "reload held" in each["event"]])
    assert (source.current.version, source.metric("model_stale")) == (version, 1)
    assert (entry["labels_lost"], entry["new_references"]) == ("'birds', 'tools', 'trees'", 150)
    assert entry["share_of_references_relabelled"] >= 0.75
    assert not any(text in str(logs) for text, _ in rows(200))
    source.reload()
    eventually(lambda: source.current.labels == ("fish",) and not source.metric("model_stale"))
    # The signal was for that one change.
    save(file, rows(10, labels=["fish"]))
    wait_for(source, "held", 2)


def test_a_saved_model_that_shrinks_in_steps_is_held_and_putting_it_back_ends_that(start, tmp_path):
    def ship(count):
        Classifier.build(references=rows(count)).to_disk(tmp_path / "saved")

    ship(200)
    source = start(model=str(tmp_path / "saved"), dictionary=None)
    ship(130)
    eventually(lambda: len(texts(source)) == 130)
    ship(90)
    wait_for(source, "held")
    ship(180)
    eventually(lambda: len(texts(source)) == 180 and not source.metric("model_stale"))


def test_a_sighup_for_a_broken_file_does_not_release_a_later_loss(start, file):
    source = start(references=str(file), dictionary=None, reload_interval=0)
    file.write_text("nothing,useful\n1,2\n")
    source.reload()
    wait_for(source, "failed")
    save(file, rows(8))
    wait_for(source, "held")


def test_the_floor_stops_a_start_and_a_reload_and_sighup_does_not_lift_it(start, file, floor):
    source = start(references=str(file), **floor)
    version = source.current.version
    save(file, mislabelled(rows(200)))
    wait_for(source, "refused")
    source.reload()
    wait_for(source, "refused", 2)
    assert (source.current.version, source.metric("model_stale")) == (version, 1)
    with pytest.raises(InputError, match="min_accuracy"):
        start(references=str(file), **floor)


def test_corrections_and_erasures_count_while_a_file_is_held(start, file, topic):
    source = start(references=str(file), **topic.settings)
    save(file, rows(8))
    wait_for(source, "held")
    (first, _), *others = rows(200)
    topic([*references([("the charger is smoking", "safety")]), erasure(first)])
    eventually(lambda: texts(source) == {"the charger is smoking", *(text for text, _ in others)})
    assert source.metric("model_stale") == 1


def test_a_flood_of_wrong_labels_is_refused_until_it_is_taken_back(start, file, floor, topic):
    source, flood = start(references=str(file), **floor, **topic.settings), mislabelled(rows(600, seed=2))
    topic(references(flood))
    wait_for(source, "refused")
    topic([*references([("the charger is smoking", "safety")]), erasure(erased := rows(1)[0][0])])
    eventually(lambda: erased not in texts(source))
    eventually(lambda: source.current.classify(["the charger is smoking"])[0].label == "safety")
    assert (len(texts(source)) < 600, source.metric("model_stale")) == (True, 1)
    topic([Record(record.key, None) for record in references(flood)])
    eventually(lambda: "the charger is smoking" in texts(source) and not source.metric("model_stale"))


def test_records_may_take_out_most_references_but_an_emptied_topic_is_held(start, kafka, topic):
    topic(references(rows(200)))
    source, name = start(**topic.settings), topic.settings["references_topic"]
    topic([Record(record.key, None) for record in references(rows(200)[40:])])
    eventually(lambda: len(texts(source)) == 40)

    kafka.delete(name)
    kafka.topic(name, partitions=1, cleanup_policy="compact")
    wait_for(source, "held")
    topic(references([("the charger is smoking", "safety")]))
    eventually(lambda: len(texts(source)) == 41)
    assert source.metric("model_stale") == 1
    source.reload()
    eventually(lambda: texts(source) == {"the charger is smoking"} and not source.metric("model_stale"))


def test_each_classifier_has_its_own_floor_and_its_own_hold(memory_pipeline, file, floor):
    other = file.with_name("other.csv")
    tables = {"strict": {"references": str(file), **floor}, "loose": {"references": save(other, rows(200))}}
    worker = memory_pipeline.topics().start(classifiers=tables, reload_interval=0.01).wait_until_ready()
    for each in (file, other):
        save(each, mislabelled(rows(200)))
    eventually(lambda: worker.total("reloads_total", classifier="loose", result="ok"))
    eventually(lambda: worker.total("model_stale", classifier="strict"))
    assert not worker.total("model_stale", classifier="loose")
    save(file, rows(200))
    save(other, rows(8))
    eventually(lambda: worker.total("reloads_total", classifier="loose", result="held"))
    eventually(lambda: not worker.total("model_stale", classifier="strict"))
