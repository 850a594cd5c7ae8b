"""With REQUIRE_TEACHER=1, a test that would be skipped for want of the real teacher fails instead."""

import os

import pytest

from siftline import UsageError
from siftline.teaching.teacher.embedder import Embedder

MINILM = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(scope="session")
def minilm():
    """The name of a real teacher, downloaded."""
    try:
        Embedder(MINILM)
    except UsageError as error:
        (pytest.fail if os.environ.get("REQUIRE_TEACHER") == "1" else pytest.skip)(str(error))
    return MINILM


@pytest.fixture(autouse=True)
def vector_folder(tmp_path, monkeypatch):
    """Keeps the vectors out of the user's own cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "siftline" / "vectors"
