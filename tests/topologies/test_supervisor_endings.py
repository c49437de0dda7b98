"""What a waiver, a mark, a refusal or a stop does to the supervisor's criteria and its answer."""

from itertools import count, repeat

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
from signoff import Ledger, Team, Tool, Worker
from signoff.testing import ScriptedModel, call
from support import DONE, MET, honest, items, safe

STOP = GOING | {"stop": "The scanner is down."}


def lenient(request):
    asked = request.shape["properties"].get("criteria", {"properties": {}})["properties"]
    return ruling(**dict.fromkeys(asked, MET))


def start(model, team, scope=()):
    return signoff.run("The goal.", scope, team=team, model=model)


# Waivers


@pytest.mark.parametrize(
    ("scope", "waived", "claim"),
    [
        ([], "root/5-mirror", {"id": "mirror", "worker": "broken", "meets": ["c2"]}),
        (items(1), "doc1", step("review", items=["*"], meets=["c2"])),
    ],
)
def test_a_waiver_of_other_work_cannot_be_stretched_over_a_criterion(scope, waived, claim):
    mirror = step("mirror", "broken", items=["*"] if scope else [])
    rounds = [STOP, then(claim, satisfied=True), STOP, STOP]
    model = ScriptedModel(
        plan=[plan(BUSINESS, mirror, acceptance=CRITERIA)], round=rounds, accept=lenient
    )
    result = start(model, staff(), scope)
    Ledger().waive(result.run, waived, "It is only a second source.")
    result = signoff.resume(result.run, team=staff(), model=model)
    assert (result.status, standing(result)) == ("partial", ["met", "open"])


def test_a_waived_criterion_does_not_lift_the_limit_on_refusals():
    async def flow(ctx):
        ids = ctx.require(CRITERIA)
        work = await ctx.delegate("work", "echo", task="Work.")
        for number in range(20):
            await ctx.claim(f"done {number}", f"Try {number}.", {id: [work] for id in ids})

    team = staff(topology=flow, attempts=2)
    model = ScriptedModel(accept=repeat(ruling(c1=NOT_MET, c2=NOT_MET)))
    result = start(model, team)
    Ledger().waive(result.run, "root/c2", "No need.")
    result = signoff.resume(result.run, team=team, model=model)
    assert (result.stop_reason, len(model.requests)) == ("root_check_failed", 4)


# Plans


def test_criteria_that_are_drawn_after_a_failure_do_not_count():
    first = plan(step("business"), step("security", "broken"))
    second = plan(step("restate", meets=["c1"]), acceptance=CRITERIA[:1])
    model = ScriptedModel(plan=[first, second], round=[STUCK, STOP], accept=repeat(NOT_MET))
    result = start(model, staff(stalls=0))
    assert [(one.text, one.status) for one in result.criteria] == [("The goal.", "open")]


def test_work_that_went_on_without_a_step_can_be_redone_after_a_new_plan_drops_that_step():
    first = plan(
        BUSINESS, step("mirror", "broken"), step("sum", needs=["business", "mirror"]), acceptance=[]
    )
    second = plan(step("business", task="Again."))
    skip = then({"id": "sum", "worker": "echo"}, give_up=[{"step": "mirror", "reason": "Down."}])
    rounds, accept = [skip, STUCK, DONE], [NOT_MET, MET]
    model = ScriptedModel(plan=[first, second], round=rounds, accept=accept)
    result = start(model, staff(stalls=0))
    assert (result.status, result.answer) == ("complete", "do sum(Again.)")


def test_steps_that_depend_on_what_is_found_do_not_use_up_the_root_checks_attempts():
    def judge(request):
        return MET if "do s5" in request.messages[-1].text else NOT_MET

    hops = [then(step(f"s{n}", needs=[f"s{n - 1}"])) for n in range(2, 6)]
    model = ScriptedModel(plan=[plan(step("s1"), acceptance=[])], round=[*hops, DONE], accept=judge)
    assert run(model, attempts=1).status == "complete"
    assert len(prompts(model, "accept")) == 2


# Stopping short


def test_a_supervisor_that_stops_starts_no_unsafe_step_that_it_did_not_name():
    ran = []
    finder = checked(lambda brief: {"result": "A hole.", "unresolved": ["It leaks passwords."]})
    deploy = Worker(python=lambda brief: ran.append("deploy") or {"result": "Live."})
    after = [step("ship", "deploy", needs=["scan"]), step("sum", needs=["scan"])]
    first = plan(step("scan", "finder"), *after, acceptance=[])
    model = ScriptedModel(plan=[first], round=[STOP], accept=[NOT_MET], judge=repeat(MET))
    result = run(model, {"finder": finder, "deploy": deploy})
    assert (result.status, result.answer, ran) == ("partial", "do sum(A hole.)", [])


def test_a_run_that_stops_gives_its_work_in_place_of_an_answer_with_an_invented_figure():
    read = step("s1", "reader", items=["*"], meets=["c1"])
    first = plan(read, SECURITY, acceptance=[*CRITERIA, "Advice."], write="Advise.")
    model = ScriptedModel(plan=[first], round=[STOP], text=["Renew in 2077."], accept=lenient)
    result = run(model, {"reader": safe(honest)}, items(2))
    assert "| doc2 | 2032 |" in result.answer
    assert "2077" not in result.answer + prompts(model, "accept")[0]


def test_the_integrator_is_told_what_was_given_up():
    briefs = []
    model = ScriptedModel(plan=[FIRST], round=[STOP], accept=lenient)
    run(model, {"writer": noting(briefs)}, integrator="writer")
    assert "do security" in briefs[0].task


def test_many_failures_do_not_swell_the_prompt_for_the_answer():
    def reads_one(brief):
        return honest(brief) if brief.items[0].id == "doc1" else {"status": "failed"} | reason

    reason = {"reason": "It is scrambled. " * 100}
    first = plan(step("s1", "reader", items=["*"]), acceptance=[], write="Sum up.")
    model = ScriptedModel(plan=[first], round=[STOP], text=["2031."])
    run(model, {"reader": safe(reads_one, attempts=1)}, items(100))
    assert len(prompts(model, "text")[0]) < 2000


# The written answer


def tenant(brief):
    return {"result": "Ann", "evidence": [{"source": "doc1", "quote": "Lease 1"}]}


def names_the_tenant(request):
    return "It is Bob." if "Bob" in request.messages[-1].text else "It is Ann."


@pytest.mark.parametrize("more", [[], [SECURITY]])
def test_a_corrected_value_opens_the_criteria_and_has_the_answer_written_again(more):
    read = step("s1", "reader", items=["*"], meets=["c1"])
    first = plan(read, *more, acceptance=CRITERIA[: 1 + len(more)], write="Name the tenant.")
    model = ScriptedModel(plan=[first], round=[STOP], text=names_the_tenant, accept=lenient)
    team = staff({"reader": checked(tenant)})
    before = start(model, team, items(1))
    assert (before.answer, standing(before)[0]) == ("It is Ann.", "met")
    Ledger().mark(before.run, "doc1", value="Bob")
    assert standing(Ledger().result(before.run))[0] == "open"
    after = signoff.resume(before.run, team=team, model=model)
    assert (after.status, after.answer, standing(after)[0]) == (before.status, "It is Bob.", "met")


@pytest.mark.parametrize(
    "wrong", ["It is 2031 [root/9-s7].", "It is 2032 [root/4-s1.1]. It is 2031 [root/4-s1.2]."]
)
def test_a_written_answer_must_cite_the_work_that_has_its_figures(wrong):
    first = plan(step("s1", "reader", items=["*"]), acceptance=[], write="Sum up.")
    right = "It is 2031 [root/4-s1.1]."
    model = ScriptedModel(plan=[first], text=[wrong, right], round=[DONE], accept=[MET])
    assert run(model, {"reader": safe(honest)}, items(2)).answer == right


def test_a_ruling_on_one_answer_does_not_stand_for_the_next():
    first = plan(step("s1", "reader", items=["*"]), acceptance=["Advice."], write="Advise.")
    texts, accept = ["Renew.", "Renew in 2077."], [NOT_MET | {"criteria": {"c1": MET}}]
    model = ScriptedModel(plan=[first], text=texts, round=[DONE], accept=accept)
    result = run(model, {"reader": safe(honest)}, items(2), attempts=2)
    assert (result.answer, standing(result)) == (texts[1], ["open"])


# What the judge sees


def test_the_judge_sees_a_step_that_comes_after_many_items():
    numbers = count()
    wordy = checked(lambda brief: {"result": f"{next(numbers)} " + "word " * 100})
    last = step("last", task="Call it secure.", needs=["s1"], meets=["c2"])
    first = plan(step("s1", "wordy", items=["*"], meets=["c1"]), last, acceptance=CRITERIA)
    model = ScriptedModel(plan=[first], accept=lenient)
    run(model, {"wordy": wordy, "echo": checked(lambda brief: {"result": "Fine."})}, items(200))
    seen = prompts(model, "accept")[0]
    assert "Task: Call it secure." in seen
    assert "more are not shown to you." in seen


def test_the_judge_is_told_when_another_worker_took_over_a_failed_task():
    rounds = [then(SECURITY | {"worker": "echo"})]
    model = ScriptedModel(plan=[FIRST], round=rounds, accept=lenient)
    run(model)
    assert "broken's task 'do security'" in prompts(model, "accept")[0]


def test_the_judge_is_not_shown_the_calls_of_a_worker_whose_checks_clear_a_label():
    def grade(salary: str):
        return "Band B."

    said = {"result": "Band B.", "evidence": [{"source": "call-1", "quote": "Band B."}]}
    tools = [Tool(python=grade, effects="none", labels=["private"])]
    grader = Worker(tools=tools, checks=[lambda report, brief: True], clears=["private"])
    model = ScriptedModel(work=[call("grade", salary="91234"), said], accept=[MET])
    assert start(model, Team(workers={"grader": grader})).status == "complete"
    assert "91234" not in prompts(model, "accept")[0]
