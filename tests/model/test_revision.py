import json

import pytest

from siftline.model.assembly import REVISION
from siftline.model.features import corpus
from siftline.model.learned import svm
from siftline.model.text.letters import RUN
from tests.model.pins import PINS, describe, differences, pin, sources

PINNED, SOURCES = json.loads(PINS.read_text(encoding="utf-8")), sources()
CURE = "Raise REVISION if it is released, then run: python -m tests.model.pins"


def test_the_pins_are_those_of_this_revision():
    assert PINNED["revision"] == REVISION, CURE


@pytest.mark.parametrize("name", SOURCES)
def test_the_fit_does_not_change_within_a_revision(name):
    assert not differences(PINNED[name], describe(*SOURCES[name])), CURE


def heavier_windows(references, factors=corpus._factors):
    weights = factors(references)
    weights[RUN] *= 1.02
    return weights


@pytest.mark.parametrize(
    ("name", "module", "constant", "value"),
    [
        ("long texts", corpus, "_REACH", 2_400),
        ("unspaced alphabet", corpus, "_factors", heavier_windows),
        ("short texts", svm, "_COST", 1.55),
    ],
)
def test_a_small_change_to_the_fit_shows_in_what_is_learned(monkeypatch, name, module, constant, value):
    monkeypatch.setattr(module, constant, value)
    assert "learned.dense" in differences(PINNED[name], describe(*SOURCES[name]))


def test_a_released_revision_cannot_be_pinned_again(tmp_path):
    path = tmp_path / "pins.json"
    path.write_text('{"last released": 4}')
    pin(path, 5, release=True)
    released = path.read_text()
    with pytest.raises(SystemExit, match="Revision 5 is released"):
        pin(path, 5)
    assert path.read_text() == released
