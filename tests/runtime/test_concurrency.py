"""Jobs side by side: gather, start, first and a quorum."""

import asyncio

import pytest
from topologies import cases
from topologies.cases import ending, opened, resume, run, truthful

from signoff import Ledger, Team
from support import honest, items, safe


def team(flow, **keys):
    async def stuck(brief):
        await asyncio.Event().wait()

    asking = safe(lambda brief: {"status": "blocked", "reason": "Why?"})
    workers = {"a": safe(truthful), "stuck": safe(stuck), "asking": asking}
    return Team(topology=flow, workers=workers, **keys)


def test_gather_keeps_the_order_of_the_jobs():
    async def flow(ctx):
        second_is_done = asyncio.Event()

        async def one():
            await second_is_done.wait()
            return 1

        async def two():
            second_is_done.set()
            return 2

        return [await ctx.gather([one(), two()]), await ctx.gather([])]

    assert run(team(flow)).answer == [[1, 2], []]


def test_a_generator_is_drawn_from_as_places_come_free():
    async def flow(ctx):
        await ctx.gather(ctx.delegate(item, "a", items=[item]) for item in ctx.items)

    result = run(team(flow, concurrency=2), items(50), budget={"dispatches": 3})
    assert (result.coverage.accepted, len(result.coverage.missing)) == (3, 47)
    assert len(opened(result)) <= 5


def test_a_suspended_job_holds_up_no_other():
    async def flow(ctx):
        names = zip(ctx.items, ["asking", "a", "a"], strict=True)
        await ctx.gather(ctx.delegate(item, name, items=[item]) for item, name in names)

    result = run(team(flow, concurrency=1), items(3))
    assert (result.status, result.coverage.missing) == ("blocked", ["doc1"])


@pytest.mark.parametrize("error", [KeyError, asyncio.CancelledError])
def test_a_job_that_raises_is_not_dropped_and_cuts_no_other_short(error):
    async def broken():
        raise error

    async def flow(ctx):
        await ctx.gather([ctx.delegate("read", "a", items=ctx.items), broken()])

    result = run(team(flow), items(1))
    assert (ending(result), result.coverage.accepted) == (("partial", "error"), 1)


def test_the_end_of_a_flow_waits_for_jobs_that_its_jobs_started():
    async def flow(ctx):
        async def chain():
            await ctx.delegate("one", "a", items=["doc1"])
            ctx.start(ctx.delegate("two", "a", items=["doc2"]))

        ctx.start(chain())

    assert run(team(flow), items(2)).status == "complete"


def test_a_task_that_the_flow_cancels_is_still_owed():
    async def flow(ctx):
        jobs = {name: ctx.start(ctx.delegate(name, name)) for name in ("stuck", "a")}
        await asyncio.sleep(0)
        jobs["stuck"].cancel()
        return await jobs[await ctx.first("wait", jobs)]

    result = run(team(flow))
    assert result.status == "partial"
    assert "root/stuck" in result.reason


def test_a_replay_sees_the_same_job_finish_first():
    async def flow(ctx):
        released = asyncio.Event()
        if Ledger().result("r").spent.dispatches:
            released.set()
        jobs = {"late": ctx.start(released.wait()), "read": ctx.start(ctx.delegate("read", "a"))}
        name = await ctx.first("wait", jobs)
        released.set()
        await ctx.ask("pause", "Go on?")
        return name

    result = run(team(flow), id="r")
    Ledger().answer("r", {"q1": "Yes."})
    assert resume(result, team(flow)).answer == "read"


def test_a_replay_of_a_quorum_gives_the_same_outcomes():
    async def flow(ctx):
        names = ["stuck", "asking", "a", "a"]
        jobs = [
            ctx.delegate(str(place), name, purpose="advice") for place, name in enumerate(names)
        ]
        return [outcome.id for outcome in await ctx.gather(jobs, quorum=2)]

    whole = run(team(flow))
    assert (whole.status, whole.answer) == ("complete", ["root/2", "root/3"])
    for crashed, _ in cases.crashes(whole):
        assert cases.outcome(resume(crashed, team(flow))) == cases.outcome(whole)


def test_jobs_that_a_quorum_never_needed_are_named_and_not_run():
    async def flow(ctx):
        await ctx.gather((ctx.delegate(name, "a", task=name) for name in "xyz"), quorum=1)

    result = run(team(flow, concurrency=1))
    assert (result.status, result.spent.dispatches, len(result.unresolved)) == ("partial", 1, 2)


def test_a_quorum_calls_off_only_its_own_jobs():
    released = asyncio.Event()

    async def patient(brief):
        await released.wait()
        return honest(brief)

    async def flow(ctx):
        async def vote():
            votes = [ctx.delegate(name, name, purpose="advice") for name in ("a", "stuck")]
            await ctx.gather(votes, quorum=1)
            released.set()

        await ctx.gather([vote(), ctx.delegate("read", "patient", items=ctx.items)])

    workers = team(flow).workers | {"patient": safe(patient)}
    assert run(Team(topology=flow, workers=workers), items(1)).status == "complete"
