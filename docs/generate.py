"""Write schemas/ and the reference tables in docs/ from the code: `python docs/generate.py`."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

from siftline.cli import application
from siftline.cli.options import shown_default
from siftline.events.contract import DeadLetterHeaders, InputEvent, LabelledEvent
from siftline.live.references.records import TopicValue
from siftline.settings import Settings
from siftline.settings.load import is_list, is_mapping, is_secret, value_type
from siftline.settings.several import PER_CLASSIFIER

ROOT = Path(__file__).parents[1]
SCHEMAS = {
    "input-event": InputEvent,
    "labelled-event": LabelledEvent,
    "dead-letter-headers": DeadLetterHeaders,
    "reference": TopicValue,
    "settings": Settings,
}
# The section of the settings page for each class that declares settings.
SECTIONS = {
    "SourceSettings": "Sources",
    "ModelOptions": "Model",
    "TextSettings": "Events",
    "EventSettings": "Events",
    "RegistrySettings": "Schema Registry",
    "ConnectionSettings": "Connection",
    "OutputSettings": "Output",
    "StreamSettings": "Worker",
    "SeveralSettings": "Classifiers",
    "OpsSettings": "Monitoring",
    "HoldoutSettings": "Sources",
    "ReferencesTopicSettings": "Corrections",
    "AuthorSettings": "Corrections",
    "ReviewTopicSettings": "Corrections",
    "LiveSettings": "Corrections",
}
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        escaped = (cell.replace("|", r"\|") for cell in cells)
        return "| " + " | ".join(c if c.startswith("`") else c.replace("<", "&lt;") for c in escaped) + " |\n"

    return line(columns) + "|---" * len(columns) + "|\n" + "".join(map(line, rows))


def values(field) -> str:
    kind = value_type(field)
    if get_origin(kind) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(kind))
    if is_secret(field) or is_list(field) or is_mapping(field):
        return "secret" if is_secret(field) else "list" if is_list(field) else "table"
    return {bool: "switch", int: "integer", float: "number", Path: "path"}.get(kind, "text")


def setting_sections() -> dict[str, list[str]]:
    sections = {title: [] for title in SECTIONS.values()}
    for group in reversed(Settings.__mro__):
        for name in vars(group).get("__annotations__", ()):
            if name in Settings.model_fields:
                sections[SECTIONS[group.__name__]].append(name)
    return sections


def settings_tables() -> str:
    sections = []
    for title, names in setting_sections().items():
        fields = {name: Settings.model_fields[name] for name in names}
        rows = [
            (
                f"`{name}`",
                values(field),
                shown_default(field) and f"`{shown_default(field)}`",
                field.description,
            )
            for name, field in fields.items()
        ]
        sections.append(f"### {title}\n\n" + table(["setting", "values", "default", "meaning"], rows))
    return "\n".join(sections)


def commands(group=None, path: str = "siftline") -> Iterator[tuple[str, object]]:
    for name, command in (group or typer.main.get_command(application())).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def command_tables() -> str:
    sections = []
    for name, command in commands():
        rows, takes = [], {parameter.name for parameter in command.params}
        for parameter in command.params:
            if parameter.name in Settings.model_fields or parameter.name in ("config", "classifier"):
                continue
            if parameter.param_type_name == "argument":
                usage = parameter.metavar or parameter.name.upper()
                usage = usage if parameter.required else f"[{usage}]"
            else:
                usage = parameter.opts[0] + ("" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}")
            default = f" Default: {parameter.default}." if parameter.default else ""
            rows.append((f"`{usage}`", (parameter.help or "") + default))
        titles = [title for title, names in setting_sections().items() if takes.intersection(names)]
        links = [f"[{title.lower()}](settings.md#{title.lower().replace(' ', '-')})" for title in titles]
        parts = [f"### {name}\n", command.help + "\n"]
        parts += [table(["argument", "meaning"], rows)] if rows else []
        picks = " [`--classifier`](classifiers.md#commands) picks one." * ("classifier" in takes)
        parts += [f"Takes settings from: {', '.join(links)}.{picks}\n"] if links else []
        sections.append("\n".join(parts))
    return "\n".join(sections)


def generated() -> Iterator[tuple[Path, str]]:
    """Each file with the text that it should have."""
    for name, model in SCHEMAS.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
        if model is Settings:
            own = {key: {"$ref": f"#/properties/{key}"} for key in PER_CLASSIFIER}
            one = {"type": "object", "properties": own, "additionalProperties": False}
            schema["properties"]["classifiers"]["additionalProperties"] = one
        yield ROOT / "schemas" / f"{name}.schema.json", json.dumps(schema, indent=2) + "\n"
    tables = {"settings": settings_tables(), "commands": command_tables()}
    for name in tables:
        page = ROOT / "docs" / f"{name}.md"
        yield page, GENERATED.sub(lambda m: m[1] + tables[m[2]] + m[3], page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for path, text in generated():
        path.write_text(text, encoding="utf-8")
