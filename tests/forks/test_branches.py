"""What one run has paid, no run that reuses it, outlives it or was copied from it pays unasked."""

from contextlib import closing

import pytest

import signoff
from signoff import Item, Ledger, SignoffError, Team, Tool, Worker
from signoff.store import DEFAULT_LEDGER, open_store
from signoff.testing import ScriptedModel, call
from support import cli, fanout, honest, items, safe, write

GOAL = "Pay each bill."
ONE, ALL = {"dispatches": 1}, {"dispatches": 9}


@pytest.fixture
def paid():
    return []


@pytest.fixture
def till(paid):
    def pay(brief):
        paid.append(brief.items[0].id)
        return honest(brief)

    return fanout(Worker(python=pay), concurrency=1)


@pytest.fixture
def half_paid(till):
    return signoff.run(GOAL, items(2), team=till, budget=ONE).run


def kinds(result):
    return [question.kind for question in result.questions]


def test_a_run_that_reuses_another_asks_before_it_pays_again(till, half_paid, paid):
    result = signoff.run(GOAL, items(2), team=till, reuse=half_paid)
    assert (kinds(result), paid) == (["unknown_effect"], ["doc1", "doc2"])
    assert "For the same goal, run r1 started" in result.questions[0].text
    Ledger().answer("r2", {"q1": "applied"})
    assert (signoff.resume("r2", team=till).status, paid) == ("complete", ["doc1", "doc2"])


def test_all_the_runs_that_reuse_links_know_of_each_other(till, half_paid, paid):
    signoff.run(GOAL, items(2), team=till, reuse=half_paid)
    assert kinds(signoff.resume(half_paid, team=till, budget=ALL)) == ["unknown_effect"]
    assert len(signoff.run(GOAL, items(2), team=till, reuse=half_paid).questions) == 2
    Ledger().delete("r1", "r2")
    assert len(signoff.run(GOAL, items(2), team=till, reuse="r3").questions) == 2
    assert paid == ["doc1", "doc2"]


def test_another_goal_is_other_work(till, half_paid):
    assert signoff.run("Pay the tax.", items(2), team=till, reuse=half_paid).status == "complete"


def test_a_run_that_may_act_does_not_reuse_one_that_is_being_driven():
    def pay(brief):
        with pytest.raises(SignoffError, match="r1 is still running"):
            signoff.run(GOAL, items(1), team=team, reuse="r1")
        return honest(brief)

    team = fanout(Worker(python=pay))
    assert (signoff.run(GOAL, items(1), team=team).status, Ledger().runs()) == ("complete", ["r1"])


@pytest.mark.parametrize("by_tool", [False, True])
def test_reuse_keeps_an_idempotency_key_only_while_the_goal_and_the_item_stay(by_tool):
    keys = []

    def pay(brief):
        keys.append(brief.idempotency_key)
        return honest(brief)

    def transfer(idempotency_key: str):
        keys.append(idempotency_key)

    def work(request):
        report = {"result": "Paid.", "evidence": [{"quote": "Pay"}]}
        return report if request.messages[-1].role == "tool" else call("transfer")

    tools = [Tool(python=transfer, effects="idempotent")]
    clerk = Worker(tools=tools, model=ScriptedModel(work=work))
    team, last = fanout(clerk if by_tool else Worker(python=pay, effects="idempotent")), None
    for goal, amount in [*((GOAL, amount) for amount in (1, 1, 2, 2, 1)), ("Pay again.", 1)]:
        last = signoff.run(goal, [Item(id="a", text=f"Pay {amount}")], team=team, reuse=last).run
    assert [keys.index(key) for key in keys] == [0, 0, 2, 2, 4, 5]


def pay_rows(team, *names, reuse=None):
    table = write("bills.csv", "\n".join(["name,sum", *(f"{name},5" for name in names)]))
    return signoff.run(GOAL, rows=table, team=team, reuse=reuse)


@pytest.mark.parametrize("has_inputs", [False, True])
def test_an_idempotency_key_follows_its_row(has_inputs):
    keys = {}

    def pay(brief):
        keys.setdefault(brief.idempotency_key, set()).add(brief.items[0].fields["name"])
        return honest(brief)

    team, last = fanout(worker := Worker(python=pay, effects="idempotent")), None
    if has_inputs:
        stages = Team(topology="pipeline", workers={"read": safe(honest), "pay": worker})
        team = fanout(Worker(team=stages))
    for names in ("a", "ba", "ab", "cab", "bcab"):
        last = pay_rows(team, *names, reuse=last).run
    assert sorted("".join(names) for names in keys.values()) == ["a", "b", "b", "c"]


def test_a_row_that_was_paid_is_asked_about_under_its_new_id(till, paid):
    result = pay_rows(till, "new", "a", reuse=pay_rows(till, "a").run)
    assert (paid, result.coverage.missing) == (["bills.csv#1"] * 2, ["bills.csv#2"])


def test_a_fork_is_not_deleted_while_a_run_that_must_be_told_is_driven(till, half_paid):
    signoff.resume(Ledger().fork(half_paid), team=till, budget=ALL)
    with closing(open_store(DEFAULT_LEDGER)) as store:
        lease = store.claim(half_paid)
        refused = cli("delete", "--older-than", "0")
        lease.release()
    assert "r1 is still running" in refused.stderr and Ledger().runs() == ["r1", "r2"]


def test_a_run_knows_what_its_deleted_fork_paid(till, half_paid, paid):
    signoff.resume(fork := Ledger().fork(half_paid), team=till, budget=ALL)
    Ledger().delete(fork)
    result = signoff.resume(half_paid, team=till, budget=ALL)
    assert (kinds(result), paid) == (["unknown_effect"], ["doc1", "doc2"])


def test_a_branch_that_has_nothing_to_learn_may_be_driven_while_another_is_deleted():
    def pay(brief):
        Ledger().delete(Ledger().fork("r1"))
        return honest(brief)

    assert signoff.run(GOAL, items(1), team=fanout(Worker(python=pay))).status == "complete"


@pytest.mark.parametrize(("answer", "times"), [("approve", 2), ("deny", 1)])
def test_a_copy_goes_on_freely_and_its_original_with_approval(till, half_paid, paid, answer, times):
    assert [Ledger().copy(half_paid, to="b.db") for _ in range(2)] == [["r1"], []]
    assert signoff.resume("r1", team=till, budget=ALL, ledger="b.db").status == "complete"
    (question,) = signoff.resume("r1", team=till, budget=ALL).questions
    assert "r1 was copied to b.db" in question.text and paid == ["doc1", "doc2"]
    Ledger().answer("r1", {question.id: answer})
    result = signoff.resume("r1", team=till)
    assert (result.status == "complete", paid.count("doc2")) == (answer == "approve", times)


def test_the_branches_of_a_copied_run_ask_too(till, half_paid, paid):
    before = Ledger().fork(half_paid)
    Ledger().copy(half_paid, to="b.db")
    after = Ledger().fork(half_paid, at=1)
    Ledger().delete(half_paid)
    for run in (before, after):
        assert kinds(signoff.resume(run, team=till, budget=ALL)) == ["approval"]
    assert paid == ["doc1"]


def test_a_team_that_cannot_act_goes_on_in_both_ledgers():
    team = fanout(safe(honest))
    signoff.run(GOAL, items(2), team=team, budget=ONE)
    Ledger().copy("r1", to="b.db")
    assert signoff.resume("r1", team=team, budget=ALL).status == "complete"


@pytest.mark.parametrize("written_from", [DEFAULT_LEDGER, "b.db"])
def test_a_receipt_of_a_copied_run_holds_against_both_ledgers(half_paid, written_from):
    Ledger().copy(half_paid, to="b.db")
    signoff.write_receipt(half_paid, "receipt.json", ledger=written_from)
    for ledger in (DEFAULT_LEDGER, "b.db"):
        assert signoff.verify_receipt("receipt.json", items=items(2), ledger=ledger).holds
