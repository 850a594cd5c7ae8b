"""The schema of a Protobuf message's labelled events."""

from itertools import count
from typing import Any

from google.protobuf import descriptor_pb2

from siftline.events.schemas.protobuf.descriptors import File, messages

# The label's field. A second labeller, or the next worker in a chain, takes the next number.
FIELD_NUMBER = 100_000
LABEL_MESSAGE = "SiftlineClassification"

_Field = descriptor_pb2.FieldDescriptorProto


def label_type(file: File) -> str:
    return f"{file.package}.{LABEL_MESSAGE}".lstrip(".")


def with_labels(original: File, message_name: str, names: list[str]) -> File:
    """The message gains those fields that it lacks. Their type comes last, so no message's indices move."""
    file = descriptor_pb2.FileDescriptorProto()
    file.CopyFrom(original)
    by_name = {name: message for _, name, message in messages(file)}
    message, label = by_name[message_name], label_type(file)
    used = {field.number for field in message.field}
    free = (number for number in count(FIELD_NUMBER) if number not in used)
    for name in names:
        if all(field.name != name for field in message.field):
            number = next(free)
            _add_field(message, name, number, _Field.TYPE_MESSAGE).type_name = f".{label}"
            # `extensions 1000 to max` is a common line.
            _leave_out(number, message.extension_range)
            _leave_out(number, message.reserved_range)
    if label not in by_name:
        _describe_label(file.message_type.add(name=LABEL_MESSAGE), proto3=file.syntax == "proto3")
    return file


def _describe_label(message: Any, *, proto3: bool) -> None:
    label = _add_field(message, "label", 1, _Field.TYPE_STRING)
    if proto3:
        # This is how a descriptor spells `optional`, which tells the label null from an empty one.
        message.oneof_decl.add(name="_label")
        label.proto3_optional, label.oneof_index = True, 0
    _add_field(message, "confidence", 2, _Field.TYPE_DOUBLE)
    _add_field(message, "stage", 3, _Field.TYPE_STRING)
    _add_field(message, "model", 4, _Field.TYPE_STRING)
    _add_field(message, "labels", 5, _Field.TYPE_STRING).label = _Field.LABEL_REPEATED


def _add_field(message: Any, name: str, number: int, kind: int) -> Any:
    return message.field.add(name=name, number=number, type=kind, label=_Field.LABEL_OPTIONAL)


def _leave_out(number: int, ranges: Any) -> None:
    """Each range has its start, and stops before its end."""
    for at, each in enumerate(ranges):
        if each.start <= number < each.end:
            for start, end in ((each.start, number), (number + 1, each.end)):
                if start < end:
                    ranges.add(start=start, end=end)
            del ranges[at]
            return
