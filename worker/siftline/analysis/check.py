"""What a model's files hold that their owner may not have meant."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from siftline.api import Classifier
from siftline.model.confidence.thresholds import unknown_names
from siftline.model.inputs import Reference
from siftline.model.text.normalising import label_key, text_key
from siftline.model.written.dictionary import Dictionary
from siftline.wording import UNCALIBRATED, counted, listed, nearest, shorten

# A label with fewer references than this rarely wins a text that is not a close paraphrase.
FEW_REFERENCES = 5
# Texts under two labels that are named one by one. The rest are counted.
SHOWN_CONFLICTS = 1000
# How alike two labels are before they are asked about. Lower finds more slips, and more that are none.
_SAME_LABEL_SIMILARITY = 0.8

# What only someone who expects a regular expression or a wildcard writes. `C++`, `why?` and `f**k` are words.
_PATTERN = re.compile(
    r"""
      \\[dwsb](?![a-z]{2}) | \\[DWS](?![A-Za-z]) | \\b | \\[.(+?$*\[-]  # \d and \.
    | (?<!\*)\*(?!\*|$) | \.[*+]                                    # a star before the end, and .*
    | \[[^\[\]]*(\w-\w)\][*+?{]? | \w\[\w{2,3}\] | \[\w{2}\]\w      # [0-9] and gr[ae]y
    | \{\d+(,\d*)?\} | \w\|\w | \w\ \|\ \w | \(\?                  # {3}, a|b and (?i)
    | [^\W\d]\?[^\W\d](?!\w*=) | \)[?+] | ^\^\w | ^%\w.*%$         # colou?r, ^start and %like%
    """,
    re.VERBOSE,
)

Rows = Callable[[], Iterable[tuple[str, Reference]]]
"""Reads a file from its start, and gives each row with its place."""


def describe(model: Classifier) -> Iterator[str]:
    """What was read, a line each."""
    if model.dictionary:
        terms = [term for terms in model.dictionary.terms.values() for term in terms]
        yield (
            f"dictionary: {counted(len(terms), 'term')} ({sum(term.pin for term in terms):,} pinned), "
            f"{counted(len(model.dictionary.labels), 'label')}"
        )
    if model.references:
        yield (
            f"references: {len(model.references):,} kept "
            f"({sum(row.machine for row in model.references):,} labelled by machine), "
            f"{counted(len(_label_counts(model)), 'label')}, "
            f"{counted(model.reference_bytes, 'byte')}"
        )
    calibrated = "calibrated" if model.calibrated else "not calibrated"
    yield f"model: {model.version}, {counted(len(model.labels), 'label')}, confidence {calibrated}"


def doubts(model: Classifier, files: Iterable[Rows]) -> Iterator[str]:
    """What deserves a look, though the model works. Each of `files` reads one file's references."""
    # Between files there is no conflict, since one of them wins. In multi_label mode a text gets all labels.
    for rows in () if model.multi_label else files:
        yield from _conflicts(rows)
    counts = _label_counts(model)
    if model.dictionary:
        yield from () if model.multi_label else _shared_terms(model.dictionary)
        yield from _patterns(model.dictionary)
        if counts:
            yield from _labels_without_references(model.dictionary, counts)
    yield from _lookalikes(model.labels)
    for _, message in unknown_names(model.options.label_thresholds, model.labels):
        yield f"{message} It counts once a live reference has that label."
    if model.multi_label:
        yield from _lists_in_doubt(model, counts)
    elif len(counts) == 1:
        yield (
            f"Every reference has the label {next(iter(counts))!r}, so the model cannot learn what else "
            "there is. Add examples of other texts, under a label such as 'other'."
        )
    if few := sorted(label for label, count in counts.items() if count < FEW_REFERENCES):
        yield f"Fewer than {FEW_REFERENCES} references for {listed(few)}. Add some."
    if not model.calibrated:
        yield UNCALIBRATED


def _label_counts(model: Classifier) -> Counter[str]:
    return Counter(label for row in model.references for label in row.labels)


def _lists_in_doubt(model: Classifier, counts: Counter[str]) -> Iterator[str]:
    if everywhere := sorted(label for label, count in counts.items() if count == len(model.references)):
        yield (
            f"Every reference has {listed(everywhere)}, so the model cannot learn where that does not apply. "
            "Add other texts, with [] if they have no label."
        )
    for label in sorted(counts):
        parts = [part.strip() for part in re.split(r"[|,;]", label)]
        if len(parts) > 1 and any(part in counts for part in parts):
            yield f"The label {label!r} looks like several. Write a list in JSON, or check label_separator."
            return


def _conflicts(rows: Rows) -> Iterator[str]:
    """Texts under two labels. The first reading keeps only hashes; a second finds the rows behind them."""

    def judged() -> Iterator[tuple[str, str, Reference]]:
        return (
            (text_key(row.text), place, row)
            for place, row in rows()
            if row.text.strip() and row.label and not row.machine
        )

    hashes = np.fromiter(
        ((hash(key), hash(label_key(row.labels[0]))) for key, _, row in judged()), (np.int64, 2)
    )
    hashes = hashes[np.argsort(hashes[:, 0])]
    same = hashes[1:] == hashes[:-1]
    disputed = set(hashes[1:, 0][same[:, 0] & ~same[:, 1]].tolist())
    texts: dict[str, dict[str, tuple[str, Reference]]] = defaultdict(dict)
    for key, place, row in judged() if disputed else ():
        if hash(key) in disputed and (key in texts or len(texts) < SHOWN_CONFLICTS):
            texts[key].setdefault(label_key(row.labels[0]), (place, row._replace(text=shorten(row.text))))
    for first, *others in map(dict.values, texts.values()):
        if others:
            where = " and ".join(f"{row.label!r} in {place}" for place, row in (first, *others))
            yield f"One text, {first[1].text!r}, is {where}. Keep the right one."
    if len(disputed) > len(texts):
        yield f"{counted(len(disputed) - len(texts), 'more text')} under two labels or more."


def _lookalikes(labels: Iterable[str]) -> Iterator[str]:
    alike = defaultdict(list)
    for label in labels:
        alike[re.sub(r"[\s_.,;:-]", "", label_key(label))].append(label)
    for key, spellings in alike.items():
        if len(spellings) > 1 and not key.isdigit():
            yield f"The labels {listed(spellings)} differ only in punctuation. Are they one label?"


def _shared_terms(dictionary: Dictionary) -> Iterator[str]:
    owners: dict[str, dict[str, str]] = defaultdict(dict)
    for label, terms in dictionary.terms.items():
        for term in terms:
            if term.weight > 0:
                owners[term.term if term.case_sensitive else text_key(term.term)][label] = term.term
    for spellings in owners.values():
        if len(spellings) > 1:
            written = next(iter(spellings.values()))
            yield f"The term {written!r} is under {listed(list(spellings))}, so it speaks for each."


def _patterns(dictionary: Dictionary) -> Iterator[str]:
    for label, terms in dictionary.terms.items():
        for term in terms:
            if _PATTERN.search(term.term.strip()):
                yield (
                    f'The term "{shorten(term.term)}" of {label!r} looks like a pattern, but terms are not '
                    "patterns: it matches only as it is written. A * at the very end is the one wildcard."
                )


def _labels_without_references(dictionary: Dictionary, counts: Counter[str]) -> Iterator[str]:
    spellings = {label_key(label): label for label in counts}
    unclaimed = spellings.keys() - set(map(label_key, dictionary.labels))
    alone = []
    for label in dictionary.labels:
        if label_key(label) in spellings:
            continue
        if near := nearest(label_key(label), unclaimed, _SAME_LABEL_SIMILARITY):
            yield f"The dictionary has {label!r} and the references {spellings[near]!r}. Are they one label?"
        else:
            alone.append(label)
    if alone:
        yield f"No references for {listed(alone)}: written terms alone decide there."
