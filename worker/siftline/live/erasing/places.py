"""Where else a text is: in files, saved models and the topics of events. Nothing here changes any of them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from siftline.files.dictionaries import read_dictionary
from siftline.files.folder import read_folder
from siftline.files.labelled.references import lacks_column, read_texts
from siftline.files.rows import read_rows
from siftline.files.storage import SPREADSHEET, display_name, open_source
from siftline.files.tables.reading import WORKBOOKS
from siftline.live.erasing.search import Search
from siftline.model.text.normalising import text_key
from siftline.stream.kafka.clients import Cluster, Topic
from siftline.stream.kafka.topics import patiently, read_latest
from siftline.wording import counted


@dataclass
class Place:
    """One file, saved model or topic, and what it holds of the text."""

    name: str
    holds: str = ""
    """In words. Empty if it holds nothing."""
    texts: dict[str, str] = field(default_factory=dict, repr=False)
    """By text key: its references that hold the text."""
    references: set[str] = field(default_factory=set, repr=False)
    """The text keys of all its references."""
    unsearched: str = ""
    """In words: the part of it that was not looked at, if any."""


def in_texts(uri: str, column: str, encoding: str | None, fields: Sequence[str], search: Search) -> Place:
    """A file of references, with or without labels."""
    place = Place(f"file {display_name(uri)}")
    if column != "text" and lacks_column(uri, column, encoding):
        column = "text"  # As a worker reads a draft beside an export.
    for text in read_texts(uri, column, encoding, fields):
        place.references.add(key := text_key(text))
        if search.in_text(text):
            place.texts[key] = text
    # A column that siftline does not read may hold it too, such as the customer's address.
    rows = _rows_with(uri, encoding, search)
    where = f"in {_first_few(rows)}" if rows else ""
    place.holds = _in_words(len(place.texts), "text", where)
    return place


def _rows_with(uri: str, encoding: str | None, search: Search) -> list[str]:
    """The places of the rows that hold the text in any column, such as "line 7"."""
    with open_source(uri, encoding) as source:
        if source.suffix in WORKBOOKS:
            return [
                row.place.rpartition(", ")[2]
                for row in read_rows(source, [])
                if search.in_text(" ".join(map(str, row.cells.values())))
            ]
        lines = enumerate(source.lines(SPREADSHEET), 1)
        return [f"line {number}" for number, line in lines if search.in_bytes(line.encode(errors="ignore"))]


def _in_words(count: int, noun: str, more: str) -> str:
    return ", ".join(filter(None, [counted(count, noun) if count else "", more]))


def _first_few(places: list[str], most: int = 10) -> str:
    return ", ".join([*places[:most], *(["…"] if places[most:] else [])])


def in_dictionary(uri: str, encoding: str | None, search: Search) -> Place:
    terms = [term.term for _, term in read_dictionary(uri, encoding).entries]
    return Place(f"dictionary {display_name(uri)}", _terms_with(terms, search))


def _terms_with(terms: Iterable[str], search: Search) -> str:
    count = sum(map(search.in_text, terms))
    return f"{counted(count, 'term')}, which workers keep until you take it out" if count else ""


def in_saved_model(folder: str, search: Search) -> Place:
    place, sources = Place(f"saved model {display_name(folder)}"), json.loads(read_folder(folder)[1])
    for text, *_ in (
        row for rows in (sources["references"], *sources.get("corrections", ())) for row in rows
    ):
        place.references.add(key := text_key(text))
        if search.in_text(text):
            place.texts[key] = text
    by_label = (sources["dictionary"] or {}).get("terms", {})
    terms = _terms_with((term["term"] for terms in by_label.values() for term in terms), search)
    place.holds = _in_words(len(place.texts), "reference", terms)
    return place


def in_topic(cluster: Cluster, topic: Topic, search: Search, most: int) -> Place:
    """Looks at about the latest `most` records."""
    count = sum(_holding(cluster, topic, search, most))
    stored = sum(map(len, patiently(lambda: cluster.bounds(topic)).values()))
    unsearched = f"all but its latest {most:,} records: raise --limit" if stored > most else ""
    return Place(f"topic {topic.name}", counted(count, "record") if count else "", unsearched=unsearched)


def _holding(cluster: Cluster, topic: Topic, search: Search, most: int) -> Iterator[bool]:
    """For each record: whether its key, its value or a header holds the text."""
    for batch in read_latest(cluster, [topic], most):
        for key, value, headers, *_ in batch:
            yield search.in_bytes(
                b"\0".join([key or b"", value or b"", *(v or b"" for _, v in headers or ())])
            )
