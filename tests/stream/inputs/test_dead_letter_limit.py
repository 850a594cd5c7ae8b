from siftline.events.contract import Failure, Reason
from siftline.settings import Settings
from siftline.stream.inputs.dead_letter_limit import DeadLetterLimit

NO_TEXT = Failure(Reason.NO_TEXT, "check text_fields")


def taken(limit, fails, total=40_000):
    """How many records a loop gets through, where `fails` tells of each by its number."""
    seen = 0
    while seen < total and (count := min(limit.room(), 4096, total - seen)):
        limit.note(count, {row: NO_TEXT for row in range(count) if fails(seen + row)})
        seen += count
    return seen


def test_the_limit_is_reached_at_its_share_of_the_last_ten_thousand():
    limit = DeadLetterLimit(Settings())
    assert taken(limit, lambda number: number >= 20_000) == 29_500
    assert "no_text (check text_fields)" in limit.diagnosis()
    assert taken(DeadLetterLimit(Settings()), lambda number: number % 100 < 95) == 10_000


def test_a_lesser_share_a_short_burst_or_a_share_of_one_goes_through():
    assert taken(DeadLetterLimit(Settings()), lambda number: number % 100 < 94) == 40_000
    assert taken(DeadLetterLimit(Settings()), lambda number: number < 9000) == 40_000
    assert taken(DeadLetterLimit(Settings(max_dead_letter_share=1)), lambda number: True) == 40_000
