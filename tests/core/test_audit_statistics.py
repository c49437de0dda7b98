"""The chance that an audit passes, worked out exactly with SciPy's hypergeometric distribution."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import hypergeom

from signoff.core.audit import statistics
from signoff.core.audit.progress import Terms, tally

SIZES = [*range(1, 130), 199, 200, 281, 300, 600, 999, 1000, 5000, 20_019, 1_000_000]
FIRST = Terms(0.05, 0.95, 1)


def chance_to_pass(stages, cells, wrong):
    """That the first `stages[c]` cells have at most c errors, for some c."""
    counts = np.arange(len(stages))
    going_on, drawn, passed = np.eye(len(stages))[0], 0, 0.0
    for allowed, size in enumerate(stages):
        after = np.zeros(len(stages))
        for seen in np.flatnonzero(going_on):
            if drawn == size:
                after[seen] += going_on[seen]
            else:
                more = hypergeom.pmf(counts - seen, cells - drawn, wrong - seen, size - drawn)
                after += going_on[seen] * more
        passed += after[: allowed + 1].sum()
        going_on, drawn = np.where(counts > allowed, after, 0), size
    return passed


def just_over(cells, limit):
    """The fewest errors that are over the limit. More are less likely to pass."""
    return int(Fraction(str(limit)) * cells) + 1


def outcome(terms, cells, wrong_at, marked=0):
    size = terms.stages(cells, marked)[-1]
    order = {(str(n), "x"): "wrong" if n in wrong_at else "right" for n in range(size)}
    return tally(terms, cells, marked, order)


@pytest.mark.parametrize(("limit", "confidence"), [(0.05, 0.95), (0.01, 0.99), (0.3, 0.9)])
def test_a_table_over_the_limit_rarely_passes_whatever_its_size(limit, confidence):
    terms = Terms(limit, confidence, 1)
    chances = [chance_to_pass(terms.stages(n, 0), n, just_over(n, limit)) for n in SIZES]
    assert 0.4 * (1 - confidence) < max(chances) <= 0.8 * (1 - confidence)


@pytest.mark.parametrize("cells", [20, 61, 600, 100_000])
def test_any_number_of_new_draws_together_stay_under_the_risk(cells):
    stages = (Terms(0.05, 0.95, number).stages(cells, 0) for number in range(1, 41))
    first = sum(chance_to_pass(one, cells, just_over(cells, 0.05)) for one in stages)
    left = Fraction(1, 20) - sum(statistics.risk(0.95, number) for number in range(1, 41))
    assert left == Fraction(1, 20) / (5 * 40)  # the sum of 1/(5k(k-1)) for all k over 40
    assert first + left <= 0.05


@pytest.mark.parametrize("cells", [40, 600, 5000])
def test_trying_other_limits_on_one_draw_adds_no_risk(cells):
    """Each looser limit passes whenever a tighter one does, so the loosest false one decides."""
    plans = [Terms(percent / 100, 0.95, 1).stages(cells, 0) for percent in range(1, 30)]
    for tighter, looser in zip(plans, plans[1:], strict=False):  # noqa: RUF007
        assert all(a >= b for a, b in zip(tighter, looser, strict=False))
        assert len(tighter) <= len(looser)


@pytest.mark.parametrize(("cells", "marked"), [(100, 30), (600, 300), (600, 560), (5000, 100)])
def test_cells_that_were_marked_before_do_not_raise_the_risk(cells, marked):
    stages = FIRST.stages(cells, marked)
    assert chance_to_pass(stages, cells - marked, just_over(cells, 0.05)) <= 0.04


def test_a_clean_table_passes_within_100_cells():
    outcomes = [outcome(FIRST, cells, ()) for cells in SIZES]
    assert all(one.passed and one.most_wrong <= 0.05 * one.cells for one in outcomes)
    assert max(len(one.asked) for one in outcomes) == 81


def test_a_table_that_is_1_percent_wrong_passes_nine_times_in_ten_within_300_cells():
    for cells in SIZES:
        stages = FIRST.stages(cells, 0)
        assert stages[-1] <= 300
        assert chance_to_pass(stages, cells, round(cells / 100)) >= 0.9


@pytest.mark.parametrize(("cells", "limit", "wrong"), [(16, 0.25, 5), (16, 0.25, 3), (15, 0.45, 7)])
def test_the_audit_itself_passes_just_as_often_as_was_worked_out(cells, limit, wrong):
    """Over every way in which the errors can lie in the drawn order."""
    terms = Terms(limit, 0.6, 1)
    passes = [outcome(terms, cells, at).passed for at in combinations(range(cells), wrong)]
    expected = chance_to_pass(terms.stages(cells, 0), cells, wrong)
    assert expected > 0
    assert sum(passes) / len(passes) == pytest.approx(expected)


@pytest.mark.parametrize("cells", [150, 600, 100_000])
@pytest.mark.parametrize("errors", range(5))
def test_the_bound_is_the_largest_count_that_the_sample_does_not_rule_out(cells, errors):
    found = outcome(FIRST, cells, range(errors))
    level, checked = 0.04 * statistics.SHARES[errors], len(found.asked)
    assert found.passed
    assert hypergeom.cdf(errors, cells, found.most_wrong, checked) > level
    assert hypergeom.cdf(errors, cells, found.most_wrong + 1, checked) <= level
