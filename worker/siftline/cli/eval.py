"""`siftline eval`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from siftline.cli.loading import TOPIC_SETTINGS, labelled_rows, load_model
from siftline.cli.options import Json, Report, To, with_settings
from siftline.settings import ModelOptions, Settings, SourceSettings
from siftline.settings.events import TextSettings
from siftline.wording import counted, percent

if TYPE_CHECKING:
    from siftline.analysis.figures import Evaluation
    from siftline.analysis.thresholds import LabelThresholds, Trade

# What fits a screen; --json and --report hold the rest.
SHOWN_LABELS = 20
SHOWN_CONFUSIONS = 10


@with_settings(SourceSettings, ModelOptions, TextSettings, *TOPIC_SETTINGS)
def command(
    settings: Settings,
    file: Annotated[
        str | None,
        typer.Argument(metavar="FILE", help="Labelled rows. Without it, the references are cross-validated."),
    ] = None,
    as_json: Json = False,
    report: Report = None,
    to: To = None,
    folds: Annotated[int, typer.Option(min=2, metavar="NUMBER", help="Folds of the cross-validation.")] = 5,
) -> None:
    """Score a model against labelled rows."""
    from siftline.analysis.evaluate import cross_validate, evaluate
    from siftline.analysis.figures import Outcome
    from siftline.analysis.report import write_report
    from siftline.cli.display import progress, show_json
    from siftline.files.output import write_rows

    model = load_model(settings, "text_column", "label_column") if file else load_model(settings)
    rows = [row for _, row in labelled_rows(file, settings, multi_label=model.multi_label)] if file else []
    with progress("Scoring") as advance:
        result, outcomes = evaluate(model, rows, advance) if rows else cross_validate(model, folds, advance)
    # The files come first, as the reader of a pipe may leave early; the figures come even if a file fails.
    try:
        if report:
            write_report(report, result, outcomes, file)
        if to:
            write_rows(to, Outcome._fields, outcomes)
    finally:
        if as_json:
            show_json(asdict(result))
        else:
            _show(result)


def _show(result: "Evaluation") -> None:
    from siftline.cli.display import show, show_table, title_of_part

    method = f"{result.folds}-fold cross-validation of " if result.folds else ""
    show(
        f"Model {result.model}, {method}{counted(result.rows, 'row')}",
        "   ".join(f"{name} {figure}" for name, figure in result.headline().items()),
        *(f"Note: {note}" for note in result.notes),
    )
    show_table(
        "Stages",
        ["stage", ">rows", ">share", ">accuracy"],
        [
            (name, s.rows, percent(s.share), percent(s.accuracy))
            for name, s in result.stages.items()
            if s.rows
        ],
    )
    labels = list(result.labels.items())
    show_table(
        title_of_part("Labels, weakest first", SHOWN_LABELS, len(labels)),
        ["label", ">rows", ">precision", ">recall", ">F1"],
        [(name, s.rows, *map(percent, (s.precision, s.recall, s.f1))) for name, s in labels[:SHOWN_LABELS]],
    )
    show_table(
        "Most frequent confusions",
        ["label", "predicted", ">rows"],
        [
            (c.label or "(no label)", c.predicted or "(no label)", c.rows)
            for c in result.confusions[:SHOWN_CONFUSIONS]
        ],
    )
    show_table(
        "Calibration",
        ["confidence", ">rows", ">mean", ">accuracy"],
        [
            (f"{b.low} to {b.high}", b.rows, percent(b.confidence), percent(b.accuracy))
            for b in result.calibration
        ],
    )
    show_table(
        "Choosing min_confidence",
        [">min_confidence", ">coverage", ">accuracy"],
        [(f"{c.min_confidence:.2f}", percent(c.coverage), percent(c.accuracy)) for c in result.coverage],
    )
    _show_thresholds(result.thresholds)


def _show_thresholds(thresholds: dict[str, "LabelThresholds"]) -> None:
    from siftline.analysis.thresholds import SHOWN
    from siftline.cli.display import show_table, title_of_part

    def cell(trade: "Trade") -> str:
        return "/".join(
            "-" if each is None else f"{100 * each:.0f}" for each in (trade.recall, trade.precision)
        )

    labels = list(thresholds.items())
    show_table(
        title_of_part(
            "Choosing label_thresholds: recall/precision in %, lowest recall first", SHOWN_LABELS, len(labels)
        ),
        ["label", ">rows", ">threshold", ">now", *(f">{threshold}" for threshold in SHOWN)],
        [
            (
                name,
                each.rows,
                each.now.threshold,
                cell(each.now),
                *(cell(t) for t in each.tried if t.threshold in SHOWN),
            )
            for name, each in labels[:SHOWN_LABELS]
        ],
    )
    show_table(
        "Suggested, for a label that you must not miss",
        [">now", ">then", ">more found", ">more false alarms", "line for the config file"],
        [
            (
                cell(now),
                cell(then),
                then.found - now.found,
                then.false_alarms - now.false_alarms,
                each.setting,
            )
            for each in thresholds.values()
            if (then := each.suggested) and then.found > (now := each.now).found
        ],
    )
