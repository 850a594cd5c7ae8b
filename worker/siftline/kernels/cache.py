"""The cache of one kernel. Whatever is wrong with it, the worst outcome is that the kernel is compiled again.

There is one file for each set of argument types, and no index that could disagree with the files. Its name is
`<file>.<kernel>.<code>.<variant>.nbc`, and it holds a checksum and then the compiled code.
"""

import hashlib
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

from siftline.kernels import internals
from siftline.kernels.fingerprint import fingerprint
from siftline.kernels.folders import folders_for
from siftline.kernels.pipeline import Pipeline

log = logging.getLogger(__name__)

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_PATIENCE = 120
"""Seconds to wait for another process that is compiling a kernel."""


class KernelCache:
    """Stands in for numba's own cache object, so its public names are the ones that numba calls."""

    def __init__(self, dispatcher: Any) -> None:
        source = Path(dispatcher.py_func.__code__.co_filename).absolute()
        self._dispatcher = dispatcher
        self._kernel = f"{source.stem}.{dispatcher.py_func.__name__}."
        self._folders = folders_for(source)
        self.cache_path = str(self._folders[0].path)
        self.other_process: subprocess.Popen[bytes] | None = None
        """One that is compiling this kernel."""

    def may_be_compiled(self) -> bool:
        """Whether the kernel is in use or on disk, for any argument types."""
        if self._dispatcher.overloads:
            return True
        return any(folder.holds(self._kernel_and_code()) for folder in self._folders)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel, or None to have it compiled."""
        if process := self.other_process:
            _announce_once()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_PATIENCE)
        name = self._file_name(signature, context)
        for folder in self._folders:
            # Unpickling can raise anything. The checksum comes first, since damaged code aborts the process.
            with suppress(Exception):
                content = folder.read(name)
                checksum, saved = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == _checksum(name, saved):
                    return internals.from_bytes(saved, context)
        _announce_once()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        saved = internals.to_bytes(compiled)
        if saved is None:
            return
        name = self._file_name(signature, compiled.target_context)
        for folder in self._folders:
            with suppress(OSError):
                folder.write(name, _checksum(name, saved) + saved)
                folder.sweep(self._kernel, current=self._kernel_and_code())
                return
        _warn_once()

    def _kernel_and_code(self) -> str:
        return f"{self._kernel}{fingerprint(self._dispatcher, internals.PINNED, Pipeline)}."

    def _file_name(self, signature: Any, context: Any) -> str:
        """Each variant of the code, for other argument types or another processor, has its own file."""
        variant = fingerprint(
            getattr(signature, "args", signature),
            internals.processor(context),
            (sys.implementation.cache_tag, getattr(sys, "abiflags", ""), np.__version__),
            (bool(numba.config.BOUNDSCHECK), numba.config.OPT, numba.config.DEBUGINFO_DEFAULT),
        )
        return f"{self._kernel_and_code()}{variant}.nbc"


@contextmanager
def compiled_by_another_process(kernel: Any, module: str) -> Iterator[None]:
    """Unless the kernel is compiled already, run a `module` that compiles it, and wait for that at first use.

    If that process fails, the kernel is compiled here as usual. It does not outlive the block.
    """
    kernel_cache = internals.cache_of(kernel)
    is_needed = kernel_cache and not kernel_cache.other_process and not kernel_cache.may_be_compiled()
    with ExitStack() as stack:
        if is_needed and not getattr(sys, "frozen", False):  # A frozen application would start itself again.
            with suppress(OSError):
                process = kernel_cache.other_process = stack.enter_context(_start(module))
                stack.callback(process.kill)
                stack.callback(setattr, kernel_cache, "other_process", None)
        yield


def _start(module: str) -> subprocess.Popen[bytes]:
    """With this process's `sys.path` and nothing before it, so that both import the same siftline."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def _checksum(name: str, saved: bytes) -> bytes:
    """The checksum covers the file's name too, so that one kernel's code never passes for another's."""
    return hashlib.sha256(name.encode() + saved).digest()


@cache
def _announce_once() -> None:
    log.info("compiling the kernels that this needs, which can take some 15 seconds. Later runs reuse them.")


@cache
def _warn_once() -> None:
    log.warning(
        "compiled kernels cannot be saved, so every start compiles them again. "
        "Set NUMBA_CACHE_DIR to a writable folder with free space."
    )
