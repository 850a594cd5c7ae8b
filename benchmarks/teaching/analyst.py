"""A simulated analyst, who has label names and a pool of texts, and answers with the hidden label."""

from functools import cache

from benchmarks.classifier.data import cut
from benchmarks.classifier.measure import accuracy
from siftline import Lesson

POOL, EVENTS, ROUND, ROUNDS = 6_000, 1_500, 100, 3
FOUR = ("banking77", "clinc150", "ag_news", "tweeteval_emotion")
ENGLISH = (*FOUR, "ohsumed", "r8", "sms_spam", "trec6")
TEN = (*ENGLISH, "masakhanews_run", "thucnews_titles")


class Analyst:
    def __init__(self, folder, teacher):
        self.cut, self.teacher = cut(folder, POOL, EVENTS), teacher
        self.truth = dict(self.cut.references)
        self.names = sorted(set(self.truth.values()))
        self.start = Lesson(self.truth, self.names, teacher=teacher)

    def answer(self, lesson):
        """The lesson after one more round of chosen questions."""
        return lesson.with_answers(each.answer(self.truth[each.text]) for each in lesson.questions(ROUND))

    def at_random(self, count):
        """The lesson with the first rows as its answers. The sets are shuffled."""
        return self.start.with_answers(self.cut.references[:count])

    def accuracy(self, model):
        return accuracy([each.label for each in model.classify(self.cut.texts)], self.cut.labels)


@cache
def analyst(folder, teacher):
    """Reading a pool is the slow part, so the parts of the benchmark share it."""
    return Analyst(folder, teacher)


def both_ways(arguments, name):
    """With the teacher, and on the words alone."""
    return [analyst(arguments.data / name, teacher) for teacher in (arguments.teacher, None)]
