"""A footer or header that the references lack decides no label, whether an event or a file's row has it."""

import random

import numpy as np
import pytest

from siftline import Classifier
from tests.model.samples import accuracy

OPENINGS = ["i would like to", "can you help me", "how do i", "please tell me how to", "is there a way to"]
WISHES = {
    "delivery": ["track my parcel", "change the delivery address", "find my order"],
    "billing": ["get an invoice", "pay by card", "see my last bill"],
    "privacy": ["delete my data", "keep my details private", "stop the mail you send"],
    "account": ["reset my password", "change my name", "log in again"],
}
ENDINGS = ["today", "this week", "on the app", "from abroad", "as soon as possible", "if i can", ""]
WRAPPERS = {
    "footer": "{}. Mail passing our gateway stays private: wrong recipients must delete all data, details "
    "and copies, then send word back.",
    "unpunctuated": "{} private data wrongly received delete unread details stop forwarding mail outside",
    "header": "Outside mail warning: keep private data safe, delete doubtful attachments unread. {}",
}


def rows(count, seed):
    chance = random.Random(seed)
    labels = chance.choices(list(WISHES), k=count)
    return [(" ".join(map(chance.choice, (OPENINGS, WISHES[label], ENDINGS))), label) for label in labels]


ROWS = sorted(set(rows(400, 0)))
EVENTS = [row for row in rows(300, 1) if row not in ROWS]


def wrapped(plain, wrapper):
    return [(WRAPPERS[wrapper].format(text), label) for text, label in plain]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("carriers", [0, 1, 6])
def test_an_unknown_notice_neither_decides_the_label_nor_empties_the_confidence(wrapper, carriers):
    added = wrapped([row for row in EVENTS if row[1] == "billing"][:carriers], wrapper)
    model, events = Classifier.build(references=ROWS + added, clean=False), wrapped(EVENTS, wrapper)
    assert accuracy(model, events) > 0.97
    assert np.median(model.classify([text for text, _ in events]).confidences) > 0.8


def test_a_footer_that_most_of_a_label_has_is_its_mark():
    letters = [(text, "newsletter") for text, _ in wrapped(ROWS[::12], "footer")]
    model = Classifier.build(references=ROWS + letters, clean=False)
    assert accuracy(model, [(text, "newsletter") for text, _ in wrapped(EVENTS, "footer")]) > 0.9
