"""The fault run in short: one fault of each kind, with every client and delivery mode side by side."""

from contextlib import closing

import pytest

from tests.brokers.apache import ApacheKafka
from tests.brokers.relay import Network
from tests.faults.checker import Verdict, check, check_copies
from tests.faults.events import Events
from tests.faults.run import CLIENTS, DELIVERIES, FaultRun

FAULTS = [
    ("kill_worker", 0),
    ("kill_broker", 1),
    ("freeze_worker", 0),
    ("cut_connections", 0),
    ("replace_worker", 0),
    ("fail_registry", 0),
    ("remake_input", 0),
    ("impose_quota", 0),
    ("feed_bad_run", 0),
]


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("kafka_jars")
def test_no_event_is_lost_under_faults_unless_the_commit_comes_early(apicurio, tmp_path):
    sound = [(client, delivery, 1, False) for client in CLIENTS for delivery in DELIVERIES]
    broken = ("librdkafka", "at-least-once", 1, True)
    with (
        closing(Network()) as network,
        ApacheKafka(3, front=network.front) as cluster,
        FaultRun(
            cluster, network, tmp_path, [*sound, broken], seed=1, form="mixed", registry_url=apicurio
        ) as run,
    ):
        *verdicts, caught = run.run(FAULTS, events=5000)
    for (client, delivery, *_), lane, both in zip(sound, run.lanes, verdicts, strict=False):
        assert all(verdict.holds(delivery) for verdict in both), (client, delivery, both)
        assert not lane.crashes
    assert all(verdict.lost for verdict in caught), caught


def test_the_checker_sees_each_way_of_breaking_the_promise():
    def labelled(number, text=b"t"):
        return b"k", b'{"id": %d, "text": "%b","classification":{}}' % (number, text)

    sent = [(b"k", b'{"id": %d, "text": "t"}' % number) for number in range(4)]
    output = [labelled(1), labelled(0), labelled(1), labelled(2, b"altered")]
    assert check(Events(), sent, output, []) == Verdict(
        events=4, lost=2, duplicates=1, out_of_order=1, wrong=1
    )
    assert check(Events(), sent, map(labelled, range(4)), []).holds("exactly-once")
    assert not check(Events(), sent, map(labelled, [0, 1, 2, 3, 3]), []).holds("exactly-once")
    sent.append((b"k", b'{"id": 4, "text": "other"}'))
    copies = [*map(labelled, range(3)), labelled(4, b"other")]
    assert check_copies(Events(), sent, copies, "t") == Verdict(
        4, lost=1, duplicates=0, out_of_order=0, wrong=1
    )
