"""One erasure, over all of a worker's classifiers: what it finds and writes, and what it cannot reach."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil
from typing import NamedTuple

from siftline.errors import SiftlineError, UsageError
from siftline.files.storage import display_name, is_folder
from siftline.live.erasing import places
from siftline.live.erasing.places import Place
from siftline.live.erasing.search import Search
from siftline.live.erasing.topic import Found, close_segment, erase, find
from siftline.live.references.edits import default_author
from siftline.live.references.records import time_of
from siftline.live.references.topic import PROMPTLY, open_references_topic
from siftline.settings import Settings
from siftline.settings.classifiers import classifiers_of
from siftline.stream.kafka.clients import Cluster, Topic
from siftline.stream.kafka.topics import patiently, read_to_end
from siftline.wording import counted

# A shorter piece is in the texts of many customers.
FEWEST_CHARACTERS = 2
# More references than this, if they are also over a tenth of all, are unlikely to be one customer's.
MANY_REFERENCES = 20


class Plan(NamedTuple):
    """What is to be erased through one references topic."""

    topic: Topic
    found: Found
    texts: dict[str, str]
    """By text key: the references of the topic and of the files that hold the text."""
    references: int
    """How many there are in all."""


class Erasure:
    """Making one searches the files and the references topics. Nothing is written until `erase`."""

    def __init__(
        self, cluster: Cluster, settings: Settings, pieces: Sequence[str], others: Sequence[str]
    ) -> None:
        self._cluster, self._settings, self._search = cluster, settings, Search(pieces)
        self._classifiers, self._has_other_topics = classifiers_of(settings), False
        self.places: dict[str, Place] = {}
        self.failures: list[str] = []
        """What should have been searched or erased from, and was not."""
        if any(len(piece) < FEWEST_CHARACTERS for piece in self._search.pieces):
            raise UsageError(
                f"--containing needs at least {FEWEST_CHARACTERS} characters. Nothing was erased."
            )
        if not any(each.references_topic for each in self._classifiers):
            raise UsageError("no references topic is set: give --references-topic")
        self._plans = [plan for each in self._classifiers if (plan := self._plan(each, others))]

    def texts(self) -> list[str]:
        return list({key: text for plan in self._plans for key, text in plan.texts.items()}.values())

    def summary(self, verb: str) -> Iterator[str]:
        for topic, found, texts, _ in self._plans:
            if texts or found.records:
                only_in_files = len(texts) - len(found.texts)
                yield (
                    f"{verb} {counted(len(texts), 'reference')} from the workers of {topic.name}: "
                    f"{len(found.texts):,} in that topic, and {only_in_files:,} only in files."
                )
            if not found.records:
                yield f"No record of {topic.name} holds the text."

    def erase(self, *, force: bool) -> None:
        for plan in self._plans:
            if len(plan.texts) > max(MANY_REFERENCES, plan.references / 10) and not force:
                raise UsageError(
                    f"That is in {len(plan.texts):,} of {counted(plan.references, 'reference')}, and an "
                    "erasure cannot be undone. Look at them with --dry-run, and insist with --force. "
                    "Nothing was erased."
                )
        for plan in self._plans:
            erase(
                self._cluster, plan.topic, plan.found, plan.texts, self._settings.author or default_author()
            )

    def search_topics(self, names: Sequence[str], most: int) -> None:
        self._has_other_topics = bool(names)
        for name in dict.fromkeys(names):
            place = self._searched(f"topic {name}", partial(self._in_topic, name, most))
            if place and place.unsearched:
                self.failures.append(f"{place.name}: {place.unsearched}")

    def hasten_compaction(self) -> list[str]:
        """Gives a line on when the text will have left each references topic that has it."""
        return [line for plan in self._plans if plan.found.records for line in self._compact(plan)]

    def out_of_sight(self) -> Iterator[str]:
        """The places that may hold the text, and that this command was not given or cannot search."""
        if not all(each.references or each.model for each in self._classifiers):
            yield "the workers' files, if they have any: give their --config, --references or --model"
        if not self._has_other_topics:
            yield "the topics of events: give the workers' --config, or --input and --output"
        yield "a worker whose siftline_model_stale is 1, which may have rows that the files no longer have"
        yield "a worker of the first release, which keeps the rows of its files"
        yield "other copies: backups, mirrored topics, exports, and older files and saved models"

    def _plan(self, settings: Settings, others: Sequence[str]) -> Plan | None:
        files = [place for uri, look in self._files(settings, others) if (place := self._searched(uri, look))]
        texts = {key: text for place in files for key, text in place.texts.items()}
        if not settings.references_topic:
            if texts:
                self.failures.append(f"classifier {settings.name!r} has no references topic: edit its files")
            return None
        topic = open_references_topic(self._cluster, settings.references_topic)
        found = find(read_to_end(self._cluster, topic), self._search)
        references = found.references.union(*(place.references for place in files))
        return Plan(topic, found, texts | found.texts, len(references))

    def _files(self, settings: Settings, others: Sequence[str]) -> Iterator[tuple[str, Callable[[], Place]]]:
        """Each file or saved model of a classifier, with the function that searches it."""

        def texts_of(uri: str, fields: Sequence[str] = ()) -> Place:
            return places.in_texts(uri, settings.text_column, settings.encoding, fields, self._search)

        def file_or_model(uri: str) -> Place:
            return places.in_saved_model(uri, self._search) if is_folder(uri) else texts_of(uri)

        if uri := settings.model:
            yield uri, partial(places.in_saved_model, uri, self._search)
        if uri := settings.dictionary:
            yield uri, partial(places.in_dictionary, uri, settings.encoding, self._search)
        if uri := settings.holdout:
            yield uri, partial(texts_of, uri, settings.chosen_text_fields)
        yield from ((uri, partial(texts_of, uri)) for uri in settings.references)
        yield from ((uri, partial(file_or_model, uri)) for uri in others)

    def _searched(self, name: str, look: Callable[[], Place]) -> Place | None:
        """One place that cannot be read must not keep the text in all the others."""
        try:
            place = look()
        except SiftlineError as error:
            named = display_name(name) in str(error)
            self.failures.append(str(error) if named else f"{display_name(name)}: {error}")
            return None
        self.places[place.name] = place
        return place

    def _in_topic(self, name: str, most: int) -> Place:
        if found := patiently(lambda: self._cluster.describe([name])):
            return places.in_topic(self._cluster, found[name], self._search, most)
        return Place(f"topic {name}, which does not exist")

    def _compact(self, plan: Plan) -> Iterator[str]:
        topic, found = plan.topic, plan.found
        holding = f"{topic.name} holds the text in {counted(found.records, 'replaced record')}"
        if not topic.compacted:
            self.failures.append(f"{holding}, for ever unless its cleanup.policy is compact")
            return
        lag_ms, open_until_ms = close_segment(self._cluster, topic, found.newest_ms)
        cure = " and ".join(f"{name}={value}" for name, value in PROMPTLY.items())
        if open_until := time_of(open_until_ms or 0):
            self.failures.append(
                f"{holding}, which Kafka will not compact before a record comes after "
                f"{open_until:%Y-%m-%d %H:%M} UTC. Erase again then, or set the topic's {cure} "
                "and erase again now"
            )
        elif lag_ms is None:
            self.failures.append(
                f"{holding}, and promises no time for compaction. Set its {cure}, and erase again"
            )
        else:
            yield (
                f"{holding} until Kafka compacts it, within {counted(ceil(lag_ms / 60_000), 'minute')}. "
                "Run this again to check."
            )
        if found.in_keys:
            self.failures.append(
                f"{topic.name} has the text in the key of {counted(found.in_keys, 'record')}. A tombstone "
                "keeps its key until a compaction after the topic's delete.retention.ms: erase again then"
            )
