"""The codec of one JSON Schema. Its events are JSON; the work is in a schema that allows their label."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urljoin

from siftline.events.codec import Arrival, Decoded
from siftline.events.json_codec import JsonCodec
from siftline.events.labellers import Labellers
from siftline.events.schemas.schema import Schema, SchemaCodec, Unusable
from siftline.paths import Steps

# Written out, and not made from `contract.Classification`: a changed description would be a new version.
_LABEL = {
    "type": "object",
    "properties": {
        "label": {"type": ["string", "null"]},
        "confidence": {"type": "number"},
        "stage": {"type": "string"},
        "model": {"type": "string"},
        "labels": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["label", "confidence", "stage", "model"],
}
_FAULTS = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class JsonSchemaCodec(SchemaCodec):
    kind = "JSON"

    def __init__(self, schema: Schema, labellers: Labellers) -> None:
        super().__init__(schema, labellers)
        self._json = JsonCodec(labellers)
        root = _parse(schema.text)
        self.name = title if isinstance(root, dict) and isinstance(title := root.get("title"), str) else None

    def decode(self, values: Sequence[bytes], arrival: Arrival | None = None) -> Decoded:
        return self._json.decode(values)

    def derived(self) -> Schema:
        return self._derived

    @cached_property
    def _derived(self) -> Schema:
        document = _Document(self.schema)
        try:
            for steps, _ in self.labellers.outputs:
                document.allow(document.root, steps, set())
        except _FAULTS as error:
            raise Unusable.because_of(error, "the JSON Schema cannot be followed") from None
        return self.schema._replace(text=json.dumps(document.root, separators=(",", ":")))

    @staticmethod
    def essence(schema: Schema) -> object:
        return _parse(schema.text), schema.reference_names


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Unusable(f"the JSON Schema is not JSON ({error!s:.100})") from None


class _Document:
    """A schema that is being changed."""

    def __init__(self, schema: Schema) -> None:
        self.root = _parse(schema.text)
        self._others = {reference.name: reference.text for reference in schema.references}

    def allow(self, node: Any, steps: Steps, met: set[tuple[int, Steps]]) -> None:
        """Let the object that `node` describes have the label at `steps`, in every part that judges it."""
        if not isinstance(node, dict) or (id(node), steps) in met:
            return
        met.add((id(node), steps))
        parts = [part for keyword in ("allOf", "anyOf", "oneOf") for part in node.get(keyword, ())]
        parts += node.get("then"), node.get("else"), *node.get("dependentSchemas", {}).values()
        parts += node.get("dependencies", {}).values()
        if "$ref" in node:
            parts.append(self._follow(node))
        for part in parts:
            self.allow(part, steps, met)
        if node.get("type") != "null" and not (len(node) == 1 and any(parts)):
            self._declare(node, steps, met)

    def _declare(self, node: dict[str, Any], steps: Steps, met: set[tuple[int, Steps]]) -> None:
        name, properties = steps[0], node.setdefault("properties", {})
        if name not in properties:
            _make_room(node, name)
        if len(steps) == 1:
            properties[name] = deepcopy(_LABEL)
        else:
            self.allow(properties.setdefault(name, {"type": "object"}), steps[1:], met)

    def _follow(self, node: dict[str, Any]) -> Any:
        """What a `$ref` points to. Another subject's schema is copied in first, since it has to change."""
        address, _, pointer = node["$ref"].partition("#")
        if address:
            full = urljoin(self.root.get("$id", ""), address)
            name = next((name for name in self._others if name in (address, full)), None)
            if name is None and full != self.root.get("$id"):
                raise ValueError(f"it has no reference named {address}")
            pointer = (self._copy_in(name) if name else "") + pointer
            node["$ref"] = f"#{pointer}"
        if pointer[:1] not in ("", "/"):
            raise ValueError(f"{pointer} is no JSON pointer")
        target = self.root
        for step in unquote(pointer).split("/")[1:]:
            target = target[
                int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")
            ]
        return target

    def _copy_in(self, name: str) -> str:
        key = f"siftline_{list(self._others).index(name)}"
        place, definitions = f"/definitions/{key}", self.root.setdefault("definitions", {})

        def moved(node: dict[str, Any]) -> dict[str, Any]:
            with suppress(AttributeError):
                if node.get("$ref", "").startswith("#"):
                    node["$ref"] = f"#{place}{node['$ref'][1:]}"
            return node

        if key not in definitions:
            copy = json.loads(self._others[name], object_hook=moved)
            definitions[key] = {word: value for word, value in copy.items() if word not in ("$id", "$schema")}
        return place


def _make_room(node: dict[str, Any], name: str) -> None:
    """Loosen the rules on an object's other properties, by just this name."""
    if "maxProperties" in node:
        node["maxProperties"] += 1
    if "propertyNames" in node:
        node["propertyNames"] = {"anyOf": [node["propertyNames"], {"const": name}]}
    for pattern in list(node.get("patternProperties", ())):
        with suppress(re.error):
            if re.search(pattern, name):
                others = rf"^(?!{re.escape(name)}$)[\s\S]*?(?:{pattern})"
                node["patternProperties"][others] = node["patternProperties"].pop(pattern)
