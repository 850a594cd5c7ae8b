import json
from contextlib import ExitStack

import pytest

from siftline.live.model import LiveModel
from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from tests.brokers.witness import PATIENCE


@pytest.fixture
def terms(tmp_path):
    (file := tmp_path / "terms.json").write_text(json.dumps({"fruit": ["apple"], "tools": ["hammer"]}))
    return file


@pytest.fixture
def start(terms):
    with ExitStack() as stack:

        def start(**settings):
            metrics = Metrics()
            defaults = {"dictionary": str(terms), "reload_interval": 0.01, "client": "librdkafka"}
            source = stack.enter_context(LiveModel(Settings(**defaults | settings), metrics.of_classifier()))
            source.metric = lambda name, **labels: metrics.registry.get_sample_value(
                f"siftline_{name}", labels
            )
            assert source.wait(3 * PATIENCE)
            return source

        yield start
