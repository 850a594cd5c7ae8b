import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pytest
from moto.server import ThreadedMotoServer

from siftline import Classifier, InputError, Reference
from siftline.files import folder, saved
from tests.model.samples import Topics, labels_of

TOPICS = Topics()
REFERENCES, TEXTS = TOPICS.rows(300), [text for text, _ in TOPICS.rows(200)] + ["ÜRGENT", "a lawsuit", ""]
TERMS = {"topic 0": [{"term": "ürgent", "pin": True}], "legal": ["law*"]}


@pytest.fixture(scope="module")
def model():
    return Classifier.build(TERMS, REFERENCES)


def assert_same(one, other):
    assert (one.version, one.references, one.options) == (other.version, other.references, other.options)
    assert one.classify(TEXTS) == other.classify(TEXTS)


@pytest.mark.parametrize(
    "arguments",
    [
        {"dictionary": TERMS, "references": REFERENCES, "min_confidence": 0.6},
        {"references": [*REFERENCES[:30], Reference("half \ud800", "x", True, 4)], "learn": False},
        {"references": REFERENCES[:20], "knn": "exact"},
        {"dictionary": TERMS, "mode": "multi_label", "match": "substring"},
    ],
)
def test_a_saved_model_opens_the_same_without_a_refit(tmp_path, monkeypatch, arguments):
    model = Classifier.build(**arguments)
    model.to_disk(tmp_path / "new" / "model")
    monkeypatch.setattr(saved, "assemble", None)
    assert_same(Classifier.from_disk(tmp_path / "new" / "model"), model)


def test_a_model_of_format_1_opens_whole():
    model = Classifier.from_disk(Path(__file__).with_name("fixtures") / "model-format-1")
    assert model.options.min_confidence == 0.1
    assert model.dictionary.terms["legal"][0].pin
    assert sum(row.machine for row in model.references) == 1
    assert len(model.references) == 5
    texts = ["my lawyers will call", "Card was declined", "the parcel is lost", "declined again"]
    assert labels_of(model, texts) == ["legal", "payments", "delivery", "payments"]


def test_labels_and_weights_that_are_now_refused_still_open():
    model = Classifier.from_disk(Path(__file__).with_name("fixtures") / "model-format-1-odd")
    texts = ["avalanche dust", "molehill dust", "broken", "nothing", "an unseen label", "a fine row"]
    terms_alone = Classifier.build(model.dictionary)
    assert labels_of(terms_alone, texts[:4]) == ["huge", "tiny", r"half \ud800", r"\u200b"]
    assert labels_of(model, texts[4:]) == [r"\u200b", "fine"]


FIRST, SECOND = [Reference(TEXTS[0], "new"), Reference(TEXTS[1], "new")], [Reference(TEXTS[1], "newer")]
CHAINS = {
    "known": lambda model: model.with_known(FIRST),
    "known twice": lambda model: model.with_known(FIRST).with_known(SECOND),
    "refitted": lambda model: model.refitted(REFERENCES[:200]),
    "all": lambda model: (
        model.with_known(SECOND).refitted(REFERENCES).refitted(REFERENCES[9:]).with_known(FIRST)
    ),
}


@pytest.mark.parametrize("chain", CHAINS)
def test_a_corrected_or_refitted_model_opens_the_same_however_often_it_is_saved(tmp_path, model, chain):
    opened = changed = CHAINS[chain](model)
    for _ in range(2):
        opened.to_disk(tmp_path)
        assert_same(opened := Classifier.from_disk(tmp_path), changed)


def test_corrections_outlast_a_later_release_and_other_settings(tmp_path, monkeypatch, model):
    CHAINS["known twice"](model).to_disk(tmp_path)
    for options in ({"min_confidence": 0.9}, {"learn": False}, {"knn": "exact"}):
        assert labels_of(Classifier.from_disk(tmp_path, **options), TEXTS[:2]) == ["new", "newer"]
    monkeypatch.setattr(saved, "_FITTED_BY", "a later revision")
    assert labels_of(Classifier.from_disk(tmp_path), TEXTS[:2]) == ["new", "newer"]


def test_only_a_model_that_an_old_release_would_misread_has_format_2(tmp_path, model):
    for each, expected in ((model, 1), (model.with_known(FIRST), 2)):
        each.to_disk(tmp_path)
        assert json.loads((tmp_path / "model.json").read_text())["format"] == expected


@pytest.fixture(params=["{}", "file://{}", "memory://{}"])
def place(request, tmp_path):
    return request.param.format(tmp_path)


def interrupt(monkeypatch, step, before, action):
    """Run `action` once, just before a step on a file whose name starts with `before`."""
    original, pending = getattr(folder, step), [action]

    def interrupted(where, name, *more):
        if name.startswith(before) and pending:
            pending.pop()()
        return original(where, name, *more)

    monkeypatch.setattr(folder, step, interrupted)


@pytest.mark.parametrize("part", ["sources", "fitted"])
def test_a_reader_that_a_save_overtakes_gets_the_new_model(place, monkeypatch, model, part):
    model.to_disk(place)
    other = Classifier.build(references=REFERENCES[:20])
    interrupt(monkeypatch, "_read", part, lambda: other.to_disk(place))
    assert_same(Classifier.from_disk(place), other)


@pytest.mark.parametrize("part", ["fitted", "model.json"])
def test_a_save_that_another_overtakes_ends_whole(place, monkeypatch, model, part):
    model.to_disk(place)
    other = Classifier.build(references=REFERENCES[:20])
    interrupt(monkeypatch, "_write", part, lambda: other.to_disk(place))
    model.to_disk(place)
    assert_same(Classifier.from_disk(place), model)


@pytest.mark.parametrize("form", ["{}", "file://{}"])
def test_a_reader_beside_two_writers_always_gets_a_whole_model(tmp_path, form):
    place, models = (
        form.format(tmp_path),
        [Classifier.build(references=REFERENCES[:size]) for size in (9, 20)],
    )
    models[0].to_disk(place)
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(lambda one: [one.to_disk(place) for _ in range(40)], each) for each in models]
        seen = {Classifier.from_disk(place).version for _ in range(40)}
        for writer in writers:
            writer.result()
    assert seen | {Classifier.from_disk(place).version} <= {each.version for each in models}


def test_the_parts_of_an_interrupted_save_are_cleared_away_once_they_are_old(tmp_path, model):
    old, young = (tmp_path / f"fitted-{digit * 16}.npz" for digit in "01")
    old.touch()
    young.touch()
    os.utime(old, (0, 0))
    model.to_disk(tmp_path)
    assert (old.exists(), young.exists()) == (False, True)


def test_a_model_that_another_revision_fitted_is_refitted_from_its_sources(tmp_path, monkeypatch, model):
    model.to_disk(tmp_path)
    monkeypatch.setattr(saved, "_FITTED_BY", "a later revision")
    monkeypatch.setattr(saved, "_unflatten", None)
    assert_same(Classifier.from_disk(tmp_path), model)


@pytest.mark.parametrize("options", [{"min_confidence": 0.9}, {"learn": False}])
def test_settings_given_on_opening_replace_the_saved_ones(tmp_path, model, options):
    model.to_disk(tmp_path)
    assert_same(Classifier.from_disk(tmp_path, **options), Classifier.build(TERMS, REFERENCES, **options))


@pytest.mark.parametrize("part", ["model.json", "sources-*", "fitted-*"])
def test_a_damaged_or_missing_file_is_refused_by_name(tmp_path, model, part):
    model.to_disk(tmp_path)
    [path] = tmp_path.glob(part)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"damaged: {path.name}"):
        Classifier.from_disk(tmp_path)
    path.unlink()
    with pytest.raises(InputError, match=path.name):
        Classifier.from_disk(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="Upgrade siftline"):
        Classifier.from_disk(tmp_path)


def test_a_save_that_fails_leaves_the_old_model_and_one_that_succeeds_leaves_no_trace_of_it(
    tmp_path, monkeypatch, model
):
    model.to_disk(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    other, write = Classifier.build(references=REFERENCES[:20]), folder._write
    with monkeypatch.context() as patch:
        patch.setattr(folder, "_write", lambda *args: 1 / 0 if args[1] == "model.json" else write(*args))
        with pytest.raises(ZeroDivisionError):
            other.to_disk(tmp_path)
    assert_same(Classifier.from_disk(tmp_path), model)
    other.to_disk(tmp_path)
    assert_same(Classifier.from_disk(tmp_path), other)
    assert sorted(path.name.partition("-")[0] for path in tmp_path.iterdir()) == [
        "fitted",
        "model.json",
        "notes.txt",
        "sources",
    ]


def test_someone_elses_model_json_is_not_overwritten(tmp_path, model):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(InputError, match="another folder"):
        model.to_disk(tmp_path)
    assert (tmp_path / "model.json").read_text() == "{}"


@pytest.fixture
def bucket(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint, "key": "test", "secret": "test"})
    fsspec.filesystem("s3").mkdir("models")
    yield "s3://models"
    server.stop()


def test_models_and_their_sources_can_live_in_s3(bucket, model):
    with fsspec.open(f"{bucket}/terms.json", "w") as file:
        json.dump(TERMS, file)
    Classifier.build(f"{bucket}/terms.json").to_disk(f"{bucket}/model")
    Classifier.build(f"{bucket}/terms.json", REFERENCES).to_disk(f"{bucket}/model")
    assert_same(Classifier.from_disk(f"{bucket}/model"), model)
    with pytest.raises(InputError, match="no such file"):
        Classifier.from_disk(f"{bucket}/other")
    with pytest.raises(InputError):
        model.to_disk("s3://mistyped/model")
    assert not fsspec.filesystem("s3", skip_instance_cache=True).exists("mistyped")
