"""The commands that work on files see the workers' model when they are given its topic, and only then."""

import json
import subprocess
import sys

import pytest

from siftline import Classifier
from siftline.live.references.records import ReferenceRecord
from tests.brokers.witness import eventually
from tests.commands import siftline
from tests.made_up import rows, save


def test_each_command_has_the_version_that_the_worker_reports(real_pipeline, tmp_path):
    pipeline, file = real_pipeline.topics(), save(tmp_path / "rows.csv", rows(120))
    topic = pipeline.witness.topic(partitions=1, cleanup_policy="compact")
    records = [("the charger is smoking", "safety"), (rows(1)[0][0], None)]
    pipeline.witness.write(
        topic,
        [{"key": b"bad", "value": b"{"}]
        + [
            {"key": record.key, "value": record.value}
            for record in (ReferenceRecord(text=text, label=label).to_record() for text, label in records)
        ],
    )
    worker = pipeline.start(references=file, references_topic=topic).wait_until_ready()
    (version,) = [sample.labels["version"] for sample in eventually(lambda: worker.samples("model_info"))]
    (config := tmp_path / "worker.toml").write_text(
        "\n".join(
            f"{name} = {json.dumps(value)}"
            for name, value in (pipeline.settings | {"references": file, "references_topic": topic}).items()
        )
    )
    for command in (["eval", file], ["classify", file], ["check"], ["build", tmp_path / "saved"]):
        assert version in siftline(*command, "--config", config).out, command
    assert Classifier.from_disk(tmp_path / "saved").version == version
    explained = siftline("explain", "the charger is smoking", "--config", config, "--json")
    assert "safety" in json.dumps(explained.json())
    assert "bad reference record" in explained.err
    assert "bad reference record" in siftline("terms", "--config", config).err
    assert version not in siftline("eval", file, "--config", config, "--references-topic", "").out

    pipeline.feed([b'{"text": "the charger is smoking"}', b"no event"])
    siftline("build", tmp_path / "bare", "--config", config, "--references-topic", "")
    compared = siftline("compare", tmp_path / "bare", config, "--json").json()
    assert (compared["new"]["version"], compared["moves"][0]["new"]) == (version, "safety")


@pytest.mark.usefixtures("samples")
def test_a_topic_without_brokers_names_the_way_out():
    result = siftline("explain", "hello", "--dictionary", "terms.yaml", "--references-topic", "corrections")
    assert (result.status, '--references-topic ""' in result.err) == (2, True)


@pytest.mark.usefixtures("samples")
def test_without_a_topic_nothing_of_the_stream_is_imported():
    script = (
        "import atexit, sys; from siftline.cli import main; "
        "atexit.register(lambda: print([name for name in sys.modules if name.startswith(PARTS)])); "
        "PARTS = ('siftline.stream', 'siftline.live', 'kafka'); main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "build", "saved", "--dictionary", "terms.yaml"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith("\n[]\n")
