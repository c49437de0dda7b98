"""A person changes a call's arguments, or denies with a reason."""

import json
from datetime import date
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator, Field

from signoff import (
    Ledger,
    SignoffError,
    Team,
    Tool,
    Worker,
    resume,
    run,
    verify_receipt,
    write_receipt,
)
from signoff.testing import ScriptedModel, call
from support import cli, events, fanout, honest, items, safe

REPORT = {"result": "2031", "evidence": [{"source": "doc1", "quote": "2031"}]}


def even(amount):
    assert amount % 2 == 0, "it must be even"
    return amount


def paying(*replies, fails=False):
    """A team that waits for approval of its first reply, and the payments that it makes."""
    paid = []

    def pay(
        to: str,
        amount: Annotated[int, Field(le=1000), AfterValidator(even)],
        on: date = date(2031, 1, 1),
        note: str = None,  # noqa: RUF013, as people write it
    ):
        paid.append((to, amount, on))
        if fails:
            raise OSError("The bank is down.")
        return f"Paid {amount} to {to}."

    model = ScriptedModel(work=[call("pay", to="Ann", amount=500, on="2031-05-05"), *replies])
    team = fanout(Worker(tools=[Tool(python=pay, approval=True)]), model=model)
    result = run("When?", items(1), team=team)
    assert result.questions[0].tool == "pay" and result.questions[0].arguments["amount"] == 500
    return team, paid


def last_result(team):
    return team.model.requests[-1].messages[-1].text


@pytest.mark.parametrize(
    "answer", ['Approve: {"amount": 50}', {"answer": "approve", "arguments": {"amount": 50}}]
)
def test_the_changed_call_runs_and_the_worker_and_the_record_have_it(answer):
    quote = {"source": "call-1", "quote": "A person changed this call to pay"}
    team, paid = paying(REPORT | {"evidence": [*REPORT["evidence"], quote]})
    Ledger().answer("r1", {"q1": answer})
    result = resume("r1", team=team)
    assert (result.status, paid) == ("complete", [("Ann", 50, date(2031, 5, 5))])
    assert 'this call to pay({"to":"Ann","amount":50,' in last_result(team)
    (intent,) = [one for one in events(result, "step_started") if one.kind == "tool"]
    assert Ledger().content(intent.request)["amount"] == 50
    assert 'changed to {"to":"Ann","amount":50,' in " ".join(cli("show", "r1").stdout.split())
    write_receipt("r1", "r1.json")
    assert json.loads(Path("r1.json").read_text())["questions"][0]["arguments"]["amount"] == 50
    assert verify_receipt("r1.json").holds


def test_a_replay_does_not_run_the_changed_call_again():
    team, paid = paying(call("pay", to="Bo", amount=2), REPORT)
    Ledger().answer("r1", {"q1": 'approve {"amount": 50}'})
    assert resume("r1", team=team).status == "blocked"
    Ledger().answer("r1", {"q2": "approve"})
    assert resume("r1", team=team).status == "complete"
    assert [one[:2] for one in paid] == [("Ann", 50), ("Bo", 2)]


def test_after_a_crash_in_the_changed_call_a_person_is_asked_about_that_call():
    team, paid = paying(REPORT)
    Ledger().answer("r1", {"q1": 'approve {"amount": 50}'})
    resume("r1", team=team)
    at = next(x.seq for x in Ledger().events("r1") if getattr(x.event, "kind", "") == "tool")
    fork = Ledger().fork("r1", at=at)
    (question,) = resume(fork, team=team).questions
    assert question.kind == "unknown_effect" and '"amount":50,' in question.text
    assert len(paid) == 1


def test_a_fork_can_change_the_call_that_the_run_denied():
    team, paid = paying(REPORT, REPORT)
    Ledger().answer("r1", {"q1": "deny: Ann was paid in May."})
    resume("r1", team=team)
    assert last_result(team).endswith("A person denied it. Their reason: Ann was paid in May.")
    assert Ledger().details("r1").answers[0].reason == "Ann was paid in May."
    fork = Ledger().fork("r1", answers={"q1": 'approve {"to": "Bo", "on": null}'})
    assert resume(fork, team=team).status == "complete"
    assert paid == [("Bo", 500, date(2031, 1, 1))]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ('approve {"amount": "lots"}', "amount: 'lots' is not of type 'integer'"),
        ('approve {"amount": 5000}', "amount: 5000 is greater than the maximum of 1000"),
        ('approve {"amout": 50}', "no argument 'amout'. Did you mean 'amount'"),
        ('approve {"on": "soon"}', "on: 'soon' is not a 'date'"),
        ('approve {"to": null}', "'to' is a required property"),
        ("approve, but only 50", "'but only 50' is not a JSON object"),
        ("approve " + "[" * 100_000, "is not a JSON object"),
        ({"answer": "deny", "arguments": {"amount": 50}}, "only with `approve`"),
        ({"answer": "approve", "reason": "Only 50."}, "only with `deny`"),
        ({"answer": "approve", "args": {"amount": 50}}, "args: Extra inputs"),
    ],
    ids=range(10),
)
def test_a_bad_change_is_refused_and_the_question_stays_open(answer, message):
    paying()
    with pytest.raises(SignoffError, match=message):
        Ledger().answer("r1", {"q1": answer})
    assert [question.id for question in Ledger().result("r1").questions] == ["q1"]


def test_a_change_that_the_tools_own_validator_refuses_is_asked_about_again():
    team, paid = paying(REPORT)
    Ledger().answer("r1", {"q1": 'approve {"amount": 51}'})
    (question,) = resume("r1", team=team).questions
    assert "it must be even" in question.text and not paid
    Ledger().answer("r1", {"q2": 'approve {"amount": 52}'})
    assert resume("r1", team=team).status == "complete" and paid[0][1] == 52


def test_a_change_cannot_repeat_an_unsafe_call_that_failed():
    team, paid = paying(call("pay", to="Ann", amount=6, on="2031-05-05"), REPORT, fails=True)
    Ledger().answer("r1", {"q1": 'approve {"amount": 50}'})
    resume("r1", team=team)
    assert "changed this call" in last_result(team) and "The bank is down" in last_result(team)
    Ledger().answer("r1", {"q2": 'approve {"amount": 50}'})
    resume("r1", team=team)
    assert len(paid) == 1 and "may have taken effect before" in last_result(team)


def test_a_changed_address_is_still_held_to_the_kits_guard():
    model = ScriptedModel(work=[call("fetch_page", url="http://127.0.0.1:1/a"), REPORT])
    team = fanout(Worker(tools=[{"use": "web"}]), model=model)
    run("When?", items(1), team=team)
    with pytest.raises(SignoffError, match="only with `approve`"):
        Ledger().answer("r1", {"q1": {"answer": "always", "arguments": {"url": "x"}}})
    Ledger().answer("r1", {"q1": 'approve {"url": "file:///made/up.txt"}'})
    resume("r1", team=team)
    assert last_result(team).startswith("Error: A person changed") and "http" in last_result(team)


def test_the_arguments_of_a_flows_call_cannot_be_changed_and_it_hears_the_reason():
    async def flow(ctx):
        answer = await ctx.ask("plan", "Go on?", "plan")
        try:
            await ctx.call("pay", Tool(python=lambda amount: None, approval=True), amount=5)
        except RuntimeError as error:
            ctx.stop("risk_blocked", f"{answer}|{answer.reason}|{error}")

    team = Team(topology=flow, workers={"reader": safe(honest)})
    run("Pay.", team=team)
    Ledger().answer("r1", {"q1": "deny: Too long."})
    resume("r1", team=team)
    with pytest.raises(SignoffError, match="no arguments that can be changed"):
        Ledger().answer("r1", {"q2": 'approve {"amount": 6}'})
    Ledger().answer("r1", {"q2": {"answer": "deny", "reason": "Not today."}})
    reason = resume("r1", team=team).reason
    assert reason.startswith("deny|Too long.|") and "Their reason: Not today." in reason


def test_a_denied_workers_item_has_the_reason():
    team = fanout(Worker(python=honest, approval=True))
    run("When?", items(1), team=team)
    assert "deny: REASON" in cli("show", "r1").stdout
    assert cli("answer", "r1", "q1", "deny: It is under NDA.").returncode == 0
    assert "Their reason: It is under NDA." in resume("r1", team=team).items[0].reason


def test_a_clarification_that_starts_like_a_denial_is_kept_whole():
    async def flow(ctx):
        return await ctx.ask("what", "What should the letter say?")

    team = Team(topology=flow, workers={"reader": safe(honest)}, accept=[lambda draft: True])
    run("Write.", team=team)
    Ledger().answer("r1", {"q1": "Deny: all claims."})
    assert resume("r1", team=team).answer == "Deny: all claims."
