"""The saved model: a folder with no pickle in it.

`model.json` names the format and the other files, with their SHA-256. It is written last, and the others
carry their hash in their names, so on any store a reader finds a whole model, the old one or the new.
`sources-*.json` has the terms, references and settings. `fitted-*.npz` only saves time: a release that
fits differently ignores it and refits from the sources.
"""

import hashlib
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_type_hints

import numpy as np
from pydantic import BaseModel, Field

from siftline.errors import InputError
from siftline.files.storage import Uri, display_name, open_source, remote, replacing, translated
from siftline.model.assembly import REVISION, assemble, restore
from siftline.model.cascade import Cascade
from siftline.model.dictionary import Dictionary
from siftline.model.fast import FastModel
from siftline.model.inputs import Reference
from siftline.model.lanes import aligned_zeros
from siftline.model.options import ModelOptions

FORMAT = 1
_MANIFEST = "model.json"
_PART = r"(sources|fitted)-[0-9a-f]{16}\.(json|npz)"
_FITTED_BY = f"revision {REVISION}, Unicode {unicodedata.unidata_version}"
_NOT_FITTED = {"min_confidence", "min_lead", "k", "ties", "seed"}
"""Settings that can change without a refit."""


class _Part(BaseModel):
    name: str = Field(pattern=f"^{_PART}$")
    sha256: str


class _Manifest(BaseModel):
    kind: Literal["siftline model"] = "siftline model"
    format: int
    version: str
    fitted_by: str
    sources: _Part
    fitted: _Part | None


def save(cascade: Cascade, folder: Uri) -> None:
    with translated(folder, "write"):
        filesystem, path = remote(folder)
        if filesystem.root_marker:  # An object store has no folders, and would create a mistyped bucket.
            filesystem.makedirs(path, exist_ok=True)
        present = (
            [name.rsplit("/", 1)[-1] for name in filesystem.ls(path, detail=False)]
            if filesystem.exists(path)
            else []
        )
    if _MANIFEST in present and b"siftline model" not in _read(folder, _MANIFEST):
        raise InputError(f"{display_name(folder)}: its {_MANIFEST} is not siftline's. Choose another folder.")
    fitted = None
    if cascade.fast:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **dict(_flatten(cascade.fast.value, "")))
        fitted = _write_part(folder, "fitted-{}.npz", buffer.getvalue())
    sources = _write_part(folder, "sources-{}.json", json.dumps(_sources(cascade)).encode())
    manifest = _Manifest(
        format=FORMAT, version=cascade.version, fitted_by=_FITTED_BY, sources=sources, fitted=fitted
    )
    _write(folder, _MANIFEST, manifest.model_dump_json(indent=2).encode() + b"\n")
    with translated(folder, "write"):
        for name in set(present) - {part.name for part in (sources, fitted) if part}:
            if re.fullmatch(_PART, name):
                filesystem.rm_file(f"{path}/{name}")


def load(folder: Uri, overrides: Mapping[str, Any]) -> Cascade:
    manifest = _manifest(folder)
    sources = json.loads(_read_part(folder, manifest.sources))
    dictionary = sources["dictionary"] and Dictionary(**sources["dictionary"])
    references = [Reference(*row) for row in sources["references"]]
    saved, options = ModelOptions(**sources["options"]), ModelOptions(**sources["options"] | overrides)
    fitted = manifest.fitted and _read_part(folder, manifest.fitted)
    if manifest.fitted_by != _FITTED_BY or saved.model_dump(exclude=_NOT_FITTED) != options.model_dump(
        exclude=_NOT_FITTED
    ):
        return assemble(dictionary, references, options)
    fast = _unflatten(FastModel, np.load(io.BytesIO(fitted), allow_pickle=False), "") if fitted else None
    return restore(dictionary, references, sources["left_out"], options, fast)


def _sources(cascade: Cascade) -> dict[str, Any]:
    dictionary = cascade.dictionary
    return {
        "options": cascade.options.model_dump(),
        "dictionary": dictionary
        and {
            "terms": {
                label: [term.model_dump(exclude_defaults=True) for term in terms]
                for label, terms in dictionary.terms.items()
            },
            "mode": dictionary.mode,
            "match": dictionary.match,
            "lowercase": dictionary.lowercase,
        },
        "references": cascade.references,
        "left_out": cascade.left_out,
    }


def _manifest(folder: Uri) -> _Manifest:
    try:
        fields = json.loads(_read(folder, _MANIFEST))
        if fields["format"] > FORMAT:
            raise InputError(
                f"{display_name(folder)}: the model has format {fields['format']}, newer than this "
                f"siftline's {FORMAT}. Upgrade siftline."
            )
        return _Manifest.model_validate(fields)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        raise _damaged(folder, _MANIFEST) from None


def _damaged(folder: Uri, name: str) -> InputError:
    return InputError(
        f"{display_name(folder)}: the saved model is damaged: {name} has changed. Save it again."
    )


def _inside(folder: Uri, name: str) -> str:
    return f"{str(folder).rstrip('/')}/{name}"


def _read(folder: Uri, name: str) -> bytes:
    with open_source(_inside(folder, name)) as source:
        return source.stream.read()


def _write(folder: Uri, name: str, content: bytes) -> None:
    with replacing(_inside(folder, name)) as draft, translated(folder, "write"):
        draft.write_bytes(content)


def _read_part(folder: Uri, part: _Part) -> bytes:
    content = _read(folder, part.name)
    if hashlib.sha256(content).hexdigest() != part.sha256:
        raise _damaged(folder, part.name)
    return content


def _write_part(folder: Uri, pattern: str, content: bytes) -> _Part:
    digest = hashlib.sha256(content).hexdigest()
    part = _Part(name=pattern.format(digest[:16]), sha256=digest)
    _write(folder, part.name, content)
    return part


def _flatten(record: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in record._asdict().items():
        yield from (
            _flatten(value, f"{prefix}{name}.") if isinstance(value, tuple) else [(prefix + name, value)]
        )


def _unflatten(kind: Any, arrays: Any, prefix: str) -> Any:
    def field(name: str, hint: Any) -> Any:
        if hasattr(hint, "_fields"):
            return _unflatten(hint, arrays, f"{prefix}{name}.")
        array = arrays[prefix + name]
        if not array.ndim:
            return array.item()
        aligned = aligned_zeros(array.shape, array.dtype)
        aligned[...] = array
        return aligned

    return kind(*(field(name, hint) for name, hint in get_type_hints(kind).items()))
