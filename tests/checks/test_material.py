"""A judge sees what it judges, or is told what it does not see."""

from itertools import repeat
from string import ascii_lowercase

import signoff
from signoff import Item, Team, Tool, Worker
from signoff.checks.material import fit
from signoff.testing import ScriptedModel, call
from support import MET, honest, items, rereads, safe


def shown(model, purpose):
    return next(one.messages[-1].text for one in model.requests if one.purpose == purpose)


def test_short_texts_stay_whole_and_each_cut_is_stated():
    short, cut = fit(["a" * 100, "b" * 5000], 1000)
    assert (short, cut) == ("a" * 100, "b" * 900 + " [4,100 more characters are not shown to you.]")
    assert fit(["c" * 500] * 100, 4000)[-1] == "[90 more are not shown to you.]"
    assert fit(["d"] * 1000, 4000) == ["d"] * 1000


def test_a_judge_of_a_synthesis_sees_every_input():
    async def flow(ctx):
        read = await ctx.gather(ctx.delegate(one, "reader", items=[one]) for one in ctx.items)
        return await ctx.delegate("sum", "writer", inputs=read, criteria="It sums them up.")

    workers = {"reader": safe(honest), "writer": Worker()}
    with ScriptedModel(work=[{"result": "They all end."}], judge=[MET], accept=[MET]) as model:
        signoff.run("Sum up.", items(30), team=Team(topology=flow, workers=workers), model=model)
    for purpose in ("judge", "accept"):
        assert all(str(2030 + n) in shown(model, purpose) for n in range(1, 31))


def test_the_root_judge_sees_the_end_of_a_long_chain_and_is_told_of_the_rest():
    async def flow(ctx):
        last = []
        for n in range(40):
            last = [await ctx.delegate(str(n), "writer", task=f"Draft {n}.", inputs=last)]
        return last

    writer = Worker(checks=[lambda report, brief: True])
    work = [{"result": f"Version {chr(65 + n)}."} for n in range(40)]
    with ScriptedModel(work=work, accept=[MET]) as model:
        signoff.run("Write.", team=Team(topology=flow, workers={"writer": writer}), model=model)
    seen = shown(model, "accept")
    assert ("Draft 34." in seen, "Draft 33." in seen) == (True, False)
    assert "[34 more are not shown to you.]" in seen


def test_work_that_sums_up_is_told_each_item_and_may_count_those_that_agree():
    async def flow(ctx):
        read = await ctx.gather(ctx.delegate(one, "reader", items=[one]) for one in ctx.items)
        return await ctx.delegate("sum", "writer", inputs=read)

    scope = [
        Item(id=f"{name}.txt", text=f"It ends {'soon' if name < 'r' else 'late'}.")
        for name in ascii_lowercase
    ]
    quotes = [{"source": "root/a.txt", "quote": "soon"}]
    work = [{"result": f"Of the 26 leases, {n} end soon.", "evidence": quotes} for n in (19, 17)]
    team = Team(topology=flow, workers={"reader": safe(honest), "writer": Worker()})
    with ScriptedModel(work=work, reread=rereads(), accept=[MET]) as model:
        assert "17" in signoff.run("Sum up.", scope, team=team, model=model).answer
    assert "on 17 items: a.txt" in shown(model, "work")
    assert "q.txt" in shown(model, "work")
    assert "on z.txt: late" in shown(model, "reread")


def test_work_on_items_together_may_count_them_and_its_reader_sees_whose_each_quote_is():
    scope = [Item(id=f"{name}.txt", text="It ends soon.") for name in ascii_lowercase[:20]]
    quotes = [{"source": item.id, "quote": item.text} for item in scope]
    work = [{"result": f"All {n} of the leases end soon.", "evidence": quotes} for n in (21, 20)]
    team = Team(topology="pipeline", workers={"reader": Worker()})
    with ScriptedModel(work=work, reread=rereads(), accept=repeat(MET)) as model:
        assert "20" in signoff.run("Sum up.", scope, team=team, model=model).items[0].result
    assert '<quote from="t.txt">It ends soon.</quote>' in shown(model, "reread")


def test_a_second_reader_sees_the_code_behind_a_number():
    def calculate(code: str):
        return "42"

    report = {
        "result": "The total of all sales is 42.",
        "evidence": [{"source": "call-1", "quote": "42"}],
    }
    worker = Worker(tools=[Tool(python=calculate, effects="none")])
    work = [call("calculate", code="print(42)"), report]
    with ScriptedModel(work=work, reread=rereads(), accept=[MET]) as model:
        signoff.run("Add up the sales.", team=Team(workers={"coder": worker}), model=model)
    assert "print(42)" in shown(model, "reread")
    assert "print(42)" in shown(model, "accept")


def test_the_root_judge_is_shown_the_start_of_a_long_task_and_told_of_the_rest():
    async def flow(ctx):
        return await ctx.delegate("one", "writer", task="Write it. " + "A source. " * 1000)

    writer = Worker(checks=[lambda report, brief: True])
    with ScriptedModel(work=[{"result": "Done."}], accept=[MET]) as model:
        signoff.run("Write.", team=Team(topology=flow, workers={"writer": writer}), model=model)
    seen = shown(model, "accept")
    assert "Task: Write it." in seen and "[8,510 more characters are not shown to you.]" in seen
