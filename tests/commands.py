"""Run `siftline` inside the test's process, which spares each call the import of numba."""

import io
import json
import logging
import sys
from typing import NamedTuple
from unittest import mock

from siftline.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def events(self):
        return [json.loads(line) for line in self.out.split("\n")[:-1]]


def siftline(*arguments, stdin=b"", terminal=False):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    out.isatty = lambda: terminal
    streams = {"stdin": io.TextIOWrapper(io.BytesIO(stdin)), "stdout": out, "stderr": err}
    status = 0
    with mock.patch.multiple(sys, **streams), mock.patch.object(logging.root, "handlers", []):
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
