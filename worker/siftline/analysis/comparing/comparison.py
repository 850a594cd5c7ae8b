"""The figures of `siftline compare`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from siftline.analysis.comparing.chance import Verdict, paired_test
from siftline.analysis.comparing.fair_answers import fair_answers, row_score
from siftline.analysis.scoring import Advance, Labels, Spellings, exchanges, label_scores, machine_notes
from siftline.api import Classifier, checked_references
from siftline.errors import InputError
from siftline.guards.known_rows import answers, said
from siftline.guards.losses import Change, Contents, missing
from siftline.model.inputs import Reference
from siftline.model.references.near_duplicates import near_duplicate_groups
from siftline.wording import counted, listed, percent, shorten

# For each move. `--to` writes every row that moved, whole.
EXAMPLES, EXAMPLE_CHARACTERS = 3, 300
# A move's first rows may be copies of each other, so this many are looked at.
_EXAMPLES_TRIED = 30
# With a wider margin than this, a note says that the rows are too few to rely on.
_WIDE_MARGIN = 0.04


class PairedRow(NamedTuple):
    """A text with each model's answer. `label` is the row's own, if it has one."""

    text: str
    label: Labels | None
    old: Labels
    new: Labels


@dataclass(frozen=True)
class Side:
    """One of the two models. `score` is its accuracy or, with lists of labels, the mean of the rows' F1."""

    version: str
    labels: int
    references: int
    score: float | None
    known_rows: int
    """The labelled rows that are among its references."""


@dataclass(frozen=True)
class Move:
    """The texts that lost the label `old` and got `new`. None stands for no label."""

    old: str | None
    new: str | None
    rows: int
    old_right: int | None
    new_right: int | None
    examples: list[str]


@dataclass(frozen=True)
class LabelChange:
    """How many texts get a label from each model, and its F1 on the labelled rows."""

    old: int
    new: int
    lost: int
    gained: int
    old_f1: float | None
    new_f1: float | None


@dataclass(frozen=True)
class Judgement:
    """Who is right on the labelled rows. The last four fields are those of `PairedTest`."""

    rows: int
    old_better: int
    new_better: int
    difference: float
    margin: float
    p_value: float
    verdict: Verdict


@dataclass(frozen=True)
class Comparison:
    """The figures of `siftline compare --json`, under the same names."""

    old: Side
    new: Side
    multi_label: bool
    rows: int
    moved: int
    judgement: Judgement | None
    """None where no row has a label."""
    moves: list[Move]
    """The most frequent first."""
    labels: dict[str, LabelChange]
    """Those that change most come first."""
    notes: list[str]
    moved_rows: list[PairedRow] = field(repr=False)
    """Not in the JSON."""

    @property
    def worse(self) -> bool:
        """Whether the new model is clearly worse."""
        return self.judgement is not None and self.judgement.verdict == "worse"

    @property
    def measure(self) -> str:
        return "mean F1 of a row" if self.multi_label else "accuracy"

    def conclusion(self) -> str:
        if (judged := self.judgement) is None:
            return "No row has a label, so this shows what moves, and not who is right."
        words = {
            "worse": "The new model is clearly worse",
            "better": "The new model is clearly better",
            "no clear difference": "Neither model is clearly better",
        }
        chance = "under 0.001" if judged.p_value < 0.001 else f"{judged.p_value:.3f}"
        return (
            f"{words[judged.verdict]}: {self.measure} goes from {percent(self.old.score)} to "
            f"{percent(self.new.score)} ({100 * judged.difference:+.1f} ± {100 * judged.margin:.1f} points, "
            f"p {chance})."
        )


def compare(old: Classifier, new: Classifier, rows: Iterable[Any]) -> Comparison:
    """Compare two models on texts, or on labelled rows such as (text, label) pairs."""
    if isinstance(rows, str):
        raise TypeError("Give a list of texts or of (text, label) pairs, not one string.")
    given, several = list(rows), old.multi_label or new.multi_label
    labelled = checked_references([row for row in given if not isinstance(row, str)], several)
    texts = [Reference(row, "") for row in given if isinstance(row, str)]
    return compare_rows(old, new, [*labelled, *texts], lambda done, total: None)


def compare_rows(old: Classifier, new: Classifier, rows: Sequence[Reference], advance: Advance) -> Comparison:
    """A row whose label is "" has none. It counts among the moves, but not towards who is right."""
    labelled = [row for row in rows if row.label != "" and row.text.strip()]
    texts = [row.text for row in rows if row.label == "" and row.text.strip()]
    if not (labelled or texts):
        raise InputError("There is no text to compare the models on.")
    old_fair = fair_answers(old, labelled, lambda share: advance(share, 2))
    new_fair = fair_answers(new, labelled, lambda share: advance(1 + share, 2))

    spelled = Spellings((*old.labels, *new.labels)).of
    paired = list(
        map(
            PairedRow,
            [*(row.text for row in labelled), *texts],
            [*(spelled(row.labels) for row in labelled), *[None] * len(texts)],
            map(spelled, [*old_fair.answers, *answers(old, texts)]),
            map(spelled, [*new_fair.answers, *answers(new, texts)]),
        )
    )
    moved = [row for row in paired if set(row.old) != set(row.new)]
    old_scores = [row_score(row.label, row.old) for row in paired if row.label is not None]
    new_scores = [row_score(row.label, row.new) for row in paired if row.label is not None]
    judgement = _judgement(labelled, old_scores, new_scores) if labelled else None
    sides = _side(old, old_scores, old_fair.known), _side(new, new_scores, new_fair.known)
    return Comparison(
        *sides,
        multi_label=old.multi_label or new.multi_label,
        rows=len(paired),
        moved=len(moved),
        judgement=judgement,
        moves=_moves(moved, bool(labelled)),
        labels=_label_changes(paired),
        notes=[*_model_notes(old, new), *_row_notes(labelled, old.labels + new.labels, sides, judgement)],
        moved_rows=moved,
    )


def _side(model: Classifier, scores: Sequence[float], known: int) -> Side:
    score = sum(scores) / len(scores) if scores else None
    return Side(model.version, len(model.labels), len(model.references), score, known)


def _judgement(rows: Sequence[Reference], old: Sequence[float], new: Sequence[float]) -> Judgement:
    gains = [after - before for before, after in zip(old, new, strict=True)]
    # Twenty copies of a text are one piece of evidence, and not twenty.
    test = paired_test(gains, near_duplicate_groups(said(rows)))
    return Judgement(len(rows), sum(gain < 0 for gain in gains), sum(gain > 0 for gain in gains), *test)


def _moves(moved: Sequence[PairedRow], labelled: bool) -> list[Move]:
    by_move: dict[tuple[str | None, str | None], list[PairedRow]] = defaultdict(list)
    for row in moved:
        for move in exchanges(row.old, row.new):
            by_move[move].append(row)
    moves = []
    for (old, new), rows in by_move.items():
        # Above 0 where the move takes a wrong label away or brings a right one, and below 0 for the reverse.
        merits = [_merit(new, row.label) - _merit(old, row.label) for row in rows if row.label is not None]
        old_right = sum(merit < 0 for merit in merits) if labelled else None
        new_right = sum(merit > 0 for merit in merits) if labelled else None
        examples = dict.fromkeys(shorten(row.text, EXAMPLE_CHARACTERS) for row in rows[:_EXAMPLES_TRIED])
        moves.append(Move(old, new, len(rows), old_right, new_right, list(examples)[:EXAMPLES]))
    return sorted(moves, key=lambda move: (-move.rows, move.old or "", move.new or ""))


def _merit(label: str | None, has: Labels) -> int:
    return 0 if label is None else 1 if label in has else -1


def _label_changes(rows: Sequence[PairedRow]) -> dict[str, LabelChange]:
    old = Counter(label for row in rows for label in row.old)
    new = Counter(label for row in rows for label in row.new)
    kept = Counter(label for row in rows for label in row.old if label in row.new)
    old_f1 = _f1_by_label([(row.label, row.old) for row in rows if row.label is not None])
    new_f1 = _f1_by_label([(row.label, row.new) for row in rows if row.label is not None])
    changes = {
        label: LabelChange(
            old=old[label],
            new=new[label],
            lost=old[label] - kept[label],
            gained=new[label] - kept[label],
            old_f1=old_f1.get(label),
            new_f1=new_f1.get(label),
        )
        for label in old.keys() | new.keys()
    }
    return dict(sorted(changes.items(), key=lambda item: (-item[1].lost - item[1].gained, item[0])))


def _f1_by_label(rows: Sequence[tuple[Labels, Labels]]) -> dict[str, float]:
    return {label: score.f1 for label, score in label_scores(rows).items()}


def _model_notes(old: Classifier, new: Classifier) -> Iterator[str]:
    if old.version == new.version:
        yield "The two are the same model. A flag or a SIFTLINE_ variable overrides both config files alike."
    if loss := Change(Contents.of(old), Contents.of(new)).heavy_loss():
        yield f"A worker would hold this change until SIGHUP, since it loses {loss}."
    if gone := missing(old.labels, new.labels):
        yield f"Labels that only the old model has: {listed(gone)}."
    if added := missing(new.labels, old.labels):
        yield f"Labels that only the new model has: {listed(added)}."


def _row_notes(
    labelled: Sequence[Reference], known_labels: Labels, sides: tuple[Side, Side], judged: Judgement | None
) -> Iterator[str]:
    old, new = (side.known_rows for side in sides)
    if old or new:
        yield (
            f"The old model has {counted(old, 'labelled row')} among its references, and the new one "
            f"{new:,}. Such a row is right only if a refit without it gets it right too."
        )
    if unknown := missing(tuple(sorted({label for row in labelled for label in row.labels})), known_labels):
        yield f"Neither model has the rows' label {listed(unknown)}."
    yield from machine_notes(sum(row.machine for row in labelled))
    if judged and judged.verdict == "no clear difference" and judged.margin > _WIDE_MARGIN:
        yield f"With {counted(judged.rows, 'labelled row')}, only a large difference would show. Label more."
