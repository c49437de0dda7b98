import pytest

from signoff import Ledger, SignoffError, Team, resume, run
from signoff.testing import ScriptedModel
from support import DONE, MET, fanout, honest, items, safe


def latest(brief):
    best = max(brief.inputs, key=lambda artifact: artifact.result)
    return {"result": best.result, "evidence": [{"source": best.id, "quote": best.result}]}


LATEST = Team(topology="pipeline", workers={"latest": safe(latest)})


@pytest.mark.parametrize(("dispatches", "answer"), [(3, "2033"), (2, "2032")])
def test_it_builds_on_what_was_accepted_and_changes_nothing_of_it(dispatches, answer):
    first = run("When?", items(3), team=fanout(safe(honest)), budget={"dispatches": dispatches})
    run("Which is last?", team=LATEST, after=first.run, budget={"dispatches": 0})
    result = resume("r2", team=LATEST, budget={"dispatches": 1})
    assert (result.status, result.answer, result.spent.dispatches) == ("complete", answer, 1)
    assert len(Ledger().details("r2").tasks[0].inputs) == dispatches
    assert Ledger().result("r1") == first
    assert run("Again?", team=LATEST, after="r2").answer == answer


def test_each_item_gets_only_what_was_found_about_it():
    run("When?", items(2), team=fanout(safe(honest)))
    again = safe(lambda brief: honest(brief) | {"result": [one.result for one in brief.inputs]})
    result = run("Sure?", items(2), team=fanout(again), after="r1")
    assert [item.result for item in result.items] == [["2031"], ["2032"]]


def test_a_supervisors_workers_get_it():
    run("When?", items(2), team=fanout(safe(honest)))
    plan = {"steps": [{"id": "s1", "worker": "latest", "task": "Pick."}]}
    model = ScriptedModel(plan=[plan], round=[DONE], accept=lambda _: MET)
    team = Team(workers={"latest": safe(latest)})
    assert run("Which is last?", team=team, model=model, after="r1").answer == "2032"


def test_it_needs_a_run_that_has_ended_with_accepted_work():
    def follow_too_soon(brief):
        run("And?", team=LATEST, after="r1")

    first = run("When?", items(1), team=fanout(safe(follow_too_soon)))
    assert "has not ended" in first.items[0].reason
    for after, message in [("r1", "no accepted work"), ("r7", "no run 'r7'")]:
        with pytest.raises(SignoffError, match=message):
            run("And?", team=LATEST, after=after)
    assert Ledger().runs() == ["r1"]
