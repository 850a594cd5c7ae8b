"""A few answers for each label; whether a draft ever does harm; the estimate; the time of a round."""

import time

from benchmarks.classifier.measure import calibration_error, table, with_means
from benchmarks.teaching.analyst import ENGLISH, FOUR, ROUND, ROUNDS, TEN, both_ways
from siftline import Classifier, Lesson

_ONE_PLACE = "{:.1f}".format
_HARM_COUNTS = (30, 300, 2_000)


def five_each(arguments):
    rows = {}
    for name in ENGLISH:
        analysts = both_ways(arguments, name)
        answers = analysts[0].cut.few(5).references
        models = [each.start.with_answers(answers).classifier() for each in analysts]
        rows[name] = list(map(analysts[0].accuracy, [*models, Classifier.build(references=answers)]))
    columns = ["set", "teacher", "words only", "no draft"]
    table("Accuracy with 5 answers for each label, %", columns, with_means(rows, [_ONE_PLACE] * 3))


def harm(arguments):
    def row(name):
        analysts, cells = both_ways(arguments, name), [name]
        for count in _HARM_COUNTS:
            count = min(count, len(analysts[0].truth) * 2 // 3)
            alone = analysts[0].accuracy(Classifier.build(references=analysts[0].cut.references[:count]))
            gains = [each.accuracy(each.at_random(count).classifier()) - alone for each in analysts]
            cells.append(" / ".join(f"{gain:+.1f}" for gain in gains))
        return cells

    columns = ["set", *(f"{count:,} answers" for count in _HARM_COUNTS)]
    table("What a draft adds to random answers, in points: teacher / words only", columns, map(row, TEN))


def estimates(arguments):
    def rows():
        for name in TEN:
            for analyst in both_ways(arguments, name):
                lesson = analyst.start
                for _ in range(ROUNDS):
                    lesson = analyst.answer(lesson)
                model, estimate = lesson.classifier(), lesson.estimate()
                truth, (shown, low, high) = analyst.accuracy(model), (100 * each for each in estimate[:3])
                error = calibration_error(model.classify(analyst.cut.texts), analyst.cut.labels)
                yield [
                    name,
                    "teacher" if analyst.teacher else "words only",
                    f"{truth:.1f}",
                    f"{shown:.0f} ({low:.0f} to {high:.0f})",
                    "yes" if low <= truth <= high else "no",
                    f"{error:.3f}",
                ]

    columns = ["set", "way", "accuracy", "estimate", "holds it", "calibration error"]
    table(f"After {ROUNDS} rounds of {ROUND} chosen answers", columns, rows())


def one_round(arguments):
    def seconds(work):
        started = time.process_time()
        return work(), time.process_time() - started

    rows = []
    for name in FOUR:
        analyst = both_ways(arguments, name)[0]
        answers = analyst.answer(analyst.answer(analyst.start)).answers
        lesson, reading = seconds(
            lambda each=analyst, so_far=answers: Lesson(each.truth, each.names, so_far, teacher=each.teacher)
        )
        _, asking = seconds(lambda each=lesson: (each.draft(), each.questions(ROUND)))
        rows.append([name, *map(_ONE_PLACE, (reading, asking, seconds(lesson.estimate)[1]))])
    columns = ["set", "reading the pool", "drafting and choosing", "the estimate"]
    table("CPU-seconds of the third round, with the teacher's vectors on disk", columns, rows)
