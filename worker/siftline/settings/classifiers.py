"""From the `[classifiers.NAME]` tables to full settings for each classifier.

All that serves one model takes such settings, and need not know that there are others.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import permutations

from pydantic import ValidationError

from siftline.errors import SiftlineError, UsageError
from siftline.paths import parse_path
from siftline.settings import Settings
from siftline.settings.events import leads_to
from siftline.settings.several import PER_CLASSIFIER
from siftline.wording import did_you_mean, listed, problem

# A name is also a field's, and part of a header's and a topic's.
_NAME = re.compile(r"[\w-]{1,64}")
_FILES = ("dictionary", "references")


def classifiers_of(settings: Settings) -> list[Settings]:
    """Each classifier's settings, with its own routes alone. Without tables, that is `settings` itself."""
    _check_routes(settings)
    if not settings.classifiers:
        return [settings]
    each = [_resolved(settings, name) for name in settings.classifiers]
    _refuse_clashes(each)
    return each


def pick_classifier(settings: Settings, name: str | None) -> Settings:
    """The settings of the classifier with this name, or of the only one."""
    _check_routes(settings)
    names = _names(settings)
    if name is None and len(names) > 1:
        raise UsageError(f"This works on one classifier: choose from {listed(names)} with --classifier NAME.")
    if name is not None and name not in names:
        raise UsageError(f"--classifier: {_unknown(name, settings)}")
    return _resolved(settings, name or names[0]) if settings.classifiers else settings


def other_references_topics(settings: Settings) -> list[str]:
    """What the inherited references topic would be called, if more or fewer classifiers inherited it."""
    inheriting = [name for name, table in settings.classifiers.items() if "references_topic" not in table]
    stem = settings.references_topic
    if not (inheriting and stem):
        return []
    return [stem] if _is_stem(settings) else [f"{stem}.{inheriting[0]}"]


@contextmanager
def naming(classifier: Settings) -> Iterator[None]:
    """Have an error say which classifier it is about."""
    try:
        yield
    except SiftlineError as error:
        if classifier.table_name:
            error.args = (f"classifier {classifier.name!r}: {error}",)
        raise


def _names(settings: Settings) -> list[str]:
    return list(settings.classifiers) or [settings.name]


def _unknown(name: str, settings: Settings) -> str:
    names = _names(settings)
    if cure := did_you_mean(name, names):
        return f"there is no classifier {name!r}. {cure}"
    hint = "" if settings.classifiers else " A file with [classifiers.NAME] tables is given with --config."
    return f"there is no classifier {name!r}, only {listed(names)}.{hint}"


def _check_routes(settings: Settings) -> None:
    names = _names(settings)
    for number, route in enumerate(settings.routes, 1):
        if route.classifier is None and len(names) > 1:
            raise UsageError(
                f"route {number}: say whose labels it means: set classifier to one of {listed(names)}"
            )
        if route.classifier not in (None, *names):
            raise UsageError(f"route {number}: {_unknown(str(route.classifier), settings)}")


def _is_stem(settings: Settings) -> bool:
    """Whether the top-level references topic would serve several classifiers, and so names one for each."""
    top = settings.references_topic
    return sum(table.get("references_topic", top) == top for table in settings.classifiers.values()) > 1


def _resolved(settings: Settings, name: str) -> Settings:
    """One classifier's table, laid over the top-level settings."""
    table, place = settings.classifiers[name], f"classifiers.{name}"
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"classifiers: the name {name!r} is not 1 to 64 letters, digits, hyphens or underscores"
        )
    for key in table.keys() - PER_CLASSIFIER:
        if key in Settings.model_fields:
            raise UsageError(
                f"{place}: {key} cannot differ between classifiers. Set it above the first table."
            )
        raise UsageError(
            f"{place}: unknown setting {key!r}. {did_you_mean(key, Settings.model_fields)}".strip()
        )
    # A saved model stands in for files, so a table with either inherits none of the other.
    replaced = _FILES if "model" in table else ("model",) if table.keys() & _FILES else ()
    given = {key: getattr(settings, key) for key in settings.model_fields_set.difference(replaced)}
    stem = settings.references_topic
    if stem and _is_stem(settings) and not stem.endswith(f".{name}"):
        given["references_topic"] = f"{stem}.{name}"
    routes = [route for route in settings.routes if route.classifier in (None, name)]
    try:
        resolved = Settings(**{"output_field": name} | given | table | {"classifiers": {}, "routes": routes})
    except ValidationError as error:
        detail = error.errors()[0]
        raise UsageError(f"{'.'.join([place, *map(str, detail['loc'][:1])])}: {problem(detail)}") from None
    return resolved.named(name)


def _refuse_clashes(classifiers: Sequence[Settings]) -> None:
    for one, other in permutations(classifiers, 2):
        both = f"classifiers {one.name!r} and {other.name!r}"
        if leads_to(one.output_steps, other.output_steps):
            raise UsageError(
                f"{both} would both write in the field {one.output_field!r}: "
                "give each an output_field of its own, or none at all"
            )
        if one.references_topic and one.references_topic == other.references_topic:
            raise UsageError(
                f"{both} have one references_topic, {one.references_topic!r}, and would learn each other's "
                "corrections: give each its own"
            )
        texts = [] if one.format == "text" else [parse_path(field).steps for field in other.text_fields]
        if any(leads_to(one.output_steps, text) or leads_to(text, one.output_steps) for text in texts):
            raise UsageError(
                f"classifier {one.name!r} would write in {one.output_field!r}, which holds the text of "
                f"{other.name!r}: choose another output_field"
            )
