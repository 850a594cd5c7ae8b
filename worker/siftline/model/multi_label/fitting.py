"""Fit `multi_label` mode to the references.

As for one label, models of all but one fold come first, and the held-out folds give the rule. The checks for
footers, templates and corrections want one label for each reference. They get its rarest.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Floats, Held, Longs
from siftline.model.confidence.calibration import CALIBRATED_REFERENCES, FEWEST_REFERENCES, default_decision
from siftline.model.confidence.fair_sample import (
    FAIR_MAJORITY,
    FILED,
    Trial,
    fairness,
    layers,
    sample,
    spread_sample,
    were_asked,
)
from siftline.model.fast_mode import FastModel
from siftline.model.features.corpus import count_holders, vectorise
from siftline.model.knn.index import build_index, neighbour_weights
from siftline.model.learned import svm
from siftline.model.learned.weights import learn
from siftline.model.multi_label.calibration import WIDE_GATE, HeldOut, best_f1, calibrate, default_rule
from siftline.model.multi_label.label_sets import label_matrix, labels_by_code
from siftline.model.multi_label.model import EFFORT, ByReference, LabelRule, MultiLabelModel
from siftline.model.multi_label.steps import Cuts, Tagged, log_odds_of, run_steps
from siftline.model.preparing import familiar_vocabulary, folds_to_hold_out, read_teachable
from siftline.model.references.bounds import Keyed
from siftline.model.references.corrections import in_doubt, may_correct, newest_corrections
from siftline.model.references.folds import fold_units
from siftline.model.references.foreign_passages import measure_surprises
from siftline.model.references.near_duplicates import near_duplicate_groups, places_in_group, surplus
from siftline.model.references.paraphrases import index_paraphrases, no_paraphrases
from siftline.model.text.letters import FOLDED
from siftline.model.written.dictionary import Dictionary, find_hits
from siftline.model.written.reliability import TermReliability
from siftline.model.written.tally import TermTable

_COST, _BALANCE = 0.7, 0.8
"""As in `learned/svm.py`. A label here must be told from all else, so the fit is held back more."""
_HALF_WRITTEN_SAY = 10
"""With so many references of a label, its written terms by themselves have half their say."""
_FIRMLY_HAS, _FIRMLY_LACKS = 1.5, -2.5
"""The log-odds to which a correction's own labels are mended, and those to which the others are."""
_BEYOND_FIRM = 1.5
"""What a mending adds beyond that, since a paraphrase does not score just as its correction does."""
_RESTRAINT = 0.01
"""For each answer, every machine row gets a gap of this size, so that a draft does not outvote them."""
_BY_CHANCE = 0.3
"""Divided by the root of the number of answers: the F1 by which they must beat a draft."""
_MOST_LEAD = 20
"""Log-odds and their margins are cut off here, since those of a text with no evidence are far beyond."""


class Fitted(NamedTuple):
    fast: FastModel
    multi: MultiLabelModel


def fit_multi_label(keyed: Sequence[Keyed], dictionary: Dictionary | None, terms: TermTable) -> Fitted:
    """Fit the references, which are in key order. The codes of `terms` start with `labels_by_code`."""
    fitter = _Fitter(keyed, dictionary, terms)
    rule, calibrated = fitter.measure()
    fast, multi = fitter.fit(fitter.taught, fitter.fairness, rule)
    return fitter.with_corrections(Fitted(fast._replace(calibrated=calibrated), multi))


class _Fitter:
    """Reads the references once, and then fits models to any part of them."""

    def __init__(self, keyed: Sequence[Keyed], dictionary: Dictionary | None, terms: TermTable) -> None:
        references = [row.reference for row in keyed]
        names, groups = labels_by_code(references), near_duplicate_groups([row.text for row in references])
        has = label_matrix(references, names)
        sets = np.unique(np.packbits(has, axis=1), axis=0, return_inverse=True)[1].ravel()
        filed = np.array([row.offset is None for row in references])
        kept = np.flatnonzero(~(surplus(groups, sets) & filed))
        # A reference without labels counts as one of a further label. They are numbered label by label, so
        # that each label is spread evenly over the folds.
        sizes = np.r_[has[kept].sum(axis=0), len(references) + 1]
        by_size = np.argsort(sizes, kind="stable").astype(np.int32)
        rarest = by_size[np.c_[has, np.ones(len(has), bool)][:, by_size].argmax(axis=1)]
        self._origins = kept[np.argsort(rarest[kept], kind="stable")]
        self._has, self._rarest = has[self._origins], rarest[self._origins]
        self._references = [references[index] for index in self._origins.tolist()]
        self._texts = [reference.text for reference in self._references]
        self._human = np.array([not reference.machine for reference in self._references])
        self._drawn = np.array([reference.random for reference in self._references]) & self._human
        keys = [keyed[index].key for index in self._origins.tolist()]
        self._units = fold_units(keys, groups[self._origins], self._rarest)
        self._distinct = places_in_group(2 * self._units + self._human) == 0

        self._dictionary, self._terms, self._vectorised = dictionary, terms, vectorise(self._texts)
        self._reliability = TermReliability(
            dictionary, {name: code for code, name in enumerate(names)}, self._texts, *np.nonzero(self._has)
        )
        self._possible_corrections = may_correct(self._references, sizes[self._rarest])
        doubts = in_doubt(self._references, self._possible_corrections)
        self._surprises = measure_surprises(self._vectorised, self._distinct)
        self._teachable, table = read_teachable(
            self._vectorised, self._texts, self._rarest, doubts, self._surprises, EFFORT
        )
        self._table = table._replace(
            codes=np.zeros(len(self._texts), np.int32),
            label_bounds=np.array([0, len(self._texts)], np.int32),
            label_sizes=np.zeros(1, np.float32),
        )
        self._layers = layers(self._references, has_dictionary=dictionary is not None)
        self._were_asked = were_asked(self._drawn, self._layers)
        self._work = svm.work(self._teachable.corpus, len(names))
        beaten = self._answers_beat_the_draft()
        self.taught = self._human | (not beaten)
        """By reference: whether it is fitted."""
        self.fairness = fairness(self._layers, self._trial, trust_file=self._were_asked or beaten)

    def fit(self, included: Flags, say: Doubles | Flags, rule: LabelRule) -> Fitted:
        """A model without corrections. `say` is, by reference, its weight in judging written terms."""
        corpus, texts = self._teachable.corpus, np.flatnonzero(included)
        has, say = self._has[included], included * say.astype(float)
        holders = count_holders(corpus, texts, np.zeros(len(texts), np.int32), 1)
        places, codes = np.nonzero(has)
        restraint = ~self._human * np.float32(_RESTRAINT * (included & self._human).sum())
        learned = learn(
            corpus._replace(gaps=corpus.gaps + restraint),
            texts,
            svm.Targets(places, codes.astype(np.int32), has.shape[1]),
            holders,
            svm.Tuning(cost=_COST, balance=_BALANCE, odds_share=0.0, usual_bias=-1.0),
        )
        codes, places = np.nonzero(np.c_[has, ~has.any(axis=1)].T)
        telling = neighbour_weights(self._teachable, texts[places], codes.astype(np.int32), holders)
        fast = FastModel(
            vocabulary=familiar_vocabulary(self._teachable, holders),
            surprises=self._surprises,
            learning=True,
            learned=learned,
            written_codes=self._reliability.codes,
            written_weights=self._reliability.weights(say, learning=True),
            references=self._table,
            postings=build_index(corpus, texts, telling),
            corrections=no_paraphrases(),
            effort=EFFORT,
            decision=default_decision(learning=True, labels=1, by_people=len(texts), by_machine=0),
            calibrated=False,
            human_references=int((included & self._human).sum()),
            origins=self._origins,
        )
        answered = self._has[included & self._human].sum(axis=0)
        multi = MultiLabelModel(
            rule=rule,
            labels=_by_reference(self._has),
            mended=_by_reference(self._has[:, :0]),
            mendings=np.zeros(0, np.float32),
            term_trust=np.minimum(self._reliability.reliability(say), 1).astype(np.float32),
            written_say=(1 / (1 + answered / _HALF_WRITTEN_SAY)).astype(np.float32),
        )
        return Fitted(fast, multi)

    def measure(self) -> tuple[LabelRule, bool]:
        """The rule that held-out references support, and whether to call the model calibrated."""
        default, fair = self._default_rule(self.taught), sample(self.fairness)
        included = fair | (self.taught & ~self._human)
        if self._were_asked:
            fair &= self._drawn
        folds = folds_to_hold_out(
            self._units, self._distinct, fair if fair.any() else included, included, self._work
        )
        if not folds:
            return default, False
        parts = []
        for fitted, texts in folds:
            tagged = self._tag(self.fit(fitted, self.fairness, default._replace(gate=WIDE_GATE)), texts)
            # A label that the fold lacks says nothing of how well scores foretell labels.
            has = self._has[texts] & self._has[fitted].any(axis=0)
            part = tagged.scores, has, tagged.doubts, tagged.evidence["coverage"], fair[texts]
            parts.append([array[tagged.evidence["informed"]] for array in part])
        held_out = HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
        if not len(held_out.fair):
            return default, False
        mostly_fair = self._were_asked or fair.sum() >= FAIR_MAJORITY * self._human.sum()
        calibrated = (
            held_out.fair.sum() >= CALIBRATED_REFERENCES
            and mostly_fair
            and self._human[self.taught].mean() >= 1 / 2
        )
        return calibrate(held_out, default), bool(calibrated)

    def with_corrections(self, fitted: Fitted) -> Fitted:
        """The model in which each correction mends its close paraphrases, as far as the fit is off on it."""
        texts = newest_corrections(self._references, self._possible_corrections)
        if not len(texts):
            return fitted
        log_odds, has = self._tag(fitted, texts).log_odds[:, : self._has.shape[1]], self._has[texts]
        log_odds = np.maximum(log_odds, -_MOST_LEAD)
        passes = log_odds >= log_odds_of(fitted.multi.rule.thresholds) - 1 / 2
        is_off = np.where(has, log_odds < _FIRMLY_HAS, passes)
        wanted = np.where(has, _FIRMLY_HAS + _BEYOND_FIRM, _FIRMLY_LACKS - _BEYOND_FIRM)
        mended = np.zeros(self._has.shape, bool)
        mended[texts] = is_off
        corrections = index_paraphrases(
            self._vectorised, self._texts, self._rarest, texts[is_off.any(axis=1)]
        )
        mendings: Floats = (wanted - log_odds)[is_off].round(3).astype(np.float32)
        return Fitted(
            fitted.fast._replace(corrections=corrections),
            fitted.multi._replace(mended=_by_reference(mended), mendings=mendings),
        )

    def _default_rule(self, included: Flags) -> LabelRule:
        labels = self._has.shape[1]
        return default_rule(labels, int(included.sum()), 1 - labels / len(self._terms.unreferenced))

    def _answers_beat_the_draft(self) -> bool:
        """Whether held-out answers are labelled better without the machine rows, which would outvote them."""
        judges = self._drawn if self._were_asked else self._human
        if self._human.all() or judges.sum() <= FEWEST_REFERENCES:
            return False
        rule, figures = self._default_rule(self._human)._replace(gate=0.0), []
        folds = folds_to_hold_out(self._units, self._distinct & judges, judges, self._human, self._work)
        for draft in (np.zeros_like(judges), ~self._human) if folds else ():
            scores = [self._tag(self.fit(rest | draft, rest, rule), texts).scores for rest, texts in folds]
            has = self._has[np.concatenate([texts for _, texts in folds])]
            figures.append(best_f1(np.concatenate(scores).ravel(), has.ravel()))
        return bool(figures and figures[0] > figures[1] + _BY_CHANCE / np.sqrt(judges.sum()))

    def _trial(self, included: Flags, texts: Longs) -> Trial:
        """A text counts as right if all its labels are. Its lead is the margin of its least clear label."""
        included = included & self.taught
        rule = self._default_rule(included)
        model = self.fit(included, (self._layers == FILED) & self._human.all(), rule._replace(gate=0.0))
        tried, own = self._tag(model, texts), np.flatnonzero(included)
        own_leads = self._tag(model, spread_sample(own)).doubts["margin"]
        log_odds = tried.log_odds[:, : self._has.shape[1]]
        passes = log_odds >= log_odds_of(rule.thresholds)
        surprise = np.logaddexp(0, np.where(passes, -log_odds, log_odds)).sum(axis=1, dtype=float)
        return Trial(
            right=(passes == self._has[texts]).all(axis=1),
            confidences=np.exp(-surprise),
            leads=np.minimum(tried.doubts["margin"], _MOST_LEAD),
            own_lead=float(min(np.median(own_leads), _MOST_LEAD)),
        )

    def _tag(self, fitted: Fitted, texts: Longs) -> Tagged:
        """What a model makes of some of the references, with details."""
        labels, thresholds = len(self._terms.unreferenced), fitted.multi.rule.thresholds
        cuts = log_odds_of(np.pad(thresholds, (0, labels - len(thresholds)), constant_values=1 / 2))
        held = Held(fitted.fast), Held(fitted.multi), Held(Cuts(self._terms, cuts, cuts, np.zeros(labels)))
        chunks = []
        for chunk, packed in FOLDED.chunks([self._texts[text] for text in texts.tolist()]):
            hits = find_hits(self._dictionary, chunk, packed)
            chunks.append(run_steps(*held, packed, hits.bounds, hits.terms, True))
        return Tagged(*map(np.concatenate, zip(*chunks, strict=True)))


def _by_reference(marked: Flags) -> ByReference:
    bounds = np.r_[0, np.cumsum(marked.sum(axis=1))].astype(np.int64)
    return ByReference(bounds, np.nonzero(marked)[1].astype(np.int32))
