"""Structured logs on standard error: readable on a terminal, JSON Lines elsewhere."""

import logging
import sys
from typing import TextIO

import structlog
from structlog.typing import EventDict, Processor

from siftline.wording import printable


def _escape_for_terminal(_logger: object, _method: str, event: EventDict) -> EventDict:
    return {
        key: printable(value) if isinstance(value, str) and key != "exception" else value
        for key, value in event.items()
    }


def _as_sentence(_logger: object, _method: str, event: EventDict) -> str:
    details = ", ".join(f"{key} {value}" for key, value in event.items() if key != "event")
    return f"{event['event']} ({details})" if details else str(event["event"])


def log_as_notices() -> None:
    """Send the worker code's log lines to a command's notices. structlog would print them among results."""
    structlog.configure(processors=[_as_sentence], logger_factory=structlog.stdlib.LoggerFactory())


def configure_logs(level: str = "info", form: str = "auto", stream: TextIO | None = None) -> None:
    """Send structlog's messages, the standard library's and warnings to one stream, in one form."""
    stream = stream or sys.stderr
    terminal = stream.isatty()
    # Tracebacks are rendered as plain text first: richer ones print variables, which hold texts and secrets.
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    render: list[Processor] = [structlog.processors.JSONRenderer()]
    if form == "text" or (form == "auto" and terminal):
        console = structlog.dev.ConsoleRenderer(
            colors=terminal, exception_formatter=structlog.dev.plain_traceback
        )
        render = [_escape_for_terminal, console]
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *shared, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    handler = logging.StreamHandler(stream)
    handler.setFormatter(
        formatter(foreign_pre_chain=shared, processors=[formatter.remove_processors_meta, *render])
    )
    ours = logging.getLevelNamesMapping()[level.upper()]
    # Libraries stay at warnings whatever the level: their debug lines quote records and settings.
    logging.basicConfig(handlers=[handler], level=max(ours, logging.WARNING), force=True)
    logging.getLogger("siftline").setLevel(ours)
    logging.captureWarnings(True)
