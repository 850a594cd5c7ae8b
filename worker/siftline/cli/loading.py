"""The model and the labelled rows, as the commands that work on files load them."""

from typing import TYPE_CHECKING

from siftline.settings import Settings
from siftline.settings.connection import ConnectionSettings
from siftline.settings.live import ReferencesTopicSettings

if TYPE_CHECKING:
    from collections.abc import Iterator

    from siftline.api import Classifier
    from siftline.model.inputs import Reference

TOPIC_SETTINGS = (ReferencesTopicSettings, ConnectionSettings)
"""The flags with which a command sees the model that the workers run."""


def load_model(settings: Settings, *shared: str, with_topic: bool = True) -> "Classifier":
    """`shared` names the column settings that also serve the command's own FILE."""
    from siftline.cli.display import waiting

    with waiting("Loading the model."):
        if settings.references_topic and with_topic:
            from siftline.live.snapshot import load_with_topic
            from siftline.ops.logs import log_as_notices

            log_as_notices()
            return load_with_topic(for_references(settings, *shared))
        from siftline.loading import load_classifier

        return load_classifier(for_references(settings, *shared))


def for_references(settings: Settings, *shared: str) -> Settings:
    """A `shared` column that the references lack was meant for FILE alone, so they keep the usual one."""
    from siftline.files.labelled.references import lacks_column

    usual = {
        name: Settings.model_fields[name].default
        for name in settings.model_fields_set.intersection(shared)
        if settings.references
        and all(lacks_column(uri, getattr(settings, name), settings.encoding) for uri in settings.references)
    }
    return settings.model_copy(update=usual)


def labelled_rows(
    file: str, settings: Settings, *, multi_label: bool, unlabelled: bool = False
) -> "Iterator[tuple[str, Reference]]":
    """The rows of a command's own FILE, each with its place in it."""
    from siftline.files.labelled.references import read_labelled

    columns = settings.text_column, settings.label_column
    fields = settings.chosen_text_fields
    separator = settings.label_separator if multi_label else None
    return read_labelled(
        file, *columns, settings.encoding, separator, unlabelled=unlabelled, text_fields=fields
    )
