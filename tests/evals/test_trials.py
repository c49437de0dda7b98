"""Trials as runs: scored, resumed, and held to one budget."""

import asyncio
import json
import re
import shutil
from itertools import count, cycle
from pathlib import Path

import pytest

from signoff import Ledger, SignoffError, Team, Tool, Worker, resume
from signoff.evals import aevaluate, environment, evaluate, saved, saved_ids
from signoff.models.base import ModelError
from signoff.testing import ScriptedModel, call
from support import MET, PROJECT, fanout, honest, safe, write

YEAR = {"goal": "When does it end?", "text": "It ends in 2031.", "expected": 2031}
CITED = {"result": "2031", "evidence": [{"source": "text", "quote": "It ends in 2031."}]}
READER = fanout(Worker())


def reading():
    return ScriptedModel({"max_tokens": 128}, work=lambda _: CITED)


def test_a_wrong_answer_that_was_signed_off_is_told_from_an_honest_failure():
    replies = iter([CITED, CITED | {"result": "2030"}, {"status": "failed"}, CITED])
    report = evaluate([YEAR], team=fanout(safe(lambda _: next(replies), attempts=1)), k=4)
    assert [trial.score for trial in report.trials] == [1, 0, 0, 1]
    assert (report.false_sign_off.count, report.false_sign_off.of) == (1, 3)
    assert report.stop_reasons == {"satisfied": 3, "attempts_exhausted": 1}
    assert "“2030”" in report.trials[1].reason
    assert Ledger().runs() == [f"e1.team.1.{n}" for n in (1, 2, 3, 4)]


def test_items_give_precision_yield_and_the_precision_of_absences():
    def read(brief):
        word = brief.items[0].fields["word"]
        return {"none": {"nothing_found": True}, "fail": {"status": "failed"}}.get(word) or honest(
            brief
        )

    write("set/rows.csv", "word\nelm\noak\nash\nnone\nnone\nfail\n")
    expected = ["elm", "fir", None, None, "yew", "box"]
    task = {"goal": "Which tree?", "rows": "rows.csv", "expected_items": expected}
    report = evaluate(write("set/t.jsonl", json.dumps(task)), team=fanout(safe(read)))
    shares = report.precision, report.yield_, report.absence_precision
    assert [(share.count, share.of) for share in shares] == [(1, 3), (1, 4), (1, 2)]
    assert report.trials[0].items["rows.csv#1"].right and report.pass_k == {1: 0}


def test_nothing_found_is_right_only_where_it_is_expected_and_giving_up_is_not_it():
    tasks = [YEAR | {"expected": None}, YEAR]
    for reply, scores in [({"nothing_found": True}, [1, 0]), ({"status": "failed"}, [0, 0])]:
        report = evaluate(tasks, team=fanout(safe(lambda _, reply=reply: reply)))
        assert [trial.score for trial in report.trials] == scores


def test_one_budget_covers_every_trial_and_every_resume():
    model = reading()
    options = {"team": READER, "model": model, "k": 8, "id": "e", "baseline": True}
    first = evaluate([YEAR], budget={"tokens": 3000}, **options)
    assert first.scored and first.not_run and not first.is_finished
    assert (first.pass_k[1], first.stop_reasons) == (1, {"satisfied": first.scored})
    assert evaluate([YEAR], **options).scored == first.scored
    spent = sum(Ledger().result(run).spent.tokens for run in Ledger().runs())
    assert spent == first.total_spent.tokens <= 3000

    last = evaluate([YEAR], budget={"tokens": 30_000}, **options)
    assert (last.scored, last.baseline.scored, len(model.requests)) == (8, 8, 16)
    assert last.per_success.tokens == last.spent.tokens / 8
    assert (saved_ids(), saved("e")) == (["e"], last)


def test_only_its_eval_resumes_a_trial_but_anyone_may_resume_a_fork_of_it():
    options = {"team": READER, "model": reading()}
    evaluate([YEAR], budget={"tokens": 10}, id="e", **options)
    before = Ledger().events("e.team.1.1")
    with pytest.raises(SignoffError, match="again with --id e, or fork"):
        resume("e.team.1.1", budget={"tokens": 9000}, **options)
    assert Ledger().events("e.team.1.1") == before

    fork = Ledger().fork("e.team.1.1")
    assert resume(fork, budget={"tokens": 9000}, **options).status == "complete"
    assert evaluate([YEAR], budget={"tokens": 9000}, id="e", **options).pass_k == {1: 1}


def test_running_out_of_time_leaves_a_trial_unscored():
    async def slow(brief):
        await asyncio.Event().wait()

    report = evaluate([YEAR], team=fanout(safe(slow)), k=2, budget={"seconds": 0.05})
    assert (report.not_run, report.pass_k, len(Ledger().runs())) == (2, {}, 1)


@pytest.mark.parametrize(
    "team", [fanout(Worker(), budget={"tokens": 10}), fanout(Worker(budget={"tokens": 10}))]
)
def test_running_out_of_the_teams_own_budget_is_a_failure(team):
    report = evaluate([YEAR], team=team, model=reading(), budget={"tokens": 10**6})
    assert (report.pass_k, report.stop_reasons) == ({1: 0}, {"budget_exhausted": 1})


def test_an_outage_is_no_failure_and_the_eval_goes_on_later():
    def down(_):
        raise ModelError("The server is down.", fatal=True)

    options = {"team": READER, "k": 5, "id": "e"}
    report = evaluate([YEAR], model=ScriptedModel({"max_tokens": 128}, work=down), **options)
    assert (report.not_run, len(Ledger().runs())) == (5, 3)
    assert evaluate([YEAR], model=reading(), **options).pass_k[5] == 1


def test_an_interrupted_trial_goes_on_in_its_own_environment():
    def add_one() -> int:
        with environment() as state:
            state["count"] += 1
            return state["count"]

    async def flow(ctx):
        await ctx.call("count", add_one)
        if next(stops):
            going.cancel()
            await asyncio.Event().wait()
        return "Counted."

    async def until_interrupted():
        nonlocal going
        going = asyncio.ensure_future(aevaluate([task], **options))
        await asyncio.wait([going])

    going, stops = None, iter([False, True, False, False])
    task = {"goal": "Count once.", "state": {"count": 0}, "goal_state": {"count": 1}}
    options = {"team": Team(topology=flow, workers={"idle": safe(honest)}), "k": 3, "id": "e"}
    asyncio.run(until_interrupted())
    assert (saved("e").scored, saved("e").not_run) == (1, 2)
    assert evaluate([task], **options).pass_k[3] == 1


def test_an_eval_may_grow_but_not_change():
    options = {"team": fanout(safe(honest)), "id": "e"}
    evaluate([YEAR], **options)
    assert evaluate([YEAR, YEAR], k=2, **options).scored == len(Ledger().runs()) == 4
    with pytest.raises(SignoffError, match="task 2, or a file of it, has changed"):
        evaluate([YEAR, YEAR | {"text": "It ends in 2040."}], k=2, **options)
    with pytest.raises(SignoffError, match="its team or its model has changed"):
        evaluate([YEAR, YEAR], k=2, team=fanout(safe(honest, job="Read.")), id="e")


def test_an_eval_whose_ledger_was_restored_alone_asks_for_its_folder():
    options = {"team": fanout(safe(honest)), "id": "e"}
    evaluate([YEAR], **options)
    shutil.move(".signoff/ledger-evals", "elsewhere")
    with pytest.raises(SignoffError, match=r"ledger-evals/e has no record.*put it back"):
        evaluate([YEAR], k=2, **options)
    shutil.copytree("elsewhere", ".signoff/ledger-evals", dirs_exist_ok=True)
    assert evaluate([YEAR], k=2, **options).scored == 2


@pytest.mark.parametrize(
    "changed",
    [
        {"team": fanout(Worker(confirm=["in_quote"]))},
        {"team": fanout(Worker(result={"type": "string"}))},
        {"team": fanout(Worker(), accept=[lambda draft: True])},
        {"model": ScriptedModel({"max_tokens": 256})},
    ],
)
def test_trials_under_other_checks_or_limits_are_not_mixed(changed):
    options = {"team": READER, "model": reading(), "id": "e"}
    evaluate([YEAR], **options)
    with pytest.raises(SignoffError, match="its team or its model has changed"):
        evaluate([YEAR], k=2, **options | changed)
    assert evaluate([YEAR], k=2, **options | {"team": fanout(Worker(), concurrency=1)}).scored == 2


@pytest.mark.parametrize("act", ["cancel", "takeover"])
def test_a_trial_that_a_person_stopped_is_no_failure(act):
    async def flow(ctx):
        getattr(Ledger(), act)("e1.team.1.1")
        for number in count():
            await ctx.delegate(f"step {number}", "reader", items=ctx.items)

    report = evaluate([YEAR], team=Team(topology=flow, workers={"reader": safe(honest)}))
    assert (report.not_run, report.pass_k) == (1, {})


@pytest.mark.parametrize(("temperature", "notes"), [(0, 1), (0.7, 0), (None, 0)])
def test_a_model_at_temperature_0_is_said_to_repeat_itself(temperature, notes):
    model = ScriptedModel({"temperature": temperature}, work=lambda _: CITED)
    assert len(evaluate([YEAR], team=READER, model=model, k=2).notes) == notes


def test_a_scorer_that_crashes_stops_the_eval_and_loses_no_work():
    def scorer(result, task):
        return next(scores) * (result.items[0].result == str(task.expected))

    scores, model = iter([None, 0.5]), reading()
    options = {"team": READER, "model": model, "id": "e"}
    with pytest.raises(SignoffError, match="scorer crashed: TypeError"):
        evaluate([YEAR | {"scorer": scorer}], **options)
    report = evaluate([YEAR | {"scorer": scorer}], **options)
    assert (report.mean_score, report.pass_k, len(model.requests)) == (0.5, {1: 0}, 1)


def test_the_baseline_is_one_call_with_all_the_teams_tools_and_can_sign_off_falsely():
    def north() -> str: ...
    def south() -> str: ...

    async def flow(ctx):
        return "2031"

    tools = [Tool(python=one, effects="none") for one in (north, south)]
    reads = {"use": "files", "only": ["read_file"]}
    workers = {"a": Worker(tools=[tools[0], reads]), "b": Worker(tools=[*tools, reads])}
    with ScriptedModel(work=[{"result": "1999"}]) as model:
        task = {"goal": "When?", "expected": 2031}
        report = evaluate(
            [task], team=Team(topology=flow, workers=workers), model=model, baseline=True
        )
    offered = [tool.name for tool in model.requests[0].tools]
    assert offered == ["north", "read_file", "south", "read_more", "keep_notes"]
    assert "2031" not in str(model.requests[0].messages)
    assert (report.baseline.false_sign_off.rate, report.comparison.difference) == (1, 1)
    assert report.comparison.winner is None


def test_the_shop_example_has_a_fresh_state_and_a_simulated_user_for_each_trial():
    def work(request):
        last = request.messages[-1]
        if not request.tools:
            assert "number 43" in request.messages[0].text
            return "It is order 43."
        if last.role != "tool":
            number = int(last.text.rpartition("order ")[2][:2])
            return call("cancel_order", number=number + next(slips))
        quote = last.text.splitlines()[-1]
        return {"result": quote, "evidence": [{"quote": quote}]}

    slips = cycle([1, 0, 0, 0, 0, -1])
    shutil.copytree(PROJECT / "examples/eval/shop", "shop")
    model = ScriptedModel(work=work, accept=lambda _: MET)
    report = evaluate("shop/tasks.jsonl", team="shop/clerk.yaml", model=model, k=2)
    assert [trial.score for trial in report.trials] == [0, 1, 1, 1, 1, 0]
    assert 'state.orders.41 is "open", not "canceled"' in report.trials[0].reason
    assert report.false_sign_off.count == 2
    assert (
        report.total_spent.tokens - report.spent.tokens
        == 2 * report.trials[2].user_spent.tokens
        > 0
    )


def test_doing_nothing_is_no_success_for_a_run_that_broke_down():
    task = {"goal": "Leave it.", "text": "So.", "state": {"a": 1}, "goal_state": {"a": 1}}
    assert evaluate([task], team=fanout(safe(lambda _: 1 / 0))).pass_k == {1: 0}


def asserts_a_year(result, task):
    assert str(task.expected) in result.items[0].result, "No year."


@pytest.mark.parametrize(
    ("scorer", "reason"),
    [
        (asserts_a_year, "No year."),
        (lambda result, task: re.search(str(task.expected), result.items[0].result), "None"),
        (lambda _, task: None if task.expected == YEAR["expected"] else "No year.", "No year."),
    ],
)
def test_a_scorer_is_read_like_a_check(scorer, reason):
    tasks = [YEAR | {"scorer": scorer}, YEAR | {"scorer": scorer, "expected": 1066}]
    report = evaluate(tasks, team=READER, model=reading())
    assert report.mean_score == 0.5
    assert reason in report.model_dump_json()


CODE = """
    from rules import pick

    calls = []

    def read(brief):
        calls.append(brief)
        (item,) = brief.items
        return {"result": pick(item.text), "evidence": [{"source": item.id, "quote": item.text}]}

    def score(result, task):
        return 1 / 0
    """


@pytest.fixture
def in_files():
    write("work.py", CODE)
    write("rules.py", "def pick(text):\n    return text[-5:-1]\n")
    team = "topology: fanout\nworkers: {reader: {python: 'work.py:read', effects: none}}"
    return {"team": write("team.yaml", team), "id": "e"}


@pytest.mark.parametrize(
    ("file", "old", "new"), [("work.py", "pick(item.text)", "'banana'"), ("rules.py", "-5", "-3")]
)
def test_an_eval_does_not_go_on_once_its_teams_code_has_changed(in_files, file, old, new):
    evaluate([YEAR], **in_files)
    assert evaluate([YEAR], k=2, **in_files).scored == 2
    write(file, Path(file).read_text().replace(old, new))
    with pytest.raises(SignoffError, match="its team or its model has changed"):
        evaluate([YEAR], k=2, **in_files)


def test_a_scorer_can_be_fixed_though_it_shares_a_file_with_the_team(in_files):
    tasks = write("tasks.jsonl", json.dumps(YEAR | {"scorer": "work.py:score"}))
    with pytest.raises(SignoffError, match="score crashed"):
        evaluate(tasks, **in_files)
    write("work.py", "import math\n" + Path("work.py").read_text().replace("1 / 0", "math.cos(0)"))
    assert (evaluate(tasks, **in_files).mean_score, len(Ledger().runs())) == (1, 1)


def test_an_eval_that_kept_no_digest_of_its_code_goes_on(in_files):
    evaluate([YEAR], **in_files)
    plan = json.loads((file := Path(".signoff/ledger-evals/e/plan.json")).read_text())
    file.write_text(json.dumps(plan | {"crews": [one.split()[0] for one in plan["crews"]]}))
    assert evaluate([YEAR], k=2, **in_files).scored == 2
