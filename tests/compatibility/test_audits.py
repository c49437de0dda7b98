"""A stored run of any format and topology can be audited, and its receipt then verifies."""

import pytest
from compatibility.fixtures import FIXTURES
from compatibility.scenarios import ENVIRONMENT, RUN, SCENARIOS, write_sources

import signoff
from signoff import Ledger


def has_an_unmarked_table(old):
    result = old.recorded["results"][RUN]
    has_a_table = result["status"] != "running" and result["coverage"]["accepted"]
    return has_a_table and not result.get("marks")


@pytest.mark.parametrize("old", [*filter(has_an_unmarked_table, FIXTURES)], ids=str)
def test_its_audit_passes_and_verifies_after_each_mark(old, isolated, monkeypatch):
    write_sources()
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    ledger = Ledger(old.load_sqlite("old.db"))
    for cell in ledger.audit(RUN).audit.waiting:
        ledger.mark(RUN, cell.item, field=cell.field, right=True)
        signoff.write_receipt(RUN, "new.json", ledger=ledger.location)
        given = SCENARIOS[old.name].given
        assert signoff.verify_receipt("new.json", items=given, ledger=ledger.location).faults == []
    result = ledger.result(RUN)
    assert (result.audit.passed, result.audit.wrong) == (True, 0)
    assert result.status == old.recorded["results"][RUN]["status"]
