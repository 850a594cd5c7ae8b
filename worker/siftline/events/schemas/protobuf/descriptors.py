"""A Protobuf schema as descriptors, whether the registry holds it as one or as .proto text."""

import base64
import hashlib
import importlib
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.message import DecodeError

from siftline.events.codec import Unavailable
from siftline.events.schemas.schema import Schema, Unusable

File = Any
"""A `FileDescriptorProto`."""

# A compiler that takes longer has hung.
COMPILE_SECONDS = 30.0
# protoc takes a tenth of a second, and a subject's versions are compared again and again.
COMPILED_BYTES = 2**25
# What a compiled schema counts for in that cache beside its own bytes.
_ENTRY_BYTES = 2**14

_OWN_NAME = "siftline_event.proto"
# Serializers register no reference for these imports. Python's packages have them, compiled.
_BUILT_IN = re.compile(r"(?:google/protobuf|google/type|confluent)/[a-z_/]+\.proto")
_PACKAGES = {"google": "", "confluent": "confluent_kafka.schema_registry."}


def load_files(schema: Schema) -> list[File]:
    """The schema's imports, each before those that use it, and last the schema itself."""
    files: dict[str, File] = {}
    for name, text in (*((each.name, each.text) for each in schema.references), (_OWN_NAME, schema.text)):
        file = from_base64(text)
        _add_built_in(file.dependency if file else _BUILT_IN.findall(text), files)
        if file is None:
            imports = descriptor_pb2.FileDescriptorSet(file=files.values()).SerializeToString()
            file = descriptor_pb2.FileDescriptorSet.FromString(_compile(text, imports)).file[0]
        file.name = name
        files.setdefault(name, file)
    return list(files.values())


def link(files: list[File]) -> Any:
    """The last file's `FileDescriptor`, in a pool of its own."""
    pool = descriptor_pool.DescriptorPool()
    try:
        return [pool.AddSerializedFile(file.SerializeToString()) for file in files][-1]
    except (TypeError, KeyError) as error:
        raise Unusable(f"the Protobuf schema is not valid ({error!s:.200})") from None


def messages(file: File) -> Iterator[tuple[tuple[int, ...], str, Any]]:
    """Each message of a file, nested ones too: its indices, its full name and its `DescriptorProto`."""

    def inside(indices: tuple[int, ...], scope: str, own: Any) -> Iterator[tuple[tuple[int, ...], str, Any]]:
        for index, message in enumerate(own):
            name = f"{scope}.{message.name}".lstrip(".")
            yield (*indices, index), name, message
            yield from inside((*indices, index), name, message.nested_type)

    return inside((), file.package, file.message_type)


def to_base64(file: File) -> str:
    return base64.b64encode(file.SerializeToString()).decode()


def from_base64(text: str) -> File | None:
    """.proto text has spaces and braces, so it is never taken for base64."""
    with suppress(ValueError, DecodeError):
        return descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(text.strip(), validate=True))
    return None


def _add_built_in(names: Iterable[str], files: dict[str, File]) -> None:
    for name in names:
        if name not in files and _BUILT_IN.fullmatch(name):
            module = (
                _PACKAGES[name.partition("/")[0]] + name.removesuffix(".proto").replace("/", ".") + "_pb2"
            )
            # One that does not exist is named by the linker, if it was an import at all.
            with suppress(ModuleNotFoundError):
                compiled = importlib.import_module(module).DESCRIPTOR.serialized_pb
                file = descriptor_pb2.FileDescriptorProto.FromString(compiled)
                _add_built_in(file.dependency, files)
                file.name = name
                files[name] = file


def _digest(text: str, imports: bytes) -> bytes:
    return hashlib.sha256(text.encode(errors="replace") + b"\0" + imports).digest()


@cached(LRUCache(COMPILED_BYTES, lambda compiled: len(compiled) + _ENTRY_BYTES), key=_digest, lock=Lock())
def _compile(text: str, imports: bytes) -> bytes:
    """In a process of its own, where a schema can neither crash nor hang the worker."""
    try:
        with TemporaryDirectory(prefix="siftline-") as folder:
            Path(folder, _OWN_NAME).write_bytes(text.encode(errors="replace"))
            Path(folder, "imports").write_bytes(imports)
            # The module's own command line adds its folder to the search path, which hides `imports`.
            protoc = "import sys; from grpc_tools.protoc import main; sys.exit(main(sys.argv))"
            flags = ["-I.", "--descriptor_set_in=imports", "--descriptor_set_out=compiled", _OWN_NAME]
            flags.append("--include_source_info")
            run = subprocess.run(
                [sys.executable, "-c", protoc, *flags],
                cwd=folder,
                capture_output=True,
                timeout=COMPILE_SECONDS,
            )
            if run.returncode == 0:
                return Path(folder, "compiled").read_bytes()
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"cannot compile a .proto schema in a temporary folder: {error}") from None
    said = " ".join(run.stderr.decode(errors="replace").split())
    if _OWN_NAME not in said:
        raise Unavailable(f"protoc failed with status {run.returncode}: {said[-200:]}")
    raise Unusable(f"the Protobuf schema is not valid ({said.replace(_OWN_NAME, 'line')[:200]})")
