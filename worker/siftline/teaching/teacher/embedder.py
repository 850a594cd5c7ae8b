"""The teacher: a sentence encoder that helps to draft and to choose. A worker never loads it."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from siftline.errors import UsageError
from siftline.teaching.scoring.arrays import Matrix, unit_rows
from siftline.teaching.scoring.words import MOST_CHARACTERS

Progress = Callable[[float, float | None], None]
"""Is told how many texts are done, and of how many."""

_TEXTS_AT_ONCE = 256
"""Between two reports of progress. An interrupted run loses no more than these."""
_EXTRA = {"diskcache", "huggingface_hub", "onnxruntime", "platformdirs", "tokenizers"}
"""The modules that the extra `teacher` installs."""
_SAMPLE = 200
"""Texts by which the pool's language is judged."""
_FLUENT, _LOST = 0.4, 0.8
"""Bounds of `strangeness`. An English model gives English up to 0.3, and other languages about 1 or more."""
_TRUST_FLUENT, _TRUST_UNKNOWN, _TRUST_LOST = 3.0, 2.0, -6.0
"""Log-odds that a teacher helps, before any answer shows it."""


class Teacher(Protocol):
    def encode(self, texts: list[str], /) -> Any:
        """A vector for each text, as anything that numpy can read."""


class Embedder:
    """Asks a teacher for each text once, and checks what comes back."""

    def __init__(self, teacher: Teacher | str | os.PathLike[str]) -> None:
        self._teacher = _load(os.fspath(teacher)) if isinstance(teacher, str | os.PathLike) else teacher
        if not callable(getattr(self._teacher, "encode", None)):
            raise UsageError("A teacher is a model's name, a folder, or an object with encode(texts).")
        self._vectors: dict[str, Matrix] = {}

    def vectors(self, texts: Sequence[str], progress: Progress | None = None) -> Matrix:
        """A row of length 1 for each text."""
        beginnings = [_beginning(text) for text in texts]
        missing = [text for text in dict.fromkeys(beginnings) if text not in self._vectors]
        for start in range(0, len(missing), _TEXTS_AT_ONCE):
            batch = missing[start : start + _TEXTS_AT_ONCE]
            self._vectors.update(zip(batch, self._encode(batch), strict=True))
            if progress:
                progress(start + len(batch), len(missing))
        return np.array([self._vectors[text] for text in beginnings])

    def trust(self, texts: Sequence[str]) -> float:
        """The log-odds that the teacher knows these texts' language."""
        strangeness = getattr(self._teacher, "strangeness", None)
        if strangeness is None:
            return _TRUST_UNKNOWN
        measured = strangeness([_beginning(text) for text in texts[:_SAMPLE]])
        return float(np.interp(measured, (_FLUENT, _LOST), (_TRUST_FLUENT, _TRUST_LOST)))

    def _encode(self, texts: list[str]) -> Matrix:
        encoded = self._teacher.encode(texts)
        try:
            vectors = np.asarray(encoded, np.float32)
        except (TypeError, ValueError):
            vectors = np.empty(0, np.float32)
        earlier = next(iter(self._vectors.values()), None)
        shaped = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size
        if (
            not shaped
            or not np.isfinite(vectors).all()
            or (earlier is not None and earlier.size != vectors[0].size)
        ):
            raise UsageError(
                "The teacher's encode(texts) must give one vector of finite numbers for each text, "
                "all of one length."
            )
        return unit_rows(vectors)


def _beginning(text: str) -> str:
    """The part of a text that is read. JSON can carry half of a character, which a tokenizer refuses."""
    return text[:MOST_CHARACTERS].encode(errors="replace").decode()


def _load(name: str) -> Teacher:
    try:
        from siftline.teaching.teacher.onnx_encoder import OnnxTeacher
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA:
            raise
        raise UsageError(
            f"A teacher needs {error.name}: pip install 'siftline[teacher]'. Or leave the teacher out, "
            "and the words alone are used."
        ) from None
    return OnnxTeacher(name)
