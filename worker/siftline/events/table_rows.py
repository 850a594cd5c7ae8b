"""Rows of a table as events. Their texts are taken from the cells, so no JSON is read on the way."""

import json
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from siftline.events import json_output
from siftline.events.codec import Answers
from siftline.events.contract import Failure
from siftline.events.labellers import Labellers
from siftline.events.splicing import new_members
from siftline.files.bulk.strings import Indices, Picked, Strings, joined
from siftline.files.bulk.table import Table
from siftline.model.results import STAGES, Predictions


class DecodedRows(NamedTuple):
    """As much of a `codec.Decoded` as a file needs."""

    rows: Sequence[int]
    texts: list[list[str]]
    failures: dict[int, Failure]
    table: Table
    labellers: Labellers

    def labelled_lines(self, answers: Sequence[Answers]) -> bytes:
        (lead, *afters), order = new_members(self.labellers.outputs)
        columns = self.table.open_objects()
        for before, labeller in zip([lead, *afters], order, strict=False):
            columns += _label_as_json(answers[labeller], before)
        return joined([*columns, afters[-1] + b"\n"]).tobytes()


def decode_rows(table: Table, labellers: Labellers) -> DecodedRows | None:
    """None if a row might be refused, for its size or for a value in an output field. A codec can tell."""
    if (
        table.most_event_bytes() > labellers.first.max_event_bytes
        or table.columns.keys() & labellers.output_names
    ):
        return None
    found = []
    for paths in labellers.readings:
        columns = [table.texts(path.column) for path in paths]
        found.append(columns[0] if len(columns) == 1 else list(map(" ".join, zip(*columns, strict=True))))
    texts = [found[reading] for reading in labellers.reading_of]
    return DecodedRows(range(len(table)), texts, {}, table, labellers)


def label_as_cells(answers: Answers) -> dict[str, Picked]:
    """A column for each part of a `contract.Classification`."""
    predictions = answers.predictions
    parts = {
        "label": Picked(_as_strings((*predictions.names, "")), _label_indices(predictions)),
        "confidence": Picked(_confidences(), json_output.confidence_steps(predictions)),
        "stage": Picked(_as_strings(STAGES), predictions.stages),
        "model": Picked(_as_strings((answers.version,)), np.zeros(len(predictions), np.int32)),
    }
    if predictions.multi_labels is not None:
        numbers = {labels: number for number, labels in enumerate(set(predictions.multi_labels))}
        lists = Strings.of(json.dumps(labels, ensure_ascii=False).encode() for labels in numbers)
        parts["labels"] = Picked(lists, np.array([numbers[each] for each in predictions.multi_labels], int))
    return parts


def _label_as_json(answers: Answers, before: bytes) -> list[Picked]:
    predictions = answers.predictions
    starts, ends_by_stage = json_output.label_pieces(before, predictions.names, answers.version)
    if predictions.multi_labels is None:
        ends = Picked(Strings.of(ends_by_stage), predictions.stages)
    else:
        ends = Picked(
            Strings.of(json_output.label_ends(predictions, ends_by_stage)), np.arange(len(predictions))
        )
    return [
        Picked(Strings.of(starts), _label_indices(predictions)),
        Picked(_confidences(), json_output.confidence_steps(predictions)),
        ends,
    ]


def _label_indices(predictions: Predictions) -> Indices:
    """Each code, but with the label null after the last name."""
    return np.where(predictions.codes < 0, len(predictions.names), predictions.codes)


@lru_cache(maxsize=64)
def _as_strings(texts: tuple[str, ...]) -> Strings:
    """Cached, so that a writer knows them again in the next batch."""
    return Strings.of(map(str.encode, texts))


@cache
def _confidences() -> Strings:
    return Strings.of(json_output.written_confidences())
