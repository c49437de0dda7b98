"""`show` and `runs` say truly where a run stands, and what it cost."""

import re

from topologies.supervising import plan, run, step

import signoff
from signoff import Ledger
from signoff.core.events import RunStopped, StepStarted
from signoff.store import open_store
from signoff.store.journal import row
from signoff.testing import ScriptedModel
from support import DONE, MET, cli, fanout, honest, items, safe


def append(event):
    """As a process would have that then died."""
    store = open_store(Ledger().location)
    store.append("dead", [row(event)], {}, None)
    store.close()


def died():
    signoff.run("When?", items(1), team=fanout(safe(honest)))
    Ledger().fork("r1", at=2, id="dead")
    append(StepStarted(step="root/1#1", task="root/1", kind="attempt", name="reader"))


def test_a_dead_process_has_no_running_task_and_its_notes_are_shown():
    died()
    Ledger().note("dead", "Hurry.")
    shown = cli("show", "dead").stdout
    assert "root/1  reader  interrupted" in shown
    assert "A person left a note: Hurry." in shown
    assert re.search(r"dead +no process", cli("runs").stdout)


def test_an_interrupted_run_is_not_called_failed_or_canceled():
    died()
    append(RunStopped(stop_reason="canceled", interrupted=True, waits_for=()))
    assert Ledger().result("dead").interrupted
    receipts = ["receipt", "dead", "--out", "r.json"], ["verify", "r.json"]
    for words in (["show", "dead"], ["explain", "dead"], ["runs"], *receipts):
        shown = cli(*words).stdout
        assert re.search(r"dead(:? +| was NOT signed off: it is )interrupted", shown), shown
        assert not re.search("failed|canceled", shown), shown


def test_the_costs_add_up_with_the_supervisors_own():
    result = run(ScriptedModel(plan=[plan(step("s1"))], round=[DONE], accept=lambda _: MET))
    rows = re.findall(
        r"^ ?(topology|worker|root check)\b.*? ([\d,]+) tokens",
        cli("show", "r1").stdout,
        re.MULTILINE,
    )
    assert "topology" in dict(rows)
    assert sum(int(tokens.replace(",", "")) for _, tokens in rows) == result.spent.tokens


def test_a_record_is_an_outline_and_a_long_one_is_whole_only_with_all():
    async def flow(ctx):
        steps = [{"id": f"s{n}", "needs": ["a"]} for n in range(30)]
        await ctx.record("plan", lambda: {"steps": steps})
        return await ctx.delegate("one", "reader", items=ctx.items)

    team = signoff.Team(topology=flow, workers={"reader": safe(honest)})
    signoff.run("When?", items(1), team=team)
    shown = cli("show", "r1").stdout
    assert 'plan:\n  steps:\n    1:\n      id: s0\n      needs: ["a"]\n' in shown
    assert "s29" not in shown and "s29" in cli("show", "r1", "--all").stdout
