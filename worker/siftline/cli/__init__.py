"""The `siftline` command. Each command's module imports what is slow only once it runs."""

import gc
import io
import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

from siftline.cli.options import StrictCommand
from siftline.errors import SiftlineError
from siftline.wording import printable

COMMANDS = (
    "demo",
    "run",
    "classify",
    "eval",
    "compare",
    "explain",
    "check",
    "build",
    "teach",
    "bootstrap",
    "terms",
    "references",
    "review",
    "replay",
)

# New objects between two runs of the garbage collector. At Python's own 700 it takes a fifth of a command's
# time, most of it among numba's objects. More lets cycles wait longer.
_OBJECTS_PER_COLLECTION = 20_000


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("siftline", version("siftline"))
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Label text with a dictionary and gzip-kNN, in Kafka or in files. Start with `siftline demo`."""


def application() -> typer.Typer:
    app = typer.Typer(
        name="siftline",
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
    )
    for name in COMMANDS:
        module = import_module(f"siftline.cli.{name}")
        if hasattr(module, "app"):
            for command in module.app.registered_commands:
                command.cls = StrictCommand
            app.add_typer(module.app, name=name)
        else:
            app.command(name, cls=StrictCommand)(module.command)
    return app


class _Notices(logging.Handler):
    """Warnings, and the wait for the compiler, as plain lines, until a command sets up logging of its own."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING or record.name.startswith("siftline.kernels"):
            print(f"siftline: {printable(record.getMessage())}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: 0 done, 1 failed while running, 2 a wrong call, setting or file."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(handlers=[_Notices()], level=logging.WARNING, force=True)
    logging.getLogger("siftline").setLevel(logging.INFO)
    try:
        application()(arguments, prog_name="siftline")
    except SiftlineError as error:
        print("siftline:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:  # A full disk, most often.
        print("siftline:", printable(str(error)), file=sys.stderr)
        sys.exit(1)
