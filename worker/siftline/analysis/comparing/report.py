"""A comparison as one HTML page that loads nothing and runs nothing."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from siftline.analysis.comparing.comparison import Comparison, Move
from siftline.analysis.report import write_page
from siftline.files.storage import Uri

# What a reader takes in at a glance. The rest folds away, and --to has every row.
DRAWN_MOVES, SHOWN_MOVES, FOLDED_MOVES, SHOWN_LABELS = 16, 12, 200, 15
# The drawing's units: the height of all ribbons together, the least that a label's name needs, and a gap.
_RIBBONS, _LINE, _GAP = 260, 16, 7
# So that one or two moves do not fill all of that height.
_MOST_PER_RIBBON = 40


class Node(NamedTuple):
    """A label at one side of the drawing."""

    label: str | None
    rows: int
    top: float
    height: float


class Ribbon(NamedTuple):
    """A move, with the middle of each of its ends."""

    move: Move
    left: float
    right: float
    width: float


class Flow(NamedTuple):
    """The commonest moves, from the old model's labels on the left to the new one's on the right."""

    left: list[Node]
    right: list[Node]
    ribbons: list[Ribbon]
    height: float


def write_report(uri: Uri, result: Comparison, old: str, new: str, texts: str) -> None:
    """The last three name the two models and what they were compared on."""
    write_page(
        uri,
        "comparing/report.html",
        result=result,
        names={"old": old, "new": new, "texts": texts},
        flow=_flow(result.moves[:DRAWN_MOVES]) if result.moves else None,
        shown_moves=SHOWN_MOVES,
        folded_moves=FOLDED_MOVES,
        shown_labels=SHOWN_LABELS,
    )


def _flow(moves: Sequence[Move]) -> Flow:
    scale = min(_RIBBONS, _MOST_PER_RIBBON * len(moves)) / sum(move.rows for move in moves)
    leaving, arriving = Counter[str | None](), Counter[str | None]()
    for move in moves:
        leaving[move.old] += move.rows
        arriving[move.new] += move.rows
    left = _nodes(leaving.most_common(), scale)
    tops = {node.label: node.top for node in left}

    def mean_source(label: str | None) -> float:
        return sum(tops[move.old] * move.rows for move in moves if move.new == label) / arriving[label]

    # Each label stands across from where its texts come from, so that few ribbons cross.
    right = _nodes(sorted(arriving.items(), key=lambda item: mean_source(item[0])), scale)
    ends = {node.label: node.top for node in right}
    starts, ribbons = dict(tops), []
    for move in sorted(moves, key=lambda move: (tops[move.old], ends[move.new])):
        width = move.rows * scale
        ribbons.append(Ribbon(move, starts[move.old] + width / 2, ends[move.new] + width / 2, width))
        starts[move.old] += width
        ends[move.new] += width
    return Flow(left, right, ribbons, max(side[-1].top + side[-1].height for side in (left, right)) + _LINE)


def _nodes(counts: Sequence[tuple[str | None, int]], scale: float) -> list[Node]:
    nodes, top = [], 0.0
    for label, rows in counts:
        room = max(rows * scale, _LINE)
        nodes.append(Node(label, rows, top + (room - rows * scale) / 2, rows * scale))
        top += room + _GAP
    return nodes
