"""Run one call in a thread of its own."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock, Thread, current_thread
from typing import TypeVar
from weakref import WeakKeyDictionary

Result = TypeVar("Result")

_delegated: WeakKeyDictionary[Thread, float] = WeakKeyDictionary()
"""By thread: the CPU seconds of the finished calls that it gave to `in_thread`."""
_delegated_lock = Lock()


def cpu_seconds() -> float:
    """This thread's CPU time, with that of the finished calls that it gave to `in_thread`."""
    return time.thread_time() + _delegated.get(current_thread(), 0.0)


def in_thread(name: str, call: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor, it never holds up an exit, and works after the main thread has ended."""
    outcome: Future[Result] = Future()
    caller = current_thread()

    def call_and_charge() -> Result:
        try:
            return call()
        finally:
            with _delegated_lock:
                _delegated[caller] = _delegated.get(caller, 0.0) + cpu_seconds()

    def run() -> None:
        try:
            outcome.set_result(call_and_charge())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, name=name, daemon=True).start()
    return outcome
