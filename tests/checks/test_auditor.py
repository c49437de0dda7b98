import json
import re

import pytest
from audits import SHAPE, check, table, team, truth, waiting

import signoff
from signoff import Item, Ledger, SignoffError
from signoff.models.base import OVERFLOW, ModelError
from signoff.testing import ScriptedModel
from support import MET, cli, completion, events, fanout, model_server, safe


def answers(text):
    return {"answers": {"rent": int(re.search(r"Rent (\d+)", text)[1]), "pet": None}}


def reads(request):
    return answers(request.messages[-1].text)


def auditor(script=reads, **settings):
    return ScriptedModel({"name": "big", **settings}, audit=script)


def test_a_model_passes_a_clean_table_and_every_place_says_what_that_means():
    before = table(30, max_wrong=0.05)
    result = Ledger().audit("r1", model=(model := auditor()))
    assert (result.status, result.audit.by, result.audit.model) == ("complete", "model", "big")
    assert (result.items, result.marks) == (before.items, [])
    assert result.spent.model_calls == len(model.requests) <= 30
    signoff.write_receipt("r1", "receipt.json")
    verified = signoff.verify_receipt("receipt.json", ledger=Ledger().location)
    assert verified.signed_off
    assert "only agreement with that model" in verified.audit.summary == result.audit.summary


def test_it_sees_the_whole_source_and_the_question_but_not_a_value_that_code_can_compare():
    text = "Filler. " * 5000 + "One hundred and twelve, paid by the Tenant to the Landlord."
    values = {"rent": 112, "terms": "It is paid by the Tenant to the Landlord, each month."}
    shape = {"properties": {"rent": {"description": "The rent."}, "terms": {"type": "string"}}}
    report = {"result": values, "evidence": [{"source": "a", "quote": "One hundred and twelve"}]}
    reader = fanout(safe(lambda _: report, result={"type": "object", **shape}))
    signoff.run("Terms?", [Item(id="a", text=text)], team=reader)
    model = auditor([{"answers": {"rent": 112}}, {"answers": {"rent": "112", "terms": MET}}])
    assert Ledger().audit("r1", model=model).audit.passed
    shown = model.requests[0].messages[-1].text
    assert (text in shown, "The rent." in shown, values["terms"] in shown) == (True, True, True)
    assert "112" not in shown


def test_it_stops_early_changes_no_cell_and_says_what_it_found():
    before = table(200, bad=200)
    result = Ledger().audit("r1", model=(model := auditor()))
    assert (result.stop_reason, result.items) == ("audit_failed", before.items)
    assert len(model.requests) == 8
    error = result.audit.errors[0]
    assert error.note == f"The model found {truth(error.item, 'rent')}"
    assert Ledger().audit("r1", model=auditor([])).audit == result.audit


def test_a_models_verdicts_do_not_count_in_a_persons_audit_but_a_persons_override_them():
    table(3, bad=1)
    assert Ledger().audit("r1", model=auditor()).audit.passed is False
    Ledger().mark("r1", "doc0", field="rent", right=True)
    assert Ledger().audit("r1").audit.passed
    result = Ledger().audit("r1", max_wrong=0.05)
    assert (result.audit.by, len(waiting(result))) == ("person", 5)


def test_it_is_held_to_the_runs_budget_which_can_be_raised(caplog):
    table(10, budget={"tokens": 3000})
    result = Ledger().audit("r1", model=auditor())
    assert (result.audit.passed, 0 < result.spent.tokens <= 3000) == (None, True)
    assert "larger --budget tokens=N" in caplog.text
    result = Ledger().audit("r1", model=auditor(), budget={"tokens": 100_000})
    assert (result.audit.passed, result.spent.model_calls) == (True, 10)


def test_a_budget_in_dollars_needs_the_models_price():
    result = table(2, budget={"usd": 1})
    with pytest.raises(SignoffError, match="needs the price"):
        Ledger().audit("r1", model=auditor())
    assert not events(result, "audit_started")


def in_a_small_window(request):
    """Knows only what its request shows. The last rent counts."""
    text = request.messages[-1].text
    if len(text) > 4000:
        return OVERFLOW
    if "passages" in request.shape["properties"]:
        shown = re.findall(r'<passage n="(\d+)">(.*?)</passage>', text, re.DOTALL)
        return {"passages": {"rent": [int(n) for n, words in shown if "Rent" in words], "pet": []}}
    rents = [int(one) for one in re.findall(r"Rent (\d+)", text)]
    if given := re.search(r"Given: (\d+)", text):
        return {"answers": {"rent": {"met": {*rents} <= {int(given[1])}, "reason": "It rose."}}}
    return {"answers": {"rent": rents[-1], "pet": None}}


@pytest.mark.parametrize("filler", ["Nothing of note.", "Rent is due."])
@pytest.mark.parametrize(("end", "errors"), [("", []), ("Rent 1200.", ["rent"])])
def test_a_source_that_overflows_is_read_in_parts(filler, end, errors):
    text = "\n\n".join(["Rent 1000.", *[filler] * 1500, end])
    report = {"result": {"rent": 1000, "pet": None}, "evidence": [{"source": "a", "quote": "1000"}]}
    signoff.run(
        "Terms?", [Item(id="a", text=text)], team=fanout(safe(lambda _: report, result=SHAPE))
    )
    found = Ledger().audit("r1", model=auditor(in_a_small_window)).audit
    assert (found.passed, [one.field for one in found.errors]) == (not errors, errors)
    assert Ledger().audit("r1", model=auditor([])).audit == found


def test_if_no_part_of_a_source_fits_it_is_named_and_its_cells_wait_for_a_person(caplog):
    table(3)
    model = auditor(lambda asked: OVERFLOW if "1001" in asked.messages[-1].text else reads(asked))
    result = Ledger().audit("r1", model=model)
    assert waiting(result) == [("doc1", "rent"), ("doc1", "pet")]
    assert "doc1 was not audited, so its cells wait. Even a part of it" in caplog.text
    assert check(waiting(result)).audit.passed


def test_no_source_goes_to_a_fallback_and_an_outage_loses_nothing():
    def down(_):
        raise ModelError("It is down.", fatal=True)

    table(3, team=team(max_wrong=0.05))
    other = auditor(name="other")
    result = Ledger().audit("r1", model=auditor(down, fallback=[other]))
    assert (result.status, result.audit.checked, other.requests) == ("blocked", 0, [])
    assert Ledger().audit("r1", model=auditor()).status == "complete"


def test_the_command_audits_through_a_server():
    def respond(body):
        assert body.get("max_tokens", body.get("max_completion_tokens")) == 777
        return completion(json.dumps(answers(body["messages"][-1]["content"])))

    table(3, bad=1)
    with model_server(respond) as server:
        ran = cli("audit", "r1", "--model", "big", "--base-url", server.url, "--max-tokens", "777")
    assert ran.returncode == 3, ran.stderr
    assert "doc0, rent: The model found 1000" in ran.stdout
    assert "only agreement with that model" in ran.stdout
