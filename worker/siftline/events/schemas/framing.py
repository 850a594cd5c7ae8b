"""Confluent's framing: a schema's id, in the first bytes of a value or in a header.

The id is the byte 0 and a number of four bytes, or the byte 1 and a GUID. For Protobuf, the indices of the
message within its file follow it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self
from uuid import UUID

from siftline.events.codec import Headers, header_values
from siftline.events.contract import KEY_ID_HEADER, VALUE_ID_HEADER, Reason
from siftline.events.schemas.schema import Unusable

SchemaId = int | UUID

_NUMBER_BYTES, _GUID_BYTES = 5, 17
# By the first byte: the length of the id with that byte.
_ID_BYTES = {b"\0": _NUMBER_BYTES, b"\1": _GUID_BYTES}
# Protobuf's own parsers nest messages no deeper.
_MOST_INDICES = 100
_CUT = "the value's framing is cut short or garbled"


class Mark(NamedTuple):
    """What a record says of its schema, unread. Records with equal marks have one schema."""

    start: bytes
    in_header: bool

    def schema_id(self) -> SchemaId:
        if len(self.start) < _ID_BYTES.get(self.start[:1], len(self.start) + 1):
            raise Unusable(_CUT, Reason.BAD_BODY)
        return (
            int.from_bytes(self.start[1:_NUMBER_BYTES])
            if self.start[0] == 0
            else UUID(bytes=self.start[1:_GUID_BYTES])
        )

    @property
    def after_id(self) -> bytes:
        return self.start[_ID_BYTES[self.start[:1]] :]

    def with_id(self, schema_id: SchemaId) -> Self:
        written = (
            b"\1" + schema_id.bytes if isinstance(schema_id, UUID) else schema_id.to_bytes(_NUMBER_BYTES)
        )
        return self._replace(start=written + self.after_id)


def by_mark(
    values: Sequence[bytes], headers: Sequence[Headers | None], *, keys: bool = False
) -> dict[Mark | None, Sequence[int]]:
    """The rows that have each mark; under None, those without framing. A header wins over the first bytes."""
    named = header_values(headers, KEY_ID_HEADER if keys else VALUE_ID_HEADER)
    starts = [value[:_NUMBER_BYTES] for value in values]
    if not named and len(set(starts)) == 1 and starts[0][:1] == b"\0":
        return {Mark(starts[0], False): range(len(values))}
    groups: dict[tuple[bytes, bool] | None, list[int]] = {}
    for row, value in enumerate(values):
        if row in named:
            groups.setdefault((named[row], True), []).append(row)
        else:
            size = _ID_BYTES.get(value[:1])
            groups.setdefault((value[:size], False) if size else None, []).append(row)
    return {key and Mark(*key): rows for key, rows in groups.items()}


def by_message(mark: Mark, values: Sequence[bytes], rows: Sequence[int]) -> dict[Mark, Sequence[int]]:
    """Protobuf rows of one mark, parted by message. Each new mark has the message's indices too."""
    if mark.in_header:
        return {mark: rows}
    start = len(mark.start)

    def mark_of(value: bytes) -> bytes:
        return value[: start + _read_indices(value, start)[1]]

    first = mark_of(values[rows[0]])
    if len(first) > start and all([values[row].startswith(first) for row in rows]):  # noqa: C419 - quicker
        return {Mark(first, False): rows}
    groups: dict[bytes, list[int]] = {}
    for row in rows:
        groups.setdefault(mark_of(values[row]), []).append(row)
    return {Mark(each, False): own for each, own in groups.items()}


def message_indices(mark: Mark) -> tuple[int, ...]:
    indices, size = _read_indices(mark.after_id, 0)
    if not size:
        raise Unusable(_CUT, Reason.BAD_BODY)
    return indices


def _read_indices(value: bytes, start: int) -> tuple[tuple[int, ...], int]:
    """A count and so many indices, as zigzag varints, and the bytes that they take: 0 if they are garbled."""
    numbers: list[int] = []
    number = shift = 0
    for size, byte in enumerate(value[start : start + 2 * _MOST_INDICES], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            if number & 1:
                break
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]) or (0,), size
    return (), 0


def without_id(headers: Headers | None) -> Headers:
    return [header for header in headers or () if header[0] != VALUE_ID_HEADER]
