import pytest

import signoff
from signoff import Team, Worker
from signoff.testing import ScriptedModel
from support import MET, fanout, honest, items, safe


def all_but_the_second(brief):
    assert brief.items[0].id != "doc2"
    return honest(brief)


def summary(brief):
    return {"result": " ".join([*(one.result for one in brief.inputs), brief.feedback]).strip()}


def integrated(writer, reader=honest, others=(), **keys):
    workers = {"reader": safe(reader), "writer": writer, **dict(others)}
    return Team(topology="fanout", workers=workers, integrator="writer", **keys)


def polite(draft):
    assert "please" in draft.answer, "Say please."


def test_a_root_check_sees_the_goal_the_answer_and_every_item():
    drafts = []
    team = fanout(safe(honest), accept=[lambda draft: not drafts.append(draft)])
    result = signoff.run("When?", items(2), team=team)
    (draft,) = drafts
    assert (draft.goal, draft.answer, draft.items) == ("When?", result.answer, result.items)
    assert (result.status, result.checked_by) == ("complete", ["code"])


@pytest.mark.parametrize("check", [polite, lambda draft: False, lambda draft: 1 / 0])
def test_a_refused_table_is_not_signed_off_and_keeps_its_work(check):
    result = signoff.run("When?", items(2), team=fanout(safe(honest), accept=[bool, check]))
    assert (result.status, result.stop_reason) == ("partial", "root_check_failed")
    assert (result.coverage.accepted, result.checked_by) == (2, [])
    assert "2031" in result.answer and "2032" in result.answer


def test_a_refusal_goes_back_to_the_integrator_alone():
    result = signoff.run("When?", items(2), team=integrated(safe(summary), accept=[polite]))
    assert (result.status, result.spent.dispatches) == ("complete", 4)
    assert result.answer.startswith("2031 2032 Say please.")


def test_refusals_are_bounded_and_a_resume_does_not_reopen_them():
    drafts = []
    team = integrated(safe(summary), accept=[lambda d: bool(drafts.append(d))], attempts=2)
    result = signoff.resume(signoff.run("When?", items(1), team=team).run, team=team)
    assert (result.status, result.stop_reason, len(drafts)) == ("partial", "root_check_failed", 2)


def test_the_integrator_is_told_what_is_missing_and_cannot_paper_over_it():
    def writer(brief):
        return {"result": [[one.result for one in brief.inputs], brief.missing]}

    team = integrated(safe(writer), all_but_the_second, accept=[bool])
    result = signoff.run("When?", items(3), team=team)
    assert result.answer == [["2031", "2033"], ["doc2"]]
    assert (result.status, result.stop_reason) == ("partial", "attempts_exhausted")


def test_an_integrator_that_fails_leaves_the_table_and_no_sign_off():
    result = signoff.run("When?", items(1), team=integrated(safe(lambda brief: 1 / 0)))
    assert (result.status, result.stop_reason) == ("partial", "attempts_exhausted")
    assert "2031" in result.answer


def test_an_answer_that_a_model_wrote_gets_a_separate_models_check():
    writer = ScriptedModel(work=[{"result": "2031, I think"}, {"result": "2031"}])
    judge = ScriptedModel(accept=[{"met": False, "reason": "Do not hedge."}, MET])
    with writer, judge:
        team = integrated(Worker(model=writer), judge_model=judge)
        result = signoff.run("When, to the year?", items(1), team=team)
    assert "When, to the year?" in judge.requests[0].messages[-1].text
    assert "Do not hedge." in writer.requests[1].messages[-1].text
    assert (result.answer, result.checked_by) == ("2031", ["code", "model"])


def test_a_model_that_integrates_cannot_lose_a_finding():
    replies = [{"nothing_found": True}, {"result": "One ends in 2031."}]
    model = ScriptedModel(work=replies, accept=[MET])
    assert "2032" in signoff.run("When?", items(2), team=integrated(Worker()), model=model).answer


def test_a_worker_can_be_the_root_check():
    def editor(brief):
        good = "please" in brief.inputs[0].result
        return {"result": "ship" if good else "retry", "reason": "Say please."}

    team = integrated(safe(summary), others={"editor": safe(editor)}, accept=["editor"])
    result = signoff.run("When?", items(1), team=team)
    assert (result.status, result.spent.dispatches) == ("complete", 5)


async def skips_an_item(ctx):
    await ctx.delegate("1", "reader", items=["doc1"])
    return "All done."


async def calls_work_advice(ctx):
    await ctx.delegate("1", "reader", items=ctx.items, purpose="advice")


async def ignores_a_failed_branch(ctx):
    await ctx.delegate("2", "reader")
    return await ctx.delegate("1", "reader", items=ctx.items)


async def replaces_two_items_by_one(ctx):
    both = await ctx.delegate("1", "reader", items=ctx.items)
    return await ctx.delegate("2", "reader", items=["doc1"], replaces=[both])


async def answers_with_superseded_work(ctx):
    old = await ctx.delegate("1", "reader", items=ctx.items)
    await ctx.delegate("2", "reader", items=ctx.items, replaces=[old])
    return old


async def fails_after_sign_off(ctx):
    await ctx.propose("done", await ctx.delegate("1", "reader", items=ctx.items))
    await ctx.delegate("2", "reader")


async def signs_itself_off(ctx):
    await ctx.delegate("1", "reader", items=ctx.items)
    ctx.stop("satisfied", "Trust me.")


@pytest.mark.parametrize(
    "flow",
    [
        skips_an_item,
        calls_work_advice,
        ignores_a_failed_branch,
        replaces_two_items_by_one,
        answers_with_superseded_work,
        fails_after_sign_off,
        signs_itself_off,
    ],
)
def test_no_flow_can_sign_off_what_the_ledger_does_not(flow):
    team = Team(topology=flow, workers={"reader": safe(honest)})
    result = signoff.run("When?", items(2), team=team)
    assert result.status in ("partial", "failed")
    assert result.stop_reason != "satisfied" and result.reason


@pytest.mark.parametrize(
    ("inner", "accepted"),
    [(fanout(safe(all_but_the_second)), 1), (fanout(safe(honest), accept=[lambda d: False]), 0)],
)
def test_a_nested_team_that_falls_short_is_not_signed_off_above(inner, accepted):
    team = Team(topology="pipeline", workers={"inner": Worker(team=inner)})
    result = signoff.run("When?", items(2), team=team)
    assert (result.status != "complete", result.coverage.accepted) == (True, accepted)
