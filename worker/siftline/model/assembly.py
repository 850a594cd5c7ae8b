"""From a dictionary and references to a cascade."""

import hashlib
import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from siftline.errors import UsageError
from siftline.kernels.jit import Held
from siftline.model.cascade import Cascade
from siftline.model.confidence.decision import Decision
from siftline.model.fast import FastModel
from siftline.model.fitting import fit_fast
from siftline.model.inputs import Reference
from siftline.model.knn.exact import ExactKnn
from siftline.model.options import ModelOptions
from siftline.model.references.bounds import Keyed, admit, current
from siftline.model.references.census import vetted
from siftline.model.references.known import Known, fingerprint, know
from siftline.model.text.labels import spellings
from siftline.model.text.normalising import label_key, utf8
from siftline.model.written.dictionary import Dictionary

log = logging.getLogger(__name__)

REVISION = 2
"""Raise it whenever the same sources would give other answers or arrays. Saved models are then refitted."""


class Lineage(NamedTuple):
    """What was done to a model beyond a build from its sources. A saved model needs it to open the same."""

    lender: str | None = None
    """The version of the model whose gate and calibration it borrowed."""
    corrections: tuple[tuple[Reference, ...], ...] = ()
    """What each call of `with_known` was given, oldest first."""


def assemble(
    dictionary: Dictionary | None,
    references: Iterable[Reference],
    options: ModelOptions,
    decision: Decision | None = None,
    *,
    source: str = "",
    left_out: int = 0,
) -> Cascade:
    """Check and bound the references, and fit the model. A `decision` spares measuring one.

    `source` names the references in a message. `left_out` counts rows that the bounds kept out earlier.
    """
    offered = vetted(references, dictionary.labels if dictionary else (), options.max_labels, source)
    kept, refused = admit(offered, options.max_references, options.max_reference_bytes)
    if left_out := left_out + refused:
        log.warning(
            "%d of %d references were left out: max_references is %d and max_reference_bytes is %d.",
            left_out, left_out + len(kept), options.max_references, options.max_reference_bytes,
        )  # fmt: skip
    names = _names(dictionary, [row.reference for row in kept])
    kept = [Keyed(key, reference._replace(label=names[reference.label])) for key, reference in kept]
    dictionary, chosen = _configured(dictionary, options), [row.reference for row in kept]
    if kept and (dictionary.mode if dictionary else options.mode) == "multi_label":
        raise UsageError(
            "multi_label mode is for a dictionary alone. Drop the references, or set --mode multi_class."
        )
    every, only_close = _labels(dictionary, chosen)
    fast = None
    if kept and (only_close or options.knn == "fast"):
        fast = fit_fast(
            kept, every, dictionary, learning=options.learn, only_close=only_close, decision=decision
        )
    return restore(dictionary, chosen, left_out, options, fast)


def refit(cascade: Cascade, references: Iterable[Reference], left_out: int = 0) -> tuple[Cascade, Lineage]:
    """The cascade of other references, with this one's gate and calibration if it has measured them."""
    decision = cascade.fast.value.decision if cascade.fast and cascade.calibrated else None
    refitted = assemble(cascade.dictionary, references, cascade.options, decision, left_out=left_out)
    lineage = Lineage(lender=cascade.version if decision else None)
    return retrace(refitted, lineage), lineage


def retrace(cascade: Cascade, lineage: Lineage) -> Cascade:
    """What `assemble` or `restore` gave, with the version and the corrections of its lineage."""
    if lineage.lender:
        cascade = replace(cascade, version=_digest([cascade.version, lineage.lender]))
    return reduce(with_known, lineage.corrections, cascade)


def restore(
    dictionary: Dictionary | None,
    references: Sequence[Reference],
    left_out: int,
    options: ModelOptions,
    fast: FastModel | None,
) -> Cascade:
    """A cascade from what `assemble` kept and fitted."""
    names, only_close = _labels(dictionary, references)
    referenced, code_of = {row.label for row in references}, {name: code for code, name in enumerate(names)}
    is_exact = options.knn == "exact"
    exact = None
    if references and is_exact:
        exact = ExactKnn(
            [row.text for row in references], [code_of[row.label] for row in references], options
        )
    return Cascade(
        version=_version(dictionary, references, options),
        options=options,
        names=names,
        dictionary=dictionary,
        references=tuple(references),
        reference_bytes=sum(len(utf8(reference.text)) for reference in references),
        left_out=left_out,
        known=_known([] if is_exact else references, code_of),
        fast=Held(fast) if fast else None,
        exact=exact,
        only_close=only_close,
        unreferenced=np.array([not only_close and name not in referenced for name in names], bool),
    )


def with_known(cascade: Cascade, references: Sequence[Reference]) -> Cascade:
    """The same model, but for these texts, which get these labels."""
    rows = [row.reference for row in sorted(current(references), key=lambda row: row.key)]
    present = {label_key(name): name for name in cascade.names}
    names = {
        typed: present.get(label_key(name), name)
        for typed, name in spellings(row.label for row in rows).items()
    }
    rows = [row._replace(label=names[row.label]) for row in rows]
    every = (*cascade.names, *sorted(set(names.values()).difference(cascade.names)))
    return replace(
        cascade,
        version=_digest([cascade.version, [row[:3] for row in rows]]),
        names=every,
        known=_known(rows, {name: code for code, name in enumerate(every)}, cascade.known),
    )


def _labels(dictionary: Dictionary | None, references: Sequence[Reference]) -> tuple[tuple[str, ...], bool]:
    """Every label by code, and whether half of them or more have no references."""
    referenced, written = (
        {reference.label for reference in references},
        dictionary.labels if dictionary else (),
    )
    names = (*written, *sorted(referenced.difference(written)))
    return names, 2 * len(referenced) <= len(names)


def _known(references: Sequence[Reference], code_of: dict[str, int], earlier: Known | None = None) -> Known:
    human = [reference for reference in references if not reference.machine]
    codes = np.array([code_of[reference.label] for reference in human], np.int32)
    return know(fingerprint([reference.text for reference in human]), codes, earlier)


def _configured(dictionary: Dictionary | None, options: ModelOptions) -> Dictionary | None:
    if dictionary is None:
        return None
    wanted = options.mode or dictionary.mode, options.match or dictionary.match
    if wanted == (dictionary.mode, dictionary.match):
        return dictionary
    return Dictionary(dictionary.terms, *wanted, dictionary.lowercase)


def _names(dictionary: Dictionary | None, references: list[Reference]) -> dict[str, str]:
    """By label as typed: its name. The dictionary spells it, else the files: a correction renames none."""
    from_files = spellings(reference.label for reference in references if reference.offset is None)
    live = spellings(reference.label for reference in references if reference.offset is not None)
    by_key = {
        label_key(name): name
        for name in (*live.values(), *from_files.values(), *(dictionary.labels if dictionary else ()))
    }
    return {typed: by_key[label_key(typed)] for typed in (*from_files, *live)}


def _version(dictionary: Dictionary | None, references: Iterable[Reference], options: ModelOptions) -> str:
    terms = dictionary and [
        dictionary.labels,
        dictionary.mode,
        dictionary.match,
        dictionary.lowercase,
        [(label, term.model_dump()) for label, term in dictionary.entries],
    ]
    # The bounds show in which references were kept. Of an offset only its order counts.
    settings = options.model_dump(
        exclude={"max_references", "max_reference_bytes", "max_labels", "mode", "match"}
    )
    live = sorted((row.offset, index) for index, row in enumerate(references) if row.offset is not None)
    return _digest([REVISION, terms, settings, [index for _, index in live]], (row[:3] for row in references))


def _digest(head: Any, rows: Iterable[Any] = ()) -> str:
    digest = hashlib.sha256(json.dumps(head, sort_keys=True).encode())
    for row in rows:
        digest.update(json.dumps(row).encode())
    return digest.hexdigest()[:12]
