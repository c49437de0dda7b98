import pytest

import signoff
from signoff import Ledger, Team
from signoff.store import journal
from support import fanout, honest, items, safe


def test_half_an_emoji_in_a_checks_feedback_is_repaired():
    team = fanout(safe(honest, checks=[lambda report, brief: "No \ud83d."]))
    assert signoff.run("When?", items(1), team=team).items[0].reason == "No \ufffd."


@pytest.mark.parametrize("task", [7, ["a"], object()], ids=["int", "list", "object"])
def test_an_event_that_could_not_be_read_again_is_never_written(task):
    async def flow(ctx):
        await ctx.delegate("1", "reader", reason=task, items=ctx.items)

    team = Team(topology=flow, workers={"reader": safe(honest)})
    result = signoff.run("When?", items(1), team=team)
    assert (result.status, result.stop_reason) == ("failed", "error")
    assert Ledger().result(result.run) == result


def test_content_for_which_memory_has_no_room_is_read_from_the_ledger(monkeypatch):
    monkeypatch.setattr(journal, "ROOM", 100)
    result = signoff.run("When?", items(20), team=fanout(safe(honest)))
    assert [item.result for item in result.items] == [str(year) for year in range(2031, 2051)]
    assert Ledger().result(result.run) == result
