"""The classifier that a command's settings describe."""

from siftline.api import Classifier
from siftline.errors import UsageError
from siftline.settings import Settings


def load_classifier(settings: Settings) -> Classifier:
    options = settings.model_options().model_dump(exclude_unset=True)
    if settings.model is None:
        reading = settings.model_dump(include={"text_column", "label_column", "encoding"})
        return Classifier.build(settings.dictionary, settings.references or None, **reading, **options)
    if settings.dictionary or settings.references:
        raise UsageError(
            "--model holds its own terms and references. Drop it, or drop --dictionary and --references."
        )
    return Classifier.from_disk(settings.model, **options)
