"""One question that a worker answers about each event."""

from dataclasses import dataclass
from typing import Self

from siftline.live.model import LiveModel
from siftline.ops.metrics import Metrics
from siftline.settings import Settings


@dataclass(frozen=True)
class Labeller:
    """Where its text is in an event, where its answer goes, and the model that gives it."""

    name: str
    text_fields: list[str]
    output_field: str
    model: LiveModel

    @classmethod
    def of(cls, settings: Settings, metrics: Metrics) -> Self:
        """The labeller that the top-level settings describe. Its model loads once it is entered."""
        return cls(
            settings.output_field, settings.text_fields, settings.output_field, LiveModel(settings, metrics)
        )
