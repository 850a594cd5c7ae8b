import subprocess
import sys

import pytest

from siftline.cli import COMMANDS
from tests.commands import siftline


def test_help_imports_nothing_slow():
    slow = ["numpy", "numba", "sklearn", "kafka", "confluent_kafka", "fsspec", "rich", "prometheus_client"]
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "siftline", "run", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--brokers" in ran.stdout
    imported = {line.rsplit("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint(slow)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    result = siftline(command, "--help")
    assert (result.status, result.out.split()[:3]) == (0, ["Usage:", "siftline", command])


def test_a_secret_cannot_be_given_as_a_flag():
    result = siftline("run", "--sasl-password", "hunter2")
    assert result.status == 2
    assert "No such option" in result.err
    assert "hunter2" not in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "x"], "--dictionary"),
        (["explain", "x", "--dictionary", "gone\x1b[2J.yaml"], r"gone\x1b[2J.yaml: no such file"),
        (["explain", "x", "--knn", "quick"], "--knn: should be 'fast' or 'exact'"),
        (["terms", "--to", "terms.pdf"], "terms.pdf: the name should end in"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, message):
    result = siftline(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err
