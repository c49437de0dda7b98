"""A team, or a worker called as a tool, inside another's work."""

import pytest
from topologies import cases
from topologies.cases import ending, lying, model, opened, resume, run, saying, team_of, truthful

from signoff import Ledger, SignoffError, Team, Tool, Worker, load_team
from signoff.testing import call
from support import DONE, events, fanout, honest, items, safe, write


def but_doc2(brief):
    return lying(brief) if brief.items[0].id == "doc2" else honest(brief)


async def all_at_once(ctx):
    await ctx.delegate("all", "inner", items=ctx.items)


def over(inner, **keys):
    return Team(topology=all_at_once, workers={"inner": Worker(team=inner, **keys)})


def test_a_supervisors_worker_fans_out_into_a_pipeline():
    result = run(team_of("hierarchy", but_doc2), items(3))
    assert result.status == "partial"
    assert {"a", "a.line", "a.line.first", "a.line.a"} == set(cases.workers(result))
    assert [item.result for item in result.items] == ["2031", None, "2033"]
    assert result.coverage.missing == ["doc2"]


def test_evidence_and_missing_branches_reach_the_top_unchanged():
    inner = fanout(safe(but_doc2))
    assert run(over(over(inner)), items(3)).items == run(inner, items(3)).items


def test_a_missing_subtask_and_what_was_accepted_beside_it_reach_the_top():
    def half(brief):
        return lying(brief) if "term" in brief.task else truthful(brief)

    result = run(over(team_of("split", half)))
    assert (result.status, result.answer) == ("partial", "Done: Look at rent.")
    assert "Look at term." in " ".join(result.unresolved)


@pytest.mark.parametrize(("own", "parents"), [(3, 100), (100, 3)])
def test_a_teams_budget_is_carved_from_its_parents(own, parents):
    team = over(fanout(safe(honest)), budget={"dispatches": own})
    result = run(team, items(5), budget={"dispatches": parents})
    assert ending(result) == ("partial", "budget_exhausted")
    assert (result.spent.dispatches, result.coverage.accepted) == (3, 2)


def test_a_team_has_no_permission_that_its_parent_withholds():
    with pytest.raises(ValueError, match="unsafe effects"):
        over(fanout(Worker(python=honest)), effects="none")
    sent = []

    async def flow(ctx):
        await ctx.call("send", lambda: sent.append(1))

    result = run(over(Team(topology=flow, workers={"a": safe(honest)}), effects="none"))
    assert (result.status, sent) == ("failed", [])
    assert "permission" in result.reason


def test_supervisors_nest_two_deep_unless_the_budget_allows_more():
    two = team_of("supervisor", {"team": team_of("supervisor", truthful)})
    three = team_of("supervisor", {"team": two})
    assert run(two, items(1)).status == "complete"
    with pytest.raises(SignoffError, match="depth=2"):
        run(three, items(1))
    assert run(three, items(1), budget={"depth": 3}).status == "complete"


def test_a_team_file_that_includes_itself_is_a_clear_error():
    write("a.yaml", "workers: {inner: {team: b.yaml}}")
    write("b.yaml", "workers: {inner: {team: a.yaml}}")
    with pytest.raises(SignoffError, match=r"includes itself: a\.yaml → b\.yaml → a\.yaml"):
        load_team("a.yaml")


def test_one_place_is_enough_for_nested_teams():
    team = fanout(Worker(team=fanout(safe(honest), concurrency=1)), concurrency=1)
    assert run(team, items(3)).status == "complete"


def test_a_teams_own_root_check_holds_inside_another_team():
    result = run(over(fanout(safe(honest), accept=[lambda draft: False])), items(2))
    assert ending(result) == ("failed", "root_check_failed")
    assert result.coverage.accepted == 0


def test_a_waiver_does_not_skip_an_inner_teams_root_check():
    team = over(fanout(safe(but_doc2), accept=[lambda draft: False]))
    result = run(team, items(2))
    Ledger().waive(result.run, "doc2", "It is void.")
    assert resume(result, team).status != "complete"


def test_a_waiver_does_not_sign_off_an_inner_team_that_stopped_early():
    async def gives_up(ctx):
        await ctx.delegate("first half", "a", items=["doc1"])
        ctx.stop("stalled", "The second half of the work on doc1 was never begun.")

    team = over(Team(topology=gives_up, workers={"a": safe(honest)}))
    result = run(team, items(2))
    Ledger().waive(result.run, "doc2", "It is void.")
    assert resume(result, team).status != "complete"


def test_a_team_that_reviews_sees_the_draft():
    def critic(brief):
        return {"result": "ship" if brief.inputs[0].result == "2031" else "retry"}

    panel = Team(topology="pipeline", workers={"critic": safe(critic, checks=[lambda *_: True])})
    workers = {"a": safe(honest, reviewer="panel"), "panel": Worker(team=panel)}
    result = run(Team(topology="fanout", workers=workers), items(2))
    assert [item.status for item in result.items] == ["accepted", "missing"]


def test_a_team_that_integrates_is_told_what_is_missing():
    def writer(brief):
        return {"result": f"{[one.result for one in brief.inputs]} without {brief.missing}"}

    desk = Team(topology="pipeline", workers={"writer": safe(writer)})
    workers = {"a": safe(but_doc2), "desk": Worker(team=desk)}
    result = run(Team(topology="fanout", workers=workers, integrator="desk"), items(2))
    assert (result.status, result.answer) == ("partial", "['2031'] without ['doc2']")


def test_a_supervisor_is_told_when_a_team_gives_the_work_back():
    back = safe(lambda _: {"handoff": "supervisor", "reason": "Nobody here reads Latin."})
    desk = Team(topology="handoff", workers={"desk": back})
    rounds = []
    scripted = model(round=lambda request: rounds.append(cases.shown(request)) or DONE)
    result = run(team_of("supervisor", {"team": desk}), items(1), model=scripted)
    assert result.coverage.missing == ["doc1"]
    assert "Nobody here reads Latin." in rounds[0]


def test_a_model_calls_workers_as_tools_and_keeps_control():
    workers = {"boss": Worker(calls=["a", "b"]), "a": safe(saying("7")), "b": safe(saying("8"))}
    quotes = [{"source": "call-1", "quote": "7"}, {"source": "call-2", "quote": "8"}]
    replies = [
        [call("a", task="Count."), call("b", task="Add.")],
        {"result": "15", "evidence": quotes},
    ]
    with model(work=replies, reread=[{"answers": {"result": "15"}}]) as scripted:
        result = run(Team(topology="pipeline", workers=workers), model=scripted)
    assert (result.status, result.answer) == ("complete", "15")
    called = [task for task in opened(result).values() if task.frame == "root/boss#1"]
    assert [(task.worker, task.instruction) for task in called] == [("a", "Count."), ("b", "Add.")]
    assert result.spent.dispatches == 3


def test_a_caller_cannot_pass_over_a_call_that_fell_short():
    result = run(team_of("tools", lying), items(1))
    judged = [e for e in events(result, "attempt_judged") if e.task == "root/1"]
    assert result.coverage.missing == ["doc1"]
    assert "call-1" in judged[0].verdict.feedback


def test_a_called_workers_tool_is_gated_like_any_other():
    def send(task: str):
        raise AssertionError("Nobody approved this.")

    result = run(team_of("tools", {"tools": [Tool(python=send, approval=True)]}), items(1))
    assert [question.kind for question in result.questions] == ["approval"]
    assert result.spent.tool_calls == 0
