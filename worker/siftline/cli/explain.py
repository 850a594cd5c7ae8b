"""`siftline explain`"""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from siftline.cli.loading import load_model
from siftline.cli.options import Json, with_settings
from siftline.errors import UsageError
from siftline.settings import ModelOptions, Settings, SourceSettings
from siftline.wording import printable, shorten

if TYPE_CHECKING:
    from rich.text import Text

    from siftline.model.results import Explanation

NEIGHBOUR_CHARACTERS = 120


@with_settings(SourceSettings, ModelOptions)
def command(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text. - reads it from standard input.")],
    settings: Settings,
    as_json: Json = False,
) -> None:
    """Show why a text gets its label.

    Prints the step that decided, the matched terms, and the nearest references with their distances.
    """
    from siftline.cli.display import show_json

    model = load_model(settings)
    try:
        # From the bytes, since a locale that is not UTF-8 leaves escapes in an argument.
        raw = (
            sys.stdin.buffer.read().rstrip(b"\r\n") if text == "-" else text.encode(errors="surrogateescape")
        )
        why = model.explain(raw.decode("utf-8-sig"))
    except UnicodeError:
        raise UsageError("The text is not valid UTF-8.") from None
    if as_json:
        show_json(_as_json(why) | {"model": model.version})
    else:
        _show(why, "NCD" if model.options.knn == "exact" else "1 - cosine")


def _as_json(why: "Explanation") -> dict[str, Any]:
    lists = ("matches", "learned_terms", "neighbours", "candidates")
    prediction = why.prediction._asdict()
    if why.prediction.labels is None:
        del prediction["labels"]
    return {"text": why.text, **prediction, "step": why.step} | {
        name: [row._asdict() for row in getattr(why, name)] for name in lists
    }


def _marked(why: "Explanation") -> "Text":
    """The text with its matches in brackets, which survive where colour does not. Overlaps are joined."""
    from rich.text import Text

    spans: list[list[int]] = []
    for start, end in sorted((match.start, match.end) for match in why.matches):
        if spans and start < spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    marked, done = Text(), 0
    for start, end in spans:
        marked.append(printable(why.text[done:start]))
        marked.append(f"[{printable(why.text[start:end])}]", style="bold cyan")
        done = end
    return marked.append(printable(why.text[done:]))


def _show(why: "Explanation", distance: str) -> None:
    from siftline.cli.display import show, show_table

    answer = why.prediction
    show(
        _marked(why),
        "",
        f"label       {'null' if answer.label is None else answer.label}",
        *([f"labels      {', '.join(answer.labels)}"] if answer.labels else []),
        f"confidence  {answer.confidence}",
        f"stage       {answer.stage}",
        f"decided by  {why.step}",
    )
    terms = dict.fromkeys((m.term, m.label, f"{m.weight:g}", "pinned" if m.pin else "") for m in why.matches)
    show_table("Written terms", ["term", "label", ">weight", ""], terms)
    show_table(
        "Learned terms",
        ["term", "label", ">weight"],
        [(each.term, each.label, f"{each.weight:.3f}") for each in why.learned_terms],
    )
    show_table(
        f"Nearest references ({distance})",
        [">distance", "label", "text"],
        [(f"{n.distance:.3f}", n.label, shorten(n.text, NEIGHBOUR_CHARACTERS)) for n in why.neighbours],
    )
    show_table("Candidates", ["label", ">score"], [(c.label, f"{c.score:.3f}") for c in why.candidates])
