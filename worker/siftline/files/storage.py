"""Open a path, a URI or standard input, and translate what goes wrong."""

import codecs
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from siftline.errors import InputError, SiftlineError, UsageError
from siftline.files.unpacking import GZIP_START, Unpacked

Uri = str | os.PathLike[str]

# The start of a file tells its encoding and its format. More sees a later first accent, and costs memory.
HEAD_BYTES = 8 * 2**20
# Bytes that are decoded at a time. More spreads the cost of a call, and takes memory.
PIECE_BYTES = 2**20
# Enough for a title and a header, or for the first object.
_START_BYTES = 4096
# The encodings that a file may have. JSON, YAML and TOML are Unicode by their standards. A spreadsheet or
# an editor may save in any.
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le")
SPREADSHEET = None
"""Any encoding."""
# An accented letter or a curly quote in UTF-8.
_UTF8_LATIN = re.compile(rb"\xc3[\xa1-\xbf]|\xe2\x80[\x90-\x9f]")
_EXTRAS = {"http": "http", "https": "http", "s3": "s3", "s3a": "s3"}
"""By a URI's scheme, the extra of siftline that installs its back end."""


@dataclass(frozen=True)
class Source:
    """An open file. `head` is its start, looked at but not consumed."""

    name: str
    suffix: str
    stream: io.BufferedReader
    head: bytes
    size: int | None
    """In bytes; None for a pipe or a gzip file."""
    code_page: str | None = None
    """The encoding that the user named, for a file that is not Unicode."""

    def encoding(self, candidates: tuple[str, ...] | None = UNICODE) -> str:
        import chardet

        # In ASCII there is no code page to find, only a text that happens to name one or to look like one.
        among = UNICODE if self.code_page or self.head.isascii() else candidates
        found = chardet.detect(
            self.head,
            max_bytes=HEAD_BYTES,
            include_encodings=among,
            no_match_encoding=None,
            prefer_superset=True,
        )["encoding"]
        return (self.code_page or "utf-8") if found in (None, "ascii") else str(found).lower()

    @cached_property
    def start(self) -> str:
        """The first characters that are not blank: enough to tell one format from another."""
        return self.head[:_START_BYTES].decode(self.encoding(), "replace").lstrip()

    def lines(self, candidates: tuple[str, ...] | None = UNICODE) -> Iterator[str]:
        """The lines with their ends."""
        encoding, number = self._only_encoding(candidates), 1
        text = io.TextIOWrapper(self.stream, encoding, newline="")
        try:
            for line in text:
                yield line
                number += 1
        except UnicodeError as error:
            raise self._not_valid(encoding, number, error) from None
        finally:
            if not text.closed:
                text.detach()  # Or it would close the stream, which is not its own.

    def pieces(self, candidates: tuple[str, ...] | None = UNICODE) -> Iterator[bytes]:
        """The text as UTF-8, cut between any two characters."""
        import numpy as np

        encoding, number = self._only_encoding(candidates), 1
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            while read := self.stream.read(PIECE_BYTES):
                yield (piece := decoder.decode(read).encode())
                # Ten times as fast as `piece.count`.
                number += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
            yield decoder.decode(b"", final=True).encode()
        except UnicodeError as error:
            raise self._not_valid(encoding, number, error) from None

    def _only_encoding(self, candidates: tuple[str, ...] | None) -> str:
        encoding = self.encoding(candidates)
        if not (encoding.startswith("utf") or self.code_page):
            self._refuse_utf8_line()
        return encoding

    def _not_valid(self, encoding: str, line: int, error: UnicodeError) -> InputError:
        """`line` is the one on which the bytes start that were being decoded."""
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        return InputError(
            f"{self.name}, line {line}: not valid {encoding.removesuffix('-sig').upper()}. "
            "Save the file as UTF-8, or name its encoding with --encoding."
        )

    def _refuse_utf8_line(self) -> None:
        """No one encoding reads such a file, and a code page would garble that line without an error."""
        if found := _UTF8_LATIN.search(self.head):
            start = self.head.rfind(b"\n", 0, found.start()) + 1
            line = self.head[start:].partition(b"\n")[0]
            if "\ufffd" not in line.decode(errors="replace"):
                number = self.head.count(b"\n", 0, start) + 1
                raise InputError(
                    f"{self.name}, line {number}: this line is UTF-8 and others are not, as when two exports "
                    "are joined. Save each as UTF-8 first, or name the one encoding with --encoding."
                )

    def text(self) -> str:
        return "".join(self.lines())


def display_name(uri: Uri) -> str:
    """The name for messages, without the password or the signed query that a URI may hold."""
    name = os.fspath(uri)
    if name == "-":
        return "standard input"
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", name) if is_remote(uri) else name


def display_names(uris: Uri | Sequence[Uri]) -> str:
    return ", ".join(map(display_name, [uris] if isinstance(uris, str | os.PathLike) else uris))


def known_encoding(name: str | None) -> str | None:
    """The name, if Python has a text encoding of that name."""
    try:
        io.TextIOWrapper(io.BytesIO(), "utf-8" if name is None else name)
    except (LookupError, ValueError):
        raise UsageError(
            f"there is no encoding {name!r}. Give a name such as windows-1250 or utf-8."
        ) from None
    return name


def suffix_of(uri: Uri) -> str:
    return PurePosixPath(display_name(uri)).suffix.lower()


def is_folder(uri: Uri) -> bool:
    with translated(uri, "read"):
        if not is_remote(uri):
            return _local(uri).is_dir()
        filesystem, path = remote(uri)
        return suffix_of(uri) == "" and bool(filesystem.isdir(path))


@contextmanager
def open_source(uri: Uri, encoding: str | None = None) -> Iterator[Source]:
    code_page = known_encoding(encoding)
    with translated(uri, "read"):
        if uri == "-":
            raw: Any = sys.stdin.buffer
            raw = getattr(raw, "raw", raw)
        elif _is_web(uri):
            raw = _download(uri)
        elif is_remote(uri):
            filesystem, path = remote(uri)
            raw = filesystem.open(path, "rb")
        else:
            raw = _local(uri).open("rb", buffering=0)
        size = None
        if raw.seekable():
            start, size = raw.tell(), raw.seek(0, os.SEEK_END)
            raw.seek(start)
        stream = io.BufferedReader(raw, HEAD_BYTES)
        head = stream.peek()
    with stream:
        name = display_name(uri)
        suffix = PurePosixPath(name.lower().removesuffix(".gz")).suffix
        if not head.startswith(GZIP_START):
            yield Source(name, suffix, stream, head, size, code_page)
            return
        raw = Unpacked(stream, name)
        with io.BufferedReader(raw, HEAD_BYTES) as contents:
            yield Source(name, suffix, contents, contents.peek(), None, code_page)


@contextmanager
def replacing(uri: Uri) -> Iterator[Path]:
    """A path to write to. It takes the place of `uri` only if the block succeeds."""
    target = None if is_remote(uri) else _local(uri).resolve()
    with translated(uri, "write"):
        if target and target.exists() and not target.is_file():
            raise InputError(f"{display_name(uri)}: cannot write: it is not a regular file")
        scratch = tempfile.TemporaryDirectory(prefix=".siftline-", dir=target and target.parent)
    with scratch as folder:
        draft = Path(folder, "draft")
        yield draft
        with translated(uri, "write"):
            if target is None:
                filesystem, path = remote(uri)
                filesystem.put_file(str(draft), path)
                return
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


def is_remote(uri: Uri) -> bool:
    return "://" in os.fspath(uri)


def can_be_read_again(uri: Uri) -> bool:
    """False for a pipe."""
    return is_remote(uri) or _local(uri).is_file()


def _scheme(uri: Uri) -> str:
    return os.fspath(uri).partition("://")[0].rpartition("::")[2] if is_remote(uri) else ""


def _is_web(uri: Uri) -> bool:
    return os.fspath(uri).startswith(("http://", "https://"))


def _download(uri: Uri) -> io.RawIOBase:
    """A temporary copy, by one request. Many web servers cannot send a part of a file, or tell its size."""
    filesystem, path = remote(uri)
    with ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.TemporaryFile())
        filesystem.get_file(path, copy)
        copy.seek(0)
        on_failure.pop_all()
    return copy.detach()


def _local(uri: Uri) -> Path:
    return Path(uri).expanduser()


def remote(uri: Uri) -> tuple[Any, str]:
    """The fsspec file system behind a URI, and the path within it."""
    from fsspec.core import url_to_fs

    filesystem, path = url_to_fs(os.fspath(uri), use_listings_cache=False)
    return filesystem, path


@contextmanager
def translated(uri: Uri, action: str) -> Iterator[None]:
    """Turn a file system's failure to "read" or "write" into one `InputError`."""
    name = display_name(uri)
    try:
        yield
    except SiftlineError:
        raise
    except FileNotFoundError:
        missing = "no such file" if action == "read" else "its folder does not exist"
        raise InputError(f"{name}: {missing}. Check the path.") from None
    except ImportError as error:
        # For the other schemes, fsspec's own message names the package to install.
        extra = _EXTRAS.get(_scheme(uri))
        cure = f"this needs the extra {extra!r}. Run: pip install 'siftline[{extra}]'" if extra else error
        raise InputError(f"{name}: cannot {action}: {cure}") from None
    except Exception as error:  # Each of fsspec's back ends has exceptions of its own.
        cause = getattr(error, "strerror", None) or str(error).replace(os.fspath(uri), name)
        # A back end may quote the URI in another spelling, or the signed one that it was redirected to.
        cause = re.sub(r"\w+://\S+", lambda found: display_name(found[0]), cause) or type(error).__name__
        raise InputError(f"{name}: cannot {action}: {cause}") from None
