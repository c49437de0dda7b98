import json
import sys
import threading
from pathlib import Path

import pytest
from pydantic import create_model

import signoff
from signoff import Item, Ledger, SignoffError, Team, Tool, Worker
from signoff.testing import ScriptedModel, call
from support import MET, events, fanout, honest, items, safe, write

GOAL = "When does each lease end?"
NEW = Item(id="doc0", text="Lease 0 ends in 2030.")


def changed(found, *places):
    return [
        Item(id=one.id, text=one.text.replace("ends", "stops")) if place in places else one
        for place, one in enumerate(found, 1)
    ]


def worked(result):
    """The worker and the items of each attempt that was made, but for those of teams."""
    tasks = {event.task: event for event in events(result, "task_opened") if not event.team}
    steps = (step for step in events(result, "step_started") if step.kind == "attempt")
    return [(tasks[s.task].worker, *tasks[s.task].items) for s in steps if s.task in tasks]


def again(first, second=None, found=None, **options):
    signoff.run(GOAL, items(2), team=first)
    return signoff.run(GOAL, found or items(2), team=second or first, reuse="r1", **options)


def reading(request):
    text = request.messages[-1].text
    if "Write one answer" in text:
        return {"result": "They end."}
    return {"result": "Lease", "evidence": [{"quote": "Lease"}]}


def scripted(**settings):
    return ScriptedModel(settings, work=reading, accept=lambda _: MET, judge=lambda _: MET)


def citing(brief):
    (earlier,) = brief.inputs
    return {
        "result": f"{earlier.text}!",
        "evidence": [{"source": earlier.id, "quote": earlier.text}],
    }


def test_three_changed_items_of_200_run_three_workers_the_integrator_and_the_root_check():
    def team(model):
        workers = {"reader": Worker(), "writer": Worker()}
        return Team(topology="fanout", workers=workers, integrator="writer", model=model)

    signoff.run(GOAL, items(200), team=team(scripted()))
    model = scripted()
    result = signoff.run(GOAL, changed(items(200), 5, 50, 200), team=team(model), reuse="r1")
    assert (result.status, result.coverage.accepted) == ("complete", 200)
    assert worked(result) == [*(("reader", f"doc{n}") for n in (5, 50, 200)), ("writer",)]
    assert [request.purpose for request in model.requests] == ["work"] * 4 + ["accept"]
    assert (result.spent.dispatches, result.spent.model_calls) == (4, 5)
    assert Ledger().details("r2").tasks[0].reused_from == "r1:root/1"

    model = scripted()
    third = signoff.run(GOAL, changed(items(200), 5, 50, 200), team=team(model), reuse="r2")
    assert [request.purpose for request in model.requests] == ["accept"]
    assert (third.status, third.answer, third.spent.dispatches) == ("complete", result.answer, 0)


def test_a_new_item_at_the_front_leaves_the_rest_with_their_workers():
    workers = {"a": safe(honest, job="One way."), "b": safe(honest, job="Another.")}
    team = Team(topology="fanout", workers=workers)
    result = again(team, found=[NEW, *items(2)], budget={"dispatches": 0})
    assert result.stop_reason == "budget_exhausted"
    result = signoff.resume("r2", team=team, budget={"dispatches": 1})
    assert (result.status, worked(result)) == ("complete", [("a", "doc0")])
    assert [task.worker for task in Ledger().details("r2").tasks] == ["a", "a", "b"]


def test_a_nested_pipeline_is_reused_and_its_evidence_cites_the_new_ids():
    stages = Team(topology="pipeline", workers={"find": safe(honest), "say": safe(citing)})
    result = again(fanout(Worker(team=stages)), found=[NEW, *changed(items(2), 2)])
    assert sorted(worked(result)) == [
        (f"reader.{stage}", item) for stage in ("find", "say") for item in ("doc0", "doc2")
    ]
    assert (result.status, result.items[1].result) == ("complete", "2031!")
    assert {one.source for one in result.items[1].evidence} == {"doc1", "root/2#1/find"}


def test_a_result_that_names_an_input_is_done_again_if_that_id_has_moved():
    def naming(brief):
        return citing(brief) | {"result": f"See [{brief.inputs[0].id}]."}

    stages = Team(topology="pipeline", workers={"find": safe(honest), "say": safe(naming)})
    result = again(fanout(Worker(team=stages)), found=[NEW, *items(1)])
    assert result.items[1].result == "See [root/2#1/find]."
    assert ("reader.find", "doc1") not in worked(result)


def test_a_nested_team_keeps_its_judges_verdict_unless_the_judge_has_changed():
    def team(judge):
        inner = Team(topology="pipeline", workers={"find": Worker()})
        return fanout(Worker(team=inner), model=scripted(), judge_model=judge)

    assert again(team(scripted())).spent.model_calls == 0
    assert signoff.run(GOAL, items(2), team=team(scripted()), reuse="r2").spent.model_calls == 0
    other = signoff.run(GOAL, items(2), team=team(scripted(name="other")), reuse="r3")
    assert (other.spent.model_calls, worked(other)) == (2, [])


def saying(word):
    return lambda brief: honest(brief) | {"result": word}


def reviewed(job):
    workers = {"reader": Worker(reviewer="critic"), "critic": safe(saying("ship"), job=job)}
    return Team(topology="fanout", workers=workers, model=scripted())


@pytest.mark.parametrize(
    ("what", "team"),
    [
        ("job", lambda n: fanout(safe(honest, job=f"Job {n}."))),
        ("code", lambda n: fanout(safe(saying(f"Word {n}.")))),
        ("checks", lambda n: fanout(safe(honest, checks=[lambda report, brief: n >= 0]))),
        ("result type", lambda n: fanout(safe(honest, result={"maxLength": 9 + n}))),
        ("result type", lambda n: fanout(safe(saying({}), result=create_model("R", n=(int, n))))),
        ("model", lambda n: fanout(Worker(), model=scripted(temperature=n))),
        ("reviewer", lambda n: reviewed(f"Job {n}.")),
        ("configuration", lambda n: fanout(safe(honest, labels=["private"] * n))),
    ],
)
def test_a_changed_worker_works_again_and_a_notice_says_why(what, team, caplog):
    reviews = [("critic", "doc1"), ("critic", "doc2")] * (what == "reviewer")
    assert (worked(again(team(0))), caplog.messages) == (reviews, [])
    result = signoff.run(GOAL, items(2), team=team(1), reuse="r1")
    assert {("reader", "doc1"), ("reader", "doc2")} <= set(worked(result))
    assert caplog.messages == [
        f"No work of run r1 can be reused: reader has changed in its {what}."
    ]


def is_allowed(report, brief):
    assert report.result not in Path("banned.txt").read_text(), "It is banned."


def allowing(brief):
    return {"result": "retry" if brief.inputs[0].text in Path("banned.txt").read_text() else "ship"}


BANNING = """\
import json, sys
sys.exit(json.load(sys.stdin)["report"]["result"] in open("banned" + ".txt").read())"""


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    "keys",
    [
        {"checks": [is_allowed]},
        {"checks": [[sys.executable, "-c", BANNING]]},
        {"reviewer": "critic"},
    ],
    ids=["function", "command", "reviewer"],
)
def test_carried_work_must_pass_its_checks_in_code_again(keys, nested):
    critic = {"critic": safe(allowing)} if "reviewer" in keys else {}
    team = Team(topology="fanout", workers={"reader": safe(honest, attempts=1, **keys), **critic})
    team = fanout(Worker(team=team)) if nested else team
    write("banned.txt", "Nothing.")
    assert signoff.run(GOAL, items(2), team=team).status == "complete"
    write("banned.txt", "2032")
    result = signoff.run(GOAL, items(2), team=team, reuse="r1")
    assert (result.status, result.coverage.missing) == ("partial", ["doc2"])
    assert [item for worker, item in worked(result) if worker.endswith("reader")] == ["doc2"]


def test_a_nested_teams_root_check_in_code_runs_again():
    workers = {"reader": safe(honest), "critic": safe(allowing)}
    team = fanout(Worker(team=Team(topology="pipeline", workers=workers, accept=["critic"])))
    write("banned.txt", "Nothing.")
    assert signoff.run(GOAL, items(1), team=team).status == "complete"
    write("banned.txt", "2031")
    assert signoff.run(GOAL, items(1), team=team, reuse="r1").status == "failed"


@pytest.mark.parametrize(("then", "now"), [(True, False), (False, True)])
def test_carried_work_has_the_labels_of_the_new_run(then, now):
    signoff.run(GOAL, items(1), team=fanout(safe(honest)), public=then)
    result = signoff.run(GOAL, items(1), team=fanout(safe(honest)), public=now, reuse="r1")
    assert worked(result) == []
    assert events(result, "attempt_judged")[0].labels == (() if now else ("private",))


def test_limits_and_an_unused_judge_do_not_count():
    first = fanout(Worker(), model=scripted())
    second = fanout(Worker(attempts=9), model=scripted(rpm=60), judge_model=scripted(name="j"))
    assert worked(again(first, second)) == []


def test_work_that_a_judge_checked_is_done_again_under_another_judge():
    def poem(judge, **options):
        workers = {"poet": safe(lambda brief: {"result": "Roses."})}
        team = Team(topology="pipeline", workers=workers, judge_model=scripted(name=judge))
        return worked(signoff.run("A poem.", team=team, **options))

    assert [poem("a"), poem("a", reuse="r1"), poem("b", reuse="r1")] == [
        [("poet",)],
        [],
        [("poet",)],
    ]


@pytest.mark.parametrize("kind", ["python: work.py:read", f"command: [{sys.executable}, work.py]"])
def test_a_module_that_the_code_imports_counts_and_another_beside_it_does_not(kind, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    write("team.yaml", f"topology: fanout\nworkers:\n  reader:\n    {kind}\n    effects: none\n")
    write("wording_of_reuse.py", "WORD = 'Soon.'")
    code = """
        import json, wording_of_reuse
        def read(brief):
            evidence = [{"source": "doc1", "quote": "Lease"}]
            return {"result": wording_of_reuse.WORD, "evidence": evidence}
        if __name__ == "__main__":
            print(json.dumps(read(None)))
    """
    write("work.py", code)
    signoff.run(GOAL, items(1), team="team.yaml")
    write("unrelated.py", "")
    assert worked(signoff.run(GOAL, items(1), team="team.yaml", reuse="r1")) == []
    write("wording_of_reuse.py", "WORD = 'Much later.'")
    assert len(worked(signoff.run(GOAL, items(1), team="team.yaml", reuse="r1"))) == 1


def year(lease: str):
    return "It ends in 2032."


def calling():
    def work(request):
        return reading(request) if request.messages[-1].role == "tool" else call("year", lease="x")

    return Worker(tools=[Tool(python=year, effects="none")], model=ScriptedModel(work=work))


def locking():
    lock = threading.Lock()
    return safe(lambda brief: lock and honest(brief))


@pytest.mark.parametrize(
    ("worker", "why"),
    [
        (lambda: Worker(python=honest, effects="idempotent"), "has effects"),
        (lambda: safe(honest, workspace=True), "uses the workspace"),
        (calling, "called tools"),
        (locking, "cannot be compared"),
    ],
)
def test_work_that_may_rest_on_more_than_the_ledger_knows_is_done_again(worker, why, caplog):
    assert len(worked(again(fanout(worker())))) == 2
    assert why in caplog.text


def test_work_that_a_person_had_a_say_in_is_done_again(caplog):
    team = fanout(safe(lambda b: honest(b) if b.feedback else {"status": "blocked"}))
    signoff.run(GOAL, items(1), team=team)
    Ledger().answer("r1", {"q1": "Go on."})
    assert signoff.resume("r1", team=team).status == "complete"
    assert signoff.run(GOAL, items(1), team=team, reuse="r1").status == "blocked"
    assert "asked a person" in caplog.text


def test_work_done_under_a_note_or_another_model_is_told_from_the_rest():
    def team(name):
        return fanout(Worker(), model=scripted(name=name), concurrency=1)

    signoff.run(GOAL, items(3), team=team("a"), budget={"dispatches": 1})
    signoff.resume("r1", team=team("b"), budget={"dispatches": 2})
    Ledger().note("r1", "Be brief.")
    signoff.resume("r1", team=team("b"), budget={"dispatches": 3})
    result = signoff.run(GOAL, items(3), team=team("b"), reuse="r1")
    assert worked(result) == [("reader", "doc1"), ("reader", "doc3")]


def test_another_goal_reuses_nothing(caplog):
    signoff.run(GOAL, items(2), team=fanout(safe(honest)))
    assert len(worked(signoff.run("Who?", items(2), team=fanout(safe(honest)), reuse="r1"))) == 2
    assert "the goal is not the same" in caplog.text
    with pytest.raises(SignoffError, match="no run 'r9'"):
        signoff.run(GOAL, items(2), team=fanout(safe(honest)), reuse="r9")


async def asking(ctx):
    for key in "ab":
        await ctx.delegate(key, "reader", items=ctx.items, **json.loads(Path("terms").read_text()))


@pytest.mark.parametrize(
    "terms", [{"task": "Other."}, {"feedback": "Again."}, {"result": {"type": "string"}}]
)
def test_other_terms_are_other_work_and_each_report_is_carried_once(terms, caplog):
    team = Team(topology=asking, workers={"reader": safe(honest)})
    write("terms", "{}")
    again(team)
    assert [task.reused_from for task in Ledger().details("r2").tasks] == ["r1:root/a", "r1:root/b"]
    write("terms", json.dumps(terms))
    assert len(worked(signoff.run(GOAL, items(2), team=team, reuse="r1"))) == 2
    assert "other instructions" in caplog.text


def test_work_that_was_given_another_reason_is_done_again():
    def telling(brief):
        return honest(brief) | {"result": brief.reason}

    def team(reason):
        async def flow(ctx):
            await ctx.delegate("read", "a", items=ctx.items, reason=reason)

        return Team(topology=flow, workers={"a": safe(telling)})

    assert again(team("An audit."), team("A sale.")).items[0].result == "A sale."


def test_missing_items_are_tried_again():
    def flaky(brief):
        return {"status": "failed"} if Path(brief.items[0].id).exists() else honest(brief)

    write("doc2", "")
    assert signoff.run(GOAL, items(2), team=fanout(safe(flaky))).status == "partial"
    Path("doc2").unlink()
    result = signoff.run(GOAL, items(2), team=fanout(safe(flaky)), reuse="r1")
    assert (result.status, worked(result)) == ("complete", [("reader", "doc2")])


def test_an_answer_that_the_root_check_refused_is_written_again():
    workers = {"reader": safe(honest), "writer": safe(lambda brief: {"result": "All."})}
    keys = {"integrator": "writer", "accept": [lambda draft: False], "attempts": 2}
    result = again(Team(topology="fanout", workers=workers, **keys))
    assert (result.stop_reason, worked(result)) == ("root_check_failed", [("writer",)] * 2)


def test_labels_carry_over_so_the_rule_of_two_still_holds():
    workers = {"find": safe(honest, labels=["private"]), "send": Worker(python=citing)}
    result = again(Team(topology="pipeline", workers=workers, input_labels=["untrusted"]))
    assert (result.status, result.stop_reason, worked(result)) == ("blocked", "risk_blocked", [])
    assert events(result, "attempt_judged")[0].labels == ("private", "untrusted")


def test_a_reusing_run_resumes_after_the_old_one_is_deleted(caplog):
    team = fanout(safe(honest), concurrency=1)
    signoff.run(GOAL, items(3), team=team)
    signoff.run(GOAL, changed(items(3), 2), team=team, reuse="r1", budget={"dispatches": 0})
    Ledger().delete("r1")
    result = signoff.resume("r2", team=team, budget={"dispatches": 9})
    assert [item.result for item in result.items] == ["2031", "2032", "2033"]
    assert worked(result) == [("reader", "doc2"), ("reader", "doc3")]
    assert "r1 has been deleted" in caplog.text
