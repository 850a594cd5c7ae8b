"""Gather the settings from their three sources, and word what is wrong with them."""

import json
import logging
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from pydantic import SecretStr, ValidationError
from pydantic.fields import FieldInfo

from siftline.errors import UsageError
from siftline.files.storage import open_source
from siftline.paths import split_paths
from siftline.settings import Settings
from siftline.wording import nearest, problem

log = logging.getLogger(__name__)

PREFIX = "SIFTLINE_"
# Kubernetes describes a Service called siftline to every pod through variables with our prefix.
_SERVICE_LINK = re.compile(r"\w*(_SERVICE_(HOST|PORT)|_PORT_\d+_)\w*=.*|\w*_PORT=(tcp|udp)://.*")
_JSON = re.compile(r"\s*[\[{]")
# A file's name, or a JMESPath expression, may start with a bracket too.
_JSON_STRINGS = re.compile(r'\s*\[\s*["\]]')
# It ends in a suffix, and is no URI with a query, which has commas of its own.
_FILE_NAME = re.compile(r"[^?]+\.[A-Za-z]\w{1,5}")


class _Given(NamedTuple):
    name: str
    value: Any
    origin: str


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def value_type(field: FieldInfo) -> Any:
    """The field's type, without `| None` and constraints."""
    kind: Any = field.annotation
    while get_origin(kind) in (Union, UnionType, Annotated):
        kind = get_args(kind)[0]
    return kind


def is_list(field: FieldInfo) -> bool:
    return get_origin(value_type(field)) in (list, tuple, set, frozenset)


def is_mapping(field: FieldInfo) -> bool:
    return get_origin(value_type(field)) in (dict, Mapping)


def is_secret(field: FieldInfo) -> bool:
    return value_type(field) is SecretStr


def load_settings(config: str | None = None, flags: Mapping[str, Any] | None = None) -> Settings:
    """Read the TOML file `config`, then the environment, then `flags`; each overrides the ones before."""
    from_flags = (_Given(name, value, flag(name)) for name, value in (flags or {}).items())
    given = _by_name(_from_file(config)) | _by_name(_from_environment()) | _by_name(from_flags)
    given.pop("config", None)  # The command line's parser has read that variable.
    try:
        return Settings(**{name: _shaped(item) for name, item in given.items()})
    except ValidationError as error:
        detail = error.errors()[0]
        name = str(detail["loc"][0]) if detail["loc"] else None
        origin = given[name].origin if name in given else name or "settings"
        raise UsageError(f"{origin}: {problem(detail)}") from None


def _by_name(source: Iterable[_Given]) -> dict[str, _Given]:
    """Within one source, neither of two spellings has the better claim."""
    given: dict[str, _Given] = {}
    for item in source:
        if item.name in given:
            raise UsageError(
                f"{item.name} is set twice: by {given[item.name].origin} and by {item.origin}. Keep one."
            )
        given[item.name] = item
    return given


def _from_file(config: str | None) -> Iterator[_Given]:
    if config is None:
        return
    with open_source(config) as source:
        try:
            table = tomllib.loads(source.text())
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise UsageError(f"{source.name}: not valid TOML: {error}") from None
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in Settings.model_fields:
            near = nearest(name, Settings.model_fields)
            cure = (
                f"Did you mean {near!r}?" if near else "Settings stand at the top level, under no [section]."
            )
            raise UsageError(f"{source.name}: unknown setting {key!r}. {cure}")
        yield _Given(name, value, f"{source.name}, {key}")


def _from_environment() -> Iterator[_Given]:
    for variable, value in os.environ.items():
        if not variable.startswith(PREFIX) or not value or _SERVICE_LINK.fullmatch(f"{variable}={value}"):
            continue
        name = variable.removeprefix(PREFIX).lower()
        if name in Settings.model_fields or name == "config":
            yield _Given(name, value, variable)
        elif near := nearest(name, Settings.model_fields, cutoff=0.75):
            raise UsageError(f"unknown variable {variable}. Did you mean {PREFIX}{near.upper()}?")
        else:
            # The environment is shared with whatever starts us, so a far-off name may not be meant for us.
            log.warning("%s is no setting of siftline, and is ignored", variable)


def _shaped(item: _Given) -> Any:
    """Flags and variables are plain text: turn them into the list or the mapping that a field wants."""
    field, value = Settings.model_fields[item.name], item.value
    if not (is_list(field) or is_mapping(field)):
        return value
    of_files = item.name == "references"
    if isinstance(value, str) and (_JSON_STRINGS if is_list(field) else _JSON).match(value):
        try:
            return json.loads(value, object_pairs_hook=lambda entries: _table(entries, item.origin))
        except json.JSONDecodeError as error:
            raise UsageError(f"{item.origin}: not valid JSON: {error}") from None
    parts = [value] if isinstance(value, str) else value
    if not isinstance(parts, list) or not all(isinstance(part, str) for part in parts):
        return value
    if of_files:
        return [file for part in parts for file in _files(part)]
    if is_list(field):
        return [entry for part in parts for entry in split_paths(part)]
    if not all("=" in part for part in parts):
        raise UsageError(f"{item.origin}: write each entry as name=value")
    return _table((part.split("=", 1) for part in parts), item.origin)


def _files(joined: str) -> list[str]:
    """A file's name may hold a comma, so the commas part a list only where each part names a file."""
    parts = [part.strip() for part in joined.split(",")]
    if len(parts) == 1 or _exists(joined):
        return [joined]
    return parts if all(_FILE_NAME.fullmatch(part) or _exists(part) for part in parts) else [joined]


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 - pathlib raises at odd names.


def _table(entries: Iterable[Sequence[Any]], origin: str) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, value in entries:
        if name in table:
            raise UsageError(f"{origin}: {name!r} is given twice. Give it once.")
        table[name] = value
    return table
