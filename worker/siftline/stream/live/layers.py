"""A model in layers: its files, the references topic over them, and the latest corrections over both."""

from dataclasses import dataclass, field

import structlog

from siftline.api import Classifier
from siftline.errors import UsageError
from siftline.files.dictionaries import read_dictionary
from siftline.files.references import read_references
from siftline.model.dictionary import Dictionary
from siftline.model.inputs import Reference
from siftline.model.options import ModelOptions
from siftline.model.text import label_key, text_key
from siftline.settings import Settings
from siftline.stream.live.store import ReferenceStore

log = structlog.get_logger(__name__)

# Corrections that count ahead of the next rebuild. More serve a larger flood, and cost time at each refresh.
MOST_AHEAD = 2000


@dataclass(frozen=True)
class Build:
    """A model, and how far into a store it reaches."""

    model: Classifier
    store: ReferenceStore | None = None
    arrival: int = 0

    @property
    def behind(self) -> bool:
        return self.store is not None and self.store.arrival > self.arrival

    def with_latest(self) -> Classifier:
        """The model, with the texts that were corrected since it was built."""
        if self.store is None or not self.behind:
            return self.model
        options, labels, latest = self.model.options, set(map(label_key, self.model.labels)), []
        most = min(MOST_AHEAD, options.max_references)
        for reference in self.store.since(self.arrival, most, options.max_reference_bytes):
            if len(labels) < options.max_labels:
                labels.add(label_key(reference.label))
            if label_key(reference.label) in labels:
                latest.append(reference)
        return self.model.with_known(latest) if latest else self.model


@dataclass(frozen=True)
class Files:
    """The files as they were last read whole, so that corrections still count while one is broken."""

    options: ModelOptions
    dictionary: Dictionary | None
    references: dict[str, list[Reference]] = field(repr=False)
    """By text key. Rows beyond the bounds are here too, since a removal can make room for them."""

    @classmethod
    def read(cls, settings: Settings) -> "Files":
        if settings.model:
            saved = Classifier.from_settings(settings)
            options, dictionary, rows = saved.options, saved.dictionary, iter(saved.references)
        else:
            options = settings.model_options()
            dictionary = read_dictionary(settings.dictionary) if settings.dictionary else None
            columns = settings.text_column, settings.label_column
            rows = read_references(settings.references, *columns) if settings.references else iter(())
        if (options.mode or (dictionary and dictionary.mode)) == "multi_label":
            raise UsageError("multi_label mode is for a dictionary alone: drop --references-topic")
        references: dict[str, list[Reference]] = {}
        for row in rows:
            references.setdefault(text_key(row.text), []).append(row._replace(offset=None))
        return cls(options, dictionary, references)

    def build(self, store: ReferenceStore, draft_of: Classifier | None = None) -> Build:
        """A whole model, or a draft that keeps the calibration of an earlier one from these files."""
        # Taken first: whatever arrives during the two queries is then left for the next build.
        arrival = store.arrival
        hidden = store.mentioned(self.references)
        rows = [row for key, rows in self.references.items() if key not in hidden for row in rows]
        labels = {row.label for row in rows}.union(self.dictionary.labels if self.dictionary else ())
        live, refused = store.select(self.options, set(map(label_key, labels)))
        if refused:
            log.error("the newest labels of the references topic are over max_labels", left_out=refused)
        rows += live
        if draft_of:
            return Build(draft_of.refitted(rows), store, arrival)
        model = Classifier.build(self.dictionary, rows, **self.options.model_dump(exclude_unset=True))
        return Build(model, store, arrival)
