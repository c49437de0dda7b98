import asyncio

import pytest

from signoff import Ledger, SignoffError, Team, Tool, Worker, resume, run
from signoff.testing import ScriptedModel, call
from support import DONE, MET, events, fanout, honest, items, safe

REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "2031"}]}
PLAN = {"steps": [{"id": "s1", "worker": "reader", "task": "Read them.", "items": ["*"]}]}
RISK = {"status": "blocked", "risk": True, "reason": "The roof may fall."}


def recording(briefs, then=honest):
    return lambda brief: briefs.append(brief) or then(brief)


def ids(briefs):
    return [brief.items[0].id for brief in briefs]


def test_each_task_of_a_gated_worker_has_its_own_question_and_many_are_answered_at_once():
    briefs = []
    team = fanout(Worker(python=recording(briefs), approval=True), concurrency=1)
    result = run("When?", items(3), team=team)
    assert (result.status, result.stop_reason, briefs) == ("blocked", "needs_input", [])
    assert [(q.id, q.kind) for q in result.questions] == [(f"q{n}", "approval") for n in (1, 2, 3)]
    assert Ledger().result("r1") == result
    Ledger().answer("r1", {"q1": "deny", "q3": " Approve "})
    result = resume("r1", team=team)
    assert (ids(briefs), [q.id for q in result.questions]) == (["doc3"], ["q2"])
    assert result.coverage.missing == ["doc1", "doc2"] and "denied" in result.items[0].reason


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"q1": "approve"}, "an answer is final"),
        ({"q3": "yes"}, "approve or deny"),
        ({"q9": "approve"}, "no question 'q9'"),
    ],
)
def test_one_bad_answer_records_none(answers, message):
    run("When?", items(3), team=fanout(safe(honest, approval=True)))
    Ledger().answer("r1", {"q1": "deny"})
    with pytest.raises(SignoffError, match=message):
        Ledger().answer("r1", {"q2": "approve"} | answers)
    assert [question.id for question in Ledger().result("r1").questions] == ["q2", "q3"]


def test_an_approval_is_for_one_call_with_its_exact_arguments():
    paid = []

    def pay(amount: int):
        paid.append(amount)

    script = [call("pay", amount=amount) for amount in (5, 500, 5)]
    model = ScriptedModel(work=[*script, REPORT])
    team = fanout(Worker(tools=[Tool(python=pay, approval=True)]), model=model)
    result = run("When?", items(1), team=team)
    for amount, answer in [(5, "approve"), (500, "deny"), (5, "deny")]:
        (question,) = result.questions
        assert f'pay({{"amount":{amount}}})' in question.text
        Ledger().answer("r1", {question.id: answer})
        result = resume("r1", team=team)
    assert (result.status, paid) == ("complete", [5])


def test_an_approval_does_not_pass_to_arguments_that_changed_since():
    paid, amounts = [], [5, 500]

    def pay(amount):
        paid.append(amount)

    async def flow(ctx):
        await ctx.call("pay", Tool(python=pay, approval=True), amount=amounts.pop(0))

    team = Team(topology=flow, workers={"reader": safe(honest)})
    run("Pay.", team=team)
    Ledger().answer("r1", {"q1": "approve"})
    assert "500" in resume("r1", team=team).questions[-1].text and not paid


def test_a_plan_is_reviewed_before_any_work_and_a_note_gets_another():
    briefs = []
    model = ScriptedModel(plan=[PLAN, PLAN], round=[DONE], accept=lambda _: MET)
    team = Team(workers={"reader": safe(recording(briefs))}, review_plan=True, model=model)
    (question,) = run("When?", items(1), team=team).questions
    assert question.kind == "plan" and "Read them." in question.text
    Ledger().answer("r1", {"q1": "deny"})
    assert resume("r1", team=team).status == "failed"
    Ledger().note("r1", "Mind the dates.")
    assert resume("r1", team=team).status == "blocked" and not briefs
    assert "Mind the dates." in model.requests[-1].messages[-1].text
    Ledger().answer("r1", {"q2": "approve"})
    assert resume("r1", team=team).status == "complete"


def test_a_clarification_holds_up_nothing_else_and_costs_no_attempt():
    briefs = []

    def work(brief):
        unsure = brief.items[0].id == "doc1" and "Gregorian" not in brief.feedback
        return {"status": "blocked", "reason": "Which calendar?"} if unsure else honest(brief)

    team = fanout(safe(recording(briefs, work), attempts=1), concurrency=1)
    result = run("When?", items(3), team=team)
    assert (result.coverage.accepted, result.questions[0].kind) == (2, "clarification")
    Ledger().answer("r1", {"q1": "Gregorian."})
    assert resume("r1", team=team).status == "complete"
    assert ids(briefs) == ["doc1", "doc2", "doc3", "doc1"]


def test_an_answer_given_while_the_run_is_live_needs_no_resume():
    def answer(name, entry):
        if entry.event.type == "question_asked":
            Ledger().answer(name, {entry.event.question: "approve"})

    async def slow(brief):
        while not any(e.event.type == "question_answered" for e in Ledger().events("r1")):
            await asyncio.sleep(0.005)
        return honest(brief)

    team = Team(topology="fanout", workers={"a": safe(honest, approval=True), "b": safe(slow)})
    assert run("When?", items(2), team=team, on_event=answer).status == "complete"


def test_a_waiver_lets_the_run_be_signed_off_and_closes_the_items_question():
    team = Team(topology="fanout", workers={"a": safe(honest), "b": safe(honest, approval=True)})
    run("When?", items(2), team=team)
    for item, message in [("doc1", "already accepted"), ("doc22", "Did you mean 'doc2'")]:
        with pytest.raises(SignoffError, match=message):
            Ledger().waive("r1", item, "Sold.")
    Ledger().waive("r1", "doc2", "Sold.")
    result = resume("r1", team=team)
    assert (result.status, result.questions) == ("complete", [])
    assert (result.items[1].reason, result.items[1].checked_by) == ("Sold.", ["person"])


def steered(act, kind):
    """A run of three queued tasks, during the first of which a person acts."""
    briefs, heard = [], asyncio.Event()

    async def work(brief):
        briefs.append(brief)
        if len(briefs) == 1:
            await asyncio.to_thread(act, Ledger())
            await heard.wait()
        return honest(brief)

    async def flow(ctx):
        await ctx.gather([ctx.delegate(item, "reader", items=[item]) for item in ctx.items])

    def listen(_, entry):
        if entry.event.type == kind:
            heard.set()

    team = Team(topology=flow, workers={"reader": Worker(python=work)}, concurrency=1)
    return team, briefs, run("When?", items(3), team=team, on_event=listen)


def test_a_note_reaches_the_briefs_of_a_live_run():
    _, briefs, result = steered(lambda ledger: ledger.note("r1", "Hurry."), "note_left")
    assert [brief.notes for brief in briefs] == [[], ["Hurry."], ["Hurry."]]
    assert Ledger().result("r1") == result


def test_an_item_that_is_waived_while_it_waits_for_a_place_is_not_run():
    _, briefs, result = steered(lambda ledger: ledger.waive("r1", "doc2", "Sold."), "waived")
    assert (result.status, ids(briefs)) == ("complete", ["doc1", "doc3"])


def test_a_takeover_lets_work_in_flight_finish_and_a_resume_hands_back():
    team, briefs, result = steered(lambda ledger: ledger.takeover("r1"), "stop_requested")
    assert (result.stop_reason, result.coverage.accepted) == ("human_takeover", 1)
    assert resume("r1", team=team).status == "complete"
    assert ids(briefs) == ["doc1", "doc2", "doc3"]


def test_a_cancel_is_for_good():
    team, briefs, result = steered(lambda ledger: ledger.cancel("r1"), None)
    assert result.stop_reason == resume("r1", team=team).stop_reason == "canceled"
    assert {task.state for task in Ledger().details("r1").tasks} == {"canceled"}
    assert ids(briefs) == ["doc1"]
    with pytest.raises(SignoffError, match="is canceled"):
        Ledger().note("r1", "Too late.")


def test_nothing_starts_once_a_cancel_is_in_the_ledger():
    briefs = []

    def cancel(name, entry):
        if entry.seq == 1:
            Ledger().cancel(name)

    result = run("When?", items(3), team=fanout(Worker(python=recording(briefs))), on_event=cancel)
    assert (result.stop_reason, briefs) == ("canceled", [])


def test_a_cancel_of_a_blocked_run_closes_its_questions():
    run("When?", items(1), team=fanout(safe(honest, approval=True)))
    Ledger().cancel("r1")
    result = Ledger().result("r1")
    assert (result.status, result.stop_reason, result.questions) == ("failed", "canceled", [])


def wary(brief):
    return honest(brief) if brief.feedback else RISK


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("answer", [None, "deny", "approve"])
def test_a_risk_cannot_be_summarised_away(answer, nested):
    async def flow(ctx):
        first = await ctx.delegate("wary", "wary", items=ctx.items)
        await ctx.delegate("calm", "calm", items=ctx.items, replaces=[first])
        return "All is well."

    team = Team(topology=flow, workers={"wary": safe(wary), "calm": safe(honest)})
    team = fanout(Worker(team=team)) if nested else team
    result = run("Safe?", items(1), team=team)
    assert (result.status, result.stop_reason) == ("blocked", "risk_blocked")
    if answer:
        Ledger().answer("r1", {"q1": answer})
    result = resume("r1", team=team)
    assert (result.status == "complete") == (answer == "approve")
    assert answer == "approve" or "The roof may fall." in result.model_dump_json()


def test_a_risk_outlasts_a_task_that_was_dropped_for_a_quicker_one():
    async def flow(ctx):
        slow = ctx.start(ctx.delegate("wary", "wary", items=ctx.items))
        await asyncio.wait([slow])
        await ctx.drop("wary", slow, by=await ctx.delegate("calm", "calm", items=ctx.items))

    team = Team(topology=flow, workers={"wary": safe(wary), "calm": safe(honest)})
    result = run("Safe?", items(1), team=team)
    assert result.status != "complete" and events(result, "question_asked")
    assert "The roof may fall." in result.model_dump_json()
