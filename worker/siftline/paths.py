"""Paths into an event: where its text is, and where its label goes.

A path is field names joined by dots, or a JMESPath expression for anything else.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

Steps = tuple[str, ...]

# Without one of these, a path is names and dots. JMESPath itself would refuse a name such as `e-mail`.
_EXPRESSION_SIGNS = re.compile(r"""[\[\]"(){}|*`]""")
# With one of these it can only be meant as JMESPath, while `Message [EN]` may be a column's name.
_ONLY_JMESPATH = re.compile(r"""\[[*?\-\d:\]]|\[[^\]]*$|^"|`""")
_LIST_ITEM = re.compile(r"""'(?:\\.|[^'])*'|"(?:\\.|[^"])*"|`[^`]*`|.""", re.DOTALL)
_KINDS = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "a boolean",
    type(None): "null",
    bytes: "bytes",
}


class NotText(Exception):
    """A path leads to something other than text. The message never quotes the event."""


class Path(NamedTuple):
    written: str
    steps: Steps | None
    """The names that lead to the field; None if it takes an expression to find it."""
    expression: Any = None

    @property
    def column(self) -> str:
        """The name of the column that the path means in a table."""
        return self.steps[0] if self.steps and len(self.steps) == 1 else self.written

    def find(self, event: dict[str, Any]) -> Any:
        """The value at this path, or None."""
        # A field whose name happens to read as an expression, such as `tags[0]`, is still that field.
        found = _follow(event, self.steps or tuple(self.written.split(".")))
        if found is not None or self.expression is None:
            return found
        try:
            return self.expression.search(event)
        except (ValueError, TypeError, ArithmeticError):
            raise NotText(f"{self.written!r} meets a value of the wrong type: check text_fields") from None


@lru_cache(maxsize=256)
def parse_path(written: str) -> Path:
    """Raises `ValueError` for a path that can lead nowhere."""
    if _EXPRESSION_SIGNS.search(written):
        import jmespath

        try:
            expression = jmespath.compile(written)
            _check_functions(expression)
        except (jmespath.exceptions.JMESPathError, RecursionError) as error:
            if _ONLY_JMESPATH.search(written):
                raise ValueError(
                    f"{written!r} is not valid JMESPath ({str(error).splitlines()[0]})"
                ) from None
        else:
            steps = _plain_steps(expression.parsed)
            return Path(written, steps, None if steps else expression)
    if not all(steps := tuple(written.split("."))) or not written.isprintable():
        raise ValueError("a path is field names joined by dots, such as data.text, or JMESPath")
    return Path(written, steps)


def quoted(name: str) -> str:
    """The path of the top-level field with exactly this name."""
    return name if re.fullmatch(r"[\w -]+", name) else json.dumps(name, ensure_ascii=False)


def split_paths(written: str) -> list[str]:
    """Split a list of paths at its commas, but for those inside brackets or quotes."""
    paths, depth = [""], 0
    for item in _LIST_ITEM.findall(written):
        depth += (item in ("(", "[", "{")) - (item in (")", "]", "}"))
        if item == "," and depth <= 0:
            paths.append("")
        else:
            paths[-1] += item
    return [path.strip() for path in paths]


def find_text(event: dict[str, Any], paths: Sequence[Path]) -> str | None:
    """The texts at these paths, joined by spaces; None if there is none. Raises `NotText`."""
    texts = [text for path in paths for text in _strings(path.find(event), path)]
    return " ".join(texts) if texts else None


def kind_of(value: object) -> str:
    """What a JSON value is, in words."""
    return _KINDS.get(type(value), "a number")


def _strings(value: Any, path: Path) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, path)
    elif value is not None:
        raise NotText(f"{path.written!r} is {kind_of(value)}, not a string: check text_fields")


def _follow(value: Any, steps: Steps) -> Any:
    """Walk down, into strings that hold a JSON object too. A key with dots in it takes several steps."""
    if not steps:
        return value
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value, parse_int=float)
        except (ValueError, RecursionError):
            return None
    if not isinstance(value, dict):
        return None
    for taken in range(1, len(steps) + 1):
        key = ".".join(steps[:taken])
        if key in value and (found := _follow(value[key], steps[taken:])) is not None:
            return found
    return None


def _plain_steps(node: dict[str, Any]) -> Steps | None:
    """The names in an expression that is only names and dots, such as `log."e.mail"`."""
    if node["type"] == "field":
        return (node["value"],)
    if node["type"] != "subexpression":
        return None
    parts = [_plain_steps(child) for child in node["children"]]
    return None if None in parts else tuple(step for part in parts for step in part or ())


def _check_functions(expression: Any) -> None:
    """The library looks a function up only when it calls it."""
    from jmespath import exceptions

    try:
        expression.search({})
    except (exceptions.UnknownFunctionError, exceptions.ArityError):
        raise
    except (ValueError, TypeError):
        pass
