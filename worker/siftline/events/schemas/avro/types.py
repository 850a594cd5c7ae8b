"""An Avro schema as a table of named types, and the schema of its labelled events."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from siftline.events.schemas.schema import Schema, Unusable

Type = Any
"""As Avro writes it in JSON. Here a named type is always its full name, and is defined in the table."""

PRIMITIVES = {"null", "boolean", "int", "long", "float", "double", "bytes", "string"}
RECORDS = ("record", "error")
LABEL_NAME = "siftline.Classification"
LABEL_FIELDS: list[dict[str, Any]] = [
    {"name": "label", "type": ["null", "string"], "default": None},
    {"name": "confidence", "type": "double"},
    {"name": "stage", "type": "string"},
    {"name": "model", "type": "string"},
    {"name": "labels", "type": ["null", {"type": "array", "items": "string"}], "default": None},
]
OPTIONAL_LABEL = ["null", LABEL_NAME]
# An event's type may occur inside events too, where no label follows it. There it keeps its fields, in this
# namespace. Readers match records by their unqualified names, so it is still the type that they know.
UNLABELLED = "siftline.unlabelled"

NOT_VALID = "the Avro schema is not valid"

# By the type of a collection: the key of what it holds.
_INNER = {"array": "items", "map": "values"}
_FORMS = {*PRIMITIVES, *_INNER, *RECORDS, "enum", "fixed"}


@dataclass
class Types:
    root: Type
    named: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, schema: Schema) -> Self:
        types = cls(None, {})
        try:
            for text in (*(reference.text for reference in schema.references), schema.text):
                types.root = types._enter(json.loads(text), "")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Unusable.because_of(error, NOT_VALID) from None
        return types

    def branches(self) -> list[Type]:
        """What an event can be."""
        return self.root if isinstance(self.root, list) else [self.root]

    def is_record(self, kind: Type) -> bool:
        return isinstance(kind, str) and "fields" in self.named.get(kind, ())

    def records(self) -> list[str]:
        """The records that an event can be."""
        return list(filter(self.is_record, self.branches()))

    def written(self, *, logical: bool = True) -> Type:
        """As one schema that needs no references. Without `logical`, a timestamp is just a long."""
        defined: set[str] = set()

        def write(kind: Type) -> Type:
            if isinstance(kind, list):
                return list(map(write, kind))
            if isinstance(kind, str):
                if kind in PRIMITIVES or kind in defined:
                    return kind
                defined.add(kind)
                namespace, _, name = kind.rpartition(".")
                kind = {"type": None, "name": name, "namespace": namespace} | self.named[kind]
            kind = {key: value for key, value in kind.items() if logical or key != "logicalType"}
            if inner := _INNER.get(kind["type"]):
                kind[inner] = write(kind[inner])
            elif "fields" in kind:
                kept = kind["fields"] if logical else [_bare(field) for field in kind["fields"]]
                kind["fields"] = [field | {"type": write(field["type"])} for field in kept]
            return kind

        return write(self.root)

    def ends_in_labels(self, record: str, names: list[str]) -> bool:
        """Whether a record's last fields are these, as siftline adds them."""
        last = [(field["name"], field["type"]) for field in self.named[record]["fields"][-len(names) :]]
        return last == [(name, OPTIONAL_LABEL) for name in names] and self._has_our_label()

    def with_labels(self, names: list[str]) -> Self:
        """Each record that an event can be gains these fields, unless it ends in them already."""
        if LABEL_NAME in self.named and not self._has_our_label():
            raise Unusable(f"the schema has a type {LABEL_NAME} of its own")
        growing = [record for record in self.records() if not self.ends_in_labels(record, names)]
        inside = set(self._names_inside_records())
        renamed = {record: f"{UNLABELLED}.{record}" for record in growing if record in inside}
        named = {name: _renaming(definition, renamed) for name, definition in self.named.items()}
        named |= {new: named[old] for old, new in renamed.items()}
        named.setdefault(LABEL_NAME, {"type": "record", "fields": LABEL_FIELDS})
        added = [{"name": name, "type": OPTIONAL_LABEL, "default": None} for name in names]
        for record in growing:
            named[record] = named[record] | {"fields": [*named[record]["fields"], *added]}
        return type(self)(self.root, named)

    def _has_our_label(self) -> bool:
        fields = self.named.get(LABEL_NAME, {}).get("fields", [])
        return list(map(_bare, fields)) == list(map(_bare, LABEL_FIELDS))

    def _names_inside_records(self) -> Iterator[str]:
        waiting = [field["type"] for each in self.named.values() for field in each.get("fields", ())]
        waiting += [branch for branch in self.branches() if isinstance(branch, dict)]
        while waiting:
            kind = waiting.pop()
            if isinstance(kind, str):
                yield kind
            elif isinstance(kind, list):
                waiting += kind
            elif inner := _INNER.get(kind["type"]):
                waiting.append(kind[inner])

    def _enter(self, kind: Type, namespace: str) -> Type:
        """Move the definitions in a type to the table, and give the type without them."""
        if isinstance(kind, list):
            return [self._enter(branch, namespace) for branch in kind]
        if isinstance(kind, str):
            known = [name for name in (_full_name(kind, namespace), kind) if name in self.named]
            if kind not in PRIMITIVES and not known:
                raise ValueError(f"unknown type {kind}")
            return kind if kind in PRIMITIVES else known[0]
        form = kind["type"]
        if not isinstance(form, str) or form not in _FORMS:
            return self._enter(form, namespace)
        if form in PRIMITIVES:
            return kind if len(kind) > 1 else form
        if inner := _INNER.get(form):
            return kind | {inner: self._enter(kind[inner], namespace)}
        name = _full_name(kind["name"], kind.get("namespace", namespace) or "")
        definition = self.named[name] = {key: kind[key] for key in kind if key not in ("name", "namespace")}
        if form in RECORDS:
            own = name.rpartition(".")[0]
            definition["fields"] = [
                field | {"name": str(field["name"]), "type": self._enter(field["type"], own)}
                for field in kind["fields"]
            ]
        elif not 0 <= (len(kind["symbols"]) if form == "enum" else kind["size"]) < 2**31 or "fields" in kind:
            raise ValueError(f"{name} is malformed")
        return name


def _full_name(name: str, namespace: str) -> str:
    return f"{namespace}.{name}" if namespace and "." not in name else name


def _bare(field: dict[str, Any]) -> dict[str, Any]:
    """Only what decides a field's bytes. Libraries disagree on which defaults are valid."""
    return {"name": field["name"], "type": field["type"]}


def _renaming(kind: Type, renamed: dict[str, str]) -> Type:
    if isinstance(kind, str):
        return renamed.get(kind, kind)
    if isinstance(kind, list):
        return [_renaming(branch, renamed) for branch in kind]
    if inner := _INNER.get(kind["type"]):
        return kind | {inner: _renaming(kind[inner], renamed)}
    if kind["type"] in RECORDS:
        return kind | {
            "fields": [each | {"type": _renaming(each["type"], renamed)} for each in kind["fields"]]
        }
    return kind
