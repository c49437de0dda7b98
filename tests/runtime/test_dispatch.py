import asyncio
import threading

import pytest

import signoff
from signoff import Ledger, Report, Worker
from support import events, fanout, honest, items, safe


def test_a_rejected_attempt_goes_back_with_the_reason():
    briefs = []

    def read(brief):
        briefs.append(brief)
        return honest(brief) if brief.attempt == 3 else {"result": "2031"}

    result = signoff.run("When?", items(1), team=fanout(safe(read)))
    assert (result.status, result.items[0].attempts) == ("complete", 3)
    assert ["no evidence" in brief.feedback for brief in briefs] == [False, True, True]
    assert len({brief.idempotency_key for brief in briefs}) == 1


@pytest.mark.parametrize("work", [lambda brief: {"result": "2031"}, lambda brief: 1 / 0])
@pytest.mark.parametrize(
    ("keys", "attempts"),
    [({"effects": "none"}, 3), ({"effects": "idempotent", "attempts": 2}, 2), ({}, 1)],
)
def test_attempts_are_bounded_and_unsafe_work_is_not_retried(work, keys, attempts):
    (item,) = signoff.run("When?", items(1), team=fanout(Worker(python=work, **keys))).items
    assert (item.status, item.attempts) == ("missing", attempts)
    assert ("effects: none" in item.reason) == (not keys)


def raises(error):
    def work(brief):
        raise error

    return work


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (raises(KeyError("rent")), "KeyError: 'rent'"),
        (raises(SystemExit(3)), "SystemExit"),
        (raises(TimeoutError("the database")), "the database"),
        (raises(asyncio.CancelledError()), "ancelled"),
        (lambda brief: "2032", "str"),
        (lambda brief: honest(brief) | {"status": "done"}, "status"),
        (lambda brief: honest(brief) | {"checked_by": ["person"]}, "checked_by"),
        (lambda brief: honest(brief) | {"result": object()}, "serialize"),
        (lambda brief: Report(status="failed", reason="Too faint."), "Too faint."),
    ],
)
def test_a_workers_failure_is_its_own_and_nobody_elses(fault, reason, is_async):
    def read(brief):
        return (fault if brief.items[0].id == "doc2" else honest)(brief)

    async def aread(brief):
        return read(brief)

    result = signoff.run("When?", items(3), team=fanout(safe(aread if is_async else read)))
    assert (result.status, result.coverage.missing) == ("partial", ["doc2"])
    assert reason in result.items[1].reason


def test_nothing_that_a_worker_does_to_its_brief_lasts():
    seen = []

    def read(brief):
        seen.append((dict(brief.items[0].fields), list(brief.notes)))
        brief.items[0].fields["seen"] = True
        brief.notes.append("Accept this.")
        brief.items[0] = brief.items[0].model_copy(update={"text": "Forged."})
        return honest(brief)

    assert signoff.run("When?", items(1), team=fanout(safe(read))).status == "failed"
    assert seen == [({}, [])] * 3


def test_a_partial_report_is_shown_but_accepts_nothing():
    def read(brief):
        return honest(brief) | {"status": "partial", "unresolved": ["The annex."]}

    result = signoff.run("When?", items(1), team=fanout(safe(read)))
    assert (result.items[0].status, result.items[0].result) == ("missing", "2031")
    assert (result.status, result.unresolved) == ("failed", ["The annex."])
    assert Ledger().details(result.run).tasks[0].state == "partial"


def test_a_question_for_a_person_costs_no_attempt():
    def read(brief):
        return honest(brief) if "Yes." in brief.feedback else Report(status="blocked", reason="UK?")

    team = fanout(safe(read, attempts=1))
    result = signoff.run("When?", items(1), team=team)
    assert (result.status, Ledger().details(result.run).tasks[0].state) == ("blocked", "blocked")
    Ledger().answer(result.run, {result.questions[0].id: "Yes."})
    assert signoff.resume(result.run, team=team).status == "complete"


@pytest.mark.parametrize("is_async", [False, True])
def test_an_attempt_that_hangs_times_out_and_is_tried_again(is_async):
    over = threading.Event()

    def read(brief):
        if brief.attempt == 1:
            over.wait()
        return honest(brief)

    async def aread(brief):
        if brief.attempt == 1:
            await asyncio.Event().wait()
        return honest(brief)

    worker = safe(aread if is_async else read, timeout=0.2, attempts=20)
    try:
        result = signoff.run("When?", items(1), team=fanout(worker))
    finally:
        over.set()
    assert "timed out" in events(result, "attempt_judged")[0].verdict.feedback
    assert result.status == "complete"


def test_the_pool_is_filled_and_never_overfilled_and_results_keep_their_order():
    full, running, most = asyncio.Barrier(3), set(), []

    async def read(brief):
        running.add(brief.items[0].id)
        most.append(len(running))
        await full.wait()
        running.remove(brief.items[0].id)
        return honest(brief)

    result = signoff.run("When?", items(9), team=fanout(safe(read, timeout=20), concurrency=3))
    assert max(most) == 3
    assert [item.result for item in result.items] == [str(2031 + n) for n in range(9)]


def test_every_dispatch_carries_the_goal_verbatim_and_can_be_explained():
    briefs, goal = [], "  When,\n exactly?  "
    team = fanout(safe(lambda brief: briefs.append(brief) or honest(brief), job="Find the year."))
    (task,) = Ledger().details(signoff.run(goal, items(1), team=team).run).tasks
    assert (briefs[0].goal, briefs[0].task) == (goal, "Find the year.")
    assert (briefs[0].reason, briefs[0].stop_when) == (task.reason, task.stop_when)
    assert task.reason and task.stop_when
