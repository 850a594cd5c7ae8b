"""Which labelled rows a model has among its references. Its answers to those prove nothing."""

from collections.abc import Iterable, Sequence
from itertools import chain, compress

from siftline.api import Classifier
from siftline.model.inputs import Reference
from siftline.model.text.cleaning.cleaner import Cleaner
from siftline.model.text.normalising import label_key, text_key


def all_references(model: Classifier) -> list[Reference]:
    """Those that it was fitted to, and then those that `with_known` gave it."""
    return list(chain(model.references, *model.lineage.corrections))


def refitted_to(model: Classifier, stays: Sequence[bool]) -> Classifier:
    """The model with only those of `all_references` that stay."""
    fitted = len(model.references)
    refit = model.refitted(list(compress(model.references, stays)))
    corrections = list(compress(chain(*model.lineage.corrections), stays[fitted:]))
    return refit.with_known(corrections) if corrections else refit


def said(rows: Iterable[Reference]) -> Sequence[str]:
    """The rows' texts, cleaned. Another greeting or signature does not make a text a new one."""
    return Cleaner(enabled=True).texts([row.text for row in rows])


def known_to(model: Classifier, rows: Iterable[Reference]) -> list[bool]:
    """By row: whether it is one of the model's references."""
    keys = set(map(text_key, said(all_references(model))))
    return [text_key(text) in keys for text in said(rows)]


def answers(model: Classifier, texts: Iterable[str]) -> list[tuple[str, ...]]:
    """By text: the labels that it gets, in either mode."""
    predictions = model.classify(texts)
    if predictions.multi_labels is not None:
        return predictions.multi_labels
    return [() if each.label is None else (each.label,) for each in predictions]


def label_keys(labels: Iterable[str]) -> frozenset[str]:
    return frozenset(map(label_key, labels))
