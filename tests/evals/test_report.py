"""Figures from a table of rewards, and how far their intervals can be trusted."""

from random import Random

import pytest

from signoff import SignoffError
from signoff.evals import evaluate
from signoff.evals.report import Trial, evaluation
from support import write


def of_rewards(*tasks, **options):
    rows = [f"t{t},{n},{one}" for t, rewards in enumerate(tasks) for n, one in enumerate(rewards)]
    return evaluate(trials=write("t.csv", "\n".join(["task_id,trial,reward", *rows])), **options)


def compared(pairs):
    trials = [
        Trial(task=str(task), number=1, side=side, score=score)
        for task, pair in enumerate(pairs)
        for side, score in zip(("team", "baseline"), pair, strict=True)
    ]
    return evaluation(trials, source="made up").comparison


def test_pass_k_draws_without_replacement_and_partial_credit_is_no_success():
    report = of_rewards([1, 1, 1, 0], [1, 1, 0, 0.9], [1, 1, 1, 1])
    assert report.pass_k == pytest.approx({1: 3 / 4, 2: 5 / 9, 3: 5 / 12, 4: 1 / 3})
    assert report.model_dump(mode="json")["pass_k"] == {
        "1": 0.75,
        "2": 0.556,
        "3": 0.417,
        "4": 0.333,
    }
    assert (report.false_sign_off, report.per_success) == (None, None)


def test_a_task_with_too_few_trials_is_left_out_of_that_k():
    report = of_rewards([1, 1], [0])
    assert (report.pass_k, report.pass_k_tasks) == ({1: 0.5, 2: 1}, {1: 2, 2: 1})


@pytest.mark.parametrize(("passed", "exact"), [(10, (0.6915, 1)), (5, (0.1871, 0.8129))])
def test_with_one_trial_the_interval_is_clopper_and_pearsons(passed, exact):
    report = of_rewards(*[[1]] * passed, *[[0]] * (10 - passed))
    assert report.pass_k_interval[1] == pytest.approx(exact, abs=0.015)


def test_trials_that_repeat_each_other_do_not_narrow_the_interval():
    once, often = (of_rewards(*[[1] * k, [0] * k] * 5) for k in (1, 8))
    assert once.pass_k_interval[1] == often.pass_k_interval[1]


def test_the_same_trials_in_any_order_give_the_same_interval():
    random = Random(1)
    tasks = [[random.randrange(2) for _ in range(3)] for _ in range(20)]
    assert of_rewards(*tasks).pass_k_interval == of_rewards(*tasks[::-1]).pass_k_interval


@pytest.mark.parametrize(
    ("wins", "losses", "winner"), [(4, 0, None), (7, 0, "team"), (0, 7, "baseline"), (12, 8, None)]
)
def test_a_winner_is_named_only_where_the_paired_tasks_show_one(wins, losses, winner):
    found = compared([(1, 0)] * wins + [(0, 1)] * losses + [(1, 1), (0, 0)] * 20)
    assert found.winner == winner
    assert found.difference == pytest.approx((wins - losses) / (wins + losses + 40))


def test_a_table_is_read_as_a_spreadsheet_saves_it():
    write("t.csv", "\ufeffTask ID;Trial;Reward;Note\r\na;1;1,0;x\r\na;2;FALSE;\r\n")
    assert evaluate(trials="t.csv").pass_k == {1: 0.5, 2: 0}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("task_id,trial,score\na,1,1", "no column reward"),
        ("task_id,trial,reward\na,1,1\na,1,0", "rows 1 and 2 are both trial 1 of task a"),
        ("task_id,trial,reward\na,1,nan", "row 1 has the reward 'nan'"),
        ("task_id,trial,reward\na,1,100", "row 1 has the reward '100'"),
        ("task_id,trial,reward\na,1,", "row 1 has the reward ''"),
    ],
)
def test_a_faulty_table_is_refused(text, said):
    with pytest.raises(SignoffError, match=said):
        evaluate(trials=write("t.csv", text))


def test_a_threshold_is_missed_by_a_low_figure_and_by_one_that_was_not_measured():
    assert not of_rewards([1, 0], thresholds={"pass^1": 0.5}).missed
    low, unknown = of_rewards([1, 0], thresholds={"pass^2": 0.1, "precision": 0.1}).missed
    assert "pass^2 is 0, below" in low and "nothing to measure" in unknown
    with pytest.raises(SignoffError, match="needs 3 trials"):
        of_rewards([1, 0], thresholds={"pass^3": 0.5})
