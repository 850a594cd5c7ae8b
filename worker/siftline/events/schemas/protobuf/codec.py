"""The codec of one message of a Protobuf schema."""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

from google.protobuf import message_factory, unknown_fields
from google.protobuf.message import DecodeError

from siftline.events.contract import Failure, Reason
from siftline.events.labellers import Labellers
from siftline.events.schemas.appending import AppendingCodec, Scan
from siftline.events.schemas.protobuf.deriving import label_type, with_labels
from siftline.events.schemas.protobuf.descriptors import (
    File,
    from_base64,
    link,
    load_files,
    messages,
    to_base64,
)
from siftline.events.schemas.protobuf.source import edited
from siftline.events.schemas.schema import Schema, Unusable
from siftline.paths import Steps

_GARBLED = Failure(Reason.BAD_BODY, "the Protobuf body is cut or garbled, or a string in it is not UTF-8")
# Messages that JSON writes as the one value that they hold.
_HOLDER_FILES = {"google/protobuf/wrappers.proto", "google/protobuf/struct.proto"}


class ProtobufCodec(AppendingCodec):
    kind = "PROTOBUF"
    name: str

    def __init__(self, schema: Schema, labellers: Labellers, message: tuple[int, ...] | str = (0,)) -> None:
        """`message` is a full name, or indices into the file."""
        super().__init__(schema, labellers)
        self._files = load_files(schema)
        names = [name for indices, name, _ in messages(self._files[-1]) if message in (indices, name)]
        if not names:
            raise Unusable("the Protobuf schema lacks the message that the framing names", Reason.BAD_BODY)
        self.name = names[0]
        self._class = self._class_in(self._files)
        fields = self._class.DESCRIPTOR.fields_by_name
        self._own = {
            labeller: name
            for labeller, name in enumerate(labellers.output_names)
            if (kind := name in fields and fields[name].message_type)
            and kind.full_name == label_type(self._files[-1])
            and not fields[name].is_repeated
        }
        """The output fields that the schema has already, as an earlier worker added them."""
        self._chains = [_plain_fields(self._class.DESCRIPTOR, path.steps or ()) for path in self.paths]

    def in_version(self, schema: Schema) -> Self:
        return type(self)(schema, self.labellers, self.name)

    def derived(self) -> Schema:
        """In the form in which the registry gave the event's own."""
        file, text = self._labelled[0], self.schema.text
        return self.schema._replace(
            text=to_base64(file) if from_base64(text) else edited(text, self._files[-1], file)
        )

    @cached_property
    def _labelled(self) -> tuple[File, Any]:
        """The derived file, and the class of the message in it."""
        names = self.output_names()
        for labeller, name in enumerate(names):
            if name in self._class.DESCRIPTOR.fields_by_name and labeller not in self._own:
                raise self.taken(name)
        file = with_labels(self._files[-1], self.name, names)
        return file, self._class_in([*self._files[:-1], file])

    def _class_in(self, files: list[File]) -> Any:
        return message_factory.GetMessageClass(link(files).pool.FindMessageTypeByName(self.name))

    @staticmethod
    def essence(schema: Schema) -> object:
        """Each message's place and fields, and each enum's values. Options and comments do not count."""
        files = load_files(schema)
        linked = link(files)
        shapes: dict[str, object] = {"": schema.reference_names}
        enums = list(linked.enum_types_by_name.values())
        for indices, name, _ in messages(files[-1]):
            message = linked.pool.FindMessageTypeByName(name)
            enums += message.enum_types
            if not message.GetOptions().map_entry:
                shapes[name] = indices[0], sorted(map(_shape, message.fields))
        return shapes | {
            each.full_name: {value.name: value.number for value in each.values} for each in enums
        }

    def scan(self, bodies: Sequence[bytes]) -> Scan:
        failures: dict[int, Failure] = {}
        # A path that is no chain of plain fields gets a stand-in here, and is followed by `parse`.
        paths = [".".join(field.name for field in chain) if chain else "__class__" for chain in self._chains]
        # Each message is dropped at once, so that the next one takes the same memory.
        fields: Callable[[Any], Any] = attrgetter(*paths)
        try:
            found = list(map(fields, map(self._class.FromString, bodies)))
        except DecodeError:
            found = [fields(self._parse_or_fail(body, row, failures)) for row, body in enumerate(bodies)]
        columns, careful = list[list[str | None]](), set[int]()
        for place, chain in enumerate(self._chains):
            if not chain:
                columns.append([None] * len(bodies))
                careful.update(range(len(bodies)))
                continue
            columns.append(texts := found if len(paths) == 1 else [each[place] for each in found])
            # An absent field reads as empty, and proto2 gives bytes for a string that is not UTF-8.
            may_lack = any(field.has_presence for field in chain)
            if set(map(type, texts)) - {str} or (may_lack and (chain[-1].default_value in texts)):
                for row, text in enumerate(texts):
                    if not isinstance(text, str) or (may_lack and text == chain[-1].default_value):
                        careful.add(row)
                        texts[row] = None
        return Scan(columns, careful, failures, self._without_labels(bodies, failures))

    def _parse_or_fail(self, body: bytes, row: int, failures: dict[int, Failure]) -> Any:
        try:
            return self._class.FromString(body)
        except DecodeError:
            failures[row] = _GARBLED
            return self._class()

    def _without_labels(self, bodies: Sequence[bytes], failures: dict[int, Failure]) -> list[bytes]:
        """Protobuf would merge a new label into an old one, even one that the schema does not know of."""
        kept, joined = list(bodies), b"".join(bodies)
        for labeller, (number, tag) in self._label_tags.items():
            for row, body in enumerate(bodies) if tag in joined else ():
                if tag not in body or row in failures:
                    continue
                event, name = self._class.FromString(kept[row]), self._own.get(labeller)
                if not (event.HasField(name) if name else _has_unknown(event, number)):
                    continue
                if name and self.labellers.outputs[labeller].overwrite:
                    event.ClearField(name)
                    kept[row] = event.SerializePartialToString()
                elif name:
                    failures.setdefault(row, self.labellers.taken(labeller))
                else:
                    detail = f"the event has an unknown field {number}, which is the label's number"
                    failures.setdefault(row, Failure(Reason.OUTPUT_FIELD_TAKEN, detail))
        return kept

    @cached_property
    def _label_tags(self) -> dict[int, tuple[int, bytes]]:
        """By labeller: its field's number, and the bytes that start that field, if it can be written."""
        try:
            labelled = self._labelled[1]
        except Unusable:
            return {}
        return {
            labeller: (
                labelled.DESCRIPTOR.fields_by_name[name].number,
                labelled(**{name: {}}).SerializePartialToString()[:-1],
            )
            for labeller, name in enumerate(self.labellers.output_names)
        }

    def parse(self, body: bytes, *, strict: bool = True) -> dict[str, Any]:
        return _plain(self._class.FromString(body), "strict" if strict else "replace")

    def encode(self, labeller: int, answer: dict[str, Any]) -> bytes:
        given = {name: value for name, value in answer.items() if value is not None}
        return bytes(
            self._labelled[1](**{self.labellers.output_names[labeller]: given}).SerializePartialToString()
        )


def _has_unknown(event: Any, number: int) -> bool:
    return any(field.field_number == number for field in unknown_fields.UnknownFieldSet(event))


def _shape(field: Any) -> tuple[object, ...]:
    kind = field.message_type or field.enum_type
    is_map = field.message_type and kind.GetOptions().map_entry
    inner = list(map(_shape, kind.fields)) if is_map else kind and kind.full_name
    return field.number, field.name, field.type, field.is_repeated, field.has_presence, inner


def _plain_fields(message: Any, steps: Steps) -> list[Any]:
    """The fields along a path that leads through single messages to a single string. Empty for any other."""
    chain = []
    for step in steps:
        field = message and message.file.name not in _HOLDER_FILES and message.fields_by_name.get(step)
        if not field or field.is_repeated:
            return []
        chain.append(field)
        message = field.message_type
    return chain if chain and chain[-1].type == chain[-1].TYPE_STRING else []


def _plain(message: Any, errors: str) -> dict[str, Any]:
    """`json_format` would refuse an Any of unknown type, and a timestamp beyond the year 9999."""
    event: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            entry = field.message_type.fields_by_name["value"]
            event[field.name] = {str(key): _plain_value(entry, value[key], errors) for key in sorted(value)}
        elif field.is_repeated:
            event[field.name] = [_plain_value(field, item, errors) for item in value]
        else:
            event[field.name] = _plain_value(field, value, errors)
    return event


def _plain_value(field: Any, value: Any, errors: str) -> Any:
    if field.message_type:
        fields = _plain(value, errors)
        return next(iter(fields.values()), None) if field.message_type.file.name in _HOLDER_FILES else fields
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        return None if field.enum_type.file.name in _HOLDER_FILES else known.name if known else value
    return (
        value.decode(errors=errors) if field.type == field.TYPE_STRING and isinstance(value, bytes) else value
    )
