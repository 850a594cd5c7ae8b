"""Fit `fast` mode to the references: once for each held-out fold, then on all of them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from siftline.model.calibration import calibrate, default_decision
from siftline.model.corpus import analyse, count_holders, fold_energies, over_chunks
from siftline.model.dictionary import Dictionary
from siftline.model.evidence import Effort, Evidence, Examples, Fit, snip
from siftline.model.fast import FastModel
from siftline.model.index import Index, build_index, divergences
from siftline.model.jit import Flags, Floats, Longs
from siftline.model.learned import learn, nothing_learned
from siftline.model.letters import FOLDED
from siftline.model.references import Keyed
from siftline.model.tokens import KINDS, PAIR, PART, PUNCTUATION
from siftline.model.trust import Trust

_FOLDS = 5
_FEWEST_HELD_OUT, _ENOUGH_HELD_OUT = 100, 4_000
"""Under the first, nothing is calibrated. At the second, further folds would only slow the start."""
_RARE_LABEL = 5
"""A label with fewer references, and a tenth of the median label's at most, is taken to be new."""
_MOST_CORRECTIONS = 2_000
"""The newest so many decide their paraphrases. Each one slows every event a little."""


def fit_fast(
    rows: Sequence[Keyed],
    names: Sequence[str],
    dictionary: Dictionary | None,
    *,
    learning: bool,
    only_close: bool,
) -> FastModel:
    """`rows` are in key order, and `names` starts with the dictionary's labels.

    With `only_close`, the model answers for close paraphrases of its references and searches for no other text.
    """
    fitter = _Fitter(rows, names, dictionary, learning=learning and not only_close)
    everything = np.ones(len(rows), bool)
    if only_close:
        model = fitter.model(everything)
        return fitter.with_corrections(model, np.arange(len(rows)))._replace(
            decision=model.decision._replace(gate=-np.inf)
        )
    decision = fitter.measure()
    model = fitter.model(everything)
    if decision:
        model = model._replace(decision=decision, calibrated=True)
    return fitter.with_corrections(model, fitter.corrections(model))


class _Fitter:
    def __init__(
        self, rows: Sequence[Keyed], names: Sequence[str], dictionary: Dictionary | None, *, learning: bool
    ) -> None:
        # Labels are numbered by their texts, so that no tie depends on what they are called.
        members = defaultdict(list)
        for index, row in enumerate(rows):
            members[row.reference.label].append(index)
        ordered = sorted(members, key=lambda name: [rows[index].key for index in members[name]])
        self.sources = np.concatenate([members[name] for name in ordered])
        self.rows = [rows[index] for index in self.sources.tolist()]
        self.texts = [row.reference.text for row in self.rows]
        self.human = np.array([not row.reference.machine for row in self.rows])
        self.sizes = np.array([len(members[name]) for name in ordered])
        self.labels = np.repeat(np.arange(len(ordered), dtype=np.int32), self.sizes)
        code_of = {name: code for code, name in enumerate(names)}
        self.codes = np.array([code_of[name] for name in ordered], np.int32)
        label_of_code = np.full(len(names), -1, np.int32)
        label_of_code[self.codes] = range(len(ordered))

        self.dictionary, self.learning = dictionary, learning
        self.effort = (
            Effort(*(3, 400, 5, 4, 256, 0.25, 0.5, 0.6))
            if learning
            else Effort(*(4, 6000, 6, 4, 256, 9.0, 0.8, 4.0))
        )
        self.analysis = analyse(self.texts)
        self.trust = Trust(dictionary, label_of_code, self.texts, self.labels)
        snippets, sizes = over_chunks(self.texts, snip, self.effort.snippet)
        self.examples = Examples(
            self.labels,
            np.r_[0, np.cumsum(self.sizes)].astype(np.int32),
            snippets,
            np.r_[0, np.cumsum(sizes)],
        )

    def model(self, included: Flags) -> FastModel:
        """Fitted to some of the references, and not calibrated."""
        vocabulary, corpus, kinds, _ = self.analysis
        texts, labels, count = np.flatnonzero(included), self.labels[included], len(self.sizes)
        learned = learn(corpus, texts, labels, count) if self.learning else nothing_learned(count)
        holders = count_holders(corpus, texts, np.zeros(len(texts), np.int32), 1)
        weights = self._index_weights(texts, holders)
        fit = Fit(
            fold_energies(corpus, corpus.weights * (holders > 0) * (kinds != PUNCTUATION)),
            learned,
            build_index(corpus, texts, weights),
            Index(*(np.zeros(0, kind) for kind in (np.int32, np.int32, np.float32, np.float32))),
            self.trust.labels,
            self.trust.weights(included & self.human, learning=self.learning),
        )
        decision = default_decision(learning=self.learning)
        return FastModel(
            vocabulary, self.examples, fit, self.effort, decision, False, self.codes, self.sources
        )

    def _index_weights(self, texts: Longs, holders: Floats) -> Floats:
        """By row: a neighbour should share the terms that tell labels apart."""
        _, corpus, kinds, _ = self.analysis
        priors = np.bincount(self.labels[texts], minlength=len(self.sizes)) / len(texts)
        telling = divergences(corpus, texts, self.labels[texts], priors)
        once = telling[(holders == 1) & (kinds != PART)]
        telling[holders == 0] = once.sum() / (2 * len(once) + 1)
        rarity = 1 + np.log((1 + len(texts)) / (1.0 + np.maximum(holders, 1)))
        weights = (telling + 0.001) ** 0.7 * rarity**0.5 * np.where(kinds == PAIR, 0.8, 1)
        return weights.astype(np.float32)  # type: ignore[no-any-return]

    def measure(self):
        """The decision that held-out references support, or None where there are too few."""
        fold_of: dict[str, int] = {}
        for row in self.rows:  # Dealt out label by label, and duplicates together.
            fold_of.setdefault(row.key, len(fold_of) % _FOLDS)
        folds = np.array([fold_of[row.key] for row in self.rows])
        held_out = []
        for fold in range(_FOLDS):
            taught = np.isin(self.labels, self.labels[folds != fold])
            texts = np.flatnonzero((folds == fold) & self.human & taught)[: _ENOUGH_HELD_OUT * 1000]
            if len(texts) and sum(len(earlier) for _, earlier in held_out) < _ENOUGH_HELD_OUT * 0.95:
                held_out.append((folds != fold, texts))
        if sum(len(texts) for _, texts in held_out) < _FEWEST_HELD_OUT or len(self.sizes) < 2:
            return None
        pieces = []
        for included, texts in held_out:
            model = self.model(included)
            pieces.append([self._gather(model, texts, gate) for gate in (-np.inf, np.inf)])
            del model
        clear, searched = map(_joined, zip(*pieces, strict=True))
        labels = self.labels[np.concatenate([texts for _, texts in held_out])]
        return calibrate(clear, searched, labels, len(self.sizes), default_decision(learning=self.learning))

    def _gather(self, model: FastModel, indexes: Longs, gate: float) -> Evidence:
        texts, pieces = [self.texts[index] for index in indexes.tolist()], []
        for chunk, batch in FOLDED.chunks(texts):
            pieces.append(model.gather(batch, self.dictionary and self.dictionary.hits(chunk, batch), gate))
        return _joined(pieces)

    def corrections(self, model: FastModel) -> Longs:
        """The live records and the references of new labels that the learned terms do not follow firmly."""
        offsets = np.array(
            [-1 if row.reference.offset is None else row.reference.offset for row in self.rows]
        )
        new = (self.sizes < _RARE_LABEL) & (self.sizes * 10 <= np.median(self.sizes[self.labels]))
        texts = np.flatnonzero(((offsets >= 0) | new[self.labels]) & self.human)
        if len(texts):
            evidence = self._gather(model, texts, -np.inf)
            texts = texts[(evidence.candidates[:, 0] != self.labels[texts]) | (evidence.leads < 1.2)]
        return np.sort(texts[np.argsort(-offsets[texts], kind="stable")[:_MOST_CORRECTIONS]])

    def with_corrections(self, model: FastModel, texts: Longs) -> FastModel:
        """The model with these references deciding their close paraphrases."""
        if not len(texts):
            return model
        _, corpus, kinds, part_counts = self.analysis
        # Closeness looks at words alone, long and rare ones above all. An unknown word is taken to be longish.
        sizes = 1 + np.where(
            np.arange(len(kinds)) < KINDS, (corpus.weights > 0) * np.isin(kinds, (2, 5)) * 12, part_counts
        )
        weights = np.sqrt(corpus.weights * sizes**0.7) * ~np.isin(kinds, (PAIR, PUNCTUATION))
        index = build_index(corpus, texts, weights.astype(np.float32))
        return model._replace(fit=model.fit._replace(corrections=index))


def _joined(pieces: Sequence[Evidence]) -> Evidence:
    return Evidence(*map(np.concatenate, zip(*pieces, strict=True)))
