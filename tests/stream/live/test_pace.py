import pytest

from siftline.stream.live.pace import CPU_SHARE, DEADLINE, GATHER, Pace


def after_a_build_of(seconds):
    pace = Pace()
    pace.built(0, seconds, seconds)
    return pace


def test_a_lone_correction_is_learned_at_once():
    assert after_a_build_of(2).due(waiting_since=100) == 100 + GATHER


def test_a_steady_feed_spends_only_its_share_on_rebuilds():
    assert 1 / after_a_build_of(1).due(waiting_since=0) == pytest.approx(CPU_SHARE)


def test_the_deadline_outranks_the_share():
    assert after_a_build_of(4).due(waiting_since=0) + 4 == DEADLINE


def test_a_model_too_large_for_the_deadline_is_not_rebuilt_without_a_break():
    assert after_a_build_of(60).due(waiting_since=0) == 90
