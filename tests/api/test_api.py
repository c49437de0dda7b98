import asyncio
from importlib.resources import files

import pytest

import signoff
from signoff import Ledger, SignoffError
from signoff.testing import ScriptedModel
from support import MET, fanout, honest, items, safe, write

TEAM = fanout(safe(honest))


def test_files_and_a_goal_are_enough_for_a_first_result():
    write("docs/a.txt", "The lease ends in 2031.")
    with ScriptedModel(work=[{"result": "2031", "quote": "ends in 2031"}]) as model:
        result = signoff.run("When does each lease end?", "docs", model=model)
    assert [(item.id, item.result) for item in result.items] == [("docs/a.txt", "2031")]
    assert (result.status, Ledger().runs()) == ("complete", [result.run])


def test_a_goal_alone_gets_a_supervisor_over_one_worker():
    with ScriptedModel(work=[{"result": "4"}], judge=[MET]) as model:
        result = signoff.run("What is 2 + 2?", model=model)
    assert (result.answer, result.checked_by) == ("4", ["code", "model"])


def test_async_runs_share_a_loop_and_a_ledger():
    both = asyncio.Barrier(2)

    async def read(brief):
        await both.wait()
        return honest(brief)

    async def main():
        team = fanout(safe(read, timeout=20))
        return await asyncio.gather(*(signoff.arun(goal, items(1), team=team) for goal in "AB"))

    results = asyncio.run(main())
    assert [(one.goal, one.status) for one in results] == [("A", "complete"), ("B", "complete")]


def test_the_sync_calls_work_inside_a_running_loop():
    async def main():
        stopped = signoff.run("When?", items(2), team=TEAM, budget={"dispatches": 1})
        return stopped, signoff.resume(stopped.run, team=TEAM, budget={"dispatches": 2})

    assert [result.status for result in asyncio.run(main())] == ["partial", "complete"]


def test_a_callback_gets_each_event_in_order_while_the_run_goes_on():
    seen, heard = [], asyncio.Event()

    def on_event(run, entry):
        seen.append(entry)
        if entry.event.type == "task_opened":
            heard.set()

    async def read(brief):
        await heard.wait()
        return honest(brief)

    result = signoff.run("When?", items(2), team=fanout(safe(read, timeout=20)), on_event=on_event)
    assert (result.status, seen) == ("complete", Ledger().events(result.run))


def test_a_live_run_can_be_followed_to_its_end():
    started, followed = asyncio.Event(), asyncio.Event()

    async def read(brief):
        started.set()
        await followed.wait()
        return honest(brief)

    async def main():
        team = fanout(safe(read, timeout=20))
        running = asyncio.create_task(signoff.arun("When?", items(1), team=team, id="live"))
        await started.wait()
        assert Ledger().result("live").status == "running"
        seen = [followed.set() or entry async for entry in Ledger().follow("live")]
        return seen, await running

    seen, result = asyncio.run(main())
    assert (result.status, seen) == ("complete", Ledger().events("live"))


@pytest.mark.parametrize(
    ("goal", "scope", "options", "said"),
    [
        (" ", items(1), {}, "goal is empty"),
        ("When?", items(1) * 2, {}, "'doc1'"),
        ("When?", items(1), {"id": "a b"}, "'a b'"),
        ("When?", items(1), {"budget": {"token": 1}}, "Did you mean 'tokens'"),
        ("When?", items(1), {"bugdet": {}}, "Did you mean 'budget'"),
    ],
)
def test_wrong_arguments_are_refused_before_anything_is_recorded(
    goal, scope, options, said, tmp_path
):
    with pytest.raises((SignoffError, TypeError), match=said):
        signoff.run(goal, scope, team=TEAM, **options)
    assert not (tmp_path / ".signoff").exists()


def test_the_package_is_typed_and_has_every_name_that_it_lists():
    assert (files("signoff") / "py.typed").is_file()
    assert all(getattr(signoff, name) for name in signoff.__all__)
