"""`Classifier`: the model as a Python user sees it, with the files that it is built from and saved in."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from siftline.errors import InputError, UsageError
from siftline.files import saved
from siftline.files.dictionaries import read_dictionary
from siftline.files.labelled.exports import AT_RANDOM, PICKED
from siftline.files.labelled.label_cells import given_label
from siftline.files.labelled.references import names_files, read_references
from siftline.files.storage import Uri, display_names
from siftline.model import assembly, explain
from siftline.model.answers import STEPS
from siftline.model.assembly import Lineage
from siftline.model.cascade import Cascade, Outcome
from siftline.model.confidence.thresholds import unknown_names
from siftline.model.inputs import Reference
from siftline.model.multi_label.cascade import MultiLabelCascade
from siftline.model.options import ModelOptions
from siftline.model.results import Candidate, Explanation, LearnedTerm, Predictions
from siftline.model.text.chunks import chunks_of
from siftline.model.written.dictionary import Dictionary, Written
from siftline.wording import nearest, problem


class Classifier:
    """Labels texts. It never changes, and threads may share it."""

    def __init__(self, cascade: Cascade, lineage: Lineage | None = None) -> None:
        """Use `build` or `from_disk`."""
        self._cascade, self._lineage = cascade, lineage or Lineage()
        # Loads the kernels now, so that the first event does not wait for them.
        self.classify([""])

    @classmethod
    def build(
        cls,
        dictionary: Uri | Dictionary | Written | None = None,
        references: Uri | Sequence[Uri] | Iterable[Reference | tuple[str, Any]] | None = None,
        *,
        text_column: str = "text",
        label_column: str = "label",
        label_separator: str = "|",
        encoding: str | None = None,
        more_labels_to_come: bool = False,
        **options: Any,
    ) -> Self:
        """Build from a dictionary, references or both: paths, URIs or objects, with model `options`.

        `label_thresholds` must name labels that are there, unless there are `more_labels_to_come`.
        """
        checked = checked_options(options)
        if dictionary is None and references is None:
            raise UsageError("There is nothing to label with. Give --dictionary, --references or --model.")
        if isinstance(dictionary, str | os.PathLike):
            dictionary = read_dictionary(dictionary, encoding)
        elif dictionary is not None and not isinstance(dictionary, Dictionary):
            dictionary = Dictionary(dictionary)
        several = assembly.is_multi_label(dictionary, checked)
        if names_files(references):
            separator = label_separator if several else None
            rows = read_references(references, text_column, label_column, encoding, separator)
            cascade = assembly.assemble(dictionary, rows, checked, source=display_names(references))
        else:
            rows = checked_references(() if references is None else cast(Iterable[Any], references), several)
            cascade = assembly.assemble(dictionary, rows, checked)
        if not more_labels_to_come:
            refuse_unknown_thresholds(checked, cascade.names)
        return cls(cascade)

    @classmethod
    def from_disk(cls, folder: Uri, *, more_labels_to_come: bool = False, **options: Any) -> Self:
        """Open a saved model. `options` replace those that it was saved with."""
        checked = checked_options(options)
        cascade, lineage = saved.load(folder, options)
        if not more_labels_to_come:
            refuse_unknown_thresholds(checked, cascade.names)
        return cls(cascade, lineage)

    def to_disk(self, folder: Uri) -> None:
        """Save to a folder. A model that is already there stays whole until this one is."""
        saved.save(self._cascade, self._lineage, folder)

    def classify(self, texts: Iterable[str]) -> Predictions:
        """One prediction for each text."""
        return self._predictions(list(map(self._cascade.run, chunks_of(_texts(texts)))))

    def classify_with_candidates(
        self, texts: Iterable[str], count: int = 3
    ) -> tuple[Predictions, list[list[Candidate]]]:
        """The predictions and, for each, up to `count` labels that were in the running, best first."""
        chunks, listed = [], []
        for chunk in self._run(texts, details=True):
            listed += explain.candidates(self._cascade, chunk, count)
            chunks.append(replace(chunk, lists=chunk.lists and chunk.lists._replace(probabilities=None)))
        return self._predictions(chunks), listed

    def classify_with_doubts(
        self, texts: Iterable[str], below: float, count: int = 3
    ) -> tuple[Predictions, dict[int, list[Candidate]]]:
        """The predictions and, by position, up to `count` candidates for each doubtful text.

        A text is doubtful if its confidence is under `below`. The others cost no more than in `classify`.
        In multi_label mode it is enough that the decision on any one label is as unsure as that, and the
        candidates are `count` more than the labels that it got.
        """
        if self.multi_label:
            return self._classify_with_doubtful_lists(_texts(texts), below, count)
        chunks, start = list(self._run(texts)), 0
        doubts: dict[int, list[Candidate]] = {}
        for chunk in chunks:
            doubtful = np.flatnonzero(chunk.confidences < below)
            if len(doubtful):
                listed = explain.candidates(self._cascade, chunk, count, doubtful)
                doubts.update(zip((start + doubtful).tolist(), listed, strict=True))
            start += len(chunk.codes)
        return self._predictions(chunks), doubts

    def candidates(self, texts: Iterable[str], count: int = 3) -> list[list[Candidate]]:
        """For each text, up to `count` labels that were in the running, best first."""
        return self.classify_with_candidates(texts, count)[1]

    def probabilities(self, texts: Iterable[str]) -> NDArray[np.float64]:
        """(texts, `labels`): what thresholds are compared with. It is 0 for a label out of the running."""
        columns = sorted(range(len(self.labels)), key=self._cascade.names.__getitem__)
        return np.concatenate(
            [self._cascade.probabilities(chunk)[:, columns] for chunk in self._run(texts, details=True)]
        )

    def explain(self, text: str) -> Explanation:
        """The prediction, the step that made it, and the terms and references behind it."""
        cascade, [outcome] = self._cascade, self._run([text], details=True)
        said, set_aside = cascade.cleaner.trace(text)
        codes = [outcome.answers["codes"].item(0)]
        if outcome.lists:
            codes = list(map(cascade.names.index, outcome.lists.labels[0]))
        return Explanation(
            text=text,
            prediction=self._predictions([outcome])[0],
            step=STEPS[outcome.answers["step"][0]],
            matches=cascade.dictionary.matches_in(text, said) if cascade.dictionary else [],
            learned_terms=[
                term for code in codes for term in explain.telling_terms(cascade, said.text, code)
            ],
            neighbours=explain.neighbours(cascade, said.text),
            candidates=explain.candidates(cascade, outcome, len(cascade.names))[0],
            set_aside=set_aside,
            thresholds=explain.thresholds(cascade, outcome),
        )

    def learned_terms(self, count: int = 20) -> list[LearnedTerm]:
        """The strongest learned terms of each label. A leading `^` stands for the start of the text."""
        return explain.best_terms(self._cascade, count)

    def with_known(self, references: Iterable[Reference]) -> Self:
        """This model, but with these exact texts under these labels. Nothing is refitted, so it is quick."""
        rows = tuple(checked_references(references, self.multi_label))
        lineage = self._lineage._replace(corrections=(*self._lineage.corrections, rows))
        return type(self)(assembly.with_known(self._cascade, rows), lineage)

    def refitted(self, references: Iterable[Reference], *, left_out: int = 0) -> Self:
        """A model of other references that borrows this one's gate and calibration, for a third of the work.

        Its version is not that of a full build from the same sources. `left_out` counts the rows that the
        caller knows to be beyond the bounds, and has not passed.
        """
        return type(self)(
            *assembly.refit(self._cascade, checked_references(references, self.multi_label), left_out)
        )

    @property
    def lineage(self) -> Lineage:
        """What `refitted` and `with_known` have done to this model since it was built."""
        return self._lineage

    @property
    def version(self) -> str:
        """A hash of everything that decides the answers. Models of one version answer alike."""
        return self._cascade.version

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted(self._cascade.names))

    @property
    def multi_label(self) -> bool:
        """Whether a text gets a list of labels."""
        return isinstance(self._cascade, MultiLabelCascade)

    @property
    def thresholds(self) -> dict[str, float]:
        """By label: its entry in `label_thresholds`, or else in multi_label mode the measured one."""
        cascade = self._cascade
        values = cascade.thresholds
        if isinstance(cascade, MultiLabelCascade):
            values = np.where(values > 0, values, cascade.measured_thresholds)
        return {
            name: value for name, value in sorted(zip(cascade.names, values.tolist(), strict=True)) if value
        }

    @property
    def options(self) -> ModelOptions:
        return self._cascade.options

    @property
    def dictionary(self) -> Dictionary | None:
        return self._cascade.dictionary

    @property
    def references(self) -> tuple[Reference, ...]:
        """The references that are in the model: those within `max_references` and `max_reference_bytes`."""
        return self._cascade.references

    @property
    def reference_bytes(self) -> int:
        return self._cascade.reference_bytes

    @property
    def left_out(self) -> int:
        """How many references the bounds kept out."""
        return self._cascade.left_out

    @property
    def calibrated(self) -> bool:
        """Whether confidence was measured on held-out references. If not, it is a plain score."""
        return self._cascade.calibrated

    def __repr__(self) -> str:
        return f"<Classifier {self.version}: {len(self.labels)} labels, {len(self.references)} references>"

    def _run(self, texts: Iterable[str], *, details: bool = False) -> Iterator[Outcome]:
        for chunk in chunks_of(_texts(texts)):
            yield self._cascade.run(chunk, details=details)

    def _classify_with_doubtful_lists(
        self, texts: list[str], below: float, count: int
    ) -> tuple[Predictions, dict[int, list[Candidate]]]:
        chunks = list(self._run(texts))
        certainties = np.concatenate([chunk.lists.certainties for chunk in chunks if chunk.lists])
        doubtful = np.flatnonzero(certainties < below).tolist()
        predictions = self._predictions(chunks)
        wanted = [len((predictions.multi_labels or [])[text]) + count for text in doubtful]
        listed = self.candidates([texts[text] for text in doubtful], max(wanted, default=0))
        return predictions, {
            text: each[:most] for text, each, most in zip(doubtful, listed, wanted, strict=True)
        }

    def _predictions(self, chunks: Sequence[Outcome]) -> Predictions:
        codes, confidences, stages = chunks[0].codes, chunks[0].confidences, chunks[0].stages
        if len(chunks) > 1:
            columns = zip(*((chunk.codes, chunk.confidences, chunk.stages) for chunk in chunks), strict=True)
            codes, confidences, stages = (np.concatenate(column) for column in columns)
        multi_labels = None
        if chunks[0].lists:
            multi_labels = list(chain.from_iterable(chunk.lists.labels for chunk in chunks if chunk.lists))
        return Predictions(self._cascade.names, codes, confidences, stages, multi_labels)


def _texts(given: Iterable[Any]) -> list[str]:
    if type(given) is list and set(map(type, given)) == {str}:  # The usual case, told with the least work.
        return given
    if isinstance(given, str | bytes):
        raise TypeError("Give a list of texts, not one text: classify([text]).")
    # Looping over a table or a dict would give its names, and those would be labelled.
    if isinstance(given, Mapping) or len(getattr(given, "shape", ())) > 1:
        raise InputError('Give one column of texts, not a table: classify(frame["text"]).')
    texts = given if isinstance(given, list) else list(given)
    if not all(issubclass(kind, str) for kind in set(map(type, texts))):
        number, value = next(
            (number, each) for number, each in enumerate(texts, 1) if not isinstance(each, str)
        )
        raise InputError(
            f"Text {number} is a {type(value).__name__}, not a string. "
            'Drop missing values, or fill them: frame["text"].fillna("").'
        )
    return texts


def checked_options(options: dict[str, Any]) -> ModelOptions:
    for name in options.keys() - ModelOptions.model_fields.keys():
        near = nearest(name, ModelOptions.model_fields)
        raise UsageError(
            f"There is no model setting {name!r}." + (f" Did you mean {near!r}?" if near else "")
        )
    try:
        return ModelOptions(**options)
    except ValidationError as error:
        detail = error.errors()[0]
        raise UsageError(f"{'.'.join(map(str, detail['loc']))} {problem(detail)}.") from None


def refuse_unknown_thresholds(options: ModelOptions, labels: Sequence[str]) -> None:
    for _, message in unknown_names(options.label_thresholds, labels):
        raise UsageError(message)


def checked_references(rows: Iterable[Any], several: bool) -> Iterator[Reference]:
    """Check the rows one at a time, so that a long source is never held in memory.

    Live records are given first where the rows can be read twice, since `bounds.admit` wants them first.
    """

    def is_live(row: Any) -> bool:
        return isinstance(row, Reference) and row.offset is not None

    twice = isinstance(rows, Collection)
    if twice:
        yield from (_reference(number, row, several) for number, row in enumerate(rows, 1) if is_live(row))
    yield from (
        _reference(number, row, several) for number, row in enumerate(rows, 1) if not (twice and is_live(row))
    )


def _reference(number: int, row: Any, several: bool) -> Reference:
    place = f"Reference {number}"
    if isinstance(row, Reference):
        # Plain types, since numpy's cannot be saved.
        offset = None if row.offset is None else int(row.offset)
        return Reference(
            row.text, given_label(row.label, place, several), bool(row.machine), offset, bool(row.random)
        )
    if isinstance(row, Mapping) and {"text", "label"} <= row.keys():
        text, label, machine = row["text"], row["label"], row.get("source") == "machine"
    elif isinstance(row, tuple | list | np.ndarray) and len(row) == 2:
        (text, label), machine = row, False
    else:
        raise InputError(f"Reference {number} is not a (text, label) pair.")
    if not isinstance(text, str):
        raise InputError(f"The text of reference {number} is a {type(text).__name__}, not a string.")
    random = isinstance(row, Mapping) and row.get(PICKED) == AT_RANDOM
    return Reference(str(text), given_label(label, place, several), machine, random=random)
