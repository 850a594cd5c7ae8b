"""Write the draft, and word the command that runs it."""

import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from siftline.errors import InputError
from siftline.files.output import write_rows
from siftline.files.storage import display_name, is_remote
from siftline.page.desk import Desk
from siftline.settings import EventSettings, ModelOptions, Settings
from siftline.settings.connection import ConnectionSettings
from siftline.settings.load import flag, is_secret
from siftline.settings.registry import RegistrySettings
from siftline.teaching.answers import is_missing, read_answers
from siftline.teaching.draft_table import COLUMNS, draft_rows

# The settings that the worker has to share with the page. Left out are secrets, and the fields that are kept
# out of a repr because they may hold one.
_SHARED = (
    *(
        name
        for name, field in (ConnectionSettings.model_fields | RegistrySettings.model_fields).items()
        if field.repr and not is_secret(field)
    ),
    *("input", "output", "references_topic", "text_column", "label_column", "encoding"),
    "label_separator",
    *EventSettings.model_fields,
    *ModelOptions.model_fields,
)
# What stands in the command where the user has not given their own.
_EXAMPLES = {"brokers": "localhost:9092", "input": ["tickets"]}


def write_result(desk: Desk, settings: Settings, to: str) -> dict[str, Any]:
    """Write the draft to `to`. Gives its `rows` and `file`, the `command` that runs it, and a `note`."""
    lesson = desk.learner.current()
    if not is_missing(to) and next(read_answers(to, separator=lesson.separator), None):
        raise InputError(f"{display_name(to)} holds answers that would be lost. Move it away, and try again.")
    rows = draft_rows(lesson, lesson.draft())
    if rows:
        write_rows(to, COLUMNS, rows)
    # A file that holds no row yet would stop the worker.
    files = [
        uri
        for uri in settings.references
        if not is_missing(uri) and (uri != desk.book.name or desk.book.answers)
    ]
    references = dict.fromkeys(map(_absolute, [*files, *([to] if rows else [])]))
    written = {"rows": len(rows), "file": _absolute(to)}
    if settings.table_name:
        # A worker with this classifier alone would take events from the others, and leave their fields out.
        table = f"[classifiers.{_toml(settings.name)}]\nreferences = [{', '.join(map(_toml, references))}]"
        note = "Set it in the classifier's table in your config file, and restart the workers."
        return written | {"command": table, "note": note}
    examples = {name: value for name, value in _EXAMPLES.items() if not getattr(settings, name)}
    settings = settings.model_copy(update=examples)
    settings = settings.model_copy(update={"output": settings.output or f"{settings.input[0]}.labelled"})
    words = [
        *([f"--dictionary={_absolute(settings.dictionary)}"] if settings.dictionary else []),
        *(f"--references={uri}" for uri in references),
        *_flags(settings),
        "--create-topics",
    ]
    return written | {
        "command": " \\\n    ".join(["siftline run", *map(shlex.quote, words)]),
        "note": f"Put in your own {' and '.join(map(flag, examples))}." if examples else "",
    }


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _absolute(uri: str) -> str:
    """A path that holds in any folder, or a URI without its password."""
    return display_name(uri) if is_remote(uri) else os.fspath(Path(uri).expanduser().absolute())


def _flags(settings: Settings) -> Iterator[str]:
    for name in _SHARED:
        value = getattr(settings, name)
        if name not in settings.model_fields_set or value is None:
            continue
        if isinstance(value, bool):
            yield flag(name if value else f"no_{name}")
        elif isinstance(value, dict):
            yield from (f"{flag(name)}={key}={each}" for key, each in value.items())
        else:
            yield from (f"{flag(name)}={each}" for each in (value if isinstance(value, list) else [value]))
