"""A saved model's folder, which readers and several writers may use at once, with no lock.

`model.json` names the format and the parts, with their SHA-256. Each save writes its parts under names of
its own and then replaces the manifest, so a manifest's parts are there for as long as it stands. A reader
that misses a part has been overtaken by a save, and starts again from the new manifest.
"""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel, Field

from siftline.errors import InputError
from siftline.files.storage import Uri, display_name, remote, replacing, translated

NEWEST_FORMAT = 2
_MANIFEST = "model.json"
_PART = r"(sources|fitted)-[0-9a-f]{16}\.(json|npz)"
_ABANDONED_AFTER = timedelta(hours=1)
"""A younger part that the manifest does not name may belong to a save that is still running."""


class _Part(BaseModel):
    name: str = Field(pattern=f"^{_PART}$")
    sha256: str


class Heading(BaseModel):
    """What the manifest says of the model."""

    kind: Literal["siftline model"] = "siftline model"
    format: int
    version: str
    fitted_by: str


class _Manifest(Heading):
    sources: _Part
    fitted: _Part | None

    def part_names(self) -> set[str]:
        return {part.name for part in (self.sources, self.fitted) if part}


def read_folder(folder: Uri) -> tuple[Heading, bytes, bytes | None]:
    """The heading, the sources and the fitted arrays of one whole model."""
    written = _read(folder, _MANIFEST)
    while True:
        try:
            manifest = _parse(folder, written)
            sources = _read_part(folder, manifest.sources)
            return manifest, sources, _read_part(folder, manifest.fitted) if manifest.fitted else None
        except InputError:
            before, written = written, _read(folder, _MANIFEST)
            if written == before:
                raise


def write_folder(folder: Uri, heading: Heading, sources: bytes, fitted: bytes | None) -> None:
    """Replace the folder's model. If this fails, the old one stays whole."""
    with translated(folder, "write"):
        filesystem, path = remote(folder)
        if filesystem.root_marker:  # An object store has no folders, and would create a mistyped bucket.
            filesystem.makedirs(path, exist_ok=True)
        listing = filesystem.ls(path, detail=False) if filesystem.exists(path) else []
    present = {name.rsplit("/", 1)[-1] for name in listing}
    if _MANIFEST in present and b"siftline model" not in _read(folder, _MANIFEST):
        raise InputError(f"{display_name(folder)}: its {_MANIFEST} is not siftline's. Choose another folder.")
    manifest = _Manifest(
        **dict(heading),
        sources=_new_part("sources-{}.json", sources),
        fitted=_new_part("fitted-{}.npz", fitted) if fitted else None,
    )
    finished_with = manifest.part_names()
    try:
        _write(folder, manifest.sources.name, sources)
        if manifest.fitted and fitted:
            _write(folder, manifest.fitted.name, fitted)
        with suppress(InputError):  # There may be no model yet, or a damaged one.
            finished_with |= _standing_parts(folder)
        _write(folder, _MANIFEST, manifest.model_dump_json(indent=2).encode() + b"\n")
    finally:
        with suppress(InputError):  # What cannot be cleared away now, a later save will find abandoned.
            unwanted = finished_with | _abandoned(folder, present - finished_with)
            _remove(folder, unwanted - _standing_parts(folder))


def _standing_parts(folder: Uri) -> set[str]:
    return _parse(folder, _read(folder, _MANIFEST)).part_names()


def _abandoned(folder: Uri, names: Iterable[str]) -> set[str]:
    """The parts that an interrupted save left behind, by the store's own clock."""
    filesystem, path = remote(folder)
    found = set()
    for name in names:
        if re.fullmatch(_PART, name):
            with suppress(InputError), translated(folder, "read"):
                age = filesystem.modified(f"{path}/{_MANIFEST}") - filesystem.modified(f"{path}/{name}")
                if age > _ABANDONED_AFTER:
                    found.add(name)
    return found


def _remove(folder: Uri, names: Iterable[str]) -> None:
    filesystem, path = remote(folder)
    for name in names:
        with suppress(InputError), translated(folder, "write"):  # Another save may have been quicker.
            filesystem.rm_file(f"{path}/{name}")


def _parse(folder: Uri, written: bytes) -> _Manifest:
    try:
        fields = json.loads(written)
        if fields["format"] > NEWEST_FORMAT:
            raise InputError(
                f"{display_name(folder)}: the model has format {fields['format']}, newer than this "
                f"siftline's {NEWEST_FORMAT}. Upgrade siftline."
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
    """In one request: between a request for the size and one for the bytes, the file could be replaced."""
    with translated(_inside(folder, name), "read"):
        filesystem, path = remote(_inside(folder, name))
        return bytes(filesystem.cat_file(path))


def _write(folder: Uri, name: str, content: bytes) -> None:
    filesystem, path = remote(_inside(folder, name))
    # A path is renamed into place, where a file:// URI would be overwritten under the reader's eyes.
    target = path if getattr(filesystem, "local_file", False) else _inside(folder, name)
    with replacing(target) as draft, translated(folder, "write"):
        draft.write_bytes(content)


def _read_part(folder: Uri, part: _Part) -> bytes:
    content = _read(folder, part.name)
    if hashlib.sha256(content).hexdigest() != part.sha256:
        raise _damaged(folder, part.name)
    return content


def _new_part(pattern: str, content: bytes) -> _Part:
    return _Part(name=pattern.format(secrets.token_hex(8)), sha256=hashlib.sha256(content).hexdigest())
