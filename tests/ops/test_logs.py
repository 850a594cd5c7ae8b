import io
import json
import logging

import pytest
import structlog

from siftline.ops.logs import configure_logs


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def _undo_configuration(monkeypatch):
    root, ours, level = logging.getLogger(), logging.getLogger("siftline"), logging.getLogger().level
    monkeypatch.setattr(root, "handlers", [])
    yield
    root.setLevel(level)
    ours.setLevel(logging.NOTSET)
    logging.captureWarnings(False)
    structlog.reset_defaults()


def test_off_a_terminal_every_line_is_json_whoever_logged_it():
    configure_logs(stream=(stream := io.StringIO()))
    structlog.get_logger("siftline.a").info("started", group="g")
    logging.getLogger("siftline.b").warning("left out %d", 3)
    first, second = map(json.loads, stream.getvalue().splitlines())
    assert first.items() >= {"event": "started", "group": "g", "level": "info"}.items()
    assert second.items() >= {"event": "left out 3", "logger": "siftline.b"}.items()


def test_a_label_cannot_steer_the_terminal_or_forge_a_line():
    configure_logs(stream=(stream := Terminal()))
    structlog.get_logger("siftline.a").info("merged \x1b[2J", label="a\nb")
    assert "merged \\x1b[2J" in stream.getvalue()
    assert stream.getvalue().count("\n") == 1


@pytest.mark.parametrize("form", ["text", "json"])
def test_neither_tracebacks_nor_client_chatter_show_texts_at_debug_level(form):
    configure_logs("debug", form, stream := Terminal())
    private = "".join(["my card ", "number"])
    logging.getLogger("kafka.producer").info("sending %s", private)
    try:
        int(len(private) / 0)
    except ZeroDivisionError:
        structlog.get_logger("siftline.a").exception("failed")
    assert "ZeroDivisionError" in stream.getvalue()
    assert private not in stream.getvalue()
