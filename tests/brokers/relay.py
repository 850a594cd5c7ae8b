"""A TCP relay on loopback, to stand between clients and a broker and fail as a network does."""

import socket
from contextlib import suppress
from threading import Event, Thread

from tests.brokers.apache import free_port


class Network:
    """Every relay that `front` has opened, to be cut together."""

    def __init__(self):
        self._listeners, self._sockets = [], set()
        self._requests, self._writes, self._answers = Event(), Event(), Event()
        self.mend()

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
            back = Thread(target=_pump, args=(broker, client, lambda _: self._answers.wait()), daemon=True)
            back.start()
            _pump(client, broker, self._admit)
            back.join()
            self._sockets -= {client, broker}

    def _admit(self, data):
        self._requests.wait()
        # A request starts with its length and its kind, and Produce is kind 0.
        if data[4:6] == b"\0\0":
            self._writes.wait()


def _pump(source, target, admit):
    with suppress(OSError):
        while data := source.recv(2**18):
            admit(data)
            target.sendall(data)
    _drop(source)
    _drop(target)


def _drop(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
