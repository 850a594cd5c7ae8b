import pytest

from siftline.live.schedule import CPU_SHARE, DEADLINE, RECALIBRATE, RebuildSchedule

TICK = 0.1


def simulate(arrivals, whole, until=600):
    """The builds, as (work, start, end), where a whole one takes `whole` seconds and a draft 40% of that."""
    pace, builds, now, waiting = RebuildSchedule(), [], 0, list(arrivals)
    while now < until:
        if work := pace.due(now, waiting[0] if waiting and waiting[0] <= now else None):
            seconds = whole if work == "whole" else 0.4 * whole
            waiting = [each for each in waiting if each > now]
            builds.append((work, now, now + seconds))
            pace.built(work, now, now + seconds, seconds)
            now += seconds
        now += TICK
    return builds


def busy_share(builds):
    return sum(end - start for _, start, end in builds) / builds[-1][2]


def test_a_lone_correction_gets_one_whole_build_at_once():
    builds = simulate([10, 100], whole=2)
    assert [(work, round(start)) for work, start, _ in builds] == [("whole", 10), ("whole", 100)]


@pytest.mark.parametrize("gap", [0.1, 2, 7, 13, 19])
@pytest.mark.parametrize("whole", [0.2, 2.5, 5])
def test_any_feed_meets_the_deadline_and_ends_in_a_whole_build(gap, whole):
    arrivals = [gap * number for number in range(int(400 / gap))]
    builds = simulate(arrivals, whole)
    assert max(next(end for _, start, end in builds if start >= at) - at for at in arrivals) < DEADLINE + 1
    assert builds[-1][0] == "whole"
    assert builds[-1][2] < arrivals[-1] + 2 * DEADLINE


def test_a_steady_feed_spends_its_share_and_is_recalibrated_now_and_then():
    builds = simulate(range(1000), whole=2.5, until=1000)
    assert busy_share(builds) == pytest.approx(CPU_SHARE, abs=0.01)
    assert sum(work == "whole" for work, _, _ in builds) == 1 + 1000 // RECALIBRATE


def test_a_model_too_large_for_the_deadline_is_not_rebuilt_without_a_break():
    assert busy_share(simulate(range(600), whole=60)) < 0.7
