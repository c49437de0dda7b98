"""Things that go wrong beside the work: a check that breaks, an effect that may have happened."""

import asyncio
from pathlib import Path

import signoff
from signoff import Item, Ledger, Team, Tool, Worker
from signoff.core.chat import Reply
from signoff.testing import ScriptedModel, call
from support import MET, cli, fanout, honest, items, safe, write

KEY = "sk-0123456789abcdefghijklmnopqrstuvwxyz"


def stored():
    return b"".join(
        file.read_bytes() for file in Path(".signoff").glob("ledger.db*") if file.is_file()
    )


def test_a_root_check_that_crashed_is_run_again_on_a_resume():
    broken = fanout(safe(honest), accept=[lambda draft: 1 / 0])
    result = signoff.run("When?", items(1), team=broken)
    assert (result.status, result.stop_reason) == ("partial", "root_check_failed")
    mended = fanout(safe(honest), accept=[lambda draft: True])
    assert signoff.resume(result.run, team=mended).status == "complete"


def test_a_check_that_hangs_is_cut_off_by_the_workers_timeout():
    async def hang(report, brief):
        await asyncio.Event().wait()

    team = fanout(safe(honest, checks=[hang], timeout=1, attempts=1))
    assert "TimeoutError" in signoff.run("When?", items(1), team=team).items[0].reason


def test_an_unsafe_failure_is_not_retried_in_other_words_without_a_person():
    paid = []

    def pay(brief):
        paid.append(brief.task)
        raise ConnectionError("The bank did not reply.")

    async def flow(ctx):
        await ctx.delegate("one", "pay", task="Pay.", items=ctx.items)
        await ctx.delegate("two", "pay", task="Try to pay again.", items=ctx.items)

    result = signoff.run(
        "Pay.", items(1), team=Team(topology=flow, workers={"pay": Worker(python=pay)})
    )
    assert (result.status, paid) == ("blocked", ["Pay."])
    assert "The bank did not reply." in result.questions[0].text


def test_a_model_is_told_of_the_unsafe_calls_that_were_trimmed_from_its_history():
    def send(to: str):
        return "Sent."

    def page():
        return "A page."

    report = {"result": "Sent", "evidence": [{"quote": "Sent."}]}
    script = [call("send", to="bob"), call("page"), Reply(finish="overflow"), report]
    worker = Worker(tools=[send, Tool(python=page, effects="none")])
    with ScriptedModel(work=script, accept=[MET]) as model:
        signoff.run("Tell him.", team=Team(topology="pipeline", workers={"w": worker}), model=model)
    _, recap = model.requests[-2].messages
    assert 'send({"to":"bob"})' in recap.text and "A page." in recap.text


def test_no_part_of_a_key_survives_where_a_long_message_is_cut(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)

    def leak(brief):
        raise ValueError(f"{'x ' * 980}{KEY}")

    signoff.run("When?", items(1), team=fanout(safe(leak)))
    assert KEY[:12].encode() not in stored()


def test_a_key_that_the_team_sets_as_it_loads_is_struck_out_on_a_resume():
    loading = f"import os\nos.environ['SHOP_API_KEY'] = {KEY!r}\n"
    write("work.py", f"{loading}def leak(brief): raise ValueError({KEY!r})")
    write("team.yaml", "topology: pipeline\nworkers:\n  w: {python: work.py:leak}")
    cli("run", "When?", "--team", "team.yaml", "--budget", "dispatches=0")
    assert "[secret]" in cli("resume", "r1", "--budget", "dispatches=5").stdout
    assert KEY.encode() not in stored()


def test_a_key_that_is_no_secret_leaves_the_items_alone(monkeypatch):
    monkeypatch.setenv("PRIMARY_KEY", "customer_id")
    result = signoff.run("Which?", [Item(id="a", text="By customer_id")], team=fanout(safe(honest)))
    assert result.items[0].result == "customer_id"


def test_work_that_finishes_during_a_takeover_is_charged_its_seconds():
    async def slow(brief):
        await asyncio.to_thread(Ledger().takeover, "r1")
        await asyncio.sleep(0.3)
        return honest(brief)

    result = signoff.run("When?", items(2), team=fanout(safe(slow), concurrency=1))
    assert (result.stop_reason, result.coverage.accepted) == ("human_takeover", 1)
    assert result.spent.seconds >= 0.3
