from pathlib import Path

import pytest

from siftline.files.dictionaries import read_dictionary
from siftline.files.output import write_rows
from tests.commands import siftline

pytestmark = pytest.mark.usefixtures("samples")


def test_each_written_term_gets_its_hits_precision_and_verdict():
    Path("a.yaml").write_text(
        "Refunds: [refund, card, unicorn, money back,"
        " {term: please, pin: true}, {term: declined, weight: -1}]\n"
        "legal: [lawyer, LAWYER]"
    )
    refunds = [
        "refund refund",
        "refunded twice please",
        "refunds to my card please",
        "money back",
        "money back!",
    ]
    payments = ["card declined", "new card please", "declined, says my lawyer"]
    rows = [(text, "refunds", "") for text in refunds] + [(text, "payments", "") for text in payments]
    write_rows("a.csv", ["text", "label", "source"], [*rows, ("a card", "refunds", "machine")])
    found = siftline("terms", "a.csv", "--dictionary", "a.yaml", "--json").json()
    assert {row["term"]: (row["hits"], row["precision"], row["verdict"]) for row in found} == {
        "refund": (1, 1, "better as a prefix"),
        "card": (4, 1 / 3, "misleads"),
        "unicorn": (0, None, "never fires"),
        "money back": (2, 1, "fine"),
        "please": (3, 2 / 3, "misleads"),
        "declined": (2, 1, "fine"),
        "lawyer": (1, None, "not judged"),
        "LAWYER": (0, None, "never fires"),
    }
    assert "matches 2 rows of 'payments'" in siftline("terms", "a.csv", "--dictionary", "a.yaml").out


@pytest.mark.parametrize(("flags", "hits"), [([], 0), (["--no-clean"], 1), (["--knn", "exact"], 1)])
def test_a_term_in_a_quote_is_a_hit_only_where_the_model_reads_it(flags, hits):
    Path("a.yaml").write_text("refunds: [refund]")
    write_rows("a.csv", ["text", "label"], [("Where is my parcel?\n\n> Here is your refund.", "delivery")])
    [found] = siftline("terms", "a.csv", "--dictionary", "a.yaml", "--json", *flags).json()
    assert found["hits"] == hits


def test_the_exported_written_terms_are_the_same_dictionary():
    assert siftline("terms", "--dictionary", "terms.yaml", "--to", "terms.xlsx").status == 0
    assert read_dictionary("terms.xlsx").terms == read_dictionary("terms.yaml").terms


def test_exported_learned_terms_label_text_on_their_own():
    assert siftline("terms", "--references", "references.csv", "--top", 30, "--to", "learned.csv").status == 0
    assert (
        siftline("eval", "references.csv", "--dictionary", "learned.csv", "--json").json()["accuracy"] > 0.5
    )


def test_a_file_without_texts_is_refused_and_the_references_are_not_judged_in_its_place():
    Path("a.csv").write_text("text,label\n,refunds\n")
    result = siftline("terms", "a.csv", "--dictionary", "terms.yaml", "--references", "references.csv")
    assert (result.status, result.out) == (2, "")
    assert "a.csv: no row has a text" in result.err
