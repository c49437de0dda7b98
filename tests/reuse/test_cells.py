"""Reuse by cell, and what becomes of marks, waivers and rows. The leases are made up."""

import re
from pathlib import Path

import pytest

import signoff
from signoff import Item, Ledger, Team, Worker
from signoff.api import dry_run
from signoff.api.start import PreparedRun
from signoff.core.contract import UnreadPart
from signoff.core.schemas import without_null
from signoff.testing import ScriptedModel
from support import MET, fanout, finds_nothing, honest, items, rereads, safe, write

GOAL = "Terms?"
LEASE = "rent: $900\ndeposit: $1800\ntenant: Orchard\ncity: Leeds\n"
FIELDS = ["rent:money", "tenant", "pets"]


def reader(name="scripted", **swaps):
    """Reads the line that has a column's name, or else the one that `swaps` gives for it."""

    def work(request):
        text, result, evidence = request.messages[1].text, {}, []
        for field in columns(request):
            line = re.search(rf"^{swaps.get(field, field.lower())}: (.+)$", text, re.MULTILINE)
            result[field] = line and (int(line[1][1:]) if line[1][0] == "$" else line[1])
            evidence += [{"field": field, "quote": line[0]}] if line else []
        return {"result": result, "evidence": evidence}

    return ScriptedModel({"name": name}, work=work, reread=rereads(), search=finds_nothing)


def columns(request):
    return [*without_null(request.shape["properties"]["result"], {})["properties"]]


def asked(model):
    return [columns(request) for request in model.requests if request.purpose == "work"]


def run(fields=FIELDS, model=None, paths=("a.txt",), goal=GOAL, **options):
    if not Path("a.txt").exists():
        write("a.txt", LEASE)
    return signoff.run(goal, paths, fields=fields, model=model or reader(), **options)


def mark(item="a.txt", run="r1", **what):
    Ledger().mark(run, item, by="Sam", **what)
    return Ledger().result(run)


# Columns


def test_a_new_column_is_all_that_is_asked_for_and_the_other_cells_stay():
    before, model = run().items[0].cells, reader(rent="deposit")
    result = run(["city", *FIELDS], model, reuse="r1")
    cells = result.items[0].cells
    assert (result.status, asked(model), len(model.requests)) == ("complete", [["city"]], 1)
    assert [message.role for message in model.requests[0].messages] == ["system", "user"]
    assert ([*cells], cells.pop("city").value, cells) == (["city", *before], "Leeds", before)


def test_a_retry_of_the_new_column_shows_the_model_only_what_it_said():
    run()
    replies = [
        {"result": {"city": "York"}, "evidence": [{"field": "city", "quote": "city: York"}]},
        {"result": {"city": "Leeds"}, "evidence": [{"field": "city", "quote": "city: Leeds"}]},
    ]
    with ScriptedModel(work=replies) as model:
        assert run([*FIELDS, "city"], model, reuse="r1").status == "complete"
    said = model.requests[1].messages[2].text
    assert ("York" in said, "900" in said, "Orchard" in said) == (True, False, False)


@pytest.mark.parametrize("fields", [["pets", "rent:money"], ["Tenant", "PETS", "rent:money"], None])
def test_columns_that_are_removed_reordered_recased_or_not_named_cost_nothing(fields):
    before = run().items[0].result
    result = run(fields, ScriptedModel(), reuse="r1")
    names = [one.partition(":")[0] for one in fields or FIELDS]
    assert result.status == "complete"
    assert [*result.items[0].result.items()] == [(name, before[name.lower()]) for name in names]


def test_a_column_with_another_question_is_asked_again_and_its_mark_is_void():
    run()
    mark(field="rent", value=5)
    mark(field="tenant", value="Bo")
    model = reader()
    result = run([{"rent": {"type": "money", "ask": "By year?"}}, "tenant"], model, reuse="r1")
    assert (asked(model), result.items[0].result) == ([["rent"]], {"rent": 900, "tenant": "Bo"})
    assert result.unresolved == [
        "Not carried over from run r1, because the column rent has changed: "
        "the mark on a.txt (rent)."
    ]


def test_an_item_with_an_open_cell_keeps_its_accepted_ones():
    false = {"result": {"rent": 1, "tenant": "Orchard", "pets": None}}
    false["evidence"] = [{"field": "tenant", "quote": "Orchard"}]
    assert run(model=ScriptedModel(work=lambda _: false, search=finds_nothing)).status == "failed"
    model = reader()
    assert (run(model=model, reuse="r1").status, asked(model)) == ("complete", [["rent"]])
    assert run(["tenant"], ScriptedModel(), reuse="r1").status == "complete"


def test_a_check_of_the_whole_row_can_have_carried_cells_redone():
    def is_sound(report, brief):
        return "city" not in report.result or report.result["rent"] == 900

    team = fanout(Worker(checks=[is_sound]))
    run(["rent:money"], reader(rent="deposit"), team=team)
    model = reader()
    result = run(["rent:money", "city"], model, team=team, reuse="r1")
    assert (result.status, asked(model)) == ("complete", [["city"], ["rent", "city"]])


def test_a_dry_run_counts_only_what_will_be_asked():
    def estimate(fields, **options):
        options |= {"fields": fields, "model": reader()}
        return dry_run.estimate(PreparedRun.of(GOAL, ["a.txt"], options))

    run()
    assert estimate(["tenant"], reuse="r1").estimate.model_calls == 0
    found = estimate([*FIELDS, "city"], reuse="r1")
    assert (found.items[0].status, found.items[0].reason) == ("to_do", "only city")
    assert 0 < found.estimate.tokens < estimate([*FIELDS, "city"]).estimate.tokens
    mark(field="rent", wrong="No.")
    assert estimate(FIELDS, reuse="r1").items[0].reason == "only rent"


# Marks


@pytest.mark.parametrize("name", ["scripted", "another"])
@pytest.mark.parametrize("fields", [FIELDS, [*FIELDS, "city"]])
def test_marks_last_with_who_and_when_whatever_the_model_and_after_a_delete(name, fields):
    run()
    mark(field="rent", value=950)
    before, model = mark(field="tenant", right=True), reader(name, tenant="city")
    run(fields, model, reuse="r1")
    Ledger().delete("r1")
    last = run(fields, ScriptedModel({"name": name}), reuse="r2")
    for result in (Ledger().result("r2"), last):
        assert (result.status, result.marks, result.unresolved) == ("complete", before.marks, [])
        for field in ("rent", "tenant"):
            cell, was = result.items[0].cells[field], before.items[0].cells[field]
            assert (cell.value, cell.support, cell.note) == (was.value, "person", was.note)
            assert cell.evidence == was.evidence
    assert {"rent", "tenant"}.isdisjoint(name for names in asked(model) for name in names)
    signoff.write_receipt("r3", "receipt.json")
    assert signoff.verify_receipt("receipt.json", ledger=Ledger().location).holds


def test_marks_last_though_the_run_stopped_before_their_item():
    write("0.txt", LEASE + "\n")
    run()
    mark(field="rent", value=950)
    team = fanout(Worker(), concurrency=1)
    run(paths=["0.txt", "a.txt"], team=team, reuse="r1", budget={"dispatches": 0})
    Ledger().delete("r1")
    assert run(reuse="r2").items[0].result["rent"] == 950
    resumed = signoff.resume("r2", team=team, model=reader(), budget={"dispatches": 9})
    assert (resumed.status, resumed.items[1].result["rent"]) == ("complete", 950)


@pytest.mark.parametrize("name", ["scripted", "another"])
def test_a_value_that_was_sent_back_is_never_signed_off_again(name):
    run(model=reader(rent="deposit"))
    mark(field="rent", wrong="That is the deposit.")
    model = reader(name, rent="deposit")
    result = run(model=model, reuse="r1")
    assert (result.coverage.missing, result.items[0].cells["rent"].status) == (["a.txt"], "open")
    assert "That is the deposit." in model.requests[0].messages[-1].text
    model = reader(name)
    assert (run(model=model, reuse="r2").status, asked(model)) == ("complete", [["rent"]])
    assert run(model=ScriptedModel({"name": name}), reuse="r3").items[0].result["rent"] == 900
    assert run(model=reader("third", rent="deposit"), reuse="r4").coverage.missing == ["a.txt"]


def test_a_row_that_was_sent_back_and_redone_is_not_asked_for_again():
    run(model=reader(rent="deposit"))
    mark(wrong="Look again.")
    assert run(model=reader(rent="deposit"), reuse="r1").coverage.missing == ["a.txt"]
    assert signoff.resume("r1", model=reader()).status == "complete"
    for fields in (FIELDS, ["tenant"]):
        assert run(fields, ScriptedModel(), reuse="r1").status == "complete"


def test_a_changed_source_or_goal_voids_marks_by_name(caplog):
    run()
    mark(field="rent", value=950)
    assert "the goal is not the same: the mark" in run(goal="Costs?", reuse="r1").unresolved[0]
    write("a.txt", LEASE + "It is signed.")
    result = run(reuse="r1")
    assert (result.items[0].result["rent"], result.marks) == (900, [])
    assert "the source has changed: the mark on a.txt (rent)" in result.unresolved[0]
    assert result.unresolved[0] in caplog.messages


def test_the_values_given_for_an_unreadable_file_last_until_it_changes():
    def again(fields=FIELDS):
        return run(fields, paths=["a.txt", "b.pdf"], reuse="r1")

    Path("b.pdf").write_bytes(b"not a PDF")
    run(paths=["a.txt", "b.pdf"])
    mark("b.pdf", value=(row := {"rent": 700, "tenant": "Bo", "pets": None}))
    result = again()
    assert (result.status, result.items[1].result) == ("complete", row)
    result = again([*FIELDS, "city"])
    assert (result.coverage.missing, result.items[1].cells["rent"].value) == (["b.pdf"], 700)
    Path("b.pdf").write_bytes(b"still not a PDF")
    result = again()
    assert (result.coverage.missing, "b.pdf (rent)" in result.unresolved[0]) == (["b.pdf"], True)


@pytest.mark.parametrize("nested", [False, True])
def test_a_persons_value_outlasts_a_function_that_runs_again(nested):
    worker = Worker(python=honest, effects="idempotent")
    team = fanout(Worker(team=fanout(worker)) if nested else worker)
    signoff.run(GOAL, items(1), team=team)
    mark("doc1", value="2040")
    result = signoff.run(GOAL, items(1), team=team, reuse="r1")
    assert (result.status, result.items[0].result) == ("complete", "2040")


def test_a_corrected_answer_lasts_while_what_it_was_written_from_does():
    workers = {"reader": safe(honest), "writer": safe(lambda brief: {"result": "Soon."})}
    model = ScriptedModel(accept=lambda _: MET)
    team = Team(topology="fanout", workers=workers, integrator="writer", model=model)
    signoff.run(GOAL, items(2), team=team)
    mark("answer", value="Late.")
    result = signoff.run(GOAL, items(2), team=team, reuse="r1")
    assert (result.status, result.answer, len(result.marks)) == ("complete", "Late.", 1)
    result = signoff.run(GOAL, items(3), team=team, reuse="r1")
    assert (result.answer, "the mark on answer" in result.unresolved[0]) == ("Soon.", True)


# Waivers


def test_waivers_last_until_their_source_changes():
    def again(ending="", **options):
        unread = [UnreadPart(where="page 2", reason="It is a scan.")]
        scan = Item(id="scan", text=LEASE + ending, unread=unread)
        bad = Item(id="bad", text=f"rent: none\ntenant: Bo\n{ending}")
        return run(["rent:money", "tenant"], paths=[scan, bad], **options)

    again(model=reader(rent="deposit"))
    mark("bad", field="tenant", wrong="No.")
    Ledger().waive("r1", "bad", "It is a draft.")
    Ledger().waive_unread("r1", "It is blank.")
    result = again(model=ScriptedModel(), reuse="r1")
    assert (result.status, result.coverage.waived) == ("complete", ["bad"])
    assert result.items[1].cells["rent"].support == "searched"
    result = again("Signed.", reuse="r2")
    assert (result.status, result.coverage.waived) == ("partial", [])
    assert "the waiver of scan (page 2); the waiver of bad" in result.unresolved[0]


# Rows


def table(*tenants, **options):
    write("t.csv", "\n".join(["tenant,city", *(f"{name},Leeds" for name in tenants)]))
    return run(["tenant", "pets"], paths=[], rows="t.csv", **options)


def test_rows_keep_their_work_marks_and_waivers_when_one_is_inserted():
    table("Ann", "Bo", "Cy", "Bo", "Di", "Ed")
    mark("t.csv#4", field="tenant", value="Bob")
    mark("t.csv#5", field="tenant", wrong="No.")
    mark("t.csv#6", field="tenant", right=True)
    Ledger().waive("r1", "t.csv#5", "Gone.")
    model = reader()
    result = table("New", "Newer", "Ann", "Cy", "Bo", "Di", "Eddy", model=model, reuse="r1")
    names = [row.cells["tenant"].value for row in result.items]
    assert (names, len(asked(model))) == (["New", "Newer", "Ann", "Cy", "Bob", None, "Eddy"], 3)
    assert (result.status, result.coverage.waived) == ("complete", ["t.csv#6"])
    assert result.items[2].cells["tenant"].evidence[0].source == "t.csv#3"
    assert "row has changed or is gone: the mark on t.csv#6 (tenant)" in result.unresolved[0]
    signoff.write_receipt("r2", "receipt.json")
    assert signoff.verify_receipt("receipt.json").holds


def test_a_moved_row_is_done_again_if_its_result_names_it():
    team = fanout(safe(lambda brief: honest(brief) | {"result": f"See {brief.items[0].id}."}))
    signoff.run(GOAL, rows=write("t.csv", "n,m\nb,c"), team=team)
    result = signoff.run(GOAL, rows=write("t.csv", "n,m\na,c\nb,c"), team=team, reuse="r1")
    assert result.items[1].result == "See t.csv#2."
