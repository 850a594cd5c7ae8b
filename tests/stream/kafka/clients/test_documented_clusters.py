"""The settings in docs/clusters.md load, and each client takes them. Nothing connects."""

import re
from pathlib import Path

import pytest

from siftline.settings.load import load_settings
from siftline.stream.kafka.clients.kafka_python import common as kafka_python
from siftline.stream.kafka.clients.librdkafka import common as librdkafka
from siftline.stream.kafka.clients.security import Security

PAGE = (Path(__file__).parents[4] / "docs/clusters.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"^```toml\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_the_page_has_examples():
    assert len(EXAMPLES) >= 4


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_is_a_whole_login_over_tls(example, tmp_path):
    (tmp_path / "secret").write_text("made up")
    config = tmp_path / "siftline.toml"
    config.write_text(re.sub(r"/run/secrets/[\w-]+", str(tmp_path / "secret"), example))
    settings = load_settings(str(config))
    assert Security.of(settings).protocol == "SASL_SSL"
    kafka_python.Opener(settings)
    librdkafka.Opener(settings)
