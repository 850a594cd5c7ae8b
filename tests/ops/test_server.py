from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from siftline.errors import UsageError
from siftline.ops.health import Health
from siftline.ops.metrics import Metrics
from siftline.ops.server import serve


def get(port, path):
    try:
        answer = urlopen(f"http://127.0.0.1:{port}{path}")
    except HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode()


def test_readyz_names_what_is_missing_until_nothing_is():
    health = Health(60)
    with serve(Metrics(), health, "127.0.0.1", 0) as port:
        health.clear("model")
        assert get(port, "/readyz") == (503, "the consumer group is not joined\n")
        assert "siftline_ready 0.0" in get(port, "/metrics")[1]
        health.clear("group")
        assert get(port, "/readyz?verbose") == (200, "ok\n")
        assert "siftline_ready 1.0" in get(port, "/metrics")[1]
        assert get(port, "/other")[0] == 404


def test_healthz_fails_when_the_loop_is_stuck_but_not_during_a_long_start():
    now = [0]
    health = Health(60, clock=lambda: now[0])
    with serve(Metrics(), health, "127.0.0.1", 0) as port:
        now[0] = 1000
        assert get(port, "/healthz")[0] == 200
        health.beat()
        now[0] = 1061
        assert get(port, "/healthz") == (503, "the loop has not turned for 61 s\n")
        health.beat()
        assert get(port, "/healthz")[0] == 200


def test_a_second_worker_on_the_same_port_is_told_the_cure():
    with (
        serve(Metrics(), Health(60), "127.0.0.1", 0) as port,
        pytest.raises(UsageError, match="--metrics-port"),
        serve(Metrics(), Health(60), "127.0.0.1", port),
    ):
        pass
