"""Fit `fast` mode to the references: once for each held-out fold, then to all of them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Held, Longs
from siftline.model.confidence.calibration import (
    CALIBRATED_ROWS,
    FEWEST_ROWS,
    HeldOut,
    calibrate,
    carry_over,
    default_decision,
)
from siftline.model.confidence.decision import Decision
from siftline.model.confidence.sampling import FILED, Trial, fairness, label_skew, layers, sample
from siftline.model.fast import FastModel, judge
from siftline.model.features.corpus import analyse, count_holders, fold_energies, over_chunks
from siftline.model.features.tokens import PUNCTUATION
from siftline.model.knn.index import neighbour_index
from siftline.model.knn.neighbours import EFFORT_ALONE, EFFORT_WITH_LEARNED, Examples, snip
from siftline.model.learned.svm import work
from siftline.model.learned.weights import learn, nothing_learned
from siftline.model.references.bounds import Keyed
from siftline.model.references.corrections import choose_corrections, in_doubt, may_correct
from siftline.model.references.lessons import lessons
from siftline.model.references.paraphrases import index_paraphrases, no_paraphrases
from siftline.model.text.letters import FOLDED
from siftline.model.verdicts import Verdicts
from siftline.model.written.dictionary import Dictionary
from siftline.model.written.trust import Trust

_FOLDS = 5
_ENOUGH_HELD_OUT = 3_800
"""Past so many rows, a further fold would only slow the start."""
_MOSTLY, _SOUND = 2 / 3, 0.9
"""For confidence to be called calibrated, this share of a person's rows must be at least so fair."""
_ONE_OF_EACH = 0.8
"""A label's only row is wrong when held out, and so stands for the labels that a sample has missed. But
where over this share of the rows are such, somebody wrote one for each label, and none is held out."""
_MOST_GROWTH = 1.25
"""An earlier decision serves until the references have grown or shrunk by this factor."""
_SKEW_SCORE = 0.3
"""What a label's score loses for each unit of `label_skew`."""
_RESTRAINT = 0.3
"""How much less each correction teaches where corrections are all there is, and in proportion below that.
They are the hardest texts, and a fit that follows many of them closely gets the usual ones wrong."""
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
    fitter = _Fitter(rows, names, dictionary, learning=learning and not only_close, only_close=only_close)
    if only_close or (decision and not 1 / _MOST_GROWTH <= len(rows) / decision.rows <= _MOST_GROWTH):
        decision = None
    calibrated = decision is not None
    if not (calibrated or only_close):
        decision, calibrated = fitter.measure()
    model = fitter.fit(np.ones(len(rows), bool))
    if only_close:
        model, corrections = model.with_gate(-np.inf), np.arange(len(rows))
    else:
        references, suspects = [row.reference for row in fitter.rows], fitter.suspects
        corrections = choose_corrections(
            references, fitter.labels, suspects, fitter.judge(model, suspects, -np.inf)
        )
    return model._replace(
        corrections=index_paraphrases(fitter.analysis, fitter.texts, fitter.labels, corrections),
        decision=decision or model.decision,
        calibrated=calibrated,
    )


class _Fitter:
    """The references, read once, and numbered label by label."""

    def __init__(
        self,
        rows: Sequence[Keyed],
        names: Sequence[str],
        dictionary: Dictionary | None,
        *,
        learning: bool,
        only_close: bool,
    ) -> None:
        members = defaultdict(list)
        for index, row in enumerate(rows):
            members[row.reference.label].append(index)

        def place(name: str) -> tuple[bool, list[str], list[str]]:
            """By their texts, so that no tie depends on labels' names; and a live record moves none."""
            filed = [rows[index].key for index in members[name] if rows[index].reference.offset is None]
            return not filed, filed, [rows[index].key for index in members[name]]

        ordered = sorted(members, key=place)
        self._sources = np.concatenate([members[name] for name in ordered])
        self.rows = [rows[index] for index in self._sources.tolist()]
        self.texts = [row.reference.text for row in self.rows]
        self._human = np.array([not row.reference.machine for row in self.rows])
        sizes = [len(members[name]) for name in ordered]
        self.labels = np.repeat(np.arange(len(ordered), dtype=np.int32), sizes)
        code_of = {name: code for code, name in enumerate(names)}
        self._codes = np.array([code_of[name] for name in ordered], np.int32)
        label_of_code = np.full(len(names), -1, np.int32)
        label_of_code[self._codes] = range(len(ordered))

        self._dictionary, self._learning = dictionary, learning
        self._effort = EFFORT_WITH_LEARNED if learning else EFFORT_ALONE
        self.analysis = analyse(self.texts)
        self._trust = Trust(dictionary, label_of_code, self.texts, self.labels)
        references = [row.reference for row in self.rows]
        self._layers = layers(references, written=dictionary is not None)
        self._measuring = not only_close
        self.suspects = may_correct(references, self.labels)
        doubted = in_doubt(references, self.suspects[:0] if only_close else self.suspects)
        corpus, shown, withheld = lessons(self.analysis, self.texts, self.labels, doubted)
        self._taught = self.analysis._replace(corpus=corpus)
        snippets, lengths = over_chunks(shown, snip, self._effort.snippet)
        self._examples = Examples(
            self.labels,
            np.cumsum([0, *sizes], dtype=np.int32),
            np.log(np.divide(sizes, np.mean(sizes)) + _LEAST_SIZE).astype(np.float32),
            snippets,
            np.r_[0, np.cumsum(lengths)],
            withheld,
        )

    def fit(self, included: Flags) -> FastModel:
        """A model of some of the references, not calibrated and with no corrections."""
        if not self._measuring:
            return self._fit(included, self._human)
        fair, surplus = included * self._fairness, included * self._human * (1 - self._fairness)
        # Corrections may outweigh machine rows as they please, but not a fair sample.
        grip = fair.sum() / max((included - surplus).sum(), 1)
        restraint = _RESTRAINT * grip * surplus * surplus.sum() / included.sum()
        model = self._fit(included, fair, restraint)
        if self._learning:
            skew = label_skew(self.labels[included], surplus[included], len(self._codes))
            model.learned.biases[: len(skew)] -= (_SKEW_SCORE * grip * skew).round(4)
        return model

    def _fit(self, included: Flags, judges: Doubles | Flags, restraint: Doubles | float = 0.0) -> FastModel:
        """By reference: its say in the written terms' record, and the share of it that is not to teach."""
        vocabulary, corpus, kinds, _ = self._taught
        corpus = corpus._replace(gaps=(corpus.gaps + restraint * (1 - corpus.gaps)).astype(np.float32))
        texts, labels, count = np.flatnonzero(included), self.labels[included], len(self._codes)
        holders = count_holders(corpus, texts, np.zeros(len(texts), np.int32), 1)
        familiar = fold_energies(corpus, corpus.weights * (holders > 0) * (kinds != PUNCTUATION))
        return FastModel(
            vocabulary=vocabulary._replace(energies=np.stack([vocabulary.energies[:, 0], familiar], axis=1)),
            learned=learn(corpus, texts, labels, count, holders)
            if self._learning
            else nothing_learned(count),
            written_labels=self._trust.labels,
            written_weights=self._trust.weights(included * judges.astype(float), learning=self._learning),
            examples=self._examples,
            postings=neighbour_index(self._taught._replace(corpus=corpus), texts, labels, holders),
            corrections=no_paraphrases(),
            effort=self._effort,
            decision=self._default(included),
            answers=int((included & self._human).sum()),
            calibrated=False,
            codes=self._codes,
            sources=self._sources,
        )

    @cached_property
    def _fairness(self) -> Doubles:
        return fairness(self._layers, self._trial)

    def _trial(self, included: Flags, texts: Longs) -> Trial:
        model = self._fit(included, (self._layers == FILED) & self._human.all())
        verdicts, own = self.judge(model, texts, np.inf), np.flatnonzero(included)
        return Trial(
            right=verdicts["codes"][:, 0] == self._codes[self.labels[texts]],
            confidences=verdicts["shares"][:, 0],
            leads=verdicts["lead"],
            own_lead=float(np.median(self.judge(model, own[:: 1 + len(own) // 500], -np.inf)["lead"])),
        )

    def measure(self) -> tuple[Decision, bool]:
        """The decision that held-out references support, and whether they are enough to vouch for it.

        Corrections are left out of the folds too. They are the very texts that the other rows got wrong,
        so beside them those rows would look worse than the traffic does.
        """
        wanted = self._default(np.ones(len(self.rows), bool))
        if len(self._codes) < 2 or self._human.sum() <= FEWEST_ROWS:
            return wanted, False
        fair = sample(self._fairness)
        included = fair | ~self._human
        folds = self._deal(fair, included)
        if sum(fair[texts].sum() for _, texts in folds) <= FEWEST_ROWS:
            return wanted, False
        both_ways = [self._judge_both_ways(*fold) for fold in folds]
        clear, searched = map(np.concatenate, zip(*both_ways, strict=True))
        texts, default = np.concatenate([texts for _, texts in folds]), self._default(included)
        measured = calibrate(
            HeldOut(clear, searched, self.labels[texts], fair[texts]), len(self._codes), default
        )
        share = fair.sum() / self._human.sum()
        sound = self._fairness >= _SOUND
        vouched = (sound & fair)[
            texts
        ].sum() >= CALIBRATED_ROWS and sound.sum() >= _MOSTLY * self._human.sum()
        return carry_over(measured, default, wanted, share), bool(vouched)

    def _deal(self, fair: Flags, included: Flags) -> list[tuple[Flags, Longs]]:
        """For as many folds as are needed: the references to fit, and those to hold out."""
        fold_of: dict[str, int] = {}
        # Dealt out in turn, so that each label is spread over the folds; duplicates share one.
        numbers = np.array([fold_of.setdefault(row.key, len(fold_of) % _FOLDS) for row in self.rows])
        enough = _ENOUGH_HELD_OUT // (1 + (work(self.analysis.corpus, len(self._codes)) > _HEAVY_WORK))
        alone = np.bincount(self.labels, included)[self.labels] == 1
        one_of_each = (alone & fair).sum() > _ONE_OF_EACH * fair.sum()
        folds = []
        for number in range(_FOLDS):
            fitted, held = included & (numbers != number), included & (numbers == number)
            if one_of_each:
                held &= ~alone
            if enough > 0 and fair[held].any() and fitted.any():
                folds.append((fitted, np.flatnonzero(held)))
                enough -= fair[held].sum()
        return folds

    def _default(self, included: Flags) -> Decision:
        return default_decision(
            learning=self._learning,
            labels=len(self._codes),
            answers=int((included & self._human).sum()),
            guesses=int((included & ~self._human).sum()),
        )

    def _judge_both_ways(self, included: Flags, texts: Longs) -> tuple[Verdicts, Verdicts]:
        model = self.fit(included)
        return self.judge(model, texts, -np.inf), self.judge(model, texts, np.inf)

    def judge(self, model: FastModel, texts: Longs, gate: float) -> Verdicts:
        held, pieces = Held(model.with_gate(gate)), []
        for chunk, batch in FOLDED.chunks([self.texts[text] for text in texts.tolist()]):
            pieces.append(
                judge(held, batch, self._dictionary.hits(chunk, batch) if self._dictionary else None)
            )
        return np.concatenate(pieces)
