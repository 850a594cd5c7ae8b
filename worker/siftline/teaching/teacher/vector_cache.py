"""A teacher's vectors on disk, under a hash of the model and the text. The text itself is not kept."""

import functools
import hashlib
import logging
import sqlite3
from collections.abc import Callable, Sequence

import numpy as np
from diskcache import Cache, Timeout
from platformdirs import user_cache_path

from siftline.teaching.scoring.arrays import Matrix

log = logging.getLogger(__name__)

MOST_BYTES = 256 * 2**20
"""About 150,000 texts of a small model. Past it, the vectors that were stored first go."""


def cached_vectors(model: bytes, texts: Sequence[str], encode: Callable[[Sequence[str]], Matrix]) -> Matrix:
    """What `encode` gives for the texts. It is asked only for those that `model` has not seen before."""
    keys = [hashlib.sha256(model + text.encode()).digest() for text in texts]
    folder = user_cache_path("siftline") / "vectors"
    stored: dict[bytes, bytes | None] = dict.fromkeys(keys)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with Cache(folder, size_limit=MOST_BYTES) as cache:
            stored = {key: cache.get(key) for key in keys}
            fresh = _fill(stored, dict(zip(keys, texts, strict=True)), encode)
            with cache.transact():
                for key in fresh:
                    cache.set(key, stored[key])
    except (OSError, sqlite3.Error, Timeout) as error:
        _warn_once(
            f"The teacher's vectors cannot be kept in {folder}: {error}. Delete it, or set XDG_CACHE_HOME."
        )
        _fill(stored, dict(zip(keys, texts, strict=True)), encode)
    return np.array([np.frombuffer(stored[key] or b"", np.float32) for key in keys])


def _fill(
    stored: dict[bytes, bytes | None], texts: dict[bytes, str], encode: Callable[[Sequence[str]], Matrix]
) -> list[bytes]:
    """Compute the vectors that `stored` lacks, and return their keys."""
    missing = [key for key, vector in stored.items() if vector is None]
    for key, vector in zip(missing, encode([texts[key] for key in missing]), strict=True):
        stored[key] = vector.tobytes()
    return missing


@functools.cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
