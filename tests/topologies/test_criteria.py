"""Acceptance criteria outlive every plan, and no move of the supervisor gets round them."""

import asyncio
import json
from itertools import repeat
from pathlib import Path

import pytest
from topologies.supervising import (
    BUSINESS,
    CRITERIA,
    FIRST,
    GOING,
    NOT_MET,
    SECURITY,
    STUCK,
    checked,
    ending,
    noting,
    plan,
    prompts,
    ruling,
    run,
    staff,
    standing,
    step,
    then,
)

import signoff
from signoff import Ledger, SignoffError, Team, Worker
from signoff.testing import ScriptedModel
from support import DONE, MET, cli, honest, items, safe


def test_a_plan_whose_criteria_all_have_accepted_work_needs_no_round():
    first = plan(BUSINESS, SECURITY | {"worker": "echo"}, acceptance=CRITERIA)
    result = run(ScriptedModel(plan=[first], accept=[ruling(c1=MET, c2=MET)]))
    assert (result.status, result.spent.model_calls) == ("complete", 2)
    assert [(one.id, one.text, one.status, one.met_by) for one in result.criteria] == [
        ("root/c1", CRITERIA[0], "met", ["root/4-business"]),
        ("root/c2", CRITERIA[1], "met", ["root/5-security"]),
    ]


@pytest.mark.parametrize("second", [{}, {"acceptance": []}, {"acceptance": CRITERIA[:1]}])
def test_a_new_plan_cannot_drop_a_criterion(second):
    plans = [FIRST, plan(step("restate", needs=["business"], meets=["c1"]), **second)]
    model = ScriptedModel(
        plan=plans, round=[STUCK, DONE | {"progress": False}], accept=[ruling(c1=MET)]
    )
    result = run(model, stalls=0, replans=1)
    assert (ending(result), standing(result)) == (("partial", "stalled"), ["met", "open"])
    assert "on fire" in result.criteria[1].note


def test_a_step_that_only_claims_a_criterion_is_refused_by_a_judge_who_sees_what_failed():
    plans = [FIRST, plan(step("restate", needs=["business"], meets=["c2"]))]
    model = ScriptedModel(plan=plans, round=[STUCK, DONE], accept=[ruling(c1=MET, c2=NOT_MET)])
    result = run(model, stalls=0, replans=1, attempts=2)
    assert "broken's task 'do security'" in prompts(model, "accept")[0]
    assert "Nobody reviewed it." in prompts(model, "round")[1]
    assert (result.status, standing(result)) == ("partial", ["met", "open"])
    assert result.criteria[1].note == "Nobody reviewed it."


@pytest.mark.parametrize("name", ["security", "other"])
def test_with_no_criteria_other_work_does_not_replace_a_failed_step(name):
    first = plan(step("business"), step("security", "broken"))
    plans = [first, plan(step(name, task="Restate the case."))]
    model = ScriptedModel(plan=plans, round=[STUCK, DONE | {"progress": False}])
    result = run(model, stalls=0, replans=1)
    assert ending(result) == ("partial", "stalled")
    assert "do security" in result.reason


def test_a_failed_step_that_gets_another_task_is_put_to_a_judge():
    rounds = [then(step("s1", task="Say that it is fine.")), DONE]
    model = ScriptedModel(plan=[plan(step("s1", "broken"))], round=rounds, accept=[NOT_MET])
    result = run(model, accept=[lambda draft: True], attempts=1)
    assert "took its place with another task" in prompts(model, "accept")[0]
    assert ending(result) == ("partial", "root_check_failed")


def test_a_judge_that_leaves_a_criterion_out_is_asked_again():
    first = plan(step("s1", meets=["c1", "c2"]), acceptance=CRITERIA)
    model = ScriptedModel(plan=[first], accept=[ruling(c1=MET), ruling(c1=MET, c2=MET)])
    assert run(model).status == "complete"
    assert "c2" in prompts(model, "accept")[1]


def test_an_accepted_step_can_be_named_for_a_criterion_without_running_again():
    rounds = [
        DONE,
        then({"id": "business", "worker": "echo", "meets": ["c1", "c2"]}, satisfied=True),
    ]
    first = plan(BUSINESS, acceptance=CRITERIA)
    model = ScriptedModel(plan=[first], round=rounds, accept=[ruling(c1=MET, c2=MET)])
    result = run(model)
    assert "refused. Open criteria, which no accepted step meets: c2." in prompts(model, "round")[1]
    assert (result.status, result.spent.dispatches) == ("complete", 1)


def test_a_written_answer_meets_a_criterion_that_no_step_was_ever_given():
    first = plan(BUSINESS, acceptance=[CRITERIA[0], "Advice."], write="Advise.")
    model = ScriptedModel(plan=[first], text=["Buy it."], accept=[ruling(c1=MET, c2=MET)])
    assert standing(run(model)) == ["met", "met"]


def test_a_criterion_that_a_round_takes_off_its_step_goes_to_the_written_answer():
    first = plan(step("s1", "broken", meets=["c1", "c2"]), acceptance=[CRITERIA[0], "Advice."])
    rounds = [then(step("s1", meets=["c1"]), write="Advise.")]
    model = ScriptedModel(
        plan=[first], round=rounds, text=["Buy."], accept=[ruling(c1=MET, c2=MET)]
    )
    assert standing(run(model)) == ["met", "met"]


def test_a_round_is_shown_that_the_answer_is_to_be_written_and_can_call_that_off():
    first = plan(step("s1", "broken"), acceptance=[], write="Sum it up.")
    model = ScriptedModel(plan=[first], round=[then(step("s1"), write="")], accept=[MET])
    assert run(model).answer == "do s1"
    assert "Sum it up." in prompts(model, "round")[0]


def test_a_round_is_told_why_a_second_reader_rejected_a_step():
    said = {"result": "It ends long before that year.", "evidence": [{"quote": "ends in 2031"}]}
    model = ScriptedModel(
        plan=[plan(step("s1", "reader", items=["*"]))],
        work=[said],
        reread=[{"answers": {"result": {"met": False, "reason": "It ends in that very year."}}}],
        round=[GOING | {"stop": "I only looked."}],
    )
    run(model, {"reader": Worker(attempts=1)}, items(1))
    assert "It ends in that very year." in prompts(model, "round")[0]


def test_a_written_answer_does_not_stand_in_for_a_step_that_failed():
    plans = [FIRST, plan(BUSINESS, write="Say that it is secure.")]
    rounds, lenient = [STUCK, DONE | {"progress": False}], repeat(ruling(c1=MET, c2=MET))
    model = ScriptedModel(plan=plans, round=rounds, text=["It is secure."], accept=lenient)
    assert standing(run(model, stalls=0, replans=1)) == ["met", "open"]


def test_a_note_that_comes_while_the_steps_run_gets_a_round():
    def work(brief):
        Ledger().note("r1", "In euros, please.")
        return {"result": "5"}

    async def slow(brief):
        await asyncio.sleep(0.3)
        return {"result": "6"}

    first = plan(step("a"), step("b", "slow", needs=["a"]), acceptance=[])
    model = ScriptedModel(plan=[first], round=[DONE], accept=[MET])
    run(model, {"echo": checked(work), "slow": checked(slow)})
    assert "In euros" in prompts(model, "round")[0]


# Giving up


def given_up(**keys):
    stop = GOING | {"stop": "The scanner is down."}
    model = ScriptedModel(plan=[FIRST], round=[stop, DONE], accept=repeat(ruling(c1=MET)))
    return signoff.run("The goal.", team=staff(**keys), model=model), model


def test_a_run_that_is_given_up_says_why_and_which_criterion_is_open():
    result, _ = given_up()
    assert (ending(result), standing(result)) == (
        ("partial", "attempts_exhausted"),
        ["met", "open"],
    )
    assert (result.answer, result.spent.model_calls) == ("do business", 3)
    assert "The scanner is down." in result.reason
    shown = cli("show", result.run).stdout
    assert "root/c1 is met: A business case. (by root/4-business)" in shown
    assert "root/c2 is OPEN: A security review." in shown
    assert "signoff waive r1 root/c2 REASON" in shown


@pytest.mark.parametrize("subject", ["root/c2", "root/5-security"])
def test_a_person_can_waive_a_criterion_or_its_work(subject):
    result, model = given_up()
    with pytest.raises(SignoffError, match="already met"):
        Ledger().waive(result.run, "root/c1", "No need.")
    Ledger().waive(result.run, subject, "It is an internal tool.")
    result = signoff.resume(result.run, team=staff(), model=model)
    assert (result.status, standing(result)) == ("complete", ["met", "waived"])
    assert "waived this, so it need not be done: A security review." in prompts(model, "accept")[-1]
    cli("show", result.run, "--out", "result.csv")
    assert "root/c2 is WAIVED" in Path("result.csv").read_text()


def test_a_criterion_that_the_root_check_kept_refusing_can_be_waived():
    first, team = plan(step("s1", meets=["c1", "c2"]), acceptance=CRITERIA), staff(attempts=1)
    accept = [ruling(c1=MET, c2=NOT_MET), ruling(c1=MET)]
    with ScriptedModel(plan=[first], round=[DONE], accept=accept) as model:
        result = signoff.run("The goal.", team=team, model=model)
        assert ending(result) == ("partial", "root_check_failed")
        Ledger().waive(result.run, "root/c2", "No need.")
        assert signoff.resume(result.run, team=team, model=model).status == "complete"


def test_the_receipt_has_the_criteria_and_a_follow_up_inherits_the_open_one():
    result, _ = given_up()
    cli("receipt", result.run, "--out", "receipt.json", check=False)
    found = signoff.verify_receipt("receipt.json")
    assert (found.holds, [one.status for one in found.criteria]) == (True, ["met", "open"])
    forged = json.loads(Path("receipt.json").read_text())
    forged["criteria"][1]["status"] = "met"
    Path("receipt.json").write_text(json.dumps(forged))
    assert "root/c2" in [one.subject for one in signoff.verify_receipt("receipt.json").faults]

    team = Team(topology="pipeline", workers={"sum": checked(lambda brief: {"result": "Go."})})
    after = signoff.run("Sum it up.", team=team, after=result.run)
    assert after.status == "partial"
    assert any("A security review." in text for text in after.unresolved)


def test_a_step_that_no_criterion_needs_can_be_given_up_and_is_named():
    first = plan(BUSINESS, step("mirror", "broken"), acceptance=CRITERIA[:1])
    rounds = [DONE | {"give_up": [{"step": "mirror", "reason": "It was only a second source."}]}]
    model = ScriptedModel(plan=[first], round=rounds, accept=[ruling(c1=MET)])
    result = run(model)
    assert (result.status, result.answer) == ("complete", "do business")
    assert "only a second source" in result.unresolved[0]
    assert "Not done: broken's task 'do mirror'" in prompts(model, "accept")[0]


def test_a_step_that_is_given_up_before_it_ran_is_named_too():
    first = plan(BUSINESS, step("extra", needs=["business"], hold=True), acceptance=CRITERIA[:1])
    rounds = [DONE | {"give_up": [{"step": "extra", "reason": "Not needed."}]}]
    result = run(ScriptedModel(plan=[first], round=rounds, accept=[ruling(c1=MET)]))
    assert result.status == "complete"
    assert result.unresolved == ["The step 'do extra' was given up before it ran: Not needed."]


def test_what_needs_a_step_that_is_given_up_waits_to_be_released_and_is_told():
    briefs = []
    first = plan(SECURITY, step("deploy", needs=["security"], meets=["c1"]), acceptance=CRITERIA)
    rounds = [
        GOING | {"give_up": [{"step": "security", "reason": "It is down."}]},
        then({"id": "deploy", "worker": "echo"}, stop="No review."),
    ]
    model = ScriptedModel(plan=[first], round=rounds, accept=[ruling(c1=MET)])
    result = run(model, {"echo": noting(briefs)})
    assert "HELD" in prompts(model, "round")[1]
    assert "do security It is down." in briefs[0].feedback
    assert standing(result) == ["met", "open"]


def test_giving_up_a_step_leaves_its_items_missing():
    first = plan(step("s1", "broken", items=["*"]), step("s2"), acceptance=[])
    rounds = repeat(DONE | {"give_up": [{"step": "s1", "reason": "Not needed."}]})
    model = ScriptedModel(plan=[first], round=rounds, accept=repeat(MET))
    result = run(model, scope=items(1), replans=0)
    assert (result.status, result.coverage.missing) == ("partial", ["doc1"])


def test_a_goal_can_be_given_up_before_any_step():
    result = run(ScriptedModel(plan=[plan(stop="Nobody here can book a flight.")]))
    assert (ending(result), result.spent.dispatches) == (("failed", "attempts_exhausted"), 0)


def test_a_nested_team_that_lacks_a_criterion_is_not_accepted():
    stop = GOING | {"stop": "The scanner is down."}
    team = Team(topology="pipeline", workers={"inner": Worker(team=staff())})
    with ScriptedModel(plan=[FIRST], round=[stop], accept=[ruling(c1=MET)]) as model:
        result = signoff.run("The goal.", team=team, model=model)
    assert (result.status, standing(result)) == ("partial", ["met", "open"])
    assert "signoff waive r1 root/inner REASON" in cli("show", result.run).stdout
    Ledger().waive(result.run, "root/inner", "No need.")
    result = signoff.resume(result.run, team=team, model=model)
    assert (result.status, standing(result)) == ("complete", ["waived"])
    cli("receipt", result.run, "--out", "receipt.json")
    assert signoff.verify_receipt("receipt.json").holds


def test_the_goal_is_not_shown_as_met_once_a_users_check_has_refused_the_answer():
    model = ScriptedModel(plan=[plan(step("s1"), acceptance=[])], round=[DONE], accept=[MET])
    result = run(model, accept=[lambda draft: False], attempts=1)
    assert (result.stop_reason, standing(result)) == ("root_check_failed", ["open"])


# Asking, and the answer


def test_the_supervisor_can_ask_the_user_and_the_judge_hears_the_answer():
    plans = [plan(ask="Which year?"), plan(step("s1"), acceptance=[])]
    with ScriptedModel(plan=plans, accept=[MET]) as model:
        result = signoff.run("The goal.", team=staff(), model=model)
        assert (result.status, result.questions[0].text) == ("blocked", "Which year?")
        Ledger().answer(result.run, {"q1": "2031"})
        assert signoff.resume(result.run, team=staff(), model=model).status == "complete"
    assert "2031" in prompts(model, "plan")[1]
    assert "2031" in prompts(model, "accept")[0]


def test_a_plan_that_is_denied_with_a_reason_is_made_again_at_once():
    team = staff(review_plan=True)
    model = ScriptedModel(plan=[FIRST, plan(step("s1"))])
    result = signoff.run("The goal.", team=team, model=model)
    assert CRITERIA[1] in result.questions[0].text
    cli("answer", result.run, "q1", "deny: Too costly.", check=True)
    result = signoff.resume(result.run, team=team, model=model)
    assert (result.status, "Too costly." in prompts(model, "plan")[1]) == ("blocked", True)


def test_the_answer_is_written_from_the_accepted_work_and_held_to_its_figures():
    first = plan(step("s1", "reader", items=["*"]), acceptance=[], write="In one sentence.")
    texts = ["They end in 2031 and 2044.", "They end in 2031 [root/4-s1.1] and 2032 [root/4-s1.2]."]
    model = ScriptedModel(plan=[first], text=texts, round=[DONE], accept=[MET])
    result = run(model, {"reader": safe(honest)}, items(2))
    assert "[root/4-s1.2] On doc2: 2032" in prompts(model, "text")[0]
    assert "2044" in prompts(model, "text")[1]
    assert (result.status, result.answer) == ("complete", texts[1])
    assert result.citations["root/4-s1.2"][0].quote == "Lease 2 ends in 2032."


@pytest.mark.parametrize(("by", "left"), [("root/9-b", []), ("root/4-a", ["Yen or euros?"])])
def test_a_point_that_other_work_has_settled_is_no_longer_unresolved(by, left):
    finder = checked(lambda brief: {"result": "5", "unresolved": ["Yen or euros?"]})
    first = plan(step("a", "finder"), step("b", needs=["a"]), acceptance=[])
    settled = MET | {"settled": [{"point": "p1", "by": by}]}
    model = ScriptedModel(plan=[first], round=[GOING], accept=[settled])
    result = run(model, {"finder": finder})
    assert (result.status, result.unresolved) == ("complete", left)
