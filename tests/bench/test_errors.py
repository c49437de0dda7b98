import runpy

import pytest

from support import PROJECT

UNSEEN = {"wrong answer from another true quote", 'wrong "nothing found"'}


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(PROJECT / "bench")
    return runpy.run_path(str(PROJECT / "bench" / "errors.py"))


def errors(counts):
    return set(counts) - {"right", "reported as missing"}


def test_it_shows_which_errors_each_arm_lets_through(bench):
    arms = bench["measure"](items=40, rate=0.7, seed=1)
    made, unverified, verified, checked = arms.values()
    assert errors(made) == set(bench["ERRORS"])
    assert errors(unverified) == errors(made) - {"crash"}
    assert errors(verified) == UNSEEN | {"wrong answer, true quote"}
    assert errors(checked) == UNSEEN
    assert {counts.total() for counts in arms.values()} == {40}
    assert bench["table"](arms, bench["ERRORS"]).endswith(
        'another true quote; wrong "nothing found".'
    )


def test_a_worker_that_never_errs_loses_nothing(bench):
    assert all(counts == {"right": 3} for counts in bench["measure"](3, 0, 1).values())
    assert all(counts == {"right": 12} for counts in bench["measure_model"](12, 0, 1).values())


def test_no_value_that_its_quote_does_not_support_gets_past_a_models_checks(bench):
    made, accepted = bench["measure_model"](items=60, rate=0.7, seed=1).values()
    assert errors(made) == set(bench["cell_errors"].ERRORS)
    assert errors(accepted) == {"value from another true quote"}
    assert accepted["right"] > made["right"]
