"""Learn from the answers in the background, so that no key waits for it."""

import logging
from collections.abc import Callable, Sequence
from threading import Condition, Lock, Thread
from typing import NamedTuple

from siftline.api import Classifier
from siftline.errors import SiftlineError
from siftline.teaching.answers import Answer
from siftline.teaching.estimate import Estimate
from siftline.teaching.lesson import Lesson

log = logging.getLogger(__name__)

# An estimate builds several models, so the next is made once the answers have changed by this share.
_ESTIMATE_STEP = 0.1


class Point(NamedTuple):
    """The accuracy estimate at some number of answers."""

    answers: int
    estimate: Estimate


class _Job(Thread):
    """Runs `work` whenever it is asked to. Requests that come meanwhile make one more run between them."""

    def __init__(self, name: str, work: Callable[[], None]) -> None:
        super().__init__(name=name, daemon=True)
        self._work, self._changed = work, Condition()
        self._asked = self._closed = self.busy = False
        self.fault = ""
        self.start()

    def ask(self) -> None:
        with self._changed:
            self._asked = self.busy = True
            self._changed.notify()

    def close(self) -> None:
        self._closed = True
        self.ask()

    def run(self) -> None:
        while True:
            with self._changed:
                self.busy = self._asked
                self._changed.wait_for(lambda: self._asked)
                self._asked = False
            if self._closed:
                return
            try:
                self._work()
                self.fault = ""
            except Exception as error:  # The answers are safe, and the next one may mend it.
                self.fault = str(error) if isinstance(error, SiftlineError) else type(error).__name__
                log.warning("cannot learn from the answers: %s", self.fault)


class Learner:
    """Keeps `lesson` and `curve` up with the answers. Its thread calls `on_learned` after each round."""

    def __init__(
        self, lesson: Lesson, answers: Callable[[], Sequence[Answer]], on_learned: Callable[[Lesson], None]
    ) -> None:
        self.lesson, self._answers, self._on_learned = lesson, answers, on_learned
        self.curve: list[Point] = []
        self._estimated_from: frozenset[Answer] = frozenset()
        self._model: tuple[Lesson, Classifier] | None = None
        self._building = Lock()
        self._learning, self._estimating = _Job("learner", self._learn), _Job("estimator", self._estimate)
        self._estimating.ask()

    @property
    def busy(self) -> bool:
        return self._learning.busy

    @property
    def fault(self) -> str:
        return self._learning.fault or self._estimating.fault

    def wake(self) -> None:
        self._learning.ask()

    def current(self) -> Lesson:
        """A lesson with every answer so far, also those that the background has not come to."""
        answers, lesson = self._answers(), self.lesson
        return lesson if set(answers) == set(lesson.answers) else lesson.with_answers(answers, replace=True)

    def classifier(self) -> Classifier:
        """The model that the answers and a draft would give now. The first call after an answer builds it."""
        with self._building:
            lesson = self.current()
            if self._model is None or self._model[0].answers != lesson.answers:
                self._model = lesson, lesson.classifier()
            return self._model[1]

    def close(self) -> None:
        self._learning.close()
        self._estimating.close()

    def _learn(self) -> None:
        lesson = self.current()
        self._on_learned(lesson)
        self.lesson = lesson
        self._estimating.ask()

    def _estimate(self) -> None:
        lesson, in_order = self.lesson, self._answers()
        answers = frozenset(lesson.answers)
        if len(answers ^ self._estimated_from) < _ESTIMATE_STEP * len(answers):
            return
        resumed, self._estimated_from = not self._estimated_from, answers
        self._add_point(lesson)
        if resumed and self.curve:
            # Two earlier points, so that work that is taken up again has a curve too.
            for thirds in (2, 1):
                earlier = lesson.with_answers(in_order[: len(in_order) * thirds // 3], replace=True)
                self._add_point(earlier, newest=False)

    def _add_point(self, lesson: Lesson, *, newest: bool = True) -> None:
        if estimate := lesson.estimate():
            point = Point(len(lesson.answers), estimate)
            before = [each for each in self.curve if each.answers < point.answers]
            self.curve = [*before, point] if newest else [point, *self.curve]
