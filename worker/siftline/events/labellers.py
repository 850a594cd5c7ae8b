"""What a codec knows of the labellers that it serves: where each finds its text, and where it writes."""

import re
from collections.abc import Sequence

from siftline.events.contract import Failure, Reason
from siftline.events.splicing import Output
from siftline.paths import NotText, Path, find_text, parse_path
from siftline.settings.events import EventSettings

_SURROGATE = re.compile("[\ud800-\udfff]")


class Labellers:
    def __init__(self, settings: Sequence[EventSettings]) -> None:
        self.settings = settings
        self.first = settings[0]
        """For what they all share, such as the format and the limit on an event's size."""
        self.outputs = tuple(Output(each.output_steps, each.overwrite) for each in settings)
        self.output_names = [output.steps[0] for output in self.outputs]
        """The top-level fields that they write in."""
        fields = [tuple(each.text_fields) for each in settings]
        distinct = list(dict.fromkeys(fields))
        self.readings: list[list[Path]] = [list(map(parse_path, each)) for each in distinct]
        """Each distinct list of text fields. A text is read once, however many labellers want it."""
        self.reading_of = list(map(distinct.index, fields))
        """For each labeller: its index in `readings`."""

    def __len__(self) -> int:
        return len(self.settings)

    def texts_of(self, event: dict[str, object]) -> list[str] | Failure:
        """Each labeller's text in an event that has been parsed, from whichever format."""
        try:
            texts = self.complete([find_text(event, paths) for paths in self.readings])
        except NotText as error:
            return Failure(Reason.TEXT_NOT_STRING, str(error))
        if isinstance(texts, Failure) and event.keys() == {"schema", "payload"}:
            return texts._replace(
                detail=f"{texts.detail}, and set --format connect for Kafka Connect's envelope"
            )
        return texts

    def complete(self, found: Sequence[str | None]) -> list[str] | Failure:
        """Each labeller's text, from that of each reading. None stands for a text that the event lacks."""
        for settings, reading in zip(self.settings, self.reading_of, strict=True):
            if found[reading] is None and settings.missing_text == "dead-letter":
                fields = ", ".join(map(repr, settings.text_fields))
                return Failure(Reason.NO_TEXT, f"no text at {fields}: check text_fields")
        # Half an emoji, left by a producer that cut the text short, is no reason to lose the label.
        texts = [_SURROGATE.sub("\ufffd", text or "") for text in found]
        return [texts[reading] for reading in self.reading_of]

    def taken(self, labeller: int) -> Failure:
        name = self.settings[labeller].output_field
        detail = f"{name!r} already has a value: choose another output_field, or set overwrite"
        return Failure(Reason.OUTPUT_FIELD_TAKEN, detail)
