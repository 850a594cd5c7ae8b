"""Producer quotas. Neither Python client has a call for them, so the request is written out here."""

import socket
import struct
from contextlib import contextmanager

ALTER_CLIENT_QUOTAS = 49


@contextmanager
def producer_quota(address, client_id, bytes_a_second):
    """Let each broker take only so much from the clients with this id, all together."""
    _alter(address, client_id, bytes_a_second, remove=False)
    try:
        yield
    finally:
        _alter(address, client_id, 0, remove=True)


def _alter(address, client_id, rate, remove):
    def string(text):
        return struct.pack(">h", len(text)) + text.encode()

    one = struct.pack(">i", 1)
    entity = one + string("client-id") + string(client_id)
    change = one + string("producer_byte_rate") + struct.pack(">d?", rate, remove)
    request = (
        struct.pack(">hhi", ALTER_CLIENT_QUOTAS, 0, 1) + string("witness") + one + entity + change + b"\0"
    )
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        # The answer's length, number, throttle time and count of entries come before the error code.
        (error,) = struct.unpack(">16xh", connection.recv(18, socket.MSG_WAITALL))
    assert not error, f"the quota was refused with error {error}"
