"""From a dictionary and references to a cascade."""

import hashlib
import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from siftline.errors import UsageError
from siftline.kernels.jit import Held
from siftline.model.cascade import Cascade
from siftline.model.confidence.calibration import CALIBRATED_REFERENCES
from siftline.model.confidence.thresholds import thresholds_by_code
from siftline.model.confidence.vote import DecisionRule
from siftline.model.fast_mode import FastModel
from siftline.model.fitting import fit_fast, fit_paraphrases_only
from siftline.model.inputs import Reference
from siftline.model.knn.exact import ExactKnn
from siftline.model.multi_label.cascade import MultiLabelCascade
from siftline.model.multi_label.fitting import fit_multi_label
from siftline.model.multi_label.label_sets import as_sets, labels_by_code
from siftline.model.multi_label.model import MultiLabelModel
from siftline.model.options import ModelOptions
from siftline.model.quoted_parts import cleaned, quoted_parts_help
from siftline.model.references.bounds import Keyed, admit, current, main_label
from siftline.model.references.column_check import vetted
from siftline.model.references.known_mail import KnownMail, index_known_mail
from siftline.model.second_compiler import second_compiler
from siftline.model.steps import Rules
from siftline.model.text.cleaning.cleaner import Cleaner
from siftline.model.text.labels import spellings
from siftline.model.text.normalising import label_key, utf8
from siftline.model.written.dictionary import Dictionary
from siftline.model.written.tally import TermTable

log = logging.getLogger(__name__)

REVISION = 3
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
    decision: DecisionRule | None = None,
    *,
    source: str = "",
    left_out: int = 0,
    with_quoted: bool | None = None,
) -> Cascade:
    """Check and bound the references, and fit the model. A `decision` spares measuring one.

    `source` names the references in a message. `left_out` counts rows that the bounds kept out earlier.
    Whether quoted parts count is measured too, unless `with_quoted` says.
    """
    offered = vetted(references, dictionary.labels if dictionary else (), options.max_labels, source)
    kept, refused = admit(offered, options.max_references, options.max_reference_bytes)
    if left_out := left_out + refused:
        log.warning(
            "%d of %d references were left out: max_references is %d and max_reference_bytes is %d.",
            left_out, left_out + len(kept), options.max_references, options.max_reference_bytes,
        )  # fmt: skip
    names = _names(dictionary, [row.reference for row in kept])
    dictionary = _configured(dictionary, options)
    if is_multi_label(dictionary, options):
        return _assemble_multi_label(dictionary, as_sets(kept, names), left_out, options)
    kept = [Keyed(key, reference._replace(label=names[_only_label(reference)])) for key, reference in kept]
    chosen = [row.reference for row in kept]
    fast = None
    if kept and too_few_have_references(dictionary, chosen):
        fast = fit_paraphrases_only(cleaned(kept, _cleaner(options, with_quoted)), dictionary)
    elif kept and options.knn == "fast":
        with second_compiler():
            if with_quoted is None:
                with_quoted = options.clean and quoted_parts_help(kept, learning=options.learn)
            taught = cleaned(kept, _cleaner(options, with_quoted))
            fast = fit_fast(taught, dictionary, learning=options.learn, decision=decision)
    return restore(dictionary, chosen, left_out, options, fast, with_quoted=with_quoted)


def is_multi_label(dictionary: Dictionary | None, options: ModelOptions) -> bool:
    return (options.mode or (dictionary and dictionary.mode)) == "multi_label"


def _assemble_multi_label(
    dictionary: Dictionary | None, kept: Sequence[Keyed], left_out: int, options: ModelOptions
) -> Cascade:
    references, fast, multi, with_quoted = [row.reference for row in kept], None, None, False
    if kept:
        check_multi_label_options(options)
    if referenced := labels_by_code(references):
        one_each = [Keyed(key, row._replace(label=main_label(key, row.label))) for key, row in kept]
        with_quoted = options.clean and quoted_parts_help(one_each, learning=True)
        terms = _term_table(dictionary, _by_code(referenced, dictionary), unreferenced=(), published=False)
        fast, multi = fit_multi_label(cleaned(kept, _cleaner(options, with_quoted)), dictionary, terms)
    return restore(dictionary, references, left_out, options, fast, multi, with_quoted=with_quoted)


def check_multi_label_options(options: ModelOptions) -> None:
    if options.knn == "exact" or not options.learn:
        flag = "--knn exact" if options.knn == "exact" else "--no-learn"
        raise UsageError(f"multi_label mode with references needs the learned terms. Drop {flag}.")


def _only_label(reference: Reference) -> str:
    if len(reference.labels) != 1:
        raise UsageError("A reference has several labels or none, which needs --mode multi_label.")
    return reference.labels[0]


def refit(cascade: Cascade, references: Iterable[Reference], left_out: int = 0) -> tuple[Cascade, Lineage]:
    """A cascade of other references. It borrows this one's decision rule, if that is calibrated.

    In multi_label mode the rule is one for each label, and is always measured anew.
    """
    lends = cascade.calibrated and not isinstance(cascade, MultiLabelCascade)
    decision = cascade.fast.value.decision if cascade.fast and lends else None
    with_quoted = cascade.cleaner.with_quoted if decision else None
    refitted = assemble(
        cascade.dictionary, references, cascade.options, decision, left_out=left_out, with_quoted=with_quoted
    )
    lineage = Lineage(lender=cascade.version if decision else None)
    return retrace(refitted, lineage), lineage


def retrace(cascade: Cascade, lineage: Lineage) -> Cascade:
    """Apply a lineage to a fresh cascade: mark a borrowed rule in its version, and add the corrections."""
    if lineage.lender:
        cascade = replace(cascade, version=_digest([cascade.version, lineage.lender]))
    return reduce(with_known, lineage.corrections, cascade)


def restore(
    dictionary: Dictionary | None,
    references: Sequence[Reference],
    left_out: int,
    options: ModelOptions,
    fast: FastModel | None,
    multi: MultiLabelModel | None = None,
    *,
    with_quoted: bool | None,
) -> Cascade:
    """A cascade from what `assemble` kept and fitted."""
    if several := is_multi_label(dictionary, options):
        referenced = labels_by_code(references)
    else:
        referenced = fast.labels(references) if fast else sorted(_labels(references))
    names = _by_code(referenced, dictionary)
    paraphrases_only = too_few_have_references(dictionary, references)
    exact = None
    if references and options.knn == "exact":
        exact = ExactKnn([reference.text for reference in references], _codes(references, names), options)
    cleaner = _cleaner(options, with_quoted)
    known = _known_texts(() if exact or several else references, names, cleaner)
    rules = Rules(
        terms=_term_table(
            dictionary,
            names,
            unreferenced=() if paraphrases_only else names[len(referenced) :],
            published=not references and dictionary is not None and dictionary.match == "substring",
        ),
        known=known.said,
        exact=exact is not None,
        paraphrases_only=paraphrases_only,
        min_lead=options.min_lead,
        # It falls with each reference that a person labels, so that no one of them changes many answers.
        give_way_up_to=1 - fast.human_references / CALIBRATED_REFERENCES if fast else 1.0,
    )
    cascade = Cascade(
        version=_version(dictionary, references, options),
        options=options,
        names=names,
        dictionary=dictionary,
        references=tuple(references),
        reference_bytes=sum(len(utf8(reference.text)) for reference in references),
        left_out=left_out,
        cleaner=cleaner,
        known=known,
        rules=Held(rules),
        fast=Held(fast) if fast else None,
        exact=exact,
        thresholds=thresholds_by_code(options.label_thresholds, names),
    )
    if not several:
        return cascade
    parts = {field.name: getattr(cascade, field.name) for field in fields(cascade) if field.init}
    return _with_known_sets(
        MultiLabelCascade(**parts, label_sets=(), multi=multi and Held(multi)), references
    )


def too_few_have_references(dictionary: Dictionary | None, references: Iterable[Reference]) -> bool:
    """Whether half of the labels or more have no references.

    A model of the rest would then give their labels to nearly every text. So the written terms decide, and
    a reference decides only its own text and close paraphrases of it.
    """
    referenced = _labels(references)
    return 2 * len(referenced) <= len(referenced.union(dictionary.labels if dictionary else ()))


def with_known(cascade: Cascade, references: Sequence[Reference]) -> Cascade:
    """The same model, but for these texts, which get these labels."""
    keyed = sorted(current(references), key=lambda row: row.key)
    rows = [row.reference for row in keyed]
    present = {label_key(name): name for name in cascade.names}
    names = {
        typed: present.get(label_key(name), name)
        for typed, name in spellings(label for row in rows for label in row.labels).items()
    }
    if isinstance(cascade, MultiLabelCascade):
        rows = [row.reference for row in as_sets(keyed, names)]
    else:
        rows = [row._replace(label=names[_only_label(row)]) for row in rows]
    every = (*cascade.names, *sorted(set(names.values()).difference(cascade.names)))
    cascade = replace(
        cascade,
        version=_digest([cascade.version, [row[:3] for row in rows]]),
        names=every,
        thresholds=thresholds_by_code(cascade.options.label_thresholds, every),
    )
    if isinstance(cascade, MultiLabelCascade):
        return _with_known_sets(cascade, rows)
    known = _known_texts(rows, every, cascade.cleaner, cascade.known)
    return replace(cascade, known=known, rules=Held(cascade.rules.value._replace(known=known.said)))


def _with_known_sets(cascade: MultiLabelCascade, references: Iterable[Reference]) -> MultiLabelCascade:
    human = [reference for reference in references if not reference.machine]
    sets = tuple(dict.fromkeys([*cascade.label_sets, *(reference.labels for reference in human)]))
    place_of = {labels: place for place, labels in enumerate(sets)}
    places = np.array([place_of[reference.labels] for reference in human], np.int32)
    known = index_known_mail(human, places, cascade.cleaner, cascade.known)
    return replace(cascade, label_sets=sets, known=known).with_cuts()


def _labels(references: Iterable[Reference]) -> set[str]:
    return {label for reference in references for label in reference.labels}


def _by_code(referenced: Sequence[str], dictionary: Dictionary | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*referenced, *(dictionary.labels if dictionary else ())]))


def _cleaner(options: ModelOptions, with_quoted: bool | None) -> Cleaner:
    """Exact mode is the published method, which reads texts as they are."""
    return Cleaner(enabled=options.cleans, with_quoted=bool(with_quoted))


def _codes(references: Iterable[Reference], names: Sequence[str]) -> list[int]:
    code_of = {name: code for code, name in enumerate(names)}
    return [code_of[reference.labels[0]] for reference in references]


def _known_texts(
    references: Iterable[Reference], names: Sequence[str], cleaner: Cleaner, earlier: KnownMail | None = None
) -> KnownMail:
    human = [reference for reference in references if not reference.machine]
    codes = np.array(_codes(human, names), np.int32)
    return index_known_mail(human, codes, cleaner, earlier)


def _term_table(
    dictionary: Dictionary | None, names: Sequence[str], *, unreferenced: Iterable[str], published: bool
) -> TermTable:
    """As `published`, all labels share the softmax. Otherwise those without a hit count as one rival."""
    entries, code_of = (
        dictionary.entries if dictionary else (),
        {name: code for code, name in enumerate(names)},
    )
    is_unreferenced = np.zeros(len(names), bool)
    is_unreferenced[[code_of[name] for name in unreferenced]] = True
    return TermTable(
        codes=np.array([code_of[label] for label, _ in entries], np.int32),
        weights=np.array([term.weight for _, term in entries], np.float64),
        pins=np.array([term.pin for _, term in entries], bool),
        unreferenced=is_unreferenced,
        label_count=len(dictionary.labels) if dictionary else 0,
        absent_rivals=len(names) if published else 1,
        multi_label=dictionary is not None and dictionary.mode == "multi_label",
    )


def _configured(dictionary: Dictionary | None, options: ModelOptions) -> Dictionary | None:
    """The dictionary with the `mode` and `match` of the options, where those are set."""
    if dictionary is None:
        return None
    wanted = options.mode or dictionary.mode, options.match or dictionary.match
    if wanted == (dictionary.mode, dictionary.match):
        return dictionary
    return Dictionary(dictionary.terms, *wanted, dictionary.lowercase)


def _names(dictionary: Dictionary | None, references: list[Reference]) -> dict[str, str]:
    """By label as typed: its name.

    The dictionary's spelling wins, and then the files', so that a live record never renames a label.
    """
    from_files = spellings(label for row in references if row.offset is None for label in row.labels)
    live = spellings(label for row in references if row.offset is not None for label in row.labels)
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
    # The bounds are left out, since they matter only through which references were kept. Live records count
    # by the order of their offsets, not by the offsets themselves.
    settings = options.model_dump(
        exclude={"max_references", "max_reference_bytes", "max_labels", "mode", "match"}
    )
    if thresholds := settings.pop("label_thresholds"):
        settings["label_thresholds"] = {label_key(name): value for name, value in thresholds.items()}
    if dictionary is None and options.mode == "multi_label":
        settings["mode"] = options.mode
    live = sorted((row.offset, index) for index, row in enumerate(references) if row.offset is not None)
    drawn = [index for index, row in enumerate(references) if row.random]
    head = [REVISION, terms, settings, [index for _, index in live], *([drawn] if drawn else [])]
    return _digest(head, (row[:3] for row in references))


def _digest(head: Any, rows: Iterable[Any] = ()) -> str:
    digest = hashlib.sha256(json.dumps(head, sort_keys=True).encode())
    for row in rows:
        digest.update(json.dumps(row).encode())
    return digest.hexdigest()[:12]
