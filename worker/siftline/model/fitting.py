"""Fit `fast` mode to the references: once for each held-out fold, then to all of them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from siftline.model.calibration import calibrate, default_decision
from siftline.model.corpus import analyse, count_holders, fold_energies, over_chunks
from siftline.model.corrections import choose_corrections, may_correct, paraphrase_index
from siftline.model.decision import Decision
from siftline.model.dictionary import Dictionary
from siftline.model.fast import FastModel, judge
from siftline.model.index import neighbour_index
from siftline.model.jit import Flags, Held, Longs
from siftline.model.learned import learn, nothing_learned
from siftline.model.letters import FOLDED
from siftline.model.neighbours import EFFORT_ALONE, EFFORT_WITH_LEARNED, Examples, snip
from siftline.model.references import Keyed
from siftline.model.svm import work
from siftline.model.tokens import PUNCTUATION
from siftline.model.trust import Trust
from siftline.model.verdicts import Verdicts

_FOLDS = 5
_FEWEST_HELD_OUT, _ENOUGH_HELD_OUT = 100, 3_800
"""Under the first, nothing is calibrated. Past the second, a further fold would only slow the start."""
_LEAST_SIZE = 0.2
"""Added to a label's share of the mean size, so that a new label is not voted down for being small."""
_HEAVY_WORK = 40_000_000
"""Where a fit takes more `work` than this, half as many held-out references have to do."""


def fit_fast(
    rows: Sequence[Keyed],
    names: Sequence[str],
    dictionary: Dictionary | None,
    *,
    learning: bool,
    only_close: bool,
    decision: Decision | None,
) -> FastModel:
    """`rows` are in key order, and `names` are the labels by code, the dictionary's first.

    With `only_close`, the model searches for no text but close paraphrases of its references. A
    `decision` spares measuring one.
    """
    fitter = _Fitter(rows, names, dictionary, learning=learning and not only_close)
    decision = None if only_close else decision or fitter.measure()
    model = fitter.fit(np.ones(len(rows), bool))
    if only_close:
        model, corrections = model.with_gate(-np.inf), np.arange(len(rows))
    else:
        references = [row.reference for row in fitter.rows]
        suspects = may_correct(references, fitter.labels)
        corrections = choose_corrections(
            references, fitter.labels, suspects, fitter.judge(model, suspects, -np.inf)
        )
    return model._replace(
        corrections=paraphrase_index(fitter.analysis, corrections),
        decision=decision or model.decision,
        calibrated=decision is not None,
    )


class _Fitter:
    """The references, read once, and numbered label by label."""

    def __init__(
        self, rows: Sequence[Keyed], names: Sequence[str], dictionary: Dictionary | None, *, learning: bool
    ) -> None:
        members = defaultdict(list)
        for index, row in enumerate(rows):
            members[row.reference.label].append(index)
        # Labels are numbered by their texts, so that no tie depends on what they are called.
        ordered = sorted(members, key=lambda name: [rows[index].key for index in members[name]])
        self._sources = np.concatenate([members[name] for name in ordered])
        self.rows = [rows[index] for index in self._sources.tolist()]
        self._texts = [row.reference.text for row in self.rows]
        self._human = np.array([not row.reference.machine for row in self.rows])
        sizes = [len(members[name]) for name in ordered]
        self.labels = np.repeat(np.arange(len(ordered), dtype=np.int32), sizes)
        code_of = {name: code for code, name in enumerate(names)}
        self._codes = np.array([code_of[name] for name in ordered], np.int32)
        label_of_code = np.full(len(names), -1, np.int32)
        label_of_code[self._codes] = range(len(ordered))

        self._dictionary, self._learning = dictionary, learning
        self._effort = EFFORT_WITH_LEARNED if learning else EFFORT_ALONE
        self.analysis = analyse(self._texts)
        self._trust = Trust(dictionary, label_of_code, self._texts, self.labels)
        snippets, lengths = over_chunks(self._texts, snip, self._effort.snippet)
        self._examples = Examples(
            self.labels,
            np.cumsum([0, *sizes], dtype=np.int32),
            np.log(np.divide(sizes, np.mean(sizes)) + _LEAST_SIZE).astype(np.float32),
            snippets,
            np.r_[0, np.cumsum(lengths)],
        )

    def fit(self, included: Flags) -> FastModel:
        """A model of some of the references, not calibrated and with no corrections."""
        vocabulary, corpus, kinds, _ = self.analysis
        texts, labels, count = np.flatnonzero(included), self.labels[included], len(self._codes)
        holders = count_holders(corpus, texts, np.zeros(len(texts), np.int32), 1)
        familiar = fold_energies(corpus, corpus.weights * (holders > 0) * (kinds != PUNCTUATION))
        return FastModel(
            vocabulary=vocabulary._replace(energies=np.stack([vocabulary.energies[:, 0], familiar], axis=1)),
            learned=learn(corpus, texts, labels, count, holders)
            if self._learning
            else nothing_learned(count),
            written_labels=self._trust.labels,
            written_weights=self._trust.weights(included & self._human, learning=self._learning),
            examples=self._examples,
            postings=neighbour_index(self.analysis, texts, labels, holders),
            corrections=paraphrase_index(self.analysis, texts[:0]),
            effort=self._effort,
            decision=default_decision(learning=self._learning),
            calibrated=False,
            codes=self._codes,
            sources=self._sources,
        )

    def measure(self) -> Decision | None:
        """The decision that held-out references support, or None where they are too few."""
        fold_of: dict[str, int] = {}
        # Dealt out in turn, so that each label is spread over the folds; duplicates share one.
        folds = np.array([fold_of.setdefault(row.key, len(fold_of) % _FOLDS) for row in self.rows])
        enough = _ENOUGH_HELD_OUT // (1 + (work(self.analysis.corpus, len(self._codes)) > _HEAVY_WORK))
        held_out: dict[int, Longs] = {}
        for fold in range(_FOLDS):
            taught = np.isin(self.labels, self.labels[folds != fold])
            texts = np.flatnonzero((folds == fold) & self._human & taught)
            if len(texts) and sum(map(len, held_out.values())) < enough:
                held_out[fold] = texts
        if sum(map(len, held_out.values())) < _FEWEST_HELD_OUT or len(self._codes) < 2:
            return None
        both_ways = [self._judge_both_ways(folds != fold, texts) for fold, texts in held_out.items()]
        clear, searched = map(np.concatenate, zip(*both_ways, strict=True))
        labels = self.labels[np.concatenate(list(held_out.values()))]
        return calibrate(clear, searched, labels, len(self._codes), default_decision(learning=self._learning))

    def _judge_both_ways(self, included: Flags, texts: Longs) -> tuple[Verdicts, Verdicts]:
        model = self.fit(included)
        return self.judge(model, texts, -np.inf), self.judge(model, texts, np.inf)

    def judge(self, model: FastModel, texts: Longs, gate: float) -> Verdicts:
        held, pieces = Held(model.with_gate(gate)), []
        for chunk, batch in FOLDED.chunks([self._texts[text] for text in texts.tolist()]):
            pieces.append(
                judge(held, batch, self._dictionary.hits(chunk, batch) if self._dictionary else None)
            )
        return np.concatenate(pieces)
