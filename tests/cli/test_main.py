import subprocess
import sys

import pytest
import typer

from siftline import UsageError
from siftline.cli import COMMANDS, application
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


def options_of(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from options_of(command, (*path, name))
        else:
            yield (*path, name), [each for each in command.params if each.param_type_name == "option"]


def test_no_option_of_any_command_lets_the_last_of_two_values_win():
    program = typer.main.get_command(application())
    commands = dict(options_of(program))
    assert ("references", "add") in commands
    for path, options in commands.items():
        for option in (each for each in options if not each.multiple):
            first, second = option.opts[0], (option.secondary_opts or option.opts)[0]
            twice = [first, second] if option.is_flag else [first, "1", f"{second}=2"]
            # The surplus arguments keep a command that misses the repeat from running.
            with pytest.raises(UsageError, match=f"^{first} .*given 2 times"):
                program.main([*path, *twice, "one", "too", "many"], standalone_mode=False)


def test_a_repeated_option_is_named_and_its_values_are_not():
    result = siftline("run", "--output", "first", "--output", "second")
    assert result.status == 2
    assert result.err == "siftline: --output is given 2 times, but holds one value. Give it once.\n"


def test_lists_add_up_and_a_value_that_looks_like_a_flag_is_no_repeat(samples):
    fields = ["--text-fields", "subject", "--text-fields", "body"]
    event = b'{"subject": "hello", "body": "a refund"}\n'
    (samples / "one.json").write_text('{"greeting": ["hello"], "money": ["refund"]}')
    result = siftline(
        "classify", "-", "--dictionary", "one.json", "--mode", "multi_label", *fields, stdin=event
    )
    assert set(result.events()[0]["classification"]["labels"]) == {"greeting", "money"}
    assert siftline("explain", "--dictionary", "one.json", "--json", "--", "--json").status == 0
