"""From an Avro schema and the paths of its texts to the graph that `walk` follows."""

import numpy as np

from siftline.events.schemas.avro import walk
from siftline.events.schemas.avro.types import RECORDS, Type, Types
from siftline.paths import Steps

# By type: the node's kind and its first number.
_LEAVES = {
    "null": (walk.FIXED, 0),
    "float": (walk.FIXED, 4),
    "double": (walk.FIXED, 8),
    "boolean": (walk.BOOLEAN, 0),
    "int": (walk.NUMBER, walk.INT_BYTES),
    "long": (walk.NUMBER, walk.LONG_BYTES),
    "bytes": (walk.BYTES, 0),
    "string": (walk.BYTES, 0),
}

_Wanted = list[tuple[Steps, int]]
"""For each path that leads into a value: its remaining steps, and its slot."""


def lay_out(types: Types, paths: list[Steps], output_names: list[str]) -> walk.Layout:
    """Path `i` gets slot `i`. One more slot gets the start of the labels that an event's record ends in."""
    graph = _Graph(types, output_names, len(paths))
    graph.add(types.root, [(steps, slot) for slot, steps in enumerate(paths)], is_event=True)
    return walk.Layout(np.array(graph.nodes, np.int32), np.array(graph.links, np.int32), len(paths) + 1)


class _Graph:
    """A named type has one node, and one more for each place where a path leads into it."""

    def __init__(self, types: Types, output_names: list[str], labels_slot: int) -> None:
        self._types, self._output_names, self._labels_slot = types, output_names, labels_slot
        self.nodes: list[list[int]] = []
        self.links: list[int] = []
        self._named: dict[tuple[str, bool, tuple[tuple[Steps, int], ...]], int] = {}

    def add(self, kind: Type, wanted: _Wanted, *, is_event: bool = False) -> int:
        """Add the node of a type and those inside it, and give its index. `is_event` is for the root."""
        index, name = len(self.nodes), None
        if isinstance(kind, str) and kind in self._types.named:
            name, kind = kind, self._types.named[kind]
            if (known := self._named.setdefault((name, is_event, tuple(wanted)), index)) != index:
                return known
        form = "union" if isinstance(kind, list) else kind if isinstance(kind, str) else kind["type"]
        is_record = form in RECORDS
        note = walk.NO_RECORD if is_event and not is_record and form != "union" else _note(form, wanted)
        self.nodes.append(node := [0, 0, 0, note])
        if form == "union":
            node[:3] = walk.UNION, *self._link([self.add(each, wanted, is_event=is_event) for each in kind])
        elif is_record:
            fields = [self.add(field["type"], _inside(field["name"], wanted)) for field in kind["fields"]]
            if is_event and self._types.ends_in_labels(str(name), self._output_names):
                self.nodes[fields[-len(self._output_names)]][3] = self._labels_slot
            node[:3] = walk.RECORD, *self._link(fields)
        elif form == "array":
            node[:2] = walk.ARRAY, self.add(kind["items"], [])
        elif form == "map":
            node[:2] = walk.MAP, self.add(kind["values"], [])
        elif form == "enum":
            node[:2] = walk.CHOICE, len(kind["symbols"])
        else:
            node[:2] = (walk.FIXED, kind["size"]) if form == "fixed" else _LEAVES[form]
        return index

    def _link(self, nodes: list[int]) -> tuple[int, int]:
        """Where these nodes start among the links, and how many they are."""
        self.links += nodes
        return len(self.links) - len(nodes), len(nodes)


def _inside(field: str, wanted: _Wanted) -> _Wanted:
    return [(steps[1:], slot) for steps, slot in wanted if steps[:1] == (field,)]


def _note(form: str, wanted: _Wanted) -> int:
    """The walk itself takes a plain string at a path's end. Whatever else may hold text is parsed whole."""
    ends_here = [slot for steps, slot in wanted if not steps]
    if form in ("union", "null") or not wanted:
        return walk.NO_NOTE
    if form == "string" and len(ends_here) == len(wanted) == 1:
        return ends_here[0]
    return walk.CAREFUL if ends_here or form in ("string", "map") else walk.NO_NOTE
