"""A derived schema as .proto text, for a registry that keeps text and compares versions by it."""

from typing import Any

from google.protobuf import descriptor_pb2

from siftline.events.schemas.protobuf.descriptors import File, messages

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {_Field.TYPE_STRING: "string", _Field.TYPE_DOUBLE: "double"}
_RANGES = {
    "extension_range": descriptor_pb2.DescriptorProto.EXTENSION_RANGE_FIELD_NUMBER,
    "reserved_range": descriptor_pb2.DescriptorProto.RESERVED_RANGE_FIELD_NUMBER,
}
_TOP_LEVEL = descriptor_pb2.FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER
_NESTED = descriptor_pb2.DescriptorProto.NESTED_TYPE_FIELD_NUMBER


def edited(text: str, original: File, derived: File) -> str:
    """The text of `original`, with what `derived` adds to it. Comments, options and layout stay."""
    lines = text.encode(errors="replace").split(b"\n")
    spans = {tuple(location.path): list(location.span) for location in original.source_code_info.location}
    edits: list[tuple[int, int, str]] = []

    def place(path: tuple[int, ...]) -> tuple[int, int]:
        line, column, *end = spans[path]
        return _offset(lines, line, column), _offset(lines, end[0] if len(end) > 1 else line, end[-1])

    after = {name: message for _, name, message in messages(derived)}
    for indices, name, message in messages(original):
        path = (_TOP_LEVEL, *[step for index in indices for step in (_NESTED, index)][1:])
        if added := after[name].field[len(message.field) :]:
            brace = place(path)[1] - 1
            edits.append((brace, brace, "".join(_line(field, derived.syntax) for field in added)))
        for kind, number in _RANGES.items():
            for at, old in enumerate(getattr(message, kind)):
                parts = [each for each in getattr(after[name], kind) if old.start <= each.start < old.end]
                if parts != [old]:
                    written = ", ".join(f"{each.start} to {each.end - 1}" for each in parts)
                    edits.append((*place((*path, number, at)), written))
    source = b"\n".join(lines)
    for start, end, new in sorted(edits, reverse=True):
        source = source[:start] + new.encode() + source[end:]
    return source.decode() + "".join(
        f"\nmessage {message.name} {{\n{''.join(_line(field, derived.syntax) for field in message.field)}}}\n"
        for message in derived.message_type[len(original.message_type) :]
    )


def _line(field: Any, syntax: str) -> str:
    optional = field.proto3_optional or syntax in ("", "proto2")
    rule = "repeated " if field.label == _Field.LABEL_REPEATED else "optional " * optional
    return f"  {rule}{_SCALARS.get(field.type, field.type_name)} {field.name} = {field.number};\n"


def _offset(lines: list[bytes], line: int, column: int) -> int:
    """protoc counts columns in bytes, and a tab as up to eight."""
    at = reached = 0
    while reached < column:
        reached += 8 - reached % 8 if lines[line][at] == ord("\t") else 1
        at += 1
    return sum(map(len, lines[:line])) + line + at
