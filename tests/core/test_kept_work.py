"""Which work the result keeps, and which is still a gap, around waivers and replacements."""

import asyncio

import pytest

import signoff
from signoff import Ledger, Team, Worker
from signoff.testing import ScriptedModel
from support import DONE, MET, fanout, honest, items, safe

STEP = {"id": "s1", "worker": "w", "task": "Read.", "items": ["*"]}


def all_but(missed):
    return lambda brief: {"status": "failed"} if brief.items[0].id == missed else honest(brief)


def supervised(worker, *steps, first=STEP):
    rounds = iter([DONE | {"satisfied": False, "next": [step]} for step in steps])
    model = ScriptedModel(
        plan=lambda _: {"steps": [first]}, round=lambda _: next(rounds, DONE), judge=lambda _: MET
    )
    return Team(model=model, replans=0, workers={"w": worker})


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(("passes", "status"), [(True, "complete"), (False, "failed")])
def test_applied_waives_one_stage_and_not_those_after_it(passes, status, nested):
    async def upload(brief):
        await asyncio.Event().wait()

    stages = {
        "upload": Worker(python=upload, timeout=0.01),
        "audit": safe(honest, checks=[lambda report, brief: passes]),
    }
    team = Team(topology="pipeline", workers=stages)
    team = fanout(Worker(team=team)) if nested else team
    Ledger().answer(signoff.run("When?", items(1), team=team).run, {"q1": "applied"})
    result = signoff.resume("r1", team=team)
    assert (result.status, result.coverage.waived) == (status, ["doc1"] * passes)


def test_a_team_whose_only_work_was_skipped_is_waived_with_it():
    async def upload(brief):
        await asyncio.Event().wait()

    team = fanout(Worker(team=fanout(Worker(python=upload, timeout=0.01))))
    Ledger().answer(signoff.run("When?", items(1), team=team).run, {"q1": "skip"})
    result = signoff.resume("r1", team=team)
    assert (result.status, result.coverage.waived) == ("complete", ["doc1"])


@pytest.mark.parametrize(
    ("worker", "step", "budget", "accepted"),
    [
        (Worker(team=fanout(Worker(python=all_but("doc3")))), STEP, {}, 2),
        (Worker(python=honest), STEP | {"task": "Read again."}, {}, 3),
        (safe(honest), STEP | {"task": "Read again."}, {"dispatches": 3}, 3),
    ],
)
def test_accepted_work_stays_in_the_result_while_its_replacement_is_not(
    worker, step, budget, accepted
):
    result = signoff.run("When?", items(3), team=supervised(worker, step), budget=budget)
    assert (result.status, result.coverage.accepted) == ("partial", accepted)


@pytest.mark.parametrize(("criteria", "status"), [("", "complete"), ("A year.", "partial")])
def test_waiving_a_teams_item_completes_a_supervised_run_unless_a_judge_was_due(criteria, status):
    worker = Worker(team=fanout(safe(all_but("doc3"))))
    team = supervised(worker, first=STEP | {"criteria": criteria})
    Ledger().waive(signoff.run("When?", items(3), team=team).run, "doc3", "Not a lease.")
    result = signoff.resume("r1", team=team)
    assert (result.status, result.coverage.accepted) == (status, 2)
    assert ("Waive it too" in (result.reason or "")) == bool(criteria)


def test_a_waived_item_is_not_shown_with_the_result_of_its_neighbour():
    def read(brief):
        if brief.attempt == 1:
            return {"status": "blocked", "reason": "doc2 is garbled."}
        return {"result": "2031", "evidence": [{"source": "doc1", "quote": "2031"}]}

    team = Team(topology="pipeline", workers={"w": safe(read)})
    Ledger().waive(signoff.run("When?", items(2), team=team).run, "doc2", "Garbled.")
    Ledger().answer("r1", {"q1": "Leave it out."})
    rows = signoff.resume("r1", team=team).items
    assert [(row.status, row.result) for row in rows] == [("accepted", "2031"), ("waived", None)]


def test_quoting_an_input_that_found_nothing_supports_no_result():
    def invent(brief):
        cited = brief.inputs[0]
        return {"result": "2099", "evidence": [{"source": cited.id, "quote": cited.text}]}

    stages = {"a": safe(lambda brief: {"nothing_found": True}), "b": safe(invent)}
    result = signoff.run("When?", items(1), team=Team(topology="pipeline", workers=stages))
    assert result.coverage.missing == ["doc1"]


def test_a_task_on_one_item_gets_that_items_row_of_an_earlier_table():
    def repeat(brief):
        return honest(brief) | {"result": [one.result for one in brief.inputs]}

    stages = {"a": Worker(team=fanout(safe(honest))), "b": Worker(team=fanout(safe(repeat)))}
    result = signoff.run("When?", items(2), team=Team(topology="pipeline", workers=stages))
    assert [row.result for row in result.items] == [["2031"], ["2032"]]


def test_a_run_whose_questions_are_answered_is_blocked_until_it_is_resumed():
    signoff.run("When?", items(1), team=fanout(safe(honest, approval=True)))
    Ledger().answer("r1", {"q1": "approve"})
    result = Ledger().result("r1")
    assert (result.status, result.questions) == ("blocked", [])
    assert "resumed" in result.reason


def test_the_result_says_so_when_only_a_model_judged_the_work():
    team = Team(topology="pipeline", workers={"poet": safe(lambda brief: {"result": "A poem."})})
    result = signoff.run("Rhyme.", team=team, model=ScriptedModel(judge=[MET]))
    assert result.checked_by == ["code", "model"]


def test_an_early_stages_result_is_the_answer_of_a_pipeline_that_fell_short():
    stages = {"a": safe(honest), "b": safe(all_but("doc1"))}
    result = signoff.run("When?", items(1), team=Team(topology="pipeline", workers=stages))
    assert (result.status, result.answer, result.coverage.accepted) == ("partial", "2031", 0)


def test_waiving_a_teams_task_waives_the_items_that_it_missed():
    team = Team(topology="pipeline", workers={"w": Worker(team=fanout(safe(all_but("doc2"))))})
    Ledger().waive(signoff.run("When?", items(2), team=team).run, "root/w", "Good enough.")
    result = signoff.resume("r1", team=team)
    assert (result.status, result.coverage.waived) == ("complete", ["doc2"])
