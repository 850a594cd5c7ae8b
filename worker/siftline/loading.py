"""The classifier that a command's settings describe."""

from siftline.api import Classifier
from siftline.errors import UsageError
from siftline.settings import Settings


def load_classifier(settings: Settings) -> Classifier:
    options = settings.model_options().model_dump(exclude_unset=True)
    if settings.model is None:
        columns = {"text_column": settings.text_column, "label_column": settings.label_column}
        return Classifier.build(settings.dictionary, settings.references, **columns, **options)
    if settings.dictionary or settings.references:
        raise UsageError(
            "--model holds its own terms and references. Drop it, or drop --dictionary and --references."
        )
    return Classifier.from_disk(settings.model, **options)
