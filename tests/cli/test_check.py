import json
from pathlib import Path

import pytest

from tests.commands import siftline

pytestmark = pytest.mark.usefixtures("samples")


def test_one_text_under_two_labels_is_named_with_both_rows():
    Path("a.csv").write_text(
        "text,label\nWhere is it,delivery\nhello,greeting\nwhere  is it,refunds\nhello,Greeting\n"
    )
    result = siftline("check", "--references", "a.csv")
    [conflict] = [line for line in result.out.splitlines() if "One text" in line]
    assert "'delivery' in a.csv, row 2 and 'refunds' in a.csv, row 4" in conflict
    assert "not calibrated" in result.out
    assert result.status == 0


def test_likely_slips_in_the_dictionary_are_pointed_out():
    Path("a.yaml").write_text("refund: [money]\npayments: [Money]\nlegal: [lawyer]\nlegal.: [sue]")
    shown = siftline("check", "--dictionary", "a.yaml", "--references", "references.csv").out
    assert "The dictionary has 'refund' and the references 'refunds'" in shown
    assert "'money' is under" in shown
    assert "'legal', 'legal.' differ only in punctuation" in shown
    assert "No references for 'legal'" in shown


def test_a_broken_file_and_an_empty_call_fail():
    Path("a.csv").write_text("text,label\nx,\n")
    assert siftline("check", "--references", "a.csv").status == 2
    assert siftline("check").status == 2


def test_topics_are_checked_where_brokers_are_given(kafka):
    source, output, dead = (kafka.topic() for _ in range(3))
    flags = ["--brokers", kafka.address, "--input", source, "--output", output, "--dead-letter-topic", dead]
    assert f"topic {source}:" in siftline("check", *flags).out
    expiring = siftline("check", *flags, "--references-topic", kafka.topic(partitions=1))
    assert expiring.status == 2
    assert "compact" in expiring.err


def test_terms_that_look_like_patterns_are_named_and_odd_words_are_not(tmp_path):
    patterns = [
        r"ORD-\d+",
        "turn * off",
        "*fund",
        "card.*",
        "[0-9]{4}",
        "(lost|stolen)",
        "colou?r",
        "^hi",
        r"\bpin",
    ]
    words = ["refund*", "C++", "why?", "[urgent]", "f**k", "$5", "a.com/x?id=1", r"C:\data", "100%", "(beta)"]
    (file := tmp_path / "terms.json").write_text(json.dumps({"a": patterns + words}))
    lines = [
        line for line in siftline("check", "--dictionary", file).out.splitlines() if "not patterns" in line
    ]
    assert sorted(line.split('"')[1] for line in lines) == sorted(patterns)


def test_references_of_one_label_get_a_warning(tmp_path):
    (file := tmp_path / "rows.csv").write_text("text,label\nwin a prize,spam\nfree money,Spam\n")
    assert "warning: Every reference has the label" in siftline("check", "--references", file).out
    file.write_text("text,label\nwin a prize,spam\nsee you at noon,other\n")
    assert "Every reference" not in siftline("check", "--references", file).out


def test_a_term_under_two_labels_is_no_slip_where_a_text_may_have_both():
    Path("a.yaml").write_text("refunds: [money]\npayments: [money]")
    assert "is under" not in siftline("check", "--dictionary", "a.yaml", "--mode", "multi_label").out
