"""`siftline terms`"""

from collections import Counter
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer

from siftline.cli.loading import TOPIC_SETTINGS, labelled_rows, load_model
from siftline.cli.options import Json, To, with_settings
from siftline.errors import InputError
from siftline.files.storage import display_name
from siftline.settings import ModelOptions, Settings, SourceSettings
from siftline.settings.events import TextSettings
from siftline.wording import counted, percent

if TYPE_CHECKING:
    from siftline.analysis.terms import TermScore
    from siftline.model.results import LearnedTerm

# The first six make the table a dictionary that siftline reads back.
COLUMNS = (
    "label",
    "term",
    "weight",
    "match",
    "case_sensitive",
    "pin",
    "kind",
    "hits",
    "precision",
    "verdict",
    "advice",
)


@with_settings(SourceSettings, ModelOptions, TextSettings, *TOPIC_SETTINGS)
def command(
    settings: Settings,
    file: Annotated[
        str | None,
        typer.Argument(metavar="FILE", help="Labelled rows to try the terms on. Without it, the references."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, metavar="NUMBER", help="Learned terms for each label.")] = 10,
    only: Annotated[
        Literal["written", "learned"] | None, typer.Option(metavar="written|learned", help="List one kind.")
    ] = None,
    as_json: Json = False,
    to: To = None,
) -> None:
    """Judge the written terms, and list the best learned ones.

    The table that --to writes is a dictionary too.
    """
    from siftline.analysis.terms import score_terms
    from siftline.cli.display import show, show_json
    from siftline.files.output import write_rows

    model = load_model(settings, "text_column", "label_column") if file else load_model(settings)
    rows = list(model.references)
    if file:
        rows = [
            row for _, row in labelled_rows(file, settings, multi_label=model.multi_label) if row.text.strip()
        ]
        if not rows:
            raise InputError(f"{display_name(file)}: no row has a text. Name its column with --text-column.")
    written = []
    if model.dictionary and only != "learned":
        written = score_terms(model.dictionary, rows, clean=model.options.cleans)
    learned = model.learned_terms(top) if only != "written" else []
    if to:
        # ^ stands for the start of a text, which a written term cannot ask for.
        learned = [each for each in learned if not each.term.startswith("^")]
        write_rows(to, COLUMNS, _rows(written, learned))
    if as_json:
        show_json(_rows(written, learned))
    elif to:
        show(f"Wrote {counted(len(written), 'written term')} and {counted(len(learned), 'learned term')}.")
    elif written or learned:
        _show(written, learned, len(rows))
    else:
        show("No terms: written ones need --dictionary, and learned ones references, in fast mode.")


def _rows(written: list["TermScore"], learned: list["LearnedTerm"]) -> list[dict[str, Any]]:
    rows = [each._asdict() | each.term.model_dump() | {"kind": "written"} for each in written]
    rows += [each._asdict() | {"weight": round(each.weight, 4), "kind": "learned"} for each in learned]
    return [{name: row.get(name) for name in COLUMNS} for row in rows]


def _show(written: list["TermScore"], learned: list["LearnedTerm"], rows: int) -> None:
    from siftline.analysis.terms import Verdict
    from siftline.cli.display import show, show_table

    if written and rows:
        verdicts = Counter(each.verdict for each in written)
        summary = ", ".join(f"{name}: {verdicts[name]:,}" for name in get_args(Verdict) if verdicts[name])
        show(f"{counted(len(written), 'written term')} on {counted(rows, 'row')}. {summary.capitalize()}.")
    elif written:
        show("To judge the terms, give --references or a file of labelled rows.")
    by_urgency = sorted(written, key=lambda each: (get_args(Verdict).index(each.verdict), -each.hits))
    show_table(
        "Written terms",
        ["label", "term", ">hits", ">precision", "verdict", ""],
        [(t.label, t.term.term, t.hits, percent(t.precision), t.verdict, t.advice) for t in by_urgency],
    )
    by_label = groupby(learned, key=lambda each: each.label)
    show_table(
        "Learned terms, best first",
        ["label", "terms"],
        [(label, ", ".join(each.term for each in terms)) for label, terms in by_label],
    )
