import pytest

from siftline.guards.losses import Change, Contents, Counts


def model(person=0, machine=0, labels="abcd", referenced=None):
    referenced = tuple(labels if referenced is None else referenced)
    return Contents(tuple(labels), referenced, Counts(len(labels), len(referenced), person + machine, person))


@pytest.mark.parametrize(
    ("old", "new", "loss"),
    [
        (model(1000), model(500), None),
        (model(1000), model(499), "501 of 1,000 references"),
        (model(1000), model(900, labels="ab"), None),
        (model(1000), model(900, labels="a"), "3 of 4 labels: 'b', 'c', 'd'"),
        (model(1000), model(1000, labels="wxyz"), "4 of 4 labels"),
        (model(1000), model(1000, labels="ABCD"), None),
        (model(1000), model(900, referenced="a"), "3 of 4 labels that have references"),
        (model(0, 5000), model(40), None),
        (model(0, 5000), model(4), "references"),
        (model(200, 5000), model(200), None),
        (model(40, 5000), model(40, 100), "4,900 of 5,040 references"),
        (model(400, 5000), model(10, 5000), "390 of 400 references that a person labelled"),
        (model(6, 5000), model(2, 5000), None),
        (model(referenced=""), model(10), None),
        (model(1, labels="a"), model(1, labels="b"), None),
    ],
)
def test_what_counts_as_a_heavy_loss(old, new, loss):
    found = Change(old, new).heavy_loss()
    assert found is None if loss is None else loss in found


@pytest.mark.parametrize(
    ("sizes", "held"),
    [
        ([1000, 700, 520, 400], True),
        ([1000, 600, 1000, 600, 1000, 600], False),
        ([100, 1000, 600, 450], True),
    ],
)
def test_losses_in_steps_add_up_and_growth_makes_up_for_them(sizes, held):
    change, found = Change(model(sizes[0]), model(sizes[0])), []
    for size in sizes[1:]:
        change = Change(change.new, model(size), change.lost)
        found.append(bool(change.heavy_loss()))
    assert found == [False] * (len(sizes) - 2) + [held]
