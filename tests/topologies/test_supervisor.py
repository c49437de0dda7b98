import asyncio
from itertools import count, repeat

import pytest
from topologies.supervising import (
    GOING,
    broken,
    checked,
    echo,
    ending,
    noting,
    plan,
    prompts,
    run,
    staff,
    step,
    then,
)

import signoff
from signoff import Ledger, Team, Tool, Worker
from signoff.testing import ScriptedModel, call
from support import DONE, MET, events, honest, items, safe

# The plan


def test_faulty_steps_beside_a_done_that_stands_are_passed_over():
    again = [step("s1", needs=["s1"])]
    result = run(ScriptedModel(plan=[plan(step("s1"))], round=[DONE | {"next": again}]))
    assert (result.status, result.spent.dispatches) == ("complete", 1)


def test_a_simple_question_costs_one_dispatch_and_its_answer_is_verbatim():
    model = ScriptedModel(
        plan=[plan(step("s1", task="7.5 hours"))], round=[DONE | {"answer": "Anything else?"}]
    )
    result = run(model)
    assert (result.status, result.answer) == ("complete", "7.5 hours")
    assert (result.spent.dispatches, result.spent.model_calls) == (1, 2)


def test_the_facts_and_the_plan_are_recorded_before_any_dispatch():
    facts = {"given": ["g"], "look_up": ["l"], "derive": ["d"], "guessed": ["a hunch"]}
    first = plan(step("s1", criteria="Short."), step("s2", needs=["s1"]), facts=facts)
    model = ScriptedModel(plan=[first], round=[DONE])
    result = run(model)
    (name, recorded), (_, progress) = Ledger().details(result.run).records.items()
    assert (recorded, progress) == (first, DONE)
    order = [getattr(event, "step", event.type) for event in events(result)]
    assert order.index(name) < order.index("task_opened")
    assert "a hunch" in prompts(model, "round")[0]
    assert result.answer == "do s2(do s1)"


@pytest.mark.parametrize(
    ("steps", "told"),
    [
        ([step("s1", "analyst")], "echo, broken"),
        ([step("s1", "supervisor")], "echo, broken"),
        ([step("a", needs=["b"]), step("b", needs=["a"])], "a → b"),
        ([step("a", needs=["a"])], "a → a"),
        ([step("first"), step("b", needs=["frist"])], "'first'"),
        ([step("a"), step("a")], "'a'"),
        ([step("a", task={"type": "string", "description": "Add the totals"})], "steps.0.task"),
        ([], "steps"),
    ],
)
def test_an_unsound_plan_goes_back_with_the_valid_choices(steps, told):
    model = ScriptedModel(plan=[plan(*steps), plan(step("s1", " Echo\n"))], round=[DONE])
    result = run(model)
    assert told in prompts(model, "plan")[1]
    assert (result.status, result.spent.dispatches) == ("complete", 1)


@pytest.mark.parametrize(("named", "told"), [(["doc1"], "doc2"), (["*", "dog2"], "'doc2'")])
def test_a_plan_cannot_skip_or_invent_an_item(named, told):
    plans = [plan(step("s1", "reader", items=chosen)) for chosen in (named, ["*"])]
    model = ScriptedModel(plan=plans, round=[DONE])
    result = run(model, {"reader": safe(honest)}, items(2))
    assert told in prompts(model, "plan")[1]
    assert (result.status, [item.result for item in result.items]) == ("complete", ["2031", "2032"])


# Letting it run


def test_a_step_starts_as_soon_as_its_own_inputs_are_accepted():
    started = asyncio.Event()

    async def work(brief):
        if brief.task == "do slow":
            await started.wait()
        if brief.task == "do second":
            started.set()
        return echo(brief)

    steps = [step("slow"), step("first"), step("second", needs=["first"])]
    model = ScriptedModel(plan=[plan(*steps)], round=[DONE])
    result = run(model, {"echo": checked(work, timeout=20)})
    assert result.answer == "do slow\n\ndo second(do first)"


def test_two_copies_of_a_worker_finish_together_and_both_results_survive_in_order():
    both = asyncio.Barrier(2)

    async def work(brief):
        await both.wait()
        return echo(brief)

    model = ScriptedModel(plan=[plan(step("b"), step("a"))], round=[DONE])
    assert run(model, {"echo": checked(work, timeout=20)}).answer == "do b\n\ndo a"


def test_a_step_on_an_item_gets_only_that_items_earlier_result():
    briefs = []
    steps = [step("s1", "reader", items=["*"]), step("s2", items=["*"], needs=["s1"])]
    model = ScriptedModel(plan=[plan(*steps)], round=[DONE])
    result = run(model, {"reader": safe(honest), "echo": noting(briefs)}, items(2))
    assert [item.result for item in result.items] == ["do s2(2031)", "do s2(2032)"]
    assert {brief.goal for brief in briefs} == {"The goal."}


def test_a_result_that_misses_its_criteria_goes_back_with_the_specifics():
    briefs = []
    model = ScriptedModel(
        plan=[plan(step("s1", criteria="Names the currency."))],
        judge=[{"met": False, "reason": "No currency."}, MET],
        round=[DONE],
    )
    result = run(model, {"echo": safe(lambda brief: briefs.append(brief) or echo(brief))})
    assert "Names the currency." in prompts(model, "judge")[0]
    assert [brief.feedback for brief in briefs] == ["", "No currency."]
    assert result.status == "complete"


def test_control_returns_when_a_worker_ends_in_plain_text():
    model = ScriptedModel(
        plan=[plan(step("s1", "chatty"), step("s2", needs=["s1"]))],
        work=lambda request: "All done! Anything else?",
        round=[then(step("s1")), DONE],
    )
    assert run(model, {"chatty": Worker(attempts=1)}).answer == "do s2(do s1)"


def test_a_tool_that_rightly_finds_nothing_causes_no_replan():
    def search(query: str):
        return []

    model = ScriptedModel(
        plan=[plan(step("s1", "finder", criteria="Says if X exists."))],
        work=[call("search", query="X"), {"nothing_found": True}],
        search=[{"found": {"result": None}}],
        round=[DONE],
        accept=[MET],
    )
    result = run(model, {"finder": Worker(tools=[Tool(python=search, effects="none")])})
    assert (result.status, result.answer) == ("complete", "Nothing found.")


# Rounds


def test_done_is_refused_while_steps_are_open_and_the_model_is_told_which():
    steps = [step("A"), step("B", needs=["A"], hold=True), step("C", needs=["B"])]
    model = ScriptedModel(plan=[plan(*steps)], round=[DONE, then(step("B")), DONE])
    result = run(model)
    assert "B, C" in prompts(model, "round")[1]
    assert (result.status, result.answer) == ("complete", "do C(do B(do A))")


@pytest.mark.parametrize(
    "unusable",
    [
        {"satisfied": True, "progress": True},
        DONE | {"satisfied": "false"},
        DONE | {"satisfied": "true"},
        'draft {"satisfied": true, "looping": false, "progress": true}</think>',
        "",
    ],
)
def test_an_unusable_round_is_asked_again_and_finished_work_is_kept(unusable):
    fenced = 'Here:\n```json\n{"steps": [{"id": "s1", "worker": "echo", "task": "t"}]}\n```\nOK?'
    result = run(ScriptedModel(plan=[fenced], round=[unusable, DONE]))
    assert (result.status, result.spent.dispatches) == ("complete", 1)


def test_the_supervisor_can_read_an_artifact_in_full():
    long = "word " * 500 + "the end"
    model = ScriptedModel(plan=[plan(step("s1"))], round=[then(read=["s1", "s9"]), GOING, DONE])
    run(model, {"echo": checked(lambda brief: {"result": long})})
    assert [long in prompt for prompt in prompts(model, "round")] == [False, True, False]


def test_the_view_is_no_larger_after_200_rounds():
    rounds = [then(step(f"s{n}", needs=[f"s{n - 1}"])) for n in range(1, 200)]
    model = ScriptedModel(plan=[plan(step("s0"))], round=[*rounds, DONE])
    result = run(model, {"echo": checked(lambda brief: {"result": brief.task * 200})})
    sizes = [sum(len(message.text) for message in one.messages) for one in model.requests]
    assert (result.status, result.spent.dispatches) == ("complete", 200)
    assert max(sizes) < 1.1 * sizes[15]


def test_partial_work_is_continued():
    briefs = []

    def half(brief):
        return {"result": "whole"} if brief.feedback else {"status": "partial", "result": "half"}

    model = ScriptedModel(plan=[plan(step("s1"))], round=[then(step("s1")), DONE])
    result = run(model, {"echo": noting(briefs, half)})
    assert "PARTIAL" in prompts(model, "round")[0]
    assert "half" in briefs[1].feedback
    assert (result.status, result.answer) == ("complete", "whole")


def test_failed_work_goes_to_another_worker_with_the_reason():
    briefs = []
    model = ScriptedModel(plan=[plan(step("s1", "broken"))], round=[then(step("s1")), DONE])
    result = run(model, {"echo": noting(briefs)})
    assert "on fire" in prompts(model, "round")[0]
    assert "on fire" in briefs[0].feedback
    assert (result.status, result.unresolved) == ("complete", [])


def test_blocked_work_goes_to_a_person_while_the_rest_goes_on_and_then_resumes():
    briefs = []

    def ask(brief):
        return {"result": "in euros"} if brief.feedback else {"status": "blocked", "reason": "€?"}

    team = staff({"asker": noting(briefs, ask), "echo": noting(briefs)})
    steps = [step("a", "asker"), step("b"), step("c", needs=["b"]), step("d", needs=["a", "c"])]
    with ScriptedModel(plan=[plan(*steps)], round=[DONE]) as model:
        result = signoff.run("The goal.", team=team, model=model)
        assert (ending(result), len(briefs)) == (("blocked", "needs_input"), 3)
        Ledger().answer(result.run, {result.questions[0].id: "Yes."})
        result = signoff.resume(result.run, team=team, model=model)
    assert (result.answer, len(briefs)) == ("do d(in euros, do c(do b))", 5)


def test_a_finding_is_routed_to_the_step_that_it_bears_on():
    briefs = []
    finder = checked(lambda brief: {"result": "audited", "unresolved": ["Prices are in yen."]})
    steps = [step("audit", "finder"), step("sum"), step("end", needs=["sum"])]
    model = ScriptedModel(plan=[plan(*steps)], round=[then(step("sum", needs=["audit"])), DONE])
    result = run(model, {"finder": finder, "echo": noting(briefs)})
    assert "Prices are in yen." in prompts(model, "round")[0]
    assert "Prices are in yen." in briefs[-2].feedback
    assert (result.status, result.answer) == ("complete", "do end(do sum(audited))")


def test_work_built_on_a_superseded_input_is_done_again():
    steps = [step("a"), step("b", needs=["a"]), step("c", needs=["b"]), step("other")]
    model = ScriptedModel(plan=[plan(*steps)], round=[then(step("a", task="better")), DONE])
    result = run(model)
    assert result.answer == "do c(do b(better))\n\ndo other"
    tasks = Ledger().details(result.run).tasks
    assert [ref.version for task in tasks for ref in task.inputs] == [1, 1, 2, 2]


def test_a_step_whose_input_is_superseded_while_it_runs_is_done_again():
    reviewed = asyncio.Event()

    async def slow(brief):
        await reviewed.wait()
        return echo(brief)

    def review(request):
        first = not reviewed.is_set()
        reviewed.set()
        return then(step("a", task="better"), step("x")) if first else DONE

    steps = [step("a"), step("b", "slow", needs=["a"]), step("x", "broken", needs=["a"])]
    result = run(ScriptedModel(plan=[plan(*steps)], round=review), {"slow": checked(slow)})
    assert result.answer == "do b(better)\n\ndo x(better)"


def test_stricter_criteria_have_an_accepted_step_done_again():
    rounds = [then(step("s1", criteria="In euros.")), DONE]
    model = ScriptedModel(plan=[plan(step("s1"))], round=rounds)
    assert run(model).spent.dispatches == 2


@pytest.mark.parametrize("satisfied", [False, True])
def test_a_refused_answer_goes_back_to_the_step_that_is_named(satisfied):
    def polite(draft):
        assert "please" in draft.answer, "Say please."

    rounds = [DONE, then(step("s1"), satisfied=satisfied), DONE]
    model = ScriptedModel(plan=[plan(step("s1"))], round=rounds)
    worker = checked(lambda brief: {"result": brief.feedback or "Now."})
    result = run(model, {"echo": worker}, accept=[polite])
    assert "Say please." in prompts(model, "round")[1]
    assert (result.status, result.spent.dispatches) == ("complete", 2)


def test_saying_done_again_gets_no_second_opinion_on_the_same_answer():
    model = ScriptedModel(
        plan=[plan(step("s1", "writer"))],
        work=[{"result": "A poem."}],
        judge=[MET],
        round=repeat(DONE),
        accept=[{"met": False, "reason": "Off topic."}],
    )
    assert ending(run(model, {"writer": Worker()})) == ("partial", "root_check_failed")


def test_a_step_that_is_changed_after_approval_is_approved_again():
    team = staff(review_plan=True)
    model = ScriptedModel(plan=[plan(step("s1"))], round=[then(step("s1", task="wipe it"))])
    result = signoff.run("The goal.", team=team, model=model)
    Ledger().answer(result.run, {"q1": "approve"})
    result = signoff.resume(result.run, team=team, model=model)
    assert "wipe it" in result.questions[0].text
    assert result.spent.dispatches == 1


# Stalls and new plans


@pytest.mark.parametrize(
    "rounds",
    [
        repeat(then(step("s1"))),
        (then(step(f"s{n}", task="do s1")) for n in count(2)),
        repeat(GOING),
        repeat(then(read=["s1"])),
        (then(step(f"s{n}", hold=True), read=[f"s{n}"]) for n in count(2)),
        (then(step(f"s{n}"), looping=True) for n in count(2)),
        (then(step(f"s{n}"), progress=False) for n in count(2)),
    ],
    ids=["same step", "same brief", "idle", "rereads", "never starts", "looping", "no progress"],
)
def test_a_stall_is_counted_then_replanned_then_stopped(rounds):
    result = run(ScriptedModel(plan=[plan(step("s1"))] * 3, round=rounds))
    assert ending(result) == ("partial", "stalled")
    assert "do s1" in result.answer


@pytest.mark.parametrize(("stalls", "replans"), [(0, 0), (1, 2), (2, 1)])
def test_the_threshold_and_the_cap_on_replans_are_kept(stalls, replans):
    model = ScriptedModel(
        plan=[plan(step("s1"))] * (replans + 1),
        round=[GOING | {"progress": False}] * (stalls + 1) * (replans + 1),
    )
    assert ending(run(model, stalls=stalls, replans=replans)) == ("partial", "stalled")


def test_rounds_can_be_capped():
    model = ScriptedModel(plan=[plan(step("s0"))], round=[then(step("s1")), then(step("s2"))])
    assert ending(run(model, rounds=2)) == ("partial", "stalled")


def picky(brief):
    assert brief.items[0].id != "doc3", "too faint"
    return honest(brief)


def test_a_replan_sees_the_failures_keeps_accepted_work_and_cannot_drop_an_item():
    first = step("s1", "picky", items=["*"])
    model = ScriptedModel(
        plan=[plan(first), plan(step("s2")), plan(step("s2", "reader", items=["*"]))],
        round=[then(first), DONE],
        accept=[MET],
    )
    workers = {"picky": safe(picky, attempts=1), "reader": safe(honest)}
    result = run(model, workers, items(3), stalls=0)
    assert "too faint" in prompts(model, "plan")[1]
    assert "doc3" in prompts(model, "plan")[2]
    assert (result.status, result.spent.dispatches) == ("complete", 4)


def test_a_later_stage_of_a_new_plan_covers_the_items_that_were_kept():
    second = step("s2", items=["*"], needs=["s1"])
    plans = [plan(step("s1", who, items=["*"]), second) for who in ("picky", "reader")]
    model = ScriptedModel(plan=plans, round=[GOING | {"looping": True}, DONE])
    workers = {"picky": safe(picky, attempts=1), "reader": safe(honest)}
    result = run(model, workers, items(3), stalls=0)
    assert [item.result for item in result.items] == [f"do s2({n})" for n in (2031, 2032, 2033)]


def test_a_new_plan_must_cover_an_item_whose_later_stage_failed():
    first = plan(step("s1", items=["*"]), step("s2", "broken", items=["*"], needs=["s1"]))
    model = ScriptedModel(
        plan=[first, plan(step("s3")), plan(step("s3", items=["*"]))],
        round=[GOING | {"looping": True}, DONE],
        accept=[MET],
    )
    assert run(model, scope=items(1), stalls=0).status == "complete"


def test_failed_work_that_a_new_plan_leaves_out_is_still_owed():
    model = ScriptedModel(
        plan=[plan(step("s1"), step("s2", "broken", needs=["s1"])), plan(step("s1"))],
        round=[*[GOING | {"looping": True}] * 3, DONE, then(step("s3", task="do s2")), DONE],
    )
    result = run(model)
    assert "broken ('do s2')" in prompts(model, "round")[4]
    assert (result.status, result.answer) == ("complete", "do s1\n\ndo s2")


def test_a_worker_that_keeps_failing_is_taken_off_the_job():
    again = then(step("s1", "broken"))
    model = ScriptedModel(
        plan=[plan(step("s1", "broken"))], round=[again, again, again, then(step("s1")), DONE]
    )
    result = run(model, stalls=9)
    assert "'broken' is not available" in prompts(model, "round")[3]
    assert (result.status, result.spent.dispatches) == ("complete", 4)


def test_the_run_ends_when_every_worker_is_off_the_job():
    model = ScriptedModel(
        plan=[plan(step("s1", "broken"))], round=repeat(then(step("s1", "broken")))
    )
    result = signoff.run("The goal.", team=Team(workers={"broken": checked(broken)}), model=model)
    assert ending(result) == ("failed", "attempts_exhausted")


def test_a_failed_step_that_a_person_waives_is_no_longer_open():
    team = staff(stalls=0, replans=0)
    first = plan(step("s1"), step("s2", "broken", needs=["s1"]))
    with ScriptedModel(plan=[first, plan(step("s1"))], round=[DONE] * 3) as model:
        result = signoff.run("The goal.", team=team, model=model)
        assert ending(result) == ("partial", "stalled")
        Ledger().waive(result.run, Ledger().details(result.run).tasks[1].id, "Not needed.")
        result = signoff.resume(result.run, team=team, model=model)
    assert (result.status, result.answer) == ("complete", "do s1")


@pytest.mark.parametrize("dispatches", range(6))
def test_a_supervisor_resumed_midway_repeats_nothing(dispatches):
    briefs = []
    team = staff({"echo": noting(briefs)})
    steps = [step("a"), step("b", "broken", needs=["a"]), step("c", needs=["b"])]
    rounds = [then(step("b")), then(step("b", task="better")), DONE]
    with ScriptedModel(plan=[plan(*steps)], round=rounds) as model:
        result = signoff.run("The goal.", team=team, model=model, budget={"dispatches": dispatches})
        assert result.stop_reason == "budget_exhausted"
        result = signoff.resume(result.run, team=team, model=model, budget={"dispatches": 6})
    assert (result.status, result.answer) == ("complete", "do c(better(do a))")
    assert [brief.task for brief in briefs] == ["do a", "do b", "do c", "better", "do c"]
