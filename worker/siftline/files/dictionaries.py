"""Written terms from JSON, YAML, a table or a clear_bow folder."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple, get_args
from unicodedata import normalize

import yaml
from pydantic import ValidationError

from siftline.errors import InputError
from siftline.files.rows import as_text, is_json_array, parse_json, read_rows, text_cell, verbatim_json
from siftline.files.storage import Source, Uri, display_name, is_folder, open_source
from siftline.files.tables.reading import column_key
from siftline.model.inputs import Term
from siftline.model.options import Mode
from siftline.model.text.labels import label_fault, tidy_label
from siftline.model.written.dictionary import Dictionary
from siftline.wording import did_you_mean, nearest, problem

_SHAPE = 'Give each label a list of terms, as in {"refunds": ["refund", "money back"]}.'
# What YAML's aliases may repeat. A few lines of them can stand for millions of terms.
MAX_REPEATED_VALUES, MAX_REPEATED_CHARACTERS = 100_000, 2_000_000
# How like an option a column's name must be to count as a slip for it. Lower refuses more columns of notes.
_SLIP_SIMILARITY = 0.66
# One or two decimals only: 1,500 could be a thousand and a half.
_DECIMAL_COMMA = re.compile(r"^([+-]?\d+),(\d\d?)$")


class _Entry(NamedTuple):
    """A label with some of its terms. A label may have many entries, and they add up."""

    place: str
    label: str
    terms: list[Term]


class _Pairs(list[tuple[str, Any]]):
    """An object's members in order, where a dict would drop all but the last of one name."""


def read_dictionary(uri: Uri, encoding: str | None = None) -> Dictionary:
    if is_folder(uri):
        return _clear_bow(os.fspath(uri).rstrip("/"))
    return Dictionary(_read_terms(uri, encoding))


def _clear_bow(folder: str) -> Dictionary:
    terms = _read_terms(f"{folder}/label_dictionary.json")
    with open_source(f"{folder}/config.json") as source:
        config = parse_json(source.text(), source.name)
    mode: Any = config.get("classifier_type") if isinstance(config, dict) else None
    if mode not in get_args(Mode):
        raise InputError(f"{source.name}: 'classifier_type' should be 'multi_class' or 'multi_label'.")
    return Dictionary(terms, mode=mode, match="substring")


def _read_terms(uri: Uri, encoding: str | None = None) -> dict[str, list[Term]]:
    terms: dict[str, list[Term]] = {}
    with open_source(uri, encoding) as source:
        for entry in _entries(source):
            if fault := label_fault(entry.label):
                raise InputError(f"{entry.place}: the label {fault}. Write it beside each of its terms.")
            terms.setdefault(tidy_label(entry.label), []).extend(entry.terms)
    if not terms:
        raise InputError(f"{display_name(uri)}: the dictionary has no labels. {_SHAPE}")
    return terms


def _entries(source: Source) -> Iterator[_Entry]:
    if source.suffix in (".yaml", ".yml"):
        return _from_yaml(source)
    is_object = source.suffix == ".json" or (not source.suffix and source.start.startswith("{"))
    return _from_json(source) if is_object and not is_json_array(source) else _from_rows(source)


def _from_json(source: Source) -> Iterator[_Entry]:
    labels = parse_json(source.text(), source.name, decoder=verbatim_json(object_pairs_hook=_Pairs))
    if not isinstance(labels, _Pairs):
        raise InputError(f"{source.name}: expected one object. {_SHAPE}")
    for label, items in labels:
        place = f"{source.name}, label {label!r}"
        if type(items) is not list:
            raise InputError(f"{place}: its terms are not a list. {_SHAPE}")
        terms = [
            _term(f"{place}, term {number}", item if isinstance(item, _Pairs) else [("term", item)])
            for number, item in enumerate(items, 1)
        ]
        yield _Entry(place, label, terms)


def _from_yaml(source: Source) -> Iterator[_Entry]:
    """Walks YAML's nodes, which know their line, and in which `no` and `007` are still text."""

    def place(node: yaml.Node) -> str:
        return f"{source.name}, line {node.start_mark.line + 1}"

    def scalar(node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise InputError(
                f"{place(node)}: expected text. Put quotes around one that holds [, {{ or a colon."
            )
        return str(node.value)

    def term(node: yaml.Node) -> Term:
        if isinstance(node, yaml.MappingNode):
            return _term(place(node), [(scalar(key), scalar(value)) for key, value in node.value])
        if not scalar(node):
            raise InputError(
                f"{place(node)}: the term is empty. Put quotes around one that starts with # or !."
            )
        return _term(place(node), [("term", scalar(node))])

    documents = _yaml_documents(source)
    _refuse_alias_flood(source.name, documents)
    for document in documents:
        if document.value and not isinstance(document, yaml.MappingNode):
            raise InputError(f"{place(document)}: expected `label:` lines. {_SHAPE}")
        for label, items in document.value:
            if items.value and not isinstance(items, yaml.SequenceNode):
                raise InputError(f"{place(label)}: the terms of {scalar(label)!r} are not a list. {_SHAPE}")
            yield _Entry(place(label), scalar(label), [term(item) for item in items.value])


def _yaml_documents(source: Source) -> list[yaml.Node]:
    text = source.text()
    try:
        return list(yaml.compose_all(text, yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{source.name}, line {line}: not valid YAML: {error.problem}. "
            "Indent with spaces, and put quotes around a term that holds punctuation."
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{source.name}, line {line}: remove the control character.") from None
    except RecursionError:
        raise InputError(f"{source.name}: the YAML is nested too deeply.") from None


def _refuse_alias_flood(name: str, documents: list[yaml.Node]) -> None:
    """Walk the nodes as if each alias were written out, until too much has been met a second time."""
    waiting, seen, values, characters = list(documents), set(), 0, 0
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            inside: list[yaml.Node] = []
            characters += len(node.value) * (id(node) in seen)
        else:
            inside = list(chain(*node.value)) if isinstance(node, yaml.MappingNode) else node.value
        values += len(inside) * (id(node) in seen)
        if values > MAX_REPEATED_VALUES or characters > MAX_REPEATED_CHARACTERS:
            raise InputError(
                f"{name}: its aliases (*name) repeat more than the limit of {MAX_REPEATED_VALUES:,} values "
                f"or {MAX_REPEATED_CHARACTERS:,} characters. Give each label only its own terms."
            )
        seen.add(id(node))
        waiting += inside


def _from_rows(source: Source) -> Iterator[_Entry]:
    notes: set[str] = set()
    for row in read_rows(source, ("label", "term")):
        cells = {column_key(name): value for name, value in row.cells.items()}
        # Other columns are the analyst's own notes, unless they look like a misspelt option.
        for name in cells.keys() - Term.model_fields.keys() - notes:
            if near := nearest(name, Term.model_fields.keys() - cells.keys(), _SLIP_SIMILARITY):
                raise InputError(f"{source.name}: unknown column {name!r}. Did you mean {near!r}?")
            notes.add(name)
        options = [(name, value) for name, value in cells.items() if name not in notes]
        if cells["label"] and all(value in (None, "") for name, value in options if name != "label"):
            yield _Entry(row.place, text_cell(row, "label"), [])
        elif cells["label"] or cells["term"]:
            yield _Entry(row.place, text_cell(row, "label"), [_term(row.place, options)])


def _term(place: str, members: Iterable[tuple[str, Any]]) -> Term:
    options: dict[str, str] = {}
    for key, value in members:
        name = column_key(key)
        if name not in Term.model_fields:
            cure = did_you_mean(name, Term.model_fields) or f"A term has {', '.join(Term.model_fields)}."
            raise InputError(f"{place}: unknown option {key!r}. {cure}")
        if name in options:
            raise InputError(f"{place}: {name!r} is given twice. Give each term an entry of its own.")
        if name == "term":
            options[name] = as_text(value, f"{place}: the term")
        elif value not in (None, ""):
            options[name] = as_text(value, f"{place}: {name!r}").strip().lower()
    if not options.get("term", "").strip():
        raise InputError(f"{place}: the term is empty. Write one, or delete the entry.")
    if "weight" in options:
        options["weight"] = _DECIMAL_COMMA.sub(
            r"\1.\2", normalize("NFKC", options["weight"]).replace("−", "-")
        )
    try:
        return Term.model_validate(options)
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(f"{place}: {detail['loc'][0]} {detail['input']!r} {problem(detail)}.") from None
