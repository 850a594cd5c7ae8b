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
from siftline.settings.classifiers import classifiers_of, pick_classifier
from siftline.settings.several import PER_CLASSIFIER, WITHOUT_FLAGS
from siftline.settings.sources import MODEL_SOURCES
from siftline.wording import did_you_mean, listed, nearest, problem

log = logging.getLogger(__name__)

PREFIX = "SIFTLINE_"
# Kubernetes describes a Service called siftline to every pod through variables with our prefix.
_SERVICE_LINK = re.compile(r"\w*(_SERVICE_(HOST|PORT)|_PORT_\d+_)\w*=.*|\w*_PORT=(tcp|udp)://.*")
_STARTS_AS_JSON = re.compile(r"\s*[\[{]")
# A file's name, or a JMESPath expression, may start with a bracket too.
_STARTS_AS_JSON_STRINGS = re.compile(r'\s*\[\s*["\]]')
# It ends in a suffix, and is no URI with a query, which has commas of its own.
_FILE_NAME = re.compile(r"[^?]+\.[A-Za-z]\w{1,5}")
# How like a setting a variable's name must be to count as a slip for it, which stops the command.
_SLIP_SIMILARITY = 0.75
_WHERE_SETTINGS_STAND = "Settings stand at the top level, or under [classifiers.NAME]."


class _Given(NamedTuple):
    """A setting's value as a source has it. `origin` names the flag, variable or key, for messages."""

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


def load_settings(
    config: str | None = None,
    flags: Mapping[str, Any] | None = None,
    classifier: str | None = None,
    *,
    just_one: bool = False,
) -> Settings:
    """Read the TOML file `config`, then the environment, then `flags`; each overrides the ones before.

    With a `classifier`, or with `just_one`, the result is the settings of that one classifier.
    """
    from_flags = (_Given(name, value, flag(name)) for name, value in (flags or {}).items())
    from_file, overriding = _by_name(_from_file(config)), _by_name(_from_environment()) | _by_name(from_flags)
    given = from_file | overriding
    given.pop("config", None)  # The command line's parser has read that variable.
    try:
        settings = Settings(**{name: _shaped(item) for name, item in given.items()})
    except ValidationError as error:
        detail = error.errors()[0]
        name, *inside = detail["loc"] or ("settings",)
        origin = given[str(name)].origin if name in given else name
        raise UsageError(f"{origin}{_place(str(name), inside)}: {problem(detail)}") from None
    if settings.classifiers:
        picked = just_one or classifier is not None
        overrides = [item for item in overriding.values() if item.name in PER_CLASSIFIER]
        tables = _tables(settings, given["classifiers"].origin, overrides, for_one=picked)
        settings = settings.model_copy(update={"classifiers": tables})
    if just_one or classifier is not None:
        return pick_classifier(settings, classifier)
    classifiers_of(settings)  # For its checks.
    return settings


def _place(name: str, inside: Sequence[str | int]) -> str:
    """Where in a setting a fault is, for those settings that have a structure."""
    if name == "routes" and inside:
        return "".join([f", route {int(inside[0]) + 1}", *(f", {key}" for key in inside[1:2])])
    return f".{inside[0]} (a table, as in [classifiers.NAME])" if name == "classifiers" and inside else ""


def _tables(
    settings: Settings, origin: str, overrides: Sequence[_Given], *, for_one: bool
) -> dict[str, dict[str, Any]]:
    """The classifiers' tables, read as the top level is, and with the flags and variables laid over them."""
    tables = {}
    for name, written in settings.classifiers.items():
        own = _by_name(_Given(_key(key), value, f"{origin}.{name}.{key}") for key, value in written.items())
        tables[name] = {
            key: _shaped(item) if key in PER_CLASSIFIER else item.value for key, item in own.items()
        }
    for item in overrides:
        having = [name for name, table in tables.items() if item.name in table]
        if item.name in MODEL_SOURCES and len(having) > 1 and not for_one:
            raise UsageError(
                f"{item.origin} would replace the {item.name} of {listed(having)} alike. "
                "Drop it, and change a classifier's own table."
            )
        # A references topic that is inherited becomes one for each classifier.
        for name in having if item.name == "references_topic" else tables:
            tables[name][item.name] = getattr(settings, item.name)
    return tables


def _key(written: str) -> str:
    return written.lower().replace("-", "_")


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
        name = _key(key)
        if name not in Settings.model_fields:
            cure = did_you_mean(name, Settings.model_fields) or _WHERE_SETTINGS_STAND
            raise UsageError(f"{source.name}: unknown setting {key!r}. {cure}")
        yield _Given(name, value, f"{source.name}, {key}")


def _from_environment() -> Iterator[_Given]:
    for variable, value in os.environ.items():
        if not variable.startswith(PREFIX) or not value or _SERVICE_LINK.fullmatch(f"{variable}={value}"):
            continue
        name = variable.removeprefix(PREFIX).lower()
        if name in Settings.model_fields or name == "config":
            yield _Given(name, value, variable)
        elif near := nearest(name, Settings.model_fields, _SLIP_SIMILARITY):
            raise UsageError(f"unknown variable {variable}. Did you mean {PREFIX}{near.upper()}?")
        else:
            # The environment is shared with whatever starts us, so a far-off name may not be meant for us.
            log.warning("%s is no setting of siftline, and is ignored", variable)


def _shaped(item: _Given) -> Any:
    """Flags and variables are plain text: turn them into the list or the mapping that a field wants."""
    field, value = Settings.model_fields[item.name], item.value
    if not (is_list(field) or is_mapping(field)):
        return value
    of_strings = is_list(field) and item.name != "routes"
    if isinstance(value, str) and (_STARTS_AS_JSON_STRINGS if of_strings else _STARTS_AS_JSON).match(value):
        try:
            return json.loads(value, object_pairs_hook=lambda entries: _without_repeats(entries, item.origin))
        except json.JSONDecodeError as error:
            raise UsageError(f"{item.origin}: not valid JSON: {error}") from None
    if item.name == "routes" and isinstance(value, dict):
        return [value]  # Written as [routes], for [[routes]].
    if item.name in WITHOUT_FLAGS:
        return value
    parts = [value] if isinstance(value, str) else value
    if not isinstance(parts, list) or not all(isinstance(part, str) for part in parts):
        return value
    if item.name == "references":
        return [file for part in parts for file in _files(part)]
    if is_list(field):
        return [entry for part in parts for entry in split_paths(part)]
    if not all("=" in part for part in parts):
        raise UsageError(f"{item.origin}: write each entry as name=value")
    return _without_repeats((part.split("=", 1) for part in parts), item.origin)


def _files(joined: str) -> list[str]:
    """A file's name may hold a comma, so the commas part a list only where each part names a file."""
    parts = [part.strip() for part in joined.split(",")]
    if len(parts) == 1 or _exists(joined):
        return [joined]
    return parts if all(_FILE_NAME.fullmatch(part) or _exists(part) for part in parts) else [joined]


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 - pathlib raises at odd names.


def _without_repeats(entries: Iterable[Sequence[Any]], origin: str) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, value in entries:
        if name in table:
            raise UsageError(f"{origin}: {name!r} is given twice. Give it once.")
        table[name] = value
    return table
