"""Flags generated from the settings, so that each setting is declared once."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer.core import TyperCommand

from siftline.errors import UsageError
from siftline.settings.load import PREFIX, flag, is_list, is_mapping, is_secret, load_settings, value_type
from siftline.settings.several import WITHOUT_FLAGS

Command = Callable[..., None]

_CONFIG = Annotated[
    str | None,
    typer.Option("--config", envvar=f"{PREFIX}CONFIG", metavar="FILE", help="A TOML file of settings."),
]

_CLASSIFIER = Annotated[
    str | None,
    typer.Option("--classifier", metavar="NAME", help="Work on this one of the config file's classifiers."),
]


def _writable(uri: str | None) -> str | None:
    from siftline.files.output import check_writable

    if uri is not None:
        check_writable(uri)
    return uri


To = Annotated[
    str | None,
    typer.Option(
        "--to",
        metavar="FILE",
        callback=_writable,
        help="Write the rows to a .csv, .tsv, .xlsx or .jsonl file.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Report = Annotated[
    str | None, typer.Option("--report", metavar="FILE", help="Write one self-contained HTML page.")
]


class StrictCommand(TyperCommand):
    """Refuses an option that holds one value and is given twice. The parser would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _values, _rest, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                names = " or ".join([*option.opts, *option.secondary_opts])
                raise UsageError(f"{names} is given {times} times, but holds one value. Give it once.")
        return super().parse_args(ctx, args)


def with_settings(
    *groups: type[BaseModel], classifiers: Literal["one", "one or all", "all"] = "one"
) -> Callable[[Command], Command]:
    """Give a command `--config` and a flag for each field of `groups`, and pass it `settings`.

    `classifiers` says how many it works on. Unless that is all of them, it also gets `--classifier`.
    Secrets get no flag, since other users of a machine can read a command line.
    """
    fields = {name: field for group in groups for name, field in group.model_fields.items()}

    def decorate(command: Command) -> Command:
        own = dict(inspect.signature(command, eval_str=True).parameters)
        del own["settings"]
        flags = {name: _flag(name, field) for name, field in fields.items() if not is_secret(field)}
        flags = {name: annotation for name, annotation in flags.items() if name not in (*own, *WITHOUT_FLAGS)}
        choice = {} if classifiers == "all" else {"classifier": _CLASSIFIER}

        @functools.wraps(command)
        def with_flags(config: str | None = None, classifier: str | None = None, **arguments: Any) -> None:
            given = {name: value for name in flags if (value := arguments.pop(name, None)) is not None}
            command(
                settings=load_settings(config, given, classifier, just_one=classifiers == "one"), **arguments
            )

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [parameter.replace(kind=keyword) for parameter in own.values()] + [
            inspect.Parameter(name, keyword, default=None, annotation=annotation)
            for name, annotation in (flags | {"config": _CONFIG} | choice).items()
        ]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


def shown_default(field: FieldInfo) -> str:
    """The default as one would type it; empty where there is none."""
    default = field.get_default(call_default_factory=True)
    if is_list(field) or is_mapping(field):
        return ",".join(default or ())
    if isinstance(default, bool):
        return str(default).lower()
    return "" if default is None else str(default)


def _flag(name: str, field: FieldInfo) -> Any:
    """Values stay text and default to None: pydantic checks them, and an absent flag overrides nothing."""
    kind = value_type(field)
    default = shown_default(field)
    help_text = f"{field.description}  [default: {default}]" if default else field.description
    if kind is bool:
        switches = f"{flag(name)}/{flag('no_' + name)}"
        return Annotated[bool | None, typer.Option(switches, help=help_text, show_default=False)]
    if get_origin(kind) is Literal:
        metavar = "|".join(get_args(kind))
    else:
        metavar = "NAME=VALUE" if is_mapping(field) else "NUMBER" if kind in (int, float) else "TEXT"
    option = typer.Option(flag(name), metavar=metavar, help=help_text, show_default=False)
    if is_list(field) or is_mapping(field):
        return Annotated[list[str] | None, option]
    return Annotated[str | None, option]
