"""The saved model: a folder with no pickle in it.

`sources-*.json` has the terms, references, corrections and settings. `fitted-*.npz` only saves time: a
release that fits differently ignores it and refits from the sources.

Format 2 adds what the first release would misread: corrections from `with_known`, `label_thresholds`, lists
of labels, and the mark of a question drawn at random. A model with none of those is written as format 1, so
that workers which have not been upgraded yet can open it.
"""

import io
import json
import math
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import Any, get_type_hints

import numpy as np

from siftline.files.folder import Heading, read_folder, write_folder
from siftline.files.storage import Uri
from siftline.kernels.lanes import aligned_zeros
from siftline.model.assembly import REVISION, Lineage, assemble, is_multi_label, restore, retrace
from siftline.model.cascade import Cascade
from siftline.model.fast_mode import FastModel
from siftline.model.inputs import LEAST_WEIGHT, MOST_WEIGHT, Reference
from siftline.model.multi_label.cascade import MultiLabelCascade
from siftline.model.multi_label.model import MultiLabelModel
from siftline.model.options import ModelOptions
from siftline.model.text.labels import label_fault
from siftline.model.written.dictionary import Dictionary


def _array_names(kind: Any, prefix: str = "") -> Iterator[str]:
    """The paths to the arrays and numbers in a named tuple of this type, such as `learned.biases`."""
    for name, hint in get_type_hints(kind).items():
        yield from _array_names(hint, f"{prefix}{name}.") if hasattr(hint, "_fields") else [prefix + name]


_ARRAY_NAMES = tuple(_array_names(FastModel))
_MULTI_LABEL = "multi_label."
"""What the names of a `MultiLabelModel`'s arrays start with."""
_LAYOUT = zlib.crc32(" ".join(_ARRAY_NAMES).encode())
_FITTED_BY = f"revision {REVISION}, Unicode {unicodedata.unidata_version}, layout {_LAYOUT:08x}"
"""The saved arrays are used only where all three agree. So an array can be renamed within a revision."""
_NOT_FITTED = {"min_confidence", "min_lead", "k", "ties", "seed", "label_thresholds"}
"""Settings that can change without a refit."""
_FORMAT_1_FIELDS = 4
"""Of a reference, the first release knows the text, the label, `machine` and the offset."""


def save(cascade: Cascade, lineage: Lineage, folder: Uri) -> None:
    fitted = None
    if cascade.fast:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays_of(cascade))
        fitted = buffer.getvalue()
    heading = Heading(format=_format(cascade, lineage), version=cascade.version, fitted_by=_FITTED_BY)
    write_folder(folder, heading, json.dumps(_sources(cascade) | lineage._asdict()).encode(), fitted)


def _format(cascade: Cascade, lineage: Lineage) -> int:
    newer_rows = any(row.random or not isinstance(row.label, str) for row in cascade.references)
    return 2 if lineage.corrections or cascade.options.label_thresholds or newer_rows else 1


def load(folder: Uri, overrides: Mapping[str, Any]) -> tuple[Cascade, Lineage]:
    heading, written, fitted = read_folder(folder)
    sources = json.loads(written)
    dictionary = sources["dictionary"] and _dictionary(**sources["dictionary"])
    references, left_out = _references(sources["references"]), sources["left_out"]
    lineage = Lineage(sources.get("lender"), tuple(map(_references, sources.get("corrections", ()))))
    saved, options = ModelOptions(**sources["options"]), ModelOptions(**sources["options"] | overrides)
    fitted_alike = saved.model_dump(exclude=_NOT_FITTED) == options.model_dump(exclude=_NOT_FITTED)
    if heading.fitted_by == _FITTED_BY and fitted_alike:
        fast = multi = None
        if fitted:
            arrays = np.load(io.BytesIO(fitted), allow_pickle=False)
            fast = _unflatten(FastModel, arrays, "")
            if is_multi_label(dictionary, options):
                multi = _unflatten(MultiLabelModel, arrays, _MULTI_LABEL)
        cascade = restore(
            dictionary, references, left_out, options, fast, multi, with_quoted=sources.get("with_quoted")
        )
    else:
        cascade = assemble(dictionary, references, options, left_out=left_out)
        lineage = lineage._replace(lender=None)  # It has now measured a calibration of its own.
    return retrace(cascade, lineage), lineage


def _references(rows: list[list[Any]]) -> tuple[Reference, ...]:
    return tuple(
        Reference(text, _usable_label(label) if isinstance(label, str) else tuple(label), *rest)
        for text, label, *rest in rows
    )


def _dictionary(terms: dict[str, list[dict[str, Any]]], **settings: Any) -> Dictionary:
    usable = {
        _usable_label(label): [term | {"weight": _usable_weight(term.get("weight", 1))} for term in listed]
        for label, listed in terms.items()
    }
    return Dictionary(usable, **settings)


def _usable_label(label: str) -> str:
    """An early release saved labels that are refused now. They open spelled out, as escapes."""
    return ascii(label)[1:-1] if label_fault(label) else label


def _usable_weight(weight: float) -> float:
    """The same for weights, which open at the edge of the range."""
    return math.copysign(min(abs(weight), MOST_WEIGHT), weight) if abs(weight) >= LEAST_WEIGHT else 0.0


def _sources(cascade: Cascade) -> dict[str, Any]:
    dictionary = cascade.dictionary
    # An earlier release refuses a setting or a mark that it does not know, so their defaults go unsaid.
    unsaid = {"clean", "label_thresholds"} - cascade.options.model_dump(exclude_defaults=True).keys()
    return {
        "options": cascade.options.model_dump(exclude=unsaid),
        "with_quoted": cascade.cleaner.with_quoted,
        "dictionary": dictionary
        and {
            "terms": {
                label: [term.model_dump(exclude_defaults=True) for term in terms]
                for label, terms in dictionary.terms.items()
            },
            "mode": dictionary.mode,
            "match": dictionary.match,
            "lowercase": dictionary.lowercase,
        },
        "references": [row if row.random else row[:_FORMAT_1_FIELDS] for row in cascade.references],
        "left_out": cascade.left_out,
    }


def arrays_of(cascade: Cascade) -> dict[str, Any]:
    arrays = {name: attrgetter(name)(cascade.fast.value) for name in _ARRAY_NAMES} if cascade.fast else {}
    if isinstance(cascade, MultiLabelCascade) and cascade.multi:
        multi = cascade.multi.value
        arrays |= {_MULTI_LABEL + name: attrgetter(name)(multi) for name in _array_names(MultiLabelModel)}
    return arrays


def _unflatten(kind: Any, arrays: Any, prefix: str) -> Any:
    """The named tuple of this type whose arrays were saved under `_array_names`."""

    def field(name: str, hint: Any) -> Any:
        if hasattr(hint, "_fields"):
            return _unflatten(hint, arrays, f"{prefix}{name}.")
        array = arrays[prefix + name]
        if not array.ndim:
            return array.item()
        aligned = aligned_zeros(array.shape, array.dtype)
        aligned[...] = array
        return aligned

    return kind(*(field(name, hint) for name, hint in get_type_hints(kind).items()))
