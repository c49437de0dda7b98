import pytest

import signoff
from signoff import Ledger, Team, Worker
from signoff.testing import ScriptedModel
from support import honest, items, safe


def paired(reviewer, doer=honest):
    workers = {"doer": safe(doer, reviewer="critic"), "critic": reviewer}
    return Team(topology="fanout", workers=workers)


def revising(brief):
    return honest(brief) | {"result": brief.feedback or "first draft"}


def wants_a_revision(brief):
    first = brief.inputs[0].result == "first draft"
    return {"result": "retry" if first else "ship", "reason": "Add the month."}


@pytest.mark.parametrize("effects", ["none", "unsafe"])
def test_retry_sends_the_work_back_with_the_reviewers_reason(effects):
    team = paired(Worker(python=wants_a_revision, effects=effects), revising)
    (item,) = signoff.run("When?", items(1), team=team).items
    assert (item.status, item.attempts, item.checked_by) == ("accepted", 2, ["code"])
    assert "Add the month." in item.result


def test_a_model_that_reviews_sees_the_draft_and_the_item_and_is_named_as_a_checker():
    with ScriptedModel(work=[{"result": "looks good"}, {"result": "ship"}]) as model:
        result = signoff.run("When?", items(1), team=paired(Worker(), revising), model=model)
    shown = model.requests[0].messages[-1].text
    assert "first draft" in shown and items(1)[0].text in shown
    assert result.items[0].checked_by == ["code", "model"]


@pytest.mark.parametrize(("answer", "ending"), [("approve", "satisfied"), ("deny", "risk_blocked")])
def test_escalate_leaves_the_decision_to_a_person(answer, ending):
    team = paired(safe(lambda brief: {"result": "escalate", "reason": "Two dates."}))
    result = signoff.run("When?", items(1), team=team)
    assert (result.status, result.coverage.accepted) == ("blocked", 0)
    assert "Two dates." in result.questions[0].text
    Ledger().answer(result.run, {result.questions[0].id: answer})
    result = signoff.resume(result.run, team=team)
    assert (result.stop_reason, result.spent.dispatches) == (ending, 2)
    assert ("person" in result.items[0].checked_by) == (answer == "approve")


@pytest.mark.parametrize(
    "review",
    [
        lambda brief: {"result": "retry"},
        lambda brief: {"result": "fine"},
        lambda brief: {"result": "ship", "status": "partial"},
        lambda brief: {"result": "ship", "nothing_found": True},
        lambda brief: 1 / 0,
    ],
)
def test_only_ship_accepts(review):
    result = signoff.run("When?", items(1), team=paired(safe(review, attempts=1)))
    assert (result.status, result.items[0].attempts) == ("failed", 3)


def test_a_reviewer_cannot_ship_what_code_rejects():
    team = paired(safe(lambda brief: {"result": "ship"}), lambda brief: {"result": "2031"})
    assert signoff.run("When?", items(1), team=team).status == "failed"
