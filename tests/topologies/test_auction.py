import pytest
from topologies import cases
from topologies.cases import lying, model, opened, resume, run, workers

from signoff import Team, Worker
from support import honest, items, safe


def auction(**bidders):
    return Team(topology="auction", workers=bidders, concurrency=1)


def bidding(confidence, work=honest, **keys):
    return safe(work, bid=lambda item: confidence, **keys)


def model_bidding(confidence, name, padding=0, **keys):
    def work(request):
        if "number" in str(request.shape):
            return {"result": confidence}
        return cases.reading(request)

    return Worker(model=model({"name": name}, work=work), job="Read. " * padding, **keys)


def test_the_best_bid_wins_and_the_runner_up_takes_over_if_it_fails():
    result = run(auction(low=bidding(0.2), mid=bidding(0.5), top=bidding(0.9, lying)), items(1))
    assert (result.status, workers(result)) == ("complete", ["top", "mid"])
    assert "0.90" in next(iter(opened(result).values())).reason


def test_each_item_is_announced_on_its_own():
    odd, even = (safe(honest, bid=lambda item, n=n: int(item.id[-1]) % 2 == n) for n in (1, 0))
    assert workers(run(auction(odd=odd, even=even), items(3))) == ["odd", "even", "odd"]


@pytest.mark.parametrize("nested", [False, True])
def test_a_record_of_rejected_work_loses_later_awards(nested):
    team = auction(boaster=bidding(1, lying, attempts=1), modest=bidding(0.6))
    if nested:
        team = Team(topology="fanout", workers={"hall": Worker(team=team)}, concurrency=1)
    result = run(team, items(3))
    awards = [name.removeprefix("hall.") for name in workers(result) if name != "hall"]
    assert (result.status, awards) == ("complete", ["boaster", "modest", "modest", "modest"])


def test_the_record_counts_once_the_first_lots_side_by_side_are_settled():
    team = auction(boaster=bidding(1, lying), modest=bidding(0.6))
    result = run(team.model_copy(update={"concurrency": 4}), items(20))
    assert (result.status, workers(result).count("boaster")) == ("complete", 4)


def test_a_replay_weighs_the_bids_as_the_first_run_did():
    team = auction(boaster=bidding(1, lying, attempts=1), modest=bidding(0.6))
    whole = run(team, items(2))
    for crashed, _ in cases.crashes(whole):
        assert workers(resume(crashed, team)) == workers(whole)


def test_models_bid_for_themselves_and_a_dear_one_loses_later_awards():
    team = auction(dear=model_bidding(0.9, "big", padding=500), cheap=model_bidding(0.8, "small"))
    result = run(team, items(3))
    assert (result.status, workers(result)) == ("complete", ["dear", "cheap", "cheap"])


def test_what_a_bid_costs_is_not_held_against_the_bidder():
    result = run(auction(a=model_bidding(0.9, "m"), b=bidding(0.8)), items(1))
    assert workers(result) == ["a"]


def test_a_bid_is_not_held_to_the_checks_of_the_work():
    bidder = model_bidding(0.9, "m", checks=[lambda report, _: report.result == "2031"])
    assert run(auction(a=bidder), items(1)).status == "complete"


@pytest.mark.parametrize("count", [0, 1])
def test_work_that_nobody_bids_for_is_missing_with_the_reason(count):
    broken = safe(honest, bid=lambda item: 1 / 0)
    result = run(auction(a=bidding(0), b=bidding(float("nan")), c=broken), items(count))
    assert (result.status, workers(result)) == ("failed", [])
    assert "ZeroDivisionError" in " ".join([result.reason, *result.unresolved])


def test_the_runner_up_does_not_repeat_what_may_have_had_an_effect():
    done = []
    second = bidding(0.5, lambda brief: done.append(brief) or honest(brief))
    result = run(auction(a=Worker(python=lying, bid=lambda _: 1), b=second), items(1))
    assert (result.status, done) == ("failed", [])
