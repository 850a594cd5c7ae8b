"""Cheaper reading and writing for the library's sockets, with or without TLS."""

import selectors
import ssl
import time
from typing import Any

from kafka import errors

# The library reads 4 KiB at a time, and each read hands the interpreter to another thread and back.
READ_BYTES = 2**18
_NOTHING_YET = (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Selector(getattr(selectors, "PollSelector", selectors.SelectSelector)):  # type: ignore[misc]
    """The library registers a socket anew for every read. Unlike epoll, poll needs no system call for it."""

    def get_key(self, socket: Any) -> Any:
        """The inherited one words its `KeyError` with the socket's addresses, which takes two more."""
        return self._fd_to_key[self._fileobj_lookup(socket)]


def quicken(transport: Any) -> None:
    """Call it before the transport is used."""
    space, write_later = memoryview(bytearray(READ_BYTES)), transport.write
    # TLS gives one of its records at a time, so a short read does not mean that nothing more has come.
    is_plain = not isinstance(transport._sock, ssl.SSLSocket)

    def receive() -> tuple[bytes, Exception | None]:
        """A hang-up is told at the next call. The library would drop the bytes before it: a refused login."""
        received: list[bytes] = []
        try:
            while size := transport._sock.recv_into(space):
                received.append(bytes(space[:size]))
                if is_plain and size < READ_BYTES:
                    return b"".join(received), None
            cause: object = "socket disconnected"
        except _NOTHING_YET:
            return b"".join(received), None
        except Exception as error:
            cause = error
        return b"".join(received), None if received else errors.KafkaConnectionError(cause)

    def write(data: bytes) -> None:
        """At once, if the socket has room. The library would first ask it, in a task of its own."""
        if transport._writing or transport.is_closing():
            write_later(data)
            return
        transport._write_buffer.append(memoryview(data))
        error, transport.last_write = transport._sock_send()[1], time.monotonic()
        if error:
            transport._net.call_soon(lambda: transport.abort(error=error))
        elif transport._write_buffer:
            transport.writelines([])

    transport._sock_recv, transport.write = receive, write
