"""The classifier that a command's settings describe."""

from siftline.api import Classifier
from siftline.errors import InputError, UsageError
from siftline.model.assembly import is_multi_label
from siftline.model.written.dictionary import Dictionary
from siftline.settings import Settings


def label_separator(settings: Settings, dictionary: Dictionary | None) -> str | None:
    """The `separator` for reading labelled rows. It is None unless the mode is multi_label."""
    return settings.label_separator if is_multi_label(dictionary, settings) else None


def load_classifier(settings: Settings) -> Classifier:
    options = settings.model_options().model_dump(exclude_unset=True)
    options["more_labels_to_come"] = settings.references_topic is not None
    if settings.model is None:
        reading = settings.model_dump(include={"text_column", "label_column", "label_separator", "encoding"})
        model = Classifier.build(settings.dictionary, settings.references or None, **reading, **options)
        if model.dictionary and not (
            model.dictionary.entries or model.references or settings.references_topic
        ):
            raise InputError(
                "The dictionary has no terms, and there are no references, so no text would get a label. "
                "Add terms, or draft references with `siftline bootstrap`."
            )
        return model
    if settings.dictionary or settings.references:
        raise UsageError(
            "--model holds its own terms and references. Drop it, or drop --dictionary and --references."
        )
    return Classifier.from_disk(settings.model, **options)
