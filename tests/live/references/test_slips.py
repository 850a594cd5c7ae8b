import pytest

from siftline.live.references.slips import slips


@pytest.mark.parametrize(
    "typed",
    [
        "card_arival",
        "card_arivall",
        "card_arrivals",
        "card_arrivel",
        "crad_arrival",
        "crd_arrival",
        "ard_arrival",
        "Card Arrival",
        "cardarrival",
        "card_arrival.",
    ],
)
def test_a_slip_is_matched_with_the_label_that_was_meant(typed):
    assert list(slips([typed], ["refunds", "card_arrival"])) == [(typed, "card_arrival")]


@pytest.mark.parametrize(
    "labels",
    [
        "tier_1 tier_2 tier_10 tier",
        "plan_a plan_b",
        "size_l size_xl size_xxl level_ii level_iii",
        "card_lock card_block card_lost card_last",
        "pending sending car card time timer",
        "typical atypical male female import export verified unverified",
        "1 -1 1.10 11.0 A A- C C# C++",
        "退款 退货",
        "refunds REFUNDS",
    ],
)
def test_honest_neighbours_pass(labels):
    assert not list(slips(labels.split(), []))
    assert not list(slips(labels.split()[::-1], []))


def test_among_new_labels_the_rarer_is_the_slip_and_known_ones_never_are():
    assert list(slips(["biling", "billing", "billing"], [])) == [("biling", "billing")]
    assert not list(slips(["employer", "employee"], ["employee", "employer"]))
