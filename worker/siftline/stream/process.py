"""A worker as a whole process: its port, its signals and its shutdown deadline."""

import gc
import math
import os
import signal
import sys
import time
from concurrent.futures import wait

import structlog

from siftline.ops.health import Health
from siftline.ops.metrics import Metrics
from siftline.ops.server import serve
from siftline.settings import Settings
from siftline.stream.worker import Worker
from siftline.threads import in_thread

log = structlog.get_logger(__name__)

# New objects between runs of the cycle collector. The default of 700 would walk each batch again and again;
# much more lets kafka-python's garbage pile up into pauses that show in the latency.
GC_THRESHOLD = 10_000
# Seconds between the main thread's looks at the shutdown deadline.
_WATCH_SECONDS = 0.25


def tune_collector() -> None:
    """Take all that start-up has made out of the collector's sight, which keeps its pauses short."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)


def run_until_signalled(settings: Settings) -> None:
    """Run a worker. SIGTERM and SIGINT stop it within `shutdown_timeout`; SIGHUP reloads its model."""
    metrics, health = Metrics(), Health(settings.stuck_after)
    worker = Worker(settings, metrics, health)
    exit_at = math.inf

    def stop(_signal: int, _frame: object) -> None:
        nonlocal exit_at
        if exit_at == math.inf:
            exit_at = time.monotonic() + settings.shutdown_timeout - _WATCH_SECONDS
            health.block("shutdown", "the worker is stopping")
            worker.stop()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, lambda *_: worker.reload())

    # Both clients can block where no signal reaches them, so this thread keeps to signals and the clock.
    with serve(metrics, health, settings.metrics_host, settings.metrics_port):
        loop = in_thread("loop", lambda: worker.run(on_start=tune_collector))
        while not loop.done():
            if time.monotonic() > exit_at:
                log.error("shutdown_timeout has passed; exiting. Uncommitted events will be read again")
                os._exit(1)
            wait([loop], _WATCH_SECONDS)
    loop.result()
