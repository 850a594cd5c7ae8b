"""Read a gzip file as the file that it holds."""

import io
import zlib
from typing import Any

from siftline.errors import InputError

GZIP_START = b"\x1f\x8b"
# What a file may unpack to: the first figure, or the second for each byte read so far. Text packs to a tenth,
# and gzip's best is a thousandth. More lets a small file hold one line that fills the memory.
LEAST_ALLOWANCE, ALLOWANCE_PER_BYTE = 32 * 2**20, 100


class _Counted(io.RawIOBase):
    """Counts what is read of a stream, which may be a pipe."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self.count = stream, 0

    def readinto(self, buffer: Any) -> int:
        size = self._stream.readinto1(buffer)
        self.count += size
        return size


class Unpacked(io.RawIOBase):
    """The contents of the gzip stream `packed`. `name` is for messages."""

    def __init__(self, packed: io.BufferedReader, name: str) -> None:
        from fsspec.compression import compr

        self._packed, self._name, self._count = _Counted(packed), name, 0
        self._contents = compr["gzip"](self._packed, mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size: int = self._contents.readinto(buffer)
        except (EOFError, OSError, zlib.error) as error:
            raise InputError(
                f"{self._name}: the gzip file is cut or damaged ({error}). Copy it again."
            ) from None
        self._count += size
        if self._count > max(LEAST_ALLOWANCE, ALLOWANCE_PER_BYTE * self._packed.count):
            raise InputError(
                f"{self._name}: the file unpacks to more than the limit of {LEAST_ALLOWANCE >> 20} MiB and "
                f"{ALLOWANCE_PER_BYTE} times its size. If that is meant, unpack it first with gunzip."
            )
        return size
