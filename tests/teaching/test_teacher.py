import json
import sys

import numpy as np
import pytest

from siftline import InputError, Lesson, UsageError
from siftline.teaching.teacher.embedder import Embedder

TICKETS = {
    "delivery": ["The courier never came", "Where is my parcel?", "My package has not been shipped"],
    "password": ["I cannot log in", "I forgot my login details", "Reset my sign-in credentials"],
    "refund": ["I want my money back", "Please reimburse me", "Can I return this and be repaid?"],
}
TEXTS = [text for texts in TICKETS.values() for text in texts]


@pytest.fixture
def folder(minilm, tmp_path):
    from siftline.teaching.teacher.model_files import locate

    files, folder = locate(minilm), tmp_path / "model"
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "model.onnx").symlink_to(files.weights)
    (folder / "tokenizer.json").symlink_to(files.tokenizer)
    return folder


@pytest.fixture
def encoded(minilm, monkeypatch):
    """The texts that the model is run on."""
    from siftline.teaching.teacher.onnx_encoder import OnnxTeacher

    texts, run = [], OnnxTeacher._encode_all
    monkeypatch.setattr(OnnxTeacher, "_encode_all", lambda self, more: texts.extend(more) or run(self, more))
    return texts


def test_a_teacher_drafts_from_names_that_no_text_holds(minilm):
    draft = Lesson(TEXTS, list(TICKETS), teacher=minilm).draft()
    assert {row.text: row.label for row in draft} == {
        text: label for label, texts in TICKETS.items() for text in texts
    }


def test_a_text_is_embedded_once_across_runs_and_is_not_kept(minilm, encoded, vector_folder):
    first = Embedder(minilm).vectors(TEXTS)
    again = Embedder(minilm).vectors(["One more", *TEXTS])
    assert encoded == [*TEXTS, "One more"]
    assert (again[1:] == first).all()
    stored = b"".join(path.read_bytes() for path in vector_folder.rglob("*") if path.is_file())
    assert len(stored) > first.nbytes
    assert b"courier" not in stored


def test_the_cache_is_bounded(minilm, vector_folder, monkeypatch):
    from siftline.teaching.teacher import vector_cache

    monkeypatch.setattr(vector_cache, "MOST_BYTES", 2**20)
    for start in range(0, 3_000, 250):
        texts = [str(number) for number in range(start, start + 250)]
        vector_cache.cached_vectors(b"model", texts, lambda some: np.ones((len(some), 384), np.float32))
    assert sum(path.stat().st_size for path in vector_folder.iterdir()) < 1.3 * 2**20


def test_a_broken_cache_only_costs_time(minilm, vector_folder, caplog):
    vector_folder.mkdir(parents=True)
    (vector_folder / "cache.db").write_text("not a database " * 100)
    assert Embedder(minilm).vectors(TEXTS).shape == (len(TEXTS), 384)
    assert "cannot be kept" in caplog.text


def test_a_vector_does_not_depend_on_the_other_texts(minilm, tmp_path, monkeypatch):
    among = Embedder(minilm).vectors([*TEXTS, "long " * 5_000, "half \ud83d"])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another"))
    assert (Embedder(minilm).vectors(TEXTS[:1]) == among[:1]).all()


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        (None, lambda tokens: tokens.mean(axis=0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda tokens: tokens[0]),
        ({"pooling_mode": "max"}, lambda tokens: tokens.max(axis=0)),
    ],
)
def test_a_folder_is_pooled_as_it_says(folder, settings, pool):
    from onnxruntime import InferenceSession

    Embedder(folder).vectors(["hello"])  # A vector of another pooling must not come back from the cache.
    if settings:
        (folder / "1_Pooling/config.json").write_text(json.dumps(settings))
    ids = np.array([[101, 7592, 102]])  # [CLS] hello [SEP]
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    expected = pool(InferenceSession(folder / "model.onnx").run(None, feed)[0][0])
    assert Embedder(folder).vectors(["hello"])[0] == pytest.approx(
        expected / np.linalg.norm(expected), abs=1e-4
    )


@pytest.mark.parametrize(
    "texts",
    [
        ["我的包裹还没有到", "请把钱退给我", "快递员没有来", "我想申请退款"],
        ["Umuzigo wanje nturashika", "Ndashaka gusubizwa amahera yanje", "Umuzigo watevye cane"],
    ],
    ids=["Chinese", "Kirundi"],
)
def test_an_english_teacher_has_no_say_on_another_language(minilm, texts):
    answers = [(texts[0], "delivery"), (texts[1], "refund")]
    assert Lesson(texts, references=answers, teacher=minilm).teacher_share < 0.05
    assert Lesson(TEXTS, teacher=minilm).teacher_share > 0.9


def test_a_missing_or_broken_model_is_named_with_the_cure(folder):
    (folder / "model.onnx").unlink()
    with pytest.raises(InputError, match=r"exported to ONNX, such as Xenova/"):
        Embedder(folder)
    with pytest.raises(InputError, match="Check the name"):
        Embedder(folder / "nowhere")
    (folder / "model.onnx").write_text("cut short")
    with pytest.raises(InputError, match="Download it again"):
        Embedder(folder)


def test_a_missing_extra_is_named_with_the_cure(monkeypatch):
    monkeypatch.delitem(sys.modules, "siftline.teaching.teacher.onnx_encoder", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(UsageError, match=r"pip install 'siftline\[teacher\]'"):
        Lesson(TEXTS, teacher="any/model")


@pytest.mark.parametrize("vectors", [[[1.0]], [1.0, 2.0], [[1.0], [np.nan]], [[1.0], [1.0, 2.0]], None])
def test_an_object_that_gives_no_vectors_is_refused(vectors):
    teacher = type("Teacher", (), {"encode": lambda self, texts: vectors})()
    with pytest.raises(UsageError, match="one vector"):
        Lesson(["a", "b"], teacher=teacher)
