"""Compares what came out with what went in. It uses nothing of siftline."""

from typing import NamedTuple


class Verdict(NamedTuple):
    events: int
    lost: int
    duplicates: int
    out_of_order: int
    """First arrivals that came after a later event of the same key."""
    wrong: int
    """Altered, unlabelled, in the wrong topic, or never sent."""

    def holds(self, delivery):
        repeats_allowed = delivery == "at-least-once"
        return not (self.lost or self.out_of_order or self.wrong) and (repeats_allowed or not self.duplicates)


def check_copies(events, sent, copies, text):
    """The same for a route's topic, which gets the events with this text and no others."""
    return check(
        events, [(key, value) for key, value in sent if events.read(value).get("text") == text], copies, []
    )


def check(events, sent, output, dead_letters):
    """Each topic is given as (key, value), in its order. An event without text is a dead letter."""
    inputs = {events.read(value)["id"]: (key, value) for key, value in sent}
    arrived, duplicates, out_of_order, wrong = set(), 0, 0, 0
    for records, labelled in ((output, True), (dead_letters, False)):
        latest = {}
        for key, value in records:
            event = events.read(value)
            number = event["id"]
            sent_key, original = inputs.get(number, (None, None))
            whole = original and (events.keeps(original, value) if labelled else original == value)
            placed = labelled == bool(event.get("text")) == (event.get("classification") is not None)
            if key != sent_key or not whole or not placed:
                wrong += 1
            elif number in arrived:
                duplicates += 1
            else:
                arrived.add(number)
                out_of_order += number < latest.get(key, -1)
                latest[key] = max(number, latest.get(key, -1))
    return Verdict(len(inputs), len(inputs) - len(arrived), duplicates, out_of_order, wrong)
