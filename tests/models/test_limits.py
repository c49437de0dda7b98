import asyncio
import time

from signoff import Team, Worker, run
from signoff.testing import ScriptedModel
from support import fanout, items

FOUND = {"result": "Lease", "evidence": [{"quote": "Lease"}]}


def test_workers_that_name_one_model_share_its_concurrency():
    running, most, full = 0, 0, asyncio.Event()

    async def work(request):
        nonlocal running, most
        running += 1
        most = max(most, running)
        if running == 3:
            full.set()
        await full.wait()
        await asyncio.sleep(0.01)
        running -= 1
        return FOUND

    model = ScriptedModel({"concurrency": 3}, work=work)
    team = Team(topology="fanout", workers={"a": Worker(model=model), "b": Worker(model=model)})
    assert (run("When?", items(12), team=team).status, most) == ("complete", 3)


def test_calls_keep_to_the_rate():
    model = ScriptedModel({"rpm": 1200}, work=lambda _: FOUND)
    began = time.monotonic()
    assert run("When?", items(7), team=fanout(Worker()), model=model).status == "complete"
    assert time.monotonic() - began >= 6 * 0.05
