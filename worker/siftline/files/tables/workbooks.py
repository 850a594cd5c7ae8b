"""A workbook's visible sheets, as rows of text.

A few kilobytes of workbook can unpack to gigabytes: by one far cell, one long text that many cells share, or
plain compression. calamine cannot be given a limit, so it runs in a process that can.
"""

import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

from siftline.errors import InputError
from siftline.files.storage import Source
from siftline.files.tables import workbook_reader

# The memory that a workbook may unpack to: the first figure, or the second for each byte of a larger file.
LEAST_ALLOWANCE, ALLOWANCE_PER_BYTE = 320 * 2**20, 40


class Workbook:
    """Ask for `tops` first, and then for the `rows` of one sheet."""

    def __init__(self, source: Source, reader: "subprocess.Popen[bytes]") -> None:
        self._source, self._reader = source, reader
        self._allowance = max(LEAST_ALLOWANCE, ALLOWANCE_PER_BYTE * (source.size or 0))

    def tops(self, count: int) -> dict[str, list[list[str]]]:
        """By sheet: its first rows."""
        self._send((self._source.stream.read(), self._allowance, count))
        tops: dict[str, list[list[str]]] = self._receive()
        return tops

    def rows(self, sheet: str) -> Iterator[list[str]]:
        self._send(sheet)
        return chain.from_iterable(iter(self._receive, []))

    def _send(self, request: object) -> None:
        assert self._reader.stdin is not None
        with suppress(BrokenPipeError):  # The missing answer will tell why.
            pickle.dump(request, self._reader.stdin)
            self._reader.stdin.flush()

    def _receive(self) -> Any:
        assert self._reader.stdout is not None
        try:
            answer = pickle.load(self._reader.stdout)
        except (EOFError, pickle.UnpicklingError):
            if self._reader.wait() in (workbook_reader.OUT_OF_MEMORY, -signal.SIGABRT):
                raise InputError(
                    f"{self._source.name}: the workbook unpacks to more than the limit of "
                    f"{self._allowance >> 20:,} MiB of memory. Press Ctrl+End in each sheet and delete any "
                    "cell that lies far from the table, or save the table as CSV."
                ) from None
            answer = f"its reader ended with status {self._reader.returncode}"
        if isinstance(answer, str):
            raise InputError(
                f"{self._source.name}: not a readable workbook ({answer}). "
                "Copy the table into a new one, and save that with no password."
            )
        return answer


@contextmanager
def open_workbook(source: Source) -> Iterator[Workbook]:
    command, pipe = [sys.executable, "-P", workbook_reader.__file__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as reader:
        try:
            yield Workbook(source, reader)
        finally:
            reader.kill()
            reader.communicate()  # Closes the pipes, also one that is broken.
