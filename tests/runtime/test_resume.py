import asyncio
import logging

import pytest

from signoff import Ledger, SignoffError, Team, Tool, Worker, resume, run
from signoff.testing import ScriptedModel, call
from support import events, fanout, honest, items, safe, write


def test_a_tool_loop_goes_on_from_its_middle_with_another_model():
    looked = []

    def look(page: int):
        looked.append(page)
        return f"Page {page} says 2031."

    team = fanout(Worker(tools=[Tool(python=look, effects="none")]))
    first = ScriptedModel(work=[call("look", page=1)])
    stopped = run("When?", items(1), team=team, model=first)
    assert (stopped.status, stopped.stop_reason) == ("failed", "error")
    report = {"result": "2031", "evidence": [{"source": "doc1", "quote": "2031"}]}
    with ScriptedModel({"name": "other"}, work=[call("look", page=2), report]) as second:
        result = resume(stopped.run, team=team, model=second)
    assert (result.status, result.items[0].attempts, looked) == ("complete", 1, [1, 2])
    assert "Page 1 says" in second.requests[0].messages[-1].text
    assert set(Ledger().details(result.run).by_model) == {"scripted", "other"}


def test_resuming_a_complete_run_writes_nothing():
    result = run("When?", items(2), team=fanout(safe(honest)))
    written = events(result)
    assert resume(result.run) == result
    assert events(result) == written


def test_a_replay_takes_the_branch_that_the_first_run_took():
    seen = []

    async def flow(ctx):
        late = asyncio.Event()

        async def behind():
            if not seen:
                await late.wait()
            return await ctx.delegate("a", "reader", items=["doc1"])

        jobs = {
            "a": ctx.start(behind()),
            "b": ctx.start(ctx.delegate("b", "reader", items=["doc2"])),
        }
        seen.append((await ctx.first("race", jobs), ctx.record("clock", lambda: len(seen))))
        late.set()
        await ctx.ask("go", "Go on?")

    team = Team(topology=flow, workers={"reader": safe(honest)})
    run("When?", items(2), team=team)
    Ledger().answer("r1", {"q1": "Yes."})
    assert resume("r1", team=team).status == "complete"
    assert seen == [("b", 0), ("b", 0)]


def stages(*names, topology="pipeline"):
    return Team(topology=topology, workers={name: safe(honest) for name in names})


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (stages("a", "b", topology="fanout"), "topology was pipeline, and is fanout"),
        (stages("x", "b"), "lacks the worker a"),
        (stages("b", "a"), "no longer begin with a, b"),
        (stages("x", "a", "b"), "no longer begin with a, b"),
    ],
)
def test_a_team_that_no_longer_fits_is_named_and_can_be_put_back(changed, message):
    stopped = run("When?", items(1), team=stages("a", "b"), budget={"dispatches": 1})
    written = events(stopped)
    with pytest.raises(SignoffError, match=f"no longer fits.*{message}"):
        resume("r1", team=changed, budget={"dispatches": 9})
    assert events(stopped) == written
    assert resume("r1", team=stages("a", "b", "c"), budget={"dispatches": 9}).status == "complete"


@pytest.mark.parametrize("change", [{"task": "Other."}, {"to": "bob"}])
def test_a_flow_that_asks_for_another_step_under_a_recorded_key_is_stopped(change):
    sent = []

    def send(to):
        sent.append(to)

    def team(task="Read.", to="ann"):
        async def flow(ctx):
            await ctx.delegate("step", "reader", task=task, items=ctx.items)
            await ctx.call("mail", send, to=to)
            await ctx.ask("go", "Go on?")

        return Team(topology=flow, workers={"reader": safe(honest)})

    run("When?", items(1), team=team())
    Ledger().answer("r1", {"q1": "Yes."})
    with pytest.raises(SignoffError, match=r"no longer fits this run: at root/(step|mail)"):
        resume("r1", team=team(**change))
    assert (resume("r1", team=team()).status, sent) == ("complete", ["ann"])


def test_a_resume_keeps_to_its_snapshot_and_warns_of_a_changed_file(caplog):
    team = fanout(safe(honest))
    run("When?", [write("a.txt", "It ends in 2031.")], team=team, budget={"dispatches": 0})
    write("a.txt", "It ends in 2099.")
    with caplog.at_level(logging.WARNING):
        assert resume("r1", team=team, budget={"dispatches": 1}).items[0].result == "2031"
    assert "a.txt" in caplog.text


def test_a_team_made_in_python_must_be_given_again():
    run("When?", items(1), team=fanout(safe(honest)), budget={"dispatches": 0})
    with pytest.raises(SignoffError, match="Give it again"):
        resume("r1")


def test_a_listener_that_raises_leaves_a_run_that_can_be_resumed():
    def listener(_, entry):
        assert entry.event.type != "attempt_judged"

    with pytest.raises(AssertionError):
        run("When?", items(3), team=fanout(safe(honest)), on_event=listener)
    assert resume("r1", team=fanout(safe(honest))).status == "complete"
