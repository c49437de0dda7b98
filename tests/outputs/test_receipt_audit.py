from pathlib import Path

import pytest
from audits import audited, check, table, team, waiting

import signoff
from signoff import Ledger
from signoff.outputs.receipt.format import Receipt, dump_receipt, load_receipt


def verified(edit=None, **options):
    """`edit` changes the receipt, and its seal is then made again."""
    signoff.write_receipt("r1", "receipt.json")
    if edit:
        body = load_receipt(Path("receipt.json")).receipt.model_dump(mode="json")
        edit(body)
        Path("receipt.json").write_bytes(dump_receipt(Receipt.model_validate(body))[0])
    return signoff.verify_receipt("receipt.json", **options)


def test_a_receipt_holds_at_each_stage_of_an_audit_and_afterwards():
    def holds(name):
        found = verified(ledger=Ledger().location)
        Path("receipt.json").rename(name)
        assert (found.faults, found.audit) == ([], Ledger().result("r1").audit)

    table(60, bad=40, max_wrong=0.05)
    holds("before.json")
    check(waiting(Ledger().audit("r1"))[:2], send_back=True)
    holds("begun.json")
    audited(send_back=True)
    holds("failed.json")
    signoff.resume("r1", team=team())
    holds("redone.json")
    check((f"doc{n}", "rent") for n in range(60))
    assert audited().status == "complete"
    holds("passed.json")
    for name in ("before.json", "begun.json", "failed.json"):
        assert signoff.verify_receipt(name, ledger=Ledger().location).holds


def test_it_says_who_marked_what_and_when():
    table(2, bad=1)
    (made,) = check([("doc0", "rent")]).marks
    assert verified().signed_off
    (mark,) = load_receipt(Path("receipt.json")).receipt.marks
    assert (mark.by, mark.at, mark.was, mark.value) == ("Sam", made.at, 7, 1000)
    assert {one.check for one in verified(lambda body: body["marks"].clear()).faults} == {"mark"}


def test_a_file_that_could_not_be_read_and_that_a_person_filled_in_verifies():
    Path("a.bin").write_bytes(b"\0\1\2")
    signoff.run("Terms?", ["a.bin"], team=team())
    Ledger().mark("r1", "a.bin", value='{"rent": 5, "pet": null}')
    assert signoff.resume("r1", team=team()).status == "complete"
    assert verified().faults == []


def drop_an_unchecked_cell(body):
    marked = {(one["item"], one["field"]) for one in body["marks"]}
    table = body["audit"]["table"]
    table.remove(next(one for one in table if (one["item"], one["field"]) not in marked))


@pytest.mark.parametrize(
    "edit",
    [
        lambda body: body["audit"].update(at_most_wrong=0.01),
        lambda body: body["audit"].update(checked=99),
        lambda body: body["audit"].update(max_wrong=0.01),
        lambda body: body["audit"].update(seed="0" * 64),
        lambda body: body["audit"]["empty"].update(cells=0),
        lambda body: body["audit"].update(stale=True),
        lambda body: body["marks"][0].update(verdict="wrong"),
        lambda body: body.update(max_wrong=0.01),
        lambda body: body.update(audit=None),
        drop_an_unchecked_cell,
    ],
)
def test_a_doctored_audit_is_caught_without_the_ledger(edit):
    table(70, max_wrong=0.05)
    audited()
    assert "audit" in {one.check for one in verified(edit).faults}


def test_a_failed_audit_cannot_be_passed_off_as_complete():
    table(60, bad=60)
    audited()
    found = verified(lambda body: body.update(status="complete", stop_reason="satisfied"))
    assert [one.check for one in found.faults] == ["audit"]
