"""A worker that acts and then asks a question does not act again until a person knows of it."""

import pytest

from signoff import Item, Ledger, Team, Tool, Worker, resume, run
from signoff.testing import ScriptedModel, call
from support import fanout, honest, items

WHICH = {"status": "blocked", "reason": "Which cost centre?"}


@pytest.fixture
def paid():
    return []


@pytest.fixture
def payer(paid):
    def pay(brief):
        paid.append(brief.feedback)
        return honest(brief) if "Sales" in brief.feedback else WHICH

    return pay


def answered(team):
    run("Pay.", items(1), team=team)
    Ledger().answer("r1", {"q1": "Sales"})
    return resume("r1", team=team)


@pytest.mark.parametrize(
    ("decision", "payments", "status"),
    [("retry", 2, "accepted"), ("applied", 1, "waived"), ("skip", 1, "waived")],
)
def test_an_unsafe_worker_runs_again_only_if_a_person_says_so(
    paid, payer, decision, payments, status
):
    team = fanout(Worker(python=payer))
    (question,) = answered(team).questions
    assert (question.kind, len(paid)) == ("unknown_effect", 1)
    assert "may have acted before it asked" in question.text
    Ledger().answer("r1", {question.id: decision})
    result = resume("r1", team=team)
    assert (result.status, result.items[0].status, len(paid)) == ("complete", status, payments)


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"effects": "none"}, "complete"),
        ({"effects": "idempotent"}, "complete"),
        ({"probe": lambda brief: False}, "complete"),
        ({"probe": lambda brief: True}, "blocked"),
    ],
)
def test_nobody_is_asked_where_a_repeat_is_known_to_be_safe(payer, keys, status):
    assert answered(fanout(Worker(python=payer, **keys))).status == status


def test_a_model_needs_approval_to_call_the_same_unsafe_tool_with_the_answer(paid):
    def pay(centre: str):
        paid.append(centre)

    model = ScriptedModel(work=[call("pay", centre="?"), WHICH, call("pay", centre="Sales")])
    (question,) = answered(fanout(Worker(tools=[Tool(python=pay)]), model=model)).questions
    assert paid == ["?"] and question.choices == ["approve", "deny"]
    assert 'although an earlier attempt called pay({"centre":"?"})' in question.text


def test_a_model_whose_helper_acted_is_not_started_again_unasked(paid):
    till = Worker(
        python=lambda brief: paid.append(1) or {"result": "Paid."}, checks=[lambda *_: True]
    )
    workers = {"lead": Worker(calls=["till"]), "till": till}
    model = ScriptedModel(work=[call("till", task="Pay."), WHICH])
    (question,) = answered(Team(topology="pipeline", workers=workers, model=model)).questions
    assert (question.kind, paid) == ("unknown_effect", [1])


@pytest.mark.parametrize("effects", ["unsafe", "none"])
def test_whoever_approves_an_unsafe_workers_risk_is_told_that_it_runs_again(effects):
    worker = Worker(python=lambda brief: WHICH | {"risk": True}, effects=effects)
    (question,) = run("Pay.", items(1), team=fanout(worker)).questions
    assert ("runs again from the start" in question.text) == (effects == "unsafe")


def test_a_workers_approval_shows_what_it_would_work_on():
    bills = [Item(id="a", text="Pay 10\nto the baker."), Item(id="b", text="Pay 9. " * 5000)]
    short, long = run("Pay.", bills, team=fanout(Worker(python=honest, approval=True))).questions
    assert short.text.endswith("on a?\n\nItem a:\n> Pay 10\n> to the baker.")
    assert long.text.endswith("(And 15,000 more characters, which are not shown.)")


@pytest.mark.parametrize("decision", ["applied", "skip"])
def test_an_unsafe_reviewer_that_a_person_stopped_is_not_started_afresh(paid, payer, decision):
    workers = {"w": Worker(python=honest, effects="none", reviewer="r"), "r": Worker(python=payer)}
    answered(team := Team(topology="fanout", workers=workers))
    Ledger().answer("r1", {"q2": decision})
    assert (resume("r1", team=team).status, len(paid)) == ("failed", 1)
