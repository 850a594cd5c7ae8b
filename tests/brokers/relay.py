"""A TCP relay on loopback, to stand between clients and a broker and fail as a network does."""

import math
import select
import socket
import struct
from contextlib import suppress
from functools import partial
from threading import Event, Thread

from tests.brokers.apache import free_port

PRODUCE, API_VERSIONS, DESCRIBE_CONFIGS = 0, 18, 32


class Network:
    """Every relay that `front` has opened, to be cut together."""

    def __init__(self):
        self._listeners, self._sockets = [], set()
        self._requests, self._writes, self._answers = Event(), Event(), Event()
        self.mend()
        self.most_request_bytes = math.inf
        """A longer request ends its connection."""
        self.idle_seconds = None
        """New connections are closed once they have been silent for so long."""
        self.unknown_requests = set()
        """Kinds of request that new connections are told the broker does not have."""

    def front(self, target):
        """Relay a new port to `target`, and give that port."""
        listener = socket.create_server(("127.0.0.1", free_port()), backlog=128)
        self._listeners.append(listener)
        Thread(target=self._accept, args=(listener, target), daemon=True).start()
        return listener.getsockname()[1]

    def hold(self, *kinds):
        """Hold back "requests", "answers", or just "writes", the produce requests."""
        for kind in kinds:
            {"requests": self._requests, "answers": self._answers, "writes": self._writes}[kind].clear()

    def cut(self):
        """Drop every connection, with whatever was held back."""
        for each in self._sockets.copy():
            _drop(each)

    def mend(self):
        self._requests.set()
        self._writes.set()
        self._answers.set()

    def close(self):
        for listener in self._listeners:
            _drop(listener)
            listener.close()
        self.cut()
        self.mend()

    def _accept(self, listener, target):
        with suppress(OSError):
            while True:
                Thread(target=self._relay, args=(listener.accept()[0], target), daemon=True).start()

    def _relay(self, client, target):
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", target)) as broker:
            for each in (client, broker):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets |= {client, broker}
            versions_asked, idle = {}, self.idle_seconds
            back = Thread(
                target=_pump, args=(broker, client, partial(self._answer, versions_asked)), daemon=True
            )
            back.start()
            _pump(client, broker, partial(self._request, versions_asked), idle)
            back.join()
            self._sockets -= {client, broker}

    def _request(self, versions_asked, frame):
        """A request starts with its kind, its version, and a number that its answer will start with."""
        kind, version, number = struct.unpack_from(">hhi", frame)
        self._requests.wait()
        if kind == PRODUCE:
            self._writes.wait()
        if kind == API_VERSIONS:
            versions_asked[number] = version
        if len(frame) > self.most_request_bytes:
            raise ConnectionAbortedError

    def _answer(self, versions_asked, frame):
        self._answers.wait()
        number, error = struct.unpack_from(">ih", frame.ljust(6))
        if number in versions_asked and not error and self.unknown_requests:
            # After the count, each kind has its number and two versions; from version 3 on, also a 0.
            start, size, count = (7, 7, frame[6] - 1) if versions_asked[number] >= 3 else (10, 6, frame[9])
            for at in range(start, start + count * size, size):
                if frame[at + 1] in self.unknown_requests:
                    frame[at] = 0x7F


def _pump(source, target, admit, idle_seconds=None):
    """Pass on requests or answers, each of which starts with its length. `admit` may change one."""
    readable = select.poll()
    readable.register(source, select.POLLIN)
    with suppress(OSError, struct.error):
        while readable.poll(idle_seconds and idle_seconds * 1000):
            (size,) = struct.unpack(">I", length := source.recv(4, socket.MSG_WAITALL))
            # A client that speaks TLS to this port sends no such length.
            if size > 2**28 or len(frame := bytearray(source.recv(size, socket.MSG_WAITALL))) < size:
                break
            admit(frame)
            target.sendall(length + frame)
    _drop(source)
    _drop(target)


def _drop(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
