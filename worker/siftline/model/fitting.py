"""Fit `fast` mode to the references.

Models of all but one fold are fitted first, and the held-out folds give the decision rule. The model that
is kept is then fitted to all the references.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Floats, Held, Longs
from siftline.model.confidence.calibration import (
    CALIBRATED_REFERENCES,
    FEWEST_REFERENCES,
    HeldOut,
    calibrate,
    carry_over,
    default_decision,
    discounted,
    one_label_decision,
)
from siftline.model.confidence.draft import Contest, hold_contest, taught_rows
from siftline.model.confidence.fair_sample import (
    FAIR_MAJORITY,
    FILED,
    Trial,
    fairness,
    label_skew,
    layers,
    sample,
    spread_sample,
    were_asked,
)
from siftline.model.confidence.vote import DecisionRule
from siftline.model.evidence import EVIDENCE, Evidence
from siftline.model.fast_mode import ALL_CLEAR, NONE_CLEAR, FastModel
from siftline.model.features.corpus import count_holders, vectorise
from siftline.model.knn.index import build_index, neighbour_weights
from siftline.model.knn.neighbours import (
    EFFORT_ALONE,
    EFFORT_WITH_LEARNED,
)
from siftline.model.learned.svm import Targets, for_one_label, work
from siftline.model.learned.weights import learn, nothing_learned
from siftline.model.preparing import familiar_vocabulary, folds_to_hold_out, read_teachable
from siftline.model.references.bounds import Keyed
from siftline.model.references.corrections import NO_DOUBTS, choose_corrections, in_doubt, may_correct
from siftline.model.references.folds import fold_units
from siftline.model.references.foreign_passages import measure_surprises
from siftline.model.references.near_duplicates import near_duplicate_groups, places_in_group, surplus
from siftline.model.references.paraphrases import Paraphrases, index_paraphrases, no_paraphrases
from siftline.model.steps import gather_evidence
from siftline.model.text.letters import FOLDED
from siftline.model.written.dictionary import Dictionary, find_hits
from siftline.model.written.reliability import TermReliability

_FAIR_ENOUGH = 0.9
"""The fairness from which a reference helps to call the model calibrated."""
_ONE_OF_EACH = 0.8
"""A label's only reference is always wrong when it is held out. That is useful: it stands for the labels
that a sample has missed. But if more than this share of the references are the only one of their label,
somebody wrote one example for each label, and those are not held out."""
_MOST_GROWTH = 1.25
"""An earlier decision rule serves until the number of references has grown or shrunk by this factor."""
_SKEW_SCORE = 0.3
"""What a label's score loses for each unit of `label_skew`."""
_RESTRAINT = 0.3
"""Each correction teaches less by this much times the corrections' share of the references. They are the
hardest texts, and a fit that follows many of them closely gets the usual texts wrong."""
_LEAST_SIZE = 0.2
"""Added to a label's share of the mean size, so that a new label is not voted down for being small."""
_REMNANT = 0.5
"""A draft is beaten once the machine rows that still teach are no more than this share of a person's."""


def fit_fast(
    keyed: Sequence[Keyed], dictionary: Dictionary | None, *, learning: bool, decision: DecisionRule | None
) -> FastModel:
    """Fit the references, which are in key order. An earlier `decision` spares measuring a new one."""
    fitter = _Fitter(keyed, dictionary, learning=learning, guard_footers=True)
    taught_guesses = (fitter.taught & ~fitter.human).sum()
    if not fitter.taught.all() and taught_guesses <= _REMNANT * fitter.human.sum():
        # The rows that are left out would still set the features' weights, so start again without them.
        kept = np.sort(fitter.origins[fitter.taught])
        model = fit_fast([keyed[index] for index in kept], dictionary, learning=learning, decision=decision)
        calibrated = model.calibrated and not fitter.may_be_mistakes
        return model._replace(origins=kept[model.origins], calibrated=calibrated)
    if decision and 1 / _MOST_GROWTH <= fitter.taught.sum() / decision.reference_count <= _MOST_GROWTH:
        calibrated = True
    else:
        decision, calibrated = fitter.measure()
    model = fitter.fit(fitter.taught)
    evidence = fitter.gather(model, fitter.possible_corrections, ALL_CLEAR)
    corrections = choose_corrections(fitter.references, fitter.codes, fitter.possible_corrections, evidence)
    return model._replace(
        corrections=fitter.paraphrases(corrections), decision=decision, calibrated=calibrated
    )


def fit_paraphrases_only(keyed: Sequence[Keyed], dictionary: Dictionary | None) -> FastModel:
    """A model in which each reference decides its close paraphrases. Nothing is learned or measured."""
    fitter = _Fitter(keyed, dictionary, learning=False, guard_footers=False)
    model = fitter.fit_plainly(fitter.everything, say=fitter.human).with_gate(ALL_CLEAR)
    return model._replace(corrections=fitter.paraphrases(np.arange(len(keyed))))


def _by_label(keyed: Sequence[Keyed]) -> dict[str, list[int]]:
    """The indexes of each label's references. The order of the labels here gives them their codes.

    Ties between labels go to the lower code. So the labels are ordered by their texts' keys, which keeps
    every answer independent of what they are called. File references count first, so that a new live record
    does not change the order.
    """
    members = defaultdict(list)
    for index, (_, reference) in enumerate(keyed):
        members[reference.labels[0]].append(index)

    def order(label: str) -> tuple[bool, list[str], list[str]]:
        own = [keyed[index] for index in members[label]]
        filed = [key for key, reference in own if reference.offset is None]
        return not filed, filed, [key for key, _ in own]

    return {label: members[label] for label in sorted(members, key=order)}


def _without_surplus(
    members: dict[str, list[int]], keyed: Sequence[Keyed], groups: Longs
) -> dict[str, list[int]]:
    """Each label's references, with only a few file rows of each template. The rest are still known texts."""
    codes = np.empty(len(keyed), np.int64)
    for code, indexes in enumerate(members.values()):
        codes[indexes] = code
    spare = surplus(groups, codes) & np.array([row.reference.offset is None for row in keyed])
    return {label: [index for index in indexes if not spare[index]] for label, indexes in members.items()}


class _Fitter:
    """Reads the references once, and then fits models to any part of them.

    It numbers them label by label. An argument `included` says, by reference, whether to fit it, and an
    argument `texts` lists references by number.
    """

    def __init__(
        self, keyed: Sequence[Keyed], dictionary: Dictionary | None, *, learning: bool, guard_footers: bool
    ) -> None:
        groups = near_duplicate_groups([row.reference.text for row in keyed])
        members = _by_label(keyed)
        if guard_footers:
            members = _without_surplus(members, keyed, groups)
        sizes = [len(indexes) for indexes in members.values()]
        self.origins = np.concatenate(list(members.values()))
        self.references = [keyed[index].reference for index in self.origins.tolist()]
        self._texts = [reference.text for reference in self.references]
        self.human = np.array([not reference.machine for reference in self.references])
        self.everything = np.ones(len(self.references), bool)
        self._label_count = len(members)
        self.codes = np.repeat(np.arange(len(members), dtype=np.int32), sizes)
        keys = [keyed[index].key for index in self.origins.tolist()]
        self._units = fold_units(keys, groups[self.origins], self.codes)
        self._distinct = places_in_group(2 * self._units + self.human) == 0
        self._drawn = np.array([row.random for row in self.references]) & self.human

        self._dictionary, self._learning = dictionary, learning
        self._effort = EFFORT_WITH_LEARNED if learning else EFFORT_ALONE
        self._vectorised = vectorise(self._texts)
        code_of = {label: code for code, label in enumerate(members)}
        self._reliability = TermReliability(
            dictionary, code_of, self._texts, np.arange(len(self.codes)), self.codes
        )
        self._layers = layers(self.references, has_dictionary=dictionary is not None)
        self.possible_corrections = may_correct(self.references, np.bincount(self.codes)[self.codes])
        doubts = in_doubt(self.references, self.possible_corrections) if guard_footers else NO_DOUBTS
        self._surprises = measure_surprises(self._vectorised, self._distinct)
        # Where few labels have references, most texts are rightly unlike them.
        self._surprises *= guard_footers and self._label_count > 1
        self._teachable, self._table = read_teachable(
            self._vectorised, self._texts, self.codes, doubts, self._surprises, self._effort
        )

    def fit(self, included: Flags) -> FastModel:
        """Like `fit_plainly`, but a person's references that are not a fair sample are held in check."""
        fair, unfair = included * self._fairness, included * self.human * (1 - self._fairness)
        # Corrections may outweigh machine-labelled references as they please, but not a fair sample. So
        # they are checked only as far as the other references are fair.
        fair_share = fair.sum() / max((included - unfair).sum(), 1)
        restraint = _RESTRAINT * fair_share * unfair * unfair.sum() / included.sum()
        model = self.fit_plainly(included, say=fair, restraint=restraint)
        if self._learning:
            skew = label_skew(self.codes[included], unfair[included], self._label_count)
            model.learned.biases[: len(skew)] -= (_SKEW_SCORE * fair_share * skew).round(4)
        return model

    def fit_plainly(
        self, included: Flags, *, say: Doubles | Flags, restraint: Doubles | float = 0.0
    ) -> FastModel:
        """A model with the default decision rule, and with no corrections to decide their paraphrases.

        By reference, `say` is how much it counts in judging the written terms, and `restraint` is the share
        of it that is not to teach.
        """
        corpus = self._teachable.corpus
        corpus = corpus._replace(gaps=(corpus.gaps + restraint * (1 - corpus.gaps)).astype(np.float32))
        texts, codes = np.flatnonzero(included), self.codes[included]
        holders = count_holders(corpus, texts, np.zeros(len(texts), np.int32), 1)
        if self._learning:
            targets = Targets(np.arange(len(texts)), codes, self._label_count)
            learned = learn(corpus, texts, targets, holders, for_one_label())
        else:
            learned = nothing_learned(self._label_count)
        return FastModel(
            vocabulary=familiar_vocabulary(self._teachable, holders),
            surprises=self._surprises,
            learning=self._learning,
            learned=learned,
            written_codes=self._reliability.codes,
            written_weights=self._reliability.weights(included * say.astype(float), learning=self._learning),
            references=self._table._replace(label_sizes=self._label_sizes(included | self.human)),
            postings=build_index(corpus, texts, neighbour_weights(self._teachable, texts, codes, holders)),
            corrections=no_paraphrases(),
            effort=self._effort,
            decision=self._default_decision(included),
            calibrated=False,
            human_references=int((included & self.human).sum()),
            origins=self.origins,
        )

    def _label_sizes(self, counted: Flags) -> Floats:
        """By code: the measure `SIZE`. Machine rows that are left out must not count towards it."""
        sizes = np.bincount(self.codes, counted)
        measures: Floats = np.log(sizes / sizes.mean() + _LEAST_SIZE).astype(np.float32)
        return measures

    def paraphrases(self, texts: Longs) -> Paraphrases:
        return index_paraphrases(self._vectorised, self._texts, self.codes, texts)

    def gather(self, model: FastModel, texts: Longs, gate: float) -> Evidence:
        """What a model, with this gate, makes of some of the references."""
        held, chunks = (
            Held(model.with_gate(gate)),
            FOLDED.chunks([self._texts[text] for text in texts.tolist()]),
        )
        return np.concatenate(
            [
                gather_evidence(held, packed, find_hits(self._dictionary, chunk, packed))
                for chunk, packed in chunks
            ]
        )

    def measure(self) -> tuple[DecisionRule, bool]:
        """The decision rule that held-out references support, and whether to call the model calibrated.

        Corrections are not fitted in the folds either. They are the very texts that the other references got
        wrong, so a model that had them would do worse on the held-out references than on the traffic.
        """
        wanted = self._default_decision(self.taught)
        if self._label_count < 2:
            folds = self._folds(self.everything, self.everything)
            seen = [self.gather(self.fit(fitted), texts, NONE_CLEAR) for fitted, texts in folds]
            return one_label_decision(wanted, np.concatenate([np.zeros(0, EVIDENCE), *seen])), False
        if self.human.sum() <= FEWEST_REFERENCES:
            return wanted, False
        fair = sample(self._fairness)
        included, share = fair | (self.taught & ~self.human), fair.sum() / self.human.sum()
        guessed = (included & ~self.human).sum() / max(included.sum(), 1)
        echo = guessed * self._contest.echo if self._contest else 0.0
        # Chosen texts are harder than the traffic, unless a draft echoes their answers.
        if self._were_asked and echo < 1 / 2:
            fair &= self._drawn
        folds = self._folds(fair, included)
        if sum(fair[texts].sum() for _, texts in folds) <= FEWEST_REFERENCES:
            return wanted, False
        both_ways = [self._gather_both_ways(*fold) for fold in folds]
        clear, searched = map(np.concatenate, zip(*both_ways, strict=True))
        texts, default = np.concatenate([texts for _, texts in folds]), self._default_decision(included)
        measured = calibrate(HeldOut(clear, searched, self.codes[texts], fair[texts]), default)

        fair_enough = (self._fairness >= _FAIR_ENOUGH) & (self._drawn | (not self._were_asked))
        enough_held_out = (fair_enough & fair)[texts].sum() >= CALIBRATED_REFERENCES
        mostly_fair = fair_enough.sum() >= FAIR_MAJORITY * self.human.sum() and not self.may_be_mistakes
        decision = discounted(carry_over(measured, default, wanted, share), share * guessed * echo)
        return decision, bool(enough_held_out and (mostly_fair or self._were_asked) and guessed <= 1 / 2)

    @cached_property
    def taught(self) -> Flags:
        """By reference: whether it is fitted. Machine rows are left out as far as the answers do better."""
        if self._contest is None:
            return self.everything
        return taught_rows(self._contest, self.human, self.codes, vouched=self._were_asked)

    @property
    def may_be_mistakes(self) -> bool:
        return self._contest is not None and self._contest.may_be_mistakes and not self._were_asked

    @cached_property
    def _were_asked(self) -> bool:
        return were_asked(self._drawn, self._layers)

    @cached_property
    def _contest(self) -> Contest | None:
        def try_on(included: Flags, texts: Longs) -> tuple[Flags, Floats]:
            model = self.fit_plainly(included, say=included & self.human)
            evidence = self.gather(model, texts, ALL_CLEAR)
            return evidence["winner"] == self.codes[texts], evidence["lead"]

        return hold_contest(self.human, self._drawn, self._folds(self.human, self.human), try_on)

    @cached_property
    def _fairness(self) -> Doubles:
        # A draft that the answers have beaten cannot say whether they are fair.
        beaten = self._contest is not None and self.taught[~self.human].mean() < 1 / 2
        return fairness(self._layers, self._trial, trust_file=self._were_asked or beaten)

    def _trial(self, included: Flags, texts: Longs) -> Trial:
        included = included & self.taught
        model = self.fit_plainly(included, say=(self._layers == FILED) & self.human.all())
        evidence, own = self.gather(model, texts, NONE_CLEAR), np.flatnonzero(included)
        own_leads = self.gather(model, spread_sample(own), ALL_CLEAR)["lead"]
        return Trial(
            right=evidence["winner"] == self.codes[texts],
            confidences=evidence["confidence"],
            leads=evidence["lead"],
            own_lead=float(np.median(own_leads)),
        )

    def _folds(self, fair: Flags, included: Flags) -> list[tuple[Flags, Longs]]:
        alone = np.bincount(self.codes, included)[self.codes] == 1
        one_of_each = (alone & fair).sum() > _ONE_OF_EACH * fair.sum()
        eligible = self._distinct & ~(alone & one_of_each)
        return folds_to_hold_out(
            self._units, eligible, fair, included, work(self._vectorised.corpus, self._label_count)
        )

    def _default_decision(self, included: Flags) -> DecisionRule:
        return default_decision(
            learning=self._learning,
            labels=self._label_count,
            by_people=int((included & self.human).sum()),
            by_machine=int((included & ~self.human).sum()),
        )

    def _gather_both_ways(self, included: Flags, texts: Longs) -> tuple[Evidence, Evidence]:
        model = self.fit(included)
        return self.gather(model, texts, ALL_CLEAR), self.gather(model, texts, NONE_CLEAR)
