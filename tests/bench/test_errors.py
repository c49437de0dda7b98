import runpy

from support import PROJECT

BENCH = runpy.run_path(str(PROJECT / "bench" / "errors.py"))
UNSEEN = {"wrong answer from another true quote", 'wrong "nothing found"'}


def errors(counts):
    return set(counts) - {"right", "reported as missing"}


def test_it_shows_which_errors_each_arm_lets_through():
    arms = BENCH["measure"](items=40, rate=0.7, seed=1)
    made, unverified, verified, checked = arms.values()
    assert errors(made) == set(BENCH["ERRORS"])
    assert errors(unverified) == errors(made) - {"crash"}
    assert errors(verified) == UNSEEN | {"wrong answer, true quote"}
    assert errors(checked) == UNSEEN
    assert {counts.total() for counts in arms.values()} == {40}
    assert BENCH["table"](arms).endswith('another true quote; wrong "nothing found".')


def test_a_worker_that_never_errs_loses_nothing():
    assert all(counts == {"right": 3} for counts in BENCH["measure"](3, 0, 1).values())
