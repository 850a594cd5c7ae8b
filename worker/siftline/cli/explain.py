"""`siftline explain`"""

import sys
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any

import typer

from siftline.cli.loading import TOPIC_SETTINGS, load_model
from siftline.cli.options import Json, with_settings
from siftline.errors import UsageError
from siftline.settings import ModelOptions, Settings, SourceSettings
from siftline.wording import printable, shorten

if TYPE_CHECKING:
    from rich.text import Text

    from siftline.model.results import Explanation

# Of a reference, or of a part that was set aside.
SHOWN_CHARACTERS = 120


@with_settings(SourceSettings, ModelOptions, *TOPIC_SETTINGS)
def command(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text. - reads it from standard input.")],
    settings: Settings,
    as_json: Json = False,
) -> None:
    """Show why a text gets its label.

    Prints the step that decided, what was set aside, the matched terms, and the nearest references.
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
    lists = ("matches", "learned_terms", "neighbours", "candidates", "set_aside", "thresholds")
    prediction = why.prediction._asdict()
    if why.prediction.labels is None:
        del prediction["labels"]
    return {"text": why.text, **prediction, "step": why.step} | {
        name: [row._asdict() for row in getattr(why, name)] for name in lists
    }


def _marked(why: "Explanation") -> "Text":
    """The text, dim where it was set aside. Matches are in brackets, which survive where colour does not."""
    from rich.text import Text

    spans: list[list[int]] = []
    for start, end in sorted((match.start, match.end) for match in why.matches):
        if spans and start < spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    opening, closing = {start for start, _ in spans}, {end for _, end in spans}
    dimming, undimming = {part.start for part in why.set_aside}, {part.end for part in why.set_aside}
    edges = sorted({0, len(why.text)} | opening | closing | dimming | undimming)
    marked, is_match, is_dim = Text(), False, False
    for start, end in pairwise(edges):
        is_match = start in opening or (is_match and start not in closing)
        is_dim = start in dimming or (is_dim and start not in undimming)
        words = "[" * (start in opening) + printable(why.text[start:end]) + "]" * (end in closing)
        marked.append(words, style="bold cyan" if is_match else "dim" if is_dim else "")
    return marked


def _show(why: "Explanation", distance: str) -> None:
    from siftline.cli.display import show, show_table
    from siftline.model.inputs import labels_of

    answer = why.prediction
    show(
        _marked(why),
        "",
        f"label       {'null' if answer.label is None else answer.label}",
        *([f"labels      {', '.join(answer.labels) or '(none)'}"] if answer.labels is not None else []),
        f"confidence  {answer.confidence}",
        f"stage       {answer.stage}",
        f"decided by  {why.step}",
        *(
            f"threshold   {each.label} is {'given' if each.probability >= each.threshold else 'withheld'} by "
            f"label_thresholds: {each.probability:g} against {each.threshold:g}"
            for each in why.thresholds
            if each.decided
        ),
    )
    parts = [(kind, shorten(why.text[start:end], SHOWN_CHARACTERS)) for start, end, kind in why.set_aside]
    markup = [("markup", "HTML tags or quote marks")] if any(kind == "markup" for kind, _ in parts) else []
    show_table("Set aside", ["as", "text"], [part for part in parts if part[0] != "markup"] + markup)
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
        [
            (
                f"{n.distance:.3f}",
                ", ".join(labels_of(n.label)) or "(none)",
                shorten(n.text, SHOWN_CHARACTERS),
            )
            for n in why.neighbours
        ],
    )
    thresholds = {each.label: f"{each.threshold:g}" for each in why.thresholds}
    show_table(
        "Candidates",
        ["label", ">score", ">threshold" if thresholds else ""],
        [(c.label, f"{c.score:.3f}", thresholds.get(c.label, "")) for c in why.candidates],
    )
