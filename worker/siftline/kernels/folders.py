"""The folders that hold compiled kernels, and how a file in one is read, written and cleared away."""

import hashlib
import os
import stat
import sys
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numba

UNUSED_SECONDS = 30 * 24 * 3600
"""A file that nobody has read for so long goes at the next write. Shorter recompiles rare commands more."""


@dataclass(frozen=True)
class Folder:
    """Every method raises `OSError` where the folder is missing, read-only, full or not to be trusted."""

    path: Path
    private: bool = False
    """Whether to refuse what another user could have written. These files are run as machine code."""

    def read(self, name: str) -> bytes:
        self._check_owner(self.path.lstat())
        with (self.path / name).open("rb") as file:
            self._check_owner(os.fstat(file.fileno()))
            content = file.read()
        with suppress(OSError):
            os.utime(self.path / name)  # Marks it as in use.
        return content

    def holds(self, start: str) -> bool:
        """Whether any file's name starts so. Unlike the others, this raises nothing."""
        with suppress(OSError):
            return any(self.path.glob(f"{start}*"))
        return False

    def write(self, name: str, content: bytes) -> None:
        """Readers, and other writers, see the whole file or none of it."""
        self.path.mkdir(0o700 if self.private else 0o777, parents=True, exist_ok=True)
        self._check_owner(self.path.lstat())
        draft = self.path / f"{uuid.uuid4().hex}.nbc.draft"
        try:
            draft.touch(0o644, exist_ok=False)
            draft.write_bytes(content)
            draft.replace(self.path / name)
        finally:
            draft.unlink(missing_ok=True)

    def sweep(self, kernel: str, current: str) -> None:
        """Delete the files that start with `kernel` but not with `current`, and those long unused.

        The latter are of kernels or argument types that are gone, or were left by a killed writer.
        """
        for path in self.path.glob("*.nb[ci]*"):
            with suppress(OSError):
                outdated = path.name.startswith(kernel) and not path.name.startswith(current)
                if outdated or time.time() - path.stat().st_mtime > UNUSED_SECONDS:
                    path.unlink()

    def _check_owner(self, status: os.stat_result) -> None:
        if not self.private or sys.platform == "win32":
            return
        if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(f"another user could write to {self.path}")


def folders_for(source: Path) -> list[Folder]:
    """Where the kernels of the file `source` may be kept, best first.

    The first is trusted as the source itself is, or because the user named it. The second is only a fallback,
    and a home can be a shared place such as /tmp.
    """
    # Named by the source's place, so that two installs do not clear away each other's kernels.
    place = f"{source.parent.name}-{hashlib.sha256(os.fsencode(source.parent)).hexdigest()[:16]}"
    named = numba.config.CACHE_DIR
    folders = [Folder(Path(named, place) if named else source.parent / "__pycache__")]
    with suppress(RuntimeError):  # A user id without a name may have no home.
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        if caches.is_absolute():
            folders.append(Folder(caches / "siftline" / place, private=True))
    return folders
