import pytest

from siftline import Classifier
from tests.commands import siftline
from tests.made_up import mislabelled, rows, save


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def build(references, holdout, *flags, command=("build", "saved")):
        files = save(tmp_path / "rows.csv", references), save(tmp_path / "holdout.csv", holdout)
        return siftline(*command, "--references", files[0], "--holdout", files[1], *flags)

    return build


def test_a_build_under_the_floor_leaves_the_saved_model_as_it_was(build):
    good = build(rows(300), rows(100, seed=1), "--min-accuracy", "0.8")
    accuracy = siftline("eval", "holdout.csv", "--model", "saved", "--json").json()["accuracy"]
    assert (good.status, f"It scores {accuracy:.1%}" in good.out) == (0, True)
    version = Classifier.from_disk("saved").version
    for command in (("build", "saved"), ("check",)):
        bad = build(rows(300, labels=["fish"]), rows(100, seed=1), "--min-accuracy", "0.8", command=command)
        assert (bad.status, "min_accuracy is 0.8" in bad.err) == (2, True)
    assert Classifier.from_disk("saved").version == version


def test_rows_that_are_references_count_against_a_model_and_never_for_it(build):
    holdout = rows(100, seed=1)
    assert build(mislabelled(rows(600)) + holdout[:90], holdout, "--min-accuracy", "0.8").status == 2
    assert build(rows(600) + mislabelled(holdout[:40]), holdout, "--min-accuracy", "0.7").status == 2
    assert build(rows(600) + holdout[:40], holdout, "--min-accuracy", "0.7").status == 0
    assert "every row of the holdout is a reference" in build(holdout, holdout, "--min-accuracy", "0.1").err


def test_a_floor_needs_a_holdout_and_is_a_share(build):
    assert "less than or equal to 1" in build(rows(8), rows(8, 1), "--min-accuracy", "90").err
    assert "give --holdout" in siftline("build", "x", "--references", "rows.csv", "--min-accuracy", "0.5").err
