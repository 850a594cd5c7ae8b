"""A rebuild's share of CPU rests on counting what its helper threads spend."""

import threading
import time

import pytest

from siftline.threads import cpu_seconds, in_thread


def test_a_call_is_charged_to_the_thread_that_asked_for_it_even_if_it_fails(monkeypatch):
    spent = {"solver": 5.0, "failing": 2.0}
    monkeypatch.setattr(time, "thread_time", lambda: spent.get(threading.current_thread().name, 0.0))
    before = cpu_seconds()
    assert in_thread("solver", lambda: "solved").result() == "solved"
    with pytest.raises(ZeroDivisionError):
        in_thread("failing", lambda: 1 / 0).result()
    assert cpu_seconds() - before == pytest.approx(7.0)
    assert in_thread("bystander", cpu_seconds).result() == 0.0
