"""Notice that the model's files have changed, and wait until they have stopped changing."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from fsspec.core import url_to_fs

# Looks that must find a change unchanged. More outwait a slower copy, and delay every reload.
QUIET_LOOKS = 2
# An object store charges for each look, so files there are looked at this many times less often.
REMOTE_SLOWDOWN = 15


class FileWatcher:
    """Polls, which also works on network mounts and sees a ConfigMap's links being swapped."""

    def __init__(
        self, uris: Iterable[str | None], interval: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._uris = [uri for uri in uris if uri]
        self._interval, self._clock = interval, clock
        self._remote = any("://" in uri for uri in self._uris)
        self._when_read: object = None
        self._at_last_look: object = None
        self._unchanged_looks = 0
        self._next_look = 0.0

    def begin_reading(self) -> object:
        """Note the files' state before they are read, and give it. Equal states mean unchanged files."""
        self._when_read = self._at_last_look = self._look()
        return self._when_read

    def forget_reading(self) -> None:
        """Take the files as unread, so that they count as changed once they are at rest."""
        self._when_read, self._next_look = None, 0.0

    def changed(self) -> bool:
        """Whether the files differ from what they were at `begin_reading`."""
        return self._look() != self._when_read

    def settled(self) -> bool:
        """Whether they differ and have come to rest. Call it as often as you like."""
        if not self._interval or self._clock() < self._next_look:
            return False
        before, self._at_last_look = self._at_last_look, self._look()
        self._unchanged_looks = self._unchanged_looks + 1 if self._at_last_look == before else 0
        differs = self._at_last_look != self._when_read
        self._next_look = self._clock() + self._interval * (
            REMOTE_SLOWDOWN if self._remote and not differs else 1
        )
        return differs and self._unchanged_looks >= QUIET_LOOKS

    def _look(self) -> object:
        return [_fingerprint(uri) for uri in self._uris]


def _fingerprint(uri: str) -> object:
    """What changes when a file, or any file in a folder, does. None if it cannot be looked at."""
    try:
        if "://" in uri:
            filesystem, path = url_to_fs(uri, use_listings_cache=False)
            if uri.startswith(("http://", "https://")):
                # A web server has no listing, and fsspec's key for one of its files never changes.
                return filesystem.info(path)
            return [filesystem.ukey(name) for name in sorted(filesystem.find(path, maxdepth=1) or [path])]
        path = Path(uri).expanduser()
        states = [
            file.stat() for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if not file.is_dir()
        ]
    except Exception:  # Each of fsspec's back ends has exceptions of its own; the reader will name the cause.
        return None
    return [(state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states]
