from pathlib import Path

import pytest

import signoff
from signoff import Ledger, SignoffError, Team, Tool, Worker
from signoff.testing import ScriptedModel, call
from support import fanout, honest, items, safe

GOAL = "When does each lease end?"


def point(run, kind, /, **fields):
    """The number of the first such event."""
    return next(
        entry.seq
        for entry in Ledger().events(run)
        if entry.event.type == kind and all(getattr(entry.event, k) == v for k, v in fields.items())
    )


def sender(sent, **keys):
    def send(brief):
        sent.append(brief.items[0].id)
        return honest(brief)

    return fanout(Worker(python=send, **keys), concurrency=1)


def test_a_fork_goes_on_with_another_model_and_leaves_the_original_as_it_was():
    def model(word):
        return ScriptedModel(work=lambda _: {"result": word, "evidence": [{"quote": word}]})

    team = fanout(Worker(), concurrency=1)
    first = signoff.run(GOAL, items(2), team=team, model=model("Lease"))
    before, at = Ledger().events("r1"), point("r1", "attempt_judged")
    then = Ledger().result("r1", at=at)
    assert (then.status, then.coverage.missing) == ("running", ["doc2"])
    assert len(Ledger().details("r1", at=at).tasks) == 1

    result = signoff.resume(Ledger().fork("r1", at=at), team=team, model=model("ends"))
    assert (result.run, [item.result for item in result.items]) == ("r2", ["Lease", "ends"])
    assert dict(Ledger().details("r2").forked_from) == {"run": "r1", "at": at}
    assert (Ledger().events("r1"), Ledger().result("r1")) == (before, first)


def test_from_no_point_does_a_fork_repeat_an_unsafe_step_unasked():
    sent = []
    team = sender(sent)
    signoff.run(GOAL, items(2), team=team)
    for at in range(1, len(Ledger().events("r1"))):
        result = signoff.resume(fork := Ledger().fork("r1", at=at), team=team)
        while result.questions:
            Ledger().answer(fork, {question.id: "applied" for question in result.questions})
            result = signoff.resume(fork, team=team)
        assert (result.status, sent) == ("complete", ["doc1", "doc2"]), at


def test_a_fork_asks_only_about_what_its_kin_did_even_if_they_are_deleted():
    sent = []
    team = sender(sent)
    signoff.run(GOAL, items(3), team=team, budget={"dispatches": 2})
    Ledger().fork("r1", at=point("r1", "attempt_judged"))
    Ledger().delete("r1")
    result = signoff.resume("r2", team=team, budget={"dispatches": 9})
    (question,) = result.questions
    assert "run r1 started" in question.text
    assert sent == ["doc1", "doc2", "doc3"]
    Ledger().answer("r2", {question.id: "retry"})
    assert signoff.resume("r2", team=team).status == "complete"
    assert sent == ["doc1", "doc2", "doc3", "doc2"]


def test_the_original_and_a_sibling_ask_before_they_repeat_what_a_fork_did():
    sent = []
    team = sender(sent, approval=True)
    signoff.run(GOAL, items(1), team=team)
    forks = [Ledger().fork("r1", answers={"q1": "approve"}) for _ in range(2)]
    Ledger().answer("r1", {"q1": "approve"})
    statuses = [signoff.resume(run, team=team).status for run in (*forks, "r1")]
    assert (statuses, sent) == (["complete", "blocked", "blocked"], ["doc1"])


def test_another_model_does_not_repeat_a_tool_call_in_other_words():
    sent = []

    def mail(text: str):
        sent.append(text)
        return "Sent."

    def model(text):
        report = {"result": "Done.", "evidence": [{"quote": "Lease"}]}
        return ScriptedModel(work=[call("mail", text=text), report])

    team = fanout(Worker(tools=[Tool(python=mail)]))
    signoff.run(GOAL, items(1), team=team, model=model("Hello"))
    fork = Ledger().fork("r1", at=point("r1", "step_started", kind="attempt"))
    assert signoff.resume(fork, team=team, model=model("Hi")).status == "blocked"
    assert sent == ["Hello"]


@pytest.mark.parametrize(("answer", "times"), [("approve", 2), ("deny", 1)])
def test_a_flow_that_acted_runs_again_only_with_approval(answer, times):
    sent = []

    async def flow(ctx):
        await ctx.call("send", lambda: sent.append(1))
        return "Sent."

    team = Team(topology=flow, workers={"idle": safe(honest)})
    signoff.run("Send.", team=team)
    assert signoff.resume(Ledger().fork("r1", at=1), team=team).status == "blocked"
    Ledger().answer("r2", {"q1": answer})
    result = signoff.resume("r2", team=team)
    assert (len(sent), result.status == "complete") == (times, answer == "approve")


def test_branches_that_can_act_are_not_driven_at_once():
    refusals = []

    def send(brief):
        with pytest.raises(SignoffError, match="r1 shares its history") as refusal:
            signoff.resume(Ledger().fork("r1", at=1), team=team)
        refusals.append(refusal)
        return honest(brief)

    team = fanout(Worker(python=send))
    assert (signoff.run(GOAL, items(1), team=team).status, len(refusals)) == ("complete", 1)


def test_another_answer_forks_from_just_before_the_one_that_was_given():
    team = sender([], approval=True)
    signoff.run(GOAL, items(1), team=team)
    Ledger().answer("r1", {"q1": "deny"})
    assert signoff.resume("r1", team=team).status == "failed"
    fork = Ledger().fork("r1", id="yes", answers={"q1": "approve"})
    assert signoff.resume(fork, team=team).status == "complete"
    last = len(Ledger().events("r1"))
    for at, answers, words in [
        (last, {"q1": "approve"}, "had its answer to q1"),
        (1, {"q1": "approve"}, "q1 is not asked until"),
        (None, {"q7": "approve"}, "no question 'q7'"),
        (None, {"q1": "maybe"}, "approve or deny"),
        (0, {}, "has no event 0"),
        (last + 1, {}, f"1 to {last}"),
    ]:
        with pytest.raises(SignoffError, match=words):
            Ledger().fork("r1", at=at, answers=answers)
    with pytest.raises(SignoffError, match="nothing to do"):
        Ledger().fork("yes")
    assert Ledger().runs() == ["r1", "yes"]


def test_a_canceled_run_forks_from_before_the_cancel():
    team = fanout(safe(honest))
    signoff.run(GOAL, items(2), team=team, budget={"dispatches": 1})
    Ledger().cancel("r1")
    assert (
        signoff.resume(Ledger().fork("r1"), team=team, budget={"dispatches": 2}).status
        == "complete"
    )
    with pytest.raises(SignoffError, match="was canceled at event"):
        Ledger().fork("r1", at=len(Ledger().events("r1")))


def test_a_workspace_is_copied_only_if_it_is_as_it_was_at_that_point():
    def make(brief):
        Path(brief.workspace, brief.items[0].id).touch()
        return honest(brief)

    def made(run):
        return sorted(path.name for path in Path(Ledger().result(run).workspace).iterdir())

    team = fanout(Worker(python=make, workspace=True, effects="idempotent"), concurrency=1)
    signoff.run(GOAL, items(3), team=team, budget={"dispatches": 2})
    with pytest.raises(SignoffError, match="changed its workspace since"):
        Ledger().fork("r1", at=point("r1", "attempt_judged"))
    signoff.resume(Ledger().fork("r1"), team=team, budget={"dispatches": 3})
    signoff.resume(Ledger().fork("r1", at=1), team=team, budget={"dispatches": 1})
    assert [*map(made, Ledger().runs())] == [["doc1", "doc2"], ["doc1", "doc2", "doc3"], ["doc1"]]


def test_a_fork_keeps_the_idempotency_keys_of_workers_and_tools():
    keys = []

    def charge(idempotency_key):
        keys.append(idempotency_key)

    def send(brief):
        charge(brief.idempotency_key)
        return honest(brief)

    async def flow(ctx):
        await ctx.call("charge", Tool(python=charge, effects="idempotent"))
        await ctx.delegate("send", "sender", items=ctx.items)

    team = Team(topology=flow, workers={"sender": Worker(python=send, effects="idempotent")})
    signoff.run(GOAL, items(1), team=team)
    for run in ("r1", "r2"):
        signoff.resume(Ledger().fork(run, at=2), team=team)
    assert keys == keys[:2] * 3


def test_a_probe_in_a_fork_finds_what_the_original_had_in_flight():
    applied = []

    def send(brief):
        applied.append(brief.idempotency_key)
        return honest(brief)

    team = fanout(Worker(python=send, probe=lambda brief: brief.idempotency_key in applied))
    signoff.run(GOAL, items(1), team=team)
    result = signoff.resume(Ledger().fork("r1", at=point("r1", "step_started")), team=team)
    assert (result.status, len(applied)) == ("blocked", 1)
