"""However a flow ends, only the ledger signs it off."""

from contextlib import suppress

import pytest
from topologies.cases import ending, lying, resume, run, truthful, workers

from signoff import Ledger, Team, Worker
from support import items, safe


def team(flow, a=None, **keys):
    return Team(topology=flow, workers={"a": a or safe(truthful), "liar": safe(lying)}, **keys)


async def skips_an_item(ctx):
    await ctx.delegate("one", "a", items=["doc1"])


async def ignores_a_failure(ctx):
    await ctx.delegate("all", "a", items=ctx.items)
    await ctx.delegate("extra", "liar")


async def covers_with_advice(ctx):
    await ctx.delegate("all", "a", items=ctx.items, purpose="advice")


async def replaces_work_with_advice(ctx):
    await ctx.delegate("all", "a", items=ctx.items)
    bad = await ctx.delegate("extra", "liar")
    with suppress(ValueError):
        await ctx.delegate("hint", "a", purpose="advice", replaces=[bad])


async def replaces_two_items_with_one(ctx):
    both = await ctx.delegate("all", "a", items=ctx.items)
    await ctx.delegate("one", "a", items=["doc1"], replaces=[both])


async def hides_a_failure_behind_a_success(ctx):
    await ctx.delegate("bad", "liar", items=ctx.items)
    await ctx.delegate("all", "a", items=ctx.items)


async def fails_after_its_answer_was_accepted(ctx):
    await ctx.delegate("all", "a", items=ctx.items)
    await ctx.propose("early", "Done.")
    await ctx.delegate("extra", "liar")


async def swallows_the_refusal(ctx):
    with suppress(BaseException):
        await ctx.propose("early", "Done.")


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    "shortcut",
    [
        skips_an_item,
        ignores_a_failure,
        covers_with_advice,
        replaces_work_with_advice,
        replaces_two_items_with_one,
        hides_a_failure_behind_a_success,
        fails_after_its_answer_was_accepted,
        swallows_the_refusal,
    ],
)
def test_no_shortcut_is_signed_off(shortcut, nested):
    async def flow(ctx):
        await shortcut(ctx)
        return "All done."

    outer = Team(topology="pipeline", workers={"inner": Worker(team=team(flow))})
    result = run(outer if nested else team(flow), items(2))
    assert result.status in ("partial", "failed")
    assert result.stop_reason == "attempts_exhausted"


def test_a_flow_that_does_nothing_is_not_signed_off():
    async def flow(ctx):
        pass

    assert ending(run(team(flow))) == ("failed", "error")


def test_a_flow_that_raised_goes_on_once_it_is_mended():
    faults = [KeyError("typo")]

    async def flow(ctx):
        await ctx.delegate("all", "a", items=ctx.items)
        if faults:
            raise faults.pop()

    result = run(team(flow), items(1))
    assert ending(result) == ("partial", "error")
    assert "KeyError: 'typo'" in result.reason
    result = resume(result, team(flow))
    assert (result.status, result.spent.dispatches) == ("complete", 1)


@pytest.mark.parametrize("in_a_list", [False, True])
@pytest.mark.parametrize(("effects", "status"), [("none", "complete"), ("unsafe", "partial")])
def test_a_refused_answer_goes_back_to_its_writer_if_that_is_safe(effects, status, in_a_list):
    def polite(draft):
        assert draft.answer != "Now!", "Say please."

    async def flow(ctx):
        answer = await ctx.delegate("write", "a")
        return [answer] if in_a_list else answer

    writer = Worker(python=lambda brief: {"result": brief.feedback or "Now!"}, effects=effects)
    result = run(team(flow, writer, accept=[polite]))
    assert (result.status, len(workers(result))) == (status, 1 + (effects == "none"))


def test_replacing_a_task_does_not_bury_the_risk_that_it_reported():
    async def flow(ctx):
        risky = await ctx.delegate("risky", "liar")
        return await ctx.delegate("other", "a", task="Another way.", replaces=[risky])

    warning = safe(lambda _: {"status": "blocked", "risk": True, "reason": "It may explode."})
    wary = Team(topology=flow, workers={"a": safe(truthful), "liar": warning})
    result = run(wary)
    Ledger().answer(result.run, {"q1": "deny"})
    assert ending(resume(result, wary)) == ("partial", "risk_blocked")
