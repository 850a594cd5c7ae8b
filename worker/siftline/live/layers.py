"""A model in layers: its files, the references topic over them, and the latest corrections over both."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import structlog

from siftline.api import Classifier
from siftline.errors import UsageError
from siftline.files.dictionaries import read_dictionary
from siftline.files.labelled.references import read_references
from siftline.files.storage import display_names
from siftline.guards.holdout import Holdout
from siftline.live.references.slips import slips
from siftline.live.references.store import ReferenceStore
from siftline.live.reserve import Hidden, Reserve
from siftline.loading import load_classifier
from siftline.model.assembly import assemble, check_multi_label_options, is_multi_label
from siftline.model.confidence.thresholds import unknown_names
from siftline.model.inputs import Reference
from siftline.model.options import ModelOptions
from siftline.model.references.column_check import vetted
from siftline.model.text.normalising import label_key, text_key
from siftline.model.written.dictionary import Dictionary
from siftline.settings import Settings

log = structlog.get_logger(__name__)

# Corrections that count ahead of the next rebuild. More serve a larger flood, and cost time at each refresh.
MOST_AHEAD = 2000


@dataclass(frozen=True)
class Build:
    """A model, the store that it was built from, and the store's `arrival` at that time."""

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
        options = self.model.options
        most = min(MOST_AHEAD, options.max_references)
        since = self.store.since(self.arrival, most, options.max_reference_bytes)
        usable = (row for row in since if self.model.multi_label or isinstance(row.label, str))
        latest = _within_max_labels(usable, map(label_key, self.model.labels), options.max_labels)
        return self.model.with_known(latest) if latest else self.model


@dataclass(frozen=True)
class Files:
    """The files as they were last read whole, so that corrections still count while one is broken."""

    options: ModelOptions
    dictionary: Dictionary | None
    rows: Reserve = field(repr=False)
    records: tuple[Reference, ...] = field(default=(), repr=False)
    """A saved model's live records, with offsets below those of any topic."""
    corrections: tuple[tuple[Reference, ...], ...] = field(default=(), repr=False)
    """What a saved model was told by `with_known`."""
    saved_draft: Classifier | None = None
    """A saved model whose calibration is borrowed, so that no build from its sources would equal it."""
    erased: frozenset[str] = field(default=frozenset(), repr=False)
    """The keys of the texts that were wiped from all of these."""

    @classmethod
    def read(cls, settings: Settings) -> "Files":
        if settings.model:
            return cls.of_model(load_classifier(settings))
        options = settings.model_options()
        dictionary = read_dictionary(settings.dictionary, settings.encoding) if settings.dictionary else None
        if several := is_multi_label(dictionary, options):
            check_multi_label_options(options)
        rows: Iterable[Reference] = ()
        if settings.references:
            rows = vetted(
                read_references(
                    settings.references,
                    settings.text_column,
                    settings.label_column,
                    settings.encoding,
                    settings.label_separator if several else None,
                ),
                dictionary.labels if dictionary else (),
                options.max_labels,
                display_names(settings.references),
            )
        return cls(options, dictionary, Reserve(rows, options))

    @classmethod
    def of_model(cls, model: Classifier) -> "Files":
        if model.multi_label:
            check_multi_label_options(model.options)
        end = 1 + max((row.offset or 0 for row in model.references), default=0)
        return cls(
            model.options,
            model.dictionary,
            Reserve((row for row in model.references if row.offset is None), model.options),
            tuple(
                row._replace(offset=row.offset - end) for row in model.references if row.offset is not None
            ),
            model.lineage.corrections,
            model if model.lineage.lender else None,
        )

    def without(self, erased: set[str]) -> "Files":
        """With no copy of these texts. The rows on disk are shared, and so are wiped for both."""
        if erased <= self.erased:
            return replace(self, erased=frozenset(erased))
        self.rows.erase(erased)
        return replace(
            self,
            records=tuple(_unmentioned(self.records, erased.intersection)),
            corrections=tuple(tuple(_unmentioned(each, erased.intersection)) for each in self.corrections),
            saved_draft=None,
            erased=frozenset(erased),
        )

    def build(self, store: ReferenceStore, draft_of: Classifier | None = None) -> Build:
        """A whole model, or a draft that keeps the calibration of an earlier one from these files."""
        # Taken first: whatever arrives during the queries is then left for the next build.
        arrival = store.arrival
        if self.saved_draft and store.is_empty():
            return Build(self.saved_draft, store, arrival)
        lists = is_multi_label(self.dictionary, self.options)
        if not lists and store.has_lists():
            log.error("records of the references topic are left out: lists of labels need multi_label mode")
        mentioned = partial(store.mentioned, lists=lists)
        selection, records = self.rows.select(mentioned), _unmentioned(self.records, mentioned)
        labels = chain(*(row.labels for row in records), self.dictionary.labels if self.dictionary else ())
        keys = selection.label_keys.union(map(label_key, labels))
        selected, refused = store.select(self.options, keys, lists=lists)
        live = _within_max_labels(selected, keys, self.options.max_labels)
        refused += len(selected) - len(live)
        if refused:
            log.error("the newest labels of the references topic are over max_labels", left_out=refused)
        rows = chain(records, live, selection.references)
        if draft_of:
            model = draft_of.refitted(rows, left_out=selection.left_out)
        else:
            model = Classifier(assemble(self.dictionary, rows, self.options, left_out=selection.left_out))
        for corrections in self.corrections:
            model = model.with_known(_unmentioned(corrections, mentioned))
        return Build(model, store, arrival)


class Sources(NamedTuple):
    """What a worker's model is built from and checked on. Without a references topic, only the holdout."""

    files: Files | None
    holdout: Holdout | None
    store: ReferenceStore | None = None

    def without_erased(self) -> "Sources":
        """Wipe each text that the topic has erased from all three."""
        assert self.files is not None
        assert self.store is not None
        self.store.wipe_erased()
        erased = self.store.erased()
        holdout = self.holdout
        if holdout and not erased <= self.files.erased:
            holdout = holdout.without(erased)
        return Sources(self.files.without(erased), holdout, self.store)


def check_thresholds(model: Classifier, *, starting: bool) -> None:
    """A label may yet arrive in the topic, so only a slip for one that is there stops a worker's start."""
    for name, message in unknown_names(model.options.label_thresholds, model.labels):
        if starting and any(slips([name], model.labels)):
            raise UsageError(message)
        log.warning("a threshold waits for a live reference with its label", detail=message)


def _unmentioned(references: Sequence[Reference], hidden: Hidden) -> list[Reference]:
    """Those whose texts the topic neither replaces nor removes."""
    keys = [text_key(row.text) for row in references]
    mentioned = hidden(keys)
    return [row for key, row in zip(keys, references, strict=True) if key not in mentioned]


def _within_max_labels(references: Iterable[Reference], keys: Iterable[str], most: int) -> list[Reference]:
    """Those whose labels are among the `keys`, or find room beside them. Earlier references go first."""
    present, kept = set(keys), []
    for reference in references:
        new = set(map(label_key, reference.labels)) - present
        if not new or len(present) + len(new) <= most:
            present |= new
            kept.append(reference)
    return kept
