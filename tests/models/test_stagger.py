import pytest

from signoff.models.pacing import GAP, LONGEST_DELAY, Stagger


def test_calls_that_are_ready_together_leave_apart():
    stagger = Stagger()
    assert [stagger.delay(5.0) for _ in range(3)] == pytest.approx([0, GAP, 2 * GAP])


def test_calls_that_are_apart_already_do_not_wait():
    stagger = Stagger()
    assert [stagger.delay(5.0 + 2 * GAP * call) for call in range(3)] == [0, 0, 0]


def test_no_crowd_makes_a_call_wait_long():
    stagger = Stagger()
    delays = [stagger.delay(5.0) for _ in range(10_000)]
    assert max(delays) <= LONGEST_DELAY
    assert len({round(delay, 4) for delay in delays[:200]}) == 200
