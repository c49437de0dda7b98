"""A fork from before a person's mark does not sign off with the value that they rejected."""

import pytest
from forks.test_fork import point

import signoff
from signoff import Item, Ledger, Team, Worker
from support import fanout, honest, items, safe

LEASE = Item(id="a", text="Rent 900. Deposit 7. Fee 5.")
ROW = {"type": "object", "properties": {"rent": {"type": "integer"}, "fee": {"type": "integer"}}}
POINTS = ["run_started", "task_opened", "step_finished", "attempt_judged"]


def reader(first=7, then=900):
    def read(brief):
        result = {"rent": then if brief.feedback else first, "fee": 5}
        return {"result": result, "evidence": [{"source": "a", "quote": LEASE.text}]}

    return fanout(safe(read, result=ROW))


def forked(kind, team, run="r1"):
    return signoff.resume(Ledger().fork(run, at=point(run, kind)), team=team)


@pytest.mark.parametrize("kind", POINTS)
@pytest.mark.parametrize(
    "mark",
    [{"field": "rent", "wrong": "The deposit."}, {"wrong": "No."}, {"field": "rent", "value": 900}],
)
def test_the_value_is_redone_or_corrected_from_any_point(kind, mark):
    signoff.run("Terms?", [LEASE], team=reader())
    Ledger().mark("r1", "a", by="Sam", **mark)
    result = forked(kind, reader())
    assert (result.status, result.items[0].result) == ("complete", {"rent": 900, "fee": 5})
    assert {(one.by, one.at) for one in result.marks} <= {
        (one.by, one.at) for one in Ledger().result("r1").marks
    }
    signoff.write_receipt(result.run, "receipt.json")
    assert signoff.verify_receipt("receipt.json", ledger=Ledger().location).signed_off


def test_the_cell_is_open_in_the_fork_at_once_and_stays_so_if_its_worker_insists():
    signoff.run("Terms?", [LEASE], team=reader())
    Ledger().mark("r1", "a", field="rent", wrong="The deposit.")
    fork = Ledger().fork("r1", at=point("r1", "attempt_judged"))
    assert Ledger().result(fork).items[0].cells["rent"].status == "open"
    assert signoff.resume(fork, team=reader(then=7)).status != "complete"
    assert forked("run_started", reader(then=7), run=fork).status != "complete"


def test_another_value_or_a_mark_that_was_taken_back_changes_nothing():
    signoff.run("Terms?", [LEASE], team=reader())
    Ledger().mark("r1", "a", wrong="No.")
    other = forked("run_started", reader(first=900))
    Ledger().mark("r1", "a", right=True)
    same = forked("attempt_judged", reader())
    assert [(one.status, one.marks) for one in (other, same)] == [("complete", [])] * 2


def test_each_version_of_a_row_that_was_sent_back_is_refused():
    signoff.run("Terms?", [LEASE], team=reader())
    Ledger().mark("r1", "a", wrong="No.")
    signoff.resume("r1", team=reader(then=5))
    Ledger().mark("r1", "a", wrong="No.")
    assert forked("attempt_judged", reader()).items[0].result == {"rent": 900, "fee": 5}


def test_a_value_from_a_nested_team_is_sent_back_to_its_worker():
    team = Team(topology="fanout", workers={"inner": Worker(team=reader())})
    signoff.run("Terms?", [LEASE], team=team)
    Ledger().mark("r1", "a", field="rent", wrong="The deposit.")
    assert forked("run_started", team).items[0].result == {"rent": 900, "fee": 5}


@pytest.mark.parametrize("mark", [{"wrong": "Say when."}, {"value": "In 2031."}])
def test_so_is_the_answer(mark):
    writer = safe(lambda brief: {"result": "In 2031." if brief.feedback else "Soon."})
    workers = {"reader": safe(honest), "writer": writer}
    team = Team(topology="fanout", workers=workers, integrator="writer")
    signoff.run("When?", items(1), team=team)
    Ledger().mark("r1", "answer", **mark)
    result = forked("attempt_judged", team)
    assert (result.status, result.answer) == ("complete", "In 2031.")
