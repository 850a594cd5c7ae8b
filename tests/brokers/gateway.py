"""Stands before a broker's GATEWAY listener, to see each login and to judge tokens that Kafka cannot."""

import socket
import struct
from contextlib import suppress
from threading import Thread

SASL_AUTHENTICATE = 36


class Gateway:
    """Relays within a `with` block. The broker gets `exchange(token)` in place of each token."""

    def __init__(self, node, exchange=lambda token: token):
        self.address, self._target, self._exchange = node.address("GATEWAY"), node.ports["GATEWAY"], exchange
        self._listener = socket.create_server(("127.0.0.1", node.advertised["GATEWAY"]), backlog=128)
        self.connections = 0
        self.logins = []
        """For each login: the number of its connection, the token, and the extensions."""

    def __enter__(self):
        self._accepting = Thread(target=self._accept, daemon=True)
        self._accepting.start()
        return self

    def __exit__(self, *_):
        # Shutting a listener down does not wake its thread on every system. A last caller does.
        self._target = None
        socket.create_connection(self._listener.getsockname()).close()
        self._accepting.join()
        self._listener.close()

    def _accept(self):
        while True:
            client = self._listener.accept()[0]
            if not self._target:
                return client.close()
            self.connections += 1
            Thread(target=self._relay, args=(client, self._target, self.connections), daemon=True).start()

    def _relay(self, client, target, number):
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", target)) as broker:
            back = Thread(target=_pump, args=(broker, client, lambda answer: answer), daemon=True)
            back.start()
            _pump(client, broker, lambda request: self._request(request, number))
            back.join()

    def _request(self, request, number):
        kind, version, _, name_length = struct.unpack_from(">hhih", request)
        if kind != SASL_AUTHENTICATE or b"auth=Bearer " not in request:
            return request
        # RFC 7628: a greeting, then pairs, each of which ends in \x01.
        pairs = request[request.rindex(b"n,,\x01") :].decode().split("\x01")[1:-2]
        extensions = dict(pair.split("=", 1) for pair in pairs)
        token = extensions.pop("auth").removeprefix("Bearer ")
        self.logins.append((number, token, extensions))
        login = f"n,,\x01auth=Bearer {self._exchange(token)}\x01\x01".encode()
        header = request[: 10 + name_length]
        if version < 2:
            return header + struct.pack(">i", len(login)) + login
        high, low = divmod(len(login) + 1, 128)
        return header + bytes([0, low | 128, high]) + login + b"\0"


def _pump(source, target, change):
    with suppress(OSError, struct.error):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            (size,) = struct.unpack(">I", source.recv(4, socket.MSG_WAITALL))
            frame = change(source.recv(size, socket.MSG_WAITALL))
            target.sendall(struct.pack(">I", len(frame)) + frame)
    for each in (source, target):
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
