"""What holds whichever topology a team has."""

import asyncio
import json

import pytest
from topologies import cases
from topologies.cases import GOAL, ending, lying, resume, run, scope_of, team_of, truthful

from signoff import Ledger, Tool
from signoff.testing import call
from support import events, write

pytestmark = pytest.mark.parametrize("name", cases.NAMES)

COMPLETE = ("complete", "satisfied")


def assert_complete(result):
    assert ending(result) == COMPLETE, result.reason
    assert result.answer
    for item in result.items:
        assert item.status == "accepted"
        assert item.id in [evidence.source for evidence in item.evidence]


def assert_nothing_ran_twice(result):
    finished = set()
    for event in events(result):
        assert event.type != "step_started" or event.step not in finished
        if event.type == "step_finished":
            finished.add(event.step)


def test_it_works_from_python_and_explains_each_dispatch(name):
    briefs = []
    result = run(
        team_of(name, lambda brief: briefs.append(brief) or truthful(brief)), scope_of(name)
    )
    assert_complete(result)
    assert {brief.goal for brief in briefs} == {GOAL}
    assert all(task.reason and task.stop_when for task in events(result, "task_opened"))


def test_it_works_from_a_team_file_with_no_other_key(name):
    def worker(function):
        return {"python": f"{cases.__name__}:{function}"}

    path = write("team.yaml", json.dumps(cases.shape(name, worker("truthful"), worker)))
    assert_complete(run(path, scope_of(name)))


def test_a_lying_worker_is_never_signed_off(name):
    result = run(team_of(name, lying), scope_of(name))
    assert result.status in ("partial", "failed")
    assert result.stop_reason in ("attempts_exhausted", "stalled")
    assert result.coverage.missing == [item.id for item in scope_of(name)]
    assert result.coverage.missing or len(result.unresolved) == 2
    assert "1999" not in str(result.answer)


def test_a_crash_after_any_write_changes_nothing(name):
    briefs = []
    team = team_of(name, lambda brief: briefs.append(brief) or truthful(brief))
    whole = run(team, scope_of(name))
    tasks = {task.task: task.worker for task in events(whole, "task_opened")}
    steps = {step.step: step for step in events(whole, "step_started")}
    ours = {s.step for s in steps.values() if s.kind == "attempt"}
    ours = {step for step in ours if _is_under_test(name, tasks[steps[step].task])}
    asked = {step.step for step in steps.values() if step.kind == "model"}
    for crashed, kept in cases.crashes(whole):
        briefs.clear()
        result = resume(crashed, team, model=(model := cases.model()))
        done = {event.step for event in kept if event.type == "step_finished"}
        assert cases.outcome(result) == cases.outcome(whole), kept[-1]
        assert (len(briefs), len(model.requests)) == (len(ours - done), len(asked - done))
        assert {task.task for task in events(result, "task_opened")} == tasks.keys()


def _is_under_test(name, worker):
    return worker == ("a.line.a" if name == "hierarchy" else "a")


def test_a_spent_budget_stops_it_and_a_larger_one_goes_on(name):
    team = team_of(name, truthful)
    whole = run(team, scope_of(name))
    result = run(team, scope_of(name), budget={"dispatches": 0})
    for cap in range(whole.spent.dispatches):
        assert result.stop_reason == "budget_exhausted"
        assert result.status in ("partial", "failed")
        assert result.spent.dispatches <= cap
        result = resume(result, team, budget={"dispatches": cap + 1})
    assert cases.outcome(result) == cases.outcome(whole)
    assert_nothing_ran_twice(result)


def test_a_cancel_ends_every_task_for_good(name):
    asked = []

    async def hanging(brief):
        if not asked:
            asked.append(Ledger().cancel("r"))
        await asyncio.Event().wait()

    result = run(team_of(name, hanging), scope_of(name), id="r")
    assert result.stop_reason == "canceled"
    assert result.status in ("partial", "failed")
    assert result.coverage.accepted == 0
    ends = [*events(result, "task_ended"), *events(result, "attempt_judged")]
    assert {end.task for end in ends} == {task.task for task in events(result, "task_opened")}
    assert cases.outcome(resume(result, team_of(name, truthful))) == cases.outcome(result)


def test_a_model_that_never_converges_is_stopped(name):
    def look(task: str):
        return "Look again."

    def restless(request):
        return call(request.tools[0].name, task="Again.") if request.tools else {"result": 1}

    worker = {"tools": [Tool(python=look, effects="none")], "max_turns": 2, "attempts": 2}
    undecided = {"satisfied": False, "looping": False, "progress": True}
    model = cases.model(work=restless, round=lambda _: undecided)
    result = run(team_of(name, worker), scope_of(name), model=model)
    assert result.status in ("partial", "failed")
    assert result.stop_reason in ("attempts_exhausted", "stalled")
    assert result.coverage.accepted == 0


def test_a_question_blocks_it_until_a_person_answers(name):
    def asking(brief):
        if "calendar years" in brief.feedback:
            return truthful(brief)
        return {"status": "blocked", "reason": "Which kind of year?"}

    team = team_of(name, asking)
    result = run(team, scope_of(name))
    assert ending(result) == ending(resume(result, team)) == ("blocked", "needs_input")
    for _ in range(2 if name == "debate" else 1):
        assert all("Which kind of year?" in question.text for question in result.questions)
        Ledger().answer(result.run, {q.id: "calendar years" for q in result.questions})
        result = resume(result, team)
    assert_complete(result)
    assert_nothing_ran_twice(result)


def test_only_a_waiver_lets_it_be_signed_off_without_a_branch(name):
    def half_honest(brief):
        spoilt = "doc2" in [item.id for item in brief.items] or "term" in brief.task
        return lying(brief) if spoilt else truthful(brief)

    team = team_of(name, half_honest)
    result = run(team, scope_of(name))
    assert resume(result, team).status in ("partial", "failed")
    owed = result.coverage.missing or ["root/2"]
    for subject in owed:
        assert Ledger().result(result.run).status != "complete"
        Ledger().waive(result.run, subject, "It is void.")
        result = resume(result, team)
    assert ending(result) == COMPLETE, result.reason
    assert result.coverage.waived == owed or "It is void." in " ".join(result.unresolved)
    assert "1999" not in str(result.answer)
    assert_nothing_ran_twice(result)


def test_a_root_check_that_refuses_has_the_last_word(name):
    team = team_of(name, truthful).model_copy(update={"accept": [lambda draft: False]})
    result = run(team, scope_of(name))
    assert ending(result) in [("partial", "root_check_failed"), ("partial", "stalled")]
