import json
import random

import pytest

from siftline import Classifier, Reference, UsageError
from siftline.demo.show import DATA
from siftline.files.output import write_rows
from siftline.live.layers import Files, check_thresholds
from siftline.live.references.records import ReferenceRecord
from siftline.live.references.store import ReferenceStore
from siftline.settings import Settings
from siftline.stream.kafka.records import Batch
from tests.model.samples import Tags

SAMPLE = {"dictionary": str(DATA / "terms.yaml"), "references": str(DATA / "references.csv")}
ROW = "I forgot my password and the reset email never comes"


def tell(store, text, label, **more):
    record = ReferenceRecord(text=text, label=label, **more).to_record()
    store.apply(Batch.of("references", [record._replace(offset=store.arrival)]))
    return record


def answer(model, text):
    (prediction,) = model.classify([text])
    return prediction.label, prediction.stage


@pytest.fixture
def store():
    return ReferenceStore()


@pytest.mark.parametrize("sources", [SAMPLE, {"dictionary": SAMPLE["dictionary"]}], ids=["both", "terms"])
def test_an_empty_topic_leaves_the_model_of_the_files(store, sources):
    assert Files.read(Settings(**sources)).build(store).model.version == Classifier.build(**sources).version


def test_a_saved_model_takes_corrections_under_its_own_options(store, tmp_path):
    saved = Classifier.build(**SAMPLE, min_confidence=0.1)
    saved.to_disk(tmp_path / "model")
    files = Files.read(Settings(model=str(tmp_path / "model")))
    assert files.build(store).model.version == saved.version
    tell(store, ROW, "bugs")
    assert answer(files.build(store).model, ROW) == ("bugs", "reference")


def test_a_threshold_may_wait_for_a_live_label_but_a_slip_stops_the_start(store):
    files = Files.read(Settings(**SAMPLE, label_thresholds={"Fraud": 0.1}))
    check_thresholds(files.build(store).model, starting=True)
    tell(store, "somebody has stolen my card", "fraud")
    assert files.build(store).model.explain("somebody has stolen my card!").thresholds[0].label == "fraud"

    mistyped = Files.read(Settings(**SAMPLE, label_thresholds={"fruad": 0.1})).build(store).model
    check_thresholds(mistyped, starting=False)
    with pytest.raises(UsageError, match="Did you mean 'fraud'"):
        check_thresholds(mistyped, starting=True)


def test_a_topic_alone_is_enough(store):
    files = Files.read(Settings())
    assert answer(files.build(store).model, "hello") == (None, "none")
    for text in ("hello", "goodbye", "thanks"):
        tell(store, text, f"a message that says {text}")
    assert answer(files.build(store).model, "hello") == ("a message that says hello", "reference")


def test_a_removal_hides_a_files_row_and_a_tombstone_brings_it_back(store):
    files = Files.read(Settings(**SAMPLE))
    before = files.build(store).model
    removal = tell(store, ROW.upper(), None)
    assert len(files.build(store).model.references) == len(before.references) - 1
    store.apply(Batch.of("references", [removal._replace(value=None)]))
    assert files.build(store).model.version == before.version


def test_a_removal_from_a_full_set_brings_back_what_was_displaced(store, tmp_path):
    (file := tmp_path / "rows.jsonl").write_text(json.dumps({"text": "from the file", "label": "a"}))
    files = Files.read(Settings(references=str(file), max_references=2))

    def kept():
        return {each.text for each in files.build(store).model.references}

    for text in ("first one", "second one", "third one"):
        tell(store, text, "a")
    assert kept() == {"second one", "third one"}
    tell(store, "third one", None)
    assert kept() == {"first one", "second one"}
    tell(store, "second one", None)
    assert kept() == {"from the file", "first one"}


def test_a_correction_decides_its_text_before_the_rebuild_and_its_paraphrase_after(store):
    files = Files.read(Settings(**SAMPLE))
    build = files.build(store)
    tell(store, "The parcel smells strongly of petrol and is leaking", "hazard")
    tell(store, ROW, "bugs", source="machine")
    early = build.with_latest()
    assert answer(early, "the parcel smells strongly of petrol and is leaking") == ("hazard", "reference")
    assert answer(early, ROW)[0] == "account"
    assert early.version != build.model.version
    assert (
        answer(files.build(store).model, "My parcel smells strongly of petrol and it is leaking")[0]
        == "hazard"
    )


def test_a_draft_learns_paraphrases_and_leaves_no_trace_in_the_next_whole_build(store):
    files = Files.read(Settings(**SAMPLE))
    first = files.build(store).model
    tell(store, "The parcel smells strongly of petrol and is leaking", "hazard")
    draft, whole = files.build(store, draft_of=first).model, files.build(store).model
    assert answer(draft, "My parcel smells strongly of petrol and it is leaking")[0] == "hazard"
    assert draft.version != whole.version == Files.read(Settings(**SAMPLE)).build(store).model.version


def test_a_flood_of_labels_neither_passes_the_limit_nor_stops_other_corrections(store):
    files = Files.read(Settings(**SAMPLE, max_labels=8))
    build = files.build(store)
    for number in range(20):
        tell(store, f"some text number {number}", f"junk {number}")
    tell(store, ROW, "bugs")
    for model in (build.with_latest(), files.build(store).model):
        assert len(model.labels) == 8
        assert answer(model, ROW)[0] == "bugs"


def test_lists_in_exact_mode_are_refused_before_any_reference_arrives():
    with pytest.raises(UsageError, match="--knn exact"):
        Files.read(Settings(dictionary=SAMPLE["dictionary"], mode="multi_label", knn="exact"))


@pytest.mark.parametrize("refit", [False, True])
def test_a_saved_models_own_corrections_count_until_the_topic_says_otherwise(store, tmp_path, refit):
    model, leak = Classifier.build(**SAMPLE), "The parcel smells strongly of petrol and is leaking"
    if refit:
        model = model.refitted([*model.references, Reference(leak, "delivery", offset=500)])
    model = model.with_known([Reference(ROW, "bugs"), Reference("hello there", "greeting")])
    model.to_disk(tmp_path)
    files = Files.read(Settings(model=str(tmp_path)))
    first = files.build(store).model
    assert first.version == model.version
    tell(store, ROW, "refunds")
    tell(store, leak, "hazard")
    for later in (files.build(store).model, files.build(store, draft_of=first).model):
        assert [answer(later, text)[0] for text in (ROW, leak, "hello there")] == [
            "refunds",
            "hazard",
            "greeting",
        ]


@pytest.mark.parametrize("seed", range(8))
def test_a_long_file_under_a_topic_gives_the_model_of_all_its_standing_rows(store, tmp_path, seed):
    chance = random.Random(seed)
    rows = [
        {
            "text": chance.choice(["row {}", "ROW {}", "row {} \0\ud800"]).format(chance.randrange(150)),
            "label": chance.choice("aaaaAbbbc"),
            "source": chance.choice(["machine", ""]),
        }
        for _ in range(200)
    ]
    (file := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    bounds = {"max_references": chance.randint(1, 90), "max_reference_bytes": chance.choice([200, 9999])}
    removed = {f"row {number}" for number in chance.sample(range(150), 20 * seed)}
    for text in removed:
        tell(store, text, None)
    expected = Classifier.build(
        references=[row for row in rows if row["text"].lower() not in removed], **bounds
    )
    assert Files.read(Settings(references=str(file), **bounds)).build(store).model.version == expected.version


def test_the_topic_lies_over_several_files_as_they_are_merged_without_it(store, tmp_path):
    (answers := tmp_path / "answers.csv").write_text(f"text,label\n{ROW},security\nnot answered yet,\n")
    files = [SAMPLE["references"], str(answers)]
    model = Files.read(Settings(references=files)).build(store).model
    assert model.version == Classifier.build(references=files).version
    assert answer(model, ROW) == ("security", "reference")


def test_lists_of_labels_count_at_once_and_then_in_the_rebuild(store, tmp_path):
    rows = Tags().rows(200)
    write_rows(tmp_path / "tags.jsonl", ["text", "label"], rows)
    files = Files.read(Settings(references=str(tmp_path / "tags.jsonl"), mode="multi_label", max_labels=6))
    first = files.build(store)
    assert first.model.version == Classifier.build(references=rows, mode="multi_label").version
    told = {"the charger is smoking": ("fire", "safety"), rows[1][0]: (), "one label": "topic 1"}
    for text, label in told.items():
        tell(store, text, label)
    tell(store, "no room for this", ["topic 0", "seventh"])
    rebuilt = files.build(store, draft_of=first.model).model
    for model in first.with_latest(), rebuilt:
        assert model.classify(list(told)).multi_labels == [("fire", "safety"), (), ("topic 1",)]
        assert "seventh" not in model.labels
    assert sorted(rebuilt.classify(["the charger is smoking now"])[0].labels) == ["fire", "safety"]


def test_a_worker_with_one_label_for_a_text_takes_a_list_as_a_tombstone(store):
    files = Files.read(Settings(**SAMPLE))
    first = files.build(store)
    tell(store, ROW, ["bugs", "refunds"])
    tell(store, "another text", [])
    assert first.with_latest().version == files.build(store).model.version == first.model.version
