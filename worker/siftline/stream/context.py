"""What a worker keeps from one session to the next."""

import uuid
from threading import Event

from siftline.events.formats import open_codec
from siftline.live.classifiers import LiveClassifiers
from siftline.ops.health import Health
from siftline.ops.metrics import Metrics
from siftline.pacing import BatchSizer
from siftline.settings import Settings
from siftline.stream.inputs.backfill import Backfill
from siftline.stream.inputs.state import Input
from siftline.stream.preflight import delivery_in_effect, destinations
from siftline.stream.routing.acceptance import Acceptance
from siftline.stream.routing.dead_letters import Notices


class Stopped(Exception):
    """The worker was asked to stop in the middle of a long read that leaves nothing to commit."""


class Context:
    def __init__(self, settings: Settings, metrics: Metrics, health: Health) -> None:
        self.settings, self.metrics, self.health = settings, metrics, health
        self.stopping = Event()
        self.classifiers = LiveClassifiers(settings, metrics)
        self.codec = open_codec(settings, self.classifiers.settings, destinations(settings))
        self.acceptance = Acceptance({})
        # One batch is in flight and one in the making, beside those that await their commit.
        self.sizer = BatchSizer(settings.max_in_flight_bytes // 4)
        self.inputs = [Input(name, settings, metrics, health) for name in settings.input]
        self.backfill: Backfill | None = None
        self.notices = Notices(str(settings.output), settings.dead_letters)
        # Unique to the process: the group's generation fences a replaced worker, so the id need not.
        self._transactional_id = f"{settings.group_id}-{uuid.uuid4()}"

    @property
    def delivery(self) -> str:
        return delivery_in_effect(self.settings, self.acceptance.topics)

    @property
    def transactional_id(self) -> str | None:
        return self._transactional_id if self.delivery == "exactly-once" else None

    @property
    def at_end(self) -> bool:
        return self.backfill is not None and not self.backfill.unreached

    def look_up(self) -> None:
        """Show that a long read is alive, and end it if the worker is to stop."""
        self.health.beat()
        if self.stopping.is_set():
            raise Stopped
