"""One analyst's work: which question each tab has, the answers, and what follows from them."""

import time
from collections import Counter, deque
from collections.abc import Mapping
from itertools import product
from threading import RLock
from typing import NamedTuple

from siftline.errors import InputError, SiftlineError
from siftline.live.references.records import MAX_LABEL_CHARACTERS
from siftline.model.inputs import Label, labels_of
from siftline.model.results import Candidate
from siftline.model.text.normalising import label_key, text_key
from siftline.page.books import Answers, Book, Change
from siftline.page.learner import Learner
from siftline.teaching.answers import checked_label
from siftline.teaching.choosing import RANDOM_ONE_IN
from siftline.teaching.lesson import Lesson, Question

# Questions that are chosen ahead. More last through a slower round of learning, and take longer to choose.
QUEUED = 40
# With fewer left, more are chosen in the background, even if no answer has come.
RUNNING_LOW = 10
# The labels that get a number key.
LIKELY = 9
# Seconds for which a tab that has gone quiet keeps its question from the others.
HOLD_SECONDS = 600.0


class Card(NamedTuple):
    """A question, with the labels that it most likely has."""

    key: str
    question: Question
    likely: list[Candidate]


class Desk:
    """Any thread may use it."""

    def __init__(self, lesson: Lesson, book: Book, most_labels: int) -> None:
        self.book, self._most_labels, self._lock = book, most_labels, RLock()
        self._texts = {text_key(text): text for text in lesson.texts}
        self._elsewhere = {text_key(each.text): each for each in lesson.answers}
        """The answers of the files that the page does not write."""
        for key in book.answers:
            self._elsewhere.pop(key, None)
        self._named = lesson.dictionary.labels if lesson.dictionary else ()
        self.multi_label = lesson.multi_label
        self._queue: deque[Card] = deque()
        self._card_of_tab: dict[str, tuple[Card, float]] = {}
        """By tab: its card, and when it got it."""
        self._shown: dict[str, Card] = {}
        """By text key: every card that a tab has had."""
        self._skipped: dict[str, str] = {}
        """By text key: the text."""
        self._dealt = len(lesson.answers)
        """Counts the questions, so that every fifth is a random one."""
        self.fault = ""
        """Why the book cannot be read just now, if it cannot."""
        self._choose(lesson)
        self.learner = Learner(lesson, lambda: list(self.answers.values()), self._choose)
        self.learner.wake()

    @property
    def answers(self) -> Answers:
        with self._lock:
            return self._elsewhere | self.book.answers

    def label_counts(self) -> dict[str, int]:
        """Every label, with its number of answers. Spellings of one label are counted under the first."""
        labels = [label for answer in self.answers.values() for label in labels_of(answer.label)]
        names = {label_key(name): name for name in reversed([*self._named, *dict.fromkeys(labels)])}
        counts = dict.fromkeys(sorted(names.values(), key=str.casefold), 0)
        for label, count in Counter(labels).items():
            counts[names[label_key(label)]] += count
        return counts

    def card(self, tab: str) -> Card | None:
        """The tab's question, until that is answered or skipped. Tabs share one only at the very end."""
        with self._lock:
            answers, now = self.answers, time.monotonic()

            def is_open(card: Card) -> bool:
                return card.key not in answers and card.key not in self._skipped

            self._card_of_tab = {
                each: (card, since)
                for each, (card, since) in self._card_of_tab.items()
                if is_open(card) and (each == tab or now < since + HOLD_SECONDS)
            }
            if tab not in self._card_of_tab:
                taken = {card.key: card for card, _ in self._card_of_tab.values()}
                self._queue = deque(card for card in self._queue if is_open(card) and card.key not in taken)
                if len(self._queue) < RUNNING_LOW:
                    self.learner.wake()
                if not self._queue:
                    self._choose(self.learner.lesson)
                if not (card := self._deal() if self._queue else next(iter(taken.values()), None)):
                    return None
                self._card_of_tab[tab], self._shown[card.key] = (card, now), card
            return self._card_of_tab[tab][0]

    def answer(self, labels: Mapping[str, Label | None]) -> None:
        """Give the texts with these keys these labels. None takes an answer back."""
        with self._lock:
            answers = self.answers
            changes = {key: self._change(key, label, answers) for key, label in labels.items()}
            self.book.write(changes)
            self._texts |= {key: change.text for key, change in changes.items()}
        self.learner.wake()

    def skip(self, key: str) -> None:
        with self._lock:
            self._skipped[key] = self._text(key, self.answers)

    def ask_again(self, tab: str, key: str) -> None:
        """Put a question that was answered or skipped before the tab once more."""
        with self._lock:
            self._skipped.pop(key, None)
            if key in self._shown:
                if tab in self._card_of_tab:
                    self._queue.appendleft(self._card_of_tab[tab][0])
                self._card_of_tab[tab] = self._shown[key], time.monotonic()

    def refresh(self) -> None:
        """Take in what other programs have written. A file that is broken for now is told of, not raised."""
        try:
            with self._lock:
                changed, self.fault = self.book.refresh(), ""
        except SiftlineError as error:
            changed, self.fault = False, str(error)
        if changed:
            self.learner.wake()

    def close(self) -> None:
        self.refresh()
        self.learner.close()

    def confusions(self) -> Counter[tuple[str, str]]:
        """By pair of labels: how often the model said one where the analyst said the other."""
        with self._lock:
            answers = self.answers
            guesses = {key: self._guess(card) for key, card in self._shown.items() if card.likely}
        for point in self.learner.curve[-1:]:
            guesses |= {text_key(answer.text): guess for answer, guess in point.estimate.trials if guess}
        pairs = (
            pair
            for key, guess in guesses.items()
            if key in answers
            for pair in product(
                _labels_not_in(answers[key].label, guess), _labels_not_in(guess, answers[key].label)
            )
        )
        return Counter((min(pair), max(pair)) for pair in pairs)

    def _guess(self, card: Card) -> Label:
        if self.multi_label:
            return tuple(each.label for each in card.likely if each.score > 1 / 2)
        return card.likely[0].label

    def _deal(self) -> Card:
        """Take the next card off the queue.

        Every fifth is a random one. The queue's own order cannot see to that, since each round replaces it.
        """
        self._dealt += 1
        random = self._dealt % RANDOM_ONE_IN == 0
        card = next((each for each in self._queue if each.question.random == random), self._queue[0])
        self._queue.remove(card)
        return card

    def _choose(self, lesson: Lesson) -> None:
        """Fill the queue anew. The slow part runs without the lock, so that answers need not wait."""
        with self._lock:
            closed = [
                *self._skipped.values(),
                *(card.question.text for card, _ in self._card_of_tab.values()),
            ]
            closed += [answer.text for answer in set(self.answers.values()).difference(lesson.answers)]
        questions = lesson.questions(QUEUED, skip=closed)
        cards = deque(Card(text_key(each.text), each, lesson.likely(each.text, LIKELY)) for each in questions)
        with self._lock:
            self._queue = cards

    def _text(self, key: str, answers: Answers) -> str:
        if key not in answers and key not in self._texts:
            raise InputError("That text is not among this page's. Load the page again.")
        return answers[key].text if key in answers else self._texts[key]

    def _change(self, key: str, label: Label | None, answers: Answers) -> Change:
        text = self._text(key, answers)
        if label is None and key in self._elsewhere and key not in self.book.answers:
            raise InputError(
                f"This answer is not in {self.book.name}. Change its label, or edit its own file."
            )
        random = (
            answers[key].random if key in answers else key in self._shown and self._shown[key].question.random
        )
        return Change(text, None if label is None else self._spelled(label), random)

    def _spelled(self, typed: Label) -> Label:
        """With each label that is there already in place of another spelling of it."""
        names, labels = {label_key(name): name for name in self.label_counts()}, []
        for label in labels_of(checked_label(typed, "This answer", several=self.multi_label)):
            if len(label) > MAX_LABEL_CHARACTERS:
                raise InputError(f"A label has at most {MAX_LABEL_CHARACTERS} characters.")
            if label_key(label) not in names and len(names) >= self._most_labels:
                raise InputError(f"There are {len(names):,} labels already, which is max_labels.")
            labels.append(names.setdefault(label_key(label), label))
        return tuple(sorted(labels)) if self.multi_label else labels[0]


def _labels_not_in(label: Label, other: Label) -> list[str]:
    keys = set(map(label_key, labels_of(other)))
    return [each for each in labels_of(label) if label_key(each) not in keys]
