"""The grid, a cell with its quotes, marks and the audit, over the API."""

import pytest
from compatibility.fixtures import HERE, Fixture
from outputs import leases
from server.dashboard import tables
from server.dashboard.desks import Desk
from server.serving import in_thread

import signoff
from signoff import Item, Team
from signoff.core.rows import Rows
from support import fanout, safe


@pytest.fixture(scope="module")
def twelve(desk):
    return tables.run(desk, Item(id="odd", text=tables.lease("Ada", 13)), count=11)


def items(desk, run, **view):
    return [row["item"] for row in desk.rows(f"/runs/{run}/grid", **view)]


def cell(desk, run, item, field, **view):
    return desk.get(f"/runs/{run}/cell", item=item, field=field, **view)


def quoted(desk, run, quote):
    (start, end), *_ = quote["spans"]
    return desk.get(f"/runs/{run}/source/text", name=quote["source"], start=start, end=end)["text"]


def walk(desk, run, **view):
    at, seen = desk.get(f"/runs/{run}/grid", **view)["first"], []
    while at:
        seen.append((at["item"], at["field"]))
        at = cell(desk, run, **at, **view)["next"]
    return seen


def test_each_cell_has_its_value_in_words_its_standing_and_its_support(desk):
    grid = desk.get(f"/runs/{(run := tables.of_every_kind(desk))}/grid")
    assert [one["name"] for one in grid["columns"]] == [*leases.TYPES]
    good, wrong, scan = ([one[:3] for one in row["cells"]] for row in grid["rows"])
    assert good == [
        ["$1,014.50", "accepted", "copied"],
        ["Orchard Ltd • Ada Finch", "accepted", "copied"],
        ["No", "accepted", "judged"],
        ["", "accepted", "searched"],
        ["", "accepted", "searched"],
    ]
    assert (wrong[0], scan[2][1], scan[4]) == (
        ["4242", "open", None],
        "doubtful",
        ["", "open", None],
    )
    assert [row["standing"] for row in grid["rows"]] == ["accepted", "missing", "missing"]
    counts = desk.get(f"/runs/{run}/grid/counts")
    assert (counts["all"], counts["open"]) == (15, 2)


def test_the_grid_is_sorted_filtered_and_searched(desk, twelve):
    assert items(desk, twelve, order="value", sort="rent")[:2] == ["odd", "lease-11"]
    by_name = items(desk, twelve, order="value", sort="tenant", descending=True)
    assert by_name[:3] == ["lease-11", "lease-10", "lease-9"]
    assert items(desk, twelve, search="SHOP 1") == ["lease-1", "lease-10", "lease-11"]
    assert walk(desk, twelve, show="open") == [("odd", "rent")]
    assert walk(desk, twelve, search="98", column="rent")[-1] == ("lease-11", "rent")
    by_doubt = walk(desk, twelve, order="doubt")
    assert (by_doubt[0], len(set(by_doubt))) == (("odd", "rent"), 24)
    code, message = desk.refusal("GET", f"/runs/{twelve}/grid", params={"column": "rnt"})
    assert (code, "Did you mean 'rent'?" in message) == (400, True)


def test_a_false_quote_leads_to_the_nearest_words(desk, twelve):
    quote = cell(desk, twelve, "odd", "rent")["quotes"][0]
    assert (quote["kind"], quote["text"]) == ("rejected", "The rent is thirteen")
    assert quoted(desk, twelve, quote).startswith("The rent is")


def test_an_empty_cell_leads_to_the_likely_passages(desk):
    def nothing(brief):
        return {"nothing_found": True}

    text = "Other words. " * 200 + "\n\nThe leases end in May.\n\n" + "More words. " * 200
    run = tables.run(desk, Item(id="a", text=text), team=fanout(safe(nothing)))
    quote = cell(desk, run, "a", "result")["quotes"][0]
    assert quote["kind"] == "likely" and "leases end in May" in quoted(desk, run, quote)


def test_reused_work_and_a_later_stage_lead_to_the_document(desk, twelve):
    again = tables.run(desk, count=2, reuse=twelve)
    found = cell(desk, again, "lease-2", "rent")
    assert found["reused_from"] == twelve
    assert quoted(desk, again, found["quotes"][0]) == "The rent is 998"

    def second(brief):
        return {"result": 999, "evidence": [{"source": brief.inputs[0].id, "quote": "999"}]}

    stages = {"a": safe(tables.read, result=tables.SHAPE), "b": safe(second)}
    run = tables.run(desk, count=1, team=Team(topology="pipeline", workers=stages))
    quotes = cell(desk, run, "lease-1", "result")["quotes"]
    assert [quoted(desk, run, one) for one in quotes[::2]] == ["999", "The rent is 999"]


def test_marks_show_at_once_and_one_on_a_value_that_has_changed_is_refused(desk):
    run, name = tables.run(desk, count=2), {"item": "lease-1", "field": "rent"}
    before, path = cell(desk, run, **name), f"/runs/{run}/marks"
    desk.post(path, **name, verdict="value", value="$2,400", version=before["version"])
    assert desk.rows(f"/runs/{run}/grid", show="marked")[0]["cells"][1] == [
        *("2400", "accepted", "person", True)
    ]
    stale = name | {"verdict": "right", "version": before["version"]}
    assert desk.refusal("POST", path, json=stale)[0] == 409
    assert desk.refusal("POST", path, json=name | {"verdict": "value", "value": "lots"})[0] == 400
    desk.post(path, **name, verdict="wrong", reason="Look again.")
    after = cell(desk, run, **name)
    assert (after["standing"], [one["was"] for one in after["marks"]]) == ("open", ["999", "2400"])
    assert cell(desk, run, **name, at=desk.get(f"/runs/{run}")["events"] - 1)["verdicts"] == []


def test_the_grid_follows_a_waiver_and_a_cell_that_is_redone(desk):
    def pets():
        return desk.rows(f"/runs/{kinds}/grid")[2]["cells"][4][1]

    kinds = tables.of_every_kind(desk)
    assert pets() == "open"
    desk.ledger.waive_unread(kinds, "It is a photo.")
    assert pets() == "doubtful"

    run = tables.run(desk, count=1)
    desk.post(f"/runs/{run}/marks", item="lease-1", field="tenant", verdict="value", value="Bo")
    desk.post(
        f"/runs/{run}/marks", item="lease-1", field="rent", verdict="wrong", reason="Look again"
    )
    assert desk.rows(f"/runs/{run}/grid")[0]["cells"][1][:2] == ["999", "open"]
    signoff.resume(run, team=tables.readers(), ledger=desk.ledger.location)
    assert [one[0] for one in desk.rows(f"/runs/{run}/grid")[0]["cells"]] == ["Bo", "1000"]


def test_a_row_that_was_rejected_whole_shows_what_a_mark_would_accept(desk):
    worker = safe(tables.read, result=tables.SHAPE, attempts=1, checks=[lambda *_: "Never."])
    found = cell(desk, tables.run(desk, count=1, team=fanout(worker)), "lease-1", "rent")
    assert (found["text"], found["standing"], found["verdicts"][0]) == ("999", "open", "right")


def test_an_unreadable_file_takes_only_a_value(desk):
    run = tables.run(desk, tables.saved("torn.pdf", b"%PDF-1.4 torn"), count=1)
    assert cell(desk, run, "torn.pdf", "rent")["verdicts"] == ["value"]
    assert walk(desk, run, show="open") == [("torn.pdf", "tenant"), ("torn.pdf", "rent")]


def test_an_error_makes_the_sample_of_an_audit_grow(desk):
    run = tables.run(desk, count=80, max_wrong=0.3)
    assert desk.get(f"/runs/{run}/audit") == {
        "audit": None,
        "required": 0.3,
        "sample": 0,
        "left": 0,
    }
    first = desk.post(f"/runs/{run}/audit")["sample"]
    verdict, count = {"verdict": "value", "value": "1"}, 0
    while at := desk.get(f"/runs/{run}/grid", show="audit")["first"]:
        progress = desk.post(f"/runs/{run}/marks", **at, **verdict)
        verdict, count = {"verdict": "right"}, count + 1
    assert first < count == progress["sample"] == progress["audit"]["checked"]
    assert (progress["audit"]["wrong"], progress["audit"]["passed"]) == (1, True)
    assert desk.get(f"/runs/{run}")["status"] == "complete"


def test_a_run_of_the_first_release_is_shown_with_its_quotes_in_place(tmp_path):
    fixture = Fixture(HERE / "format-1", "complete")
    fixture.load_sqlite(tmp_path / "ledger.db")
    with in_thread(None, tmp_path) as agent:
        desk, run = Desk(agent, tmp_path), agent.ledger.runs()[0]
        found = cell(desk, run, **desk.get(f"/runs/{run}/grid")["first"])
        assert (found["standing"], found["support"]) == ("accepted", None)
        assert quoted(desk, run, found["quotes"][0]) == found["quotes"][0]["text"]


def test_the_first_view_reads_only_its_own_rows_and_the_counts_read_all(desk, monkeypatch):
    run, read, row = tables.run(desk, count=9), [], Rows.row
    monkeypatch.setattr("signoff.server.dashboard.grid.MEASURED_ROWS", 3)
    monkeypatch.setattr("signoff.server.dashboard.grid.ROWS_A_BATCH", 4)
    monkeypatch.setattr(Rows, "row", lambda rows, item: read.append(item) or row(rows, item))
    assert desk.get(f"/runs/{run}/grid", limit=2)["total"] == 9
    assert read == ["lease-1", "lease-2", "lease-3"]
    assert desk.get(f"/runs/{run}/grid/counts")["all"] == 2 * len(read) == 18


@pytest.mark.parametrize("said", [{"verdict": "value"}, {"verdict": "right", "value": 5}])
def test_a_mark_with_a_missing_or_a_stray_value_is_refused(desk, twelve, said):
    mark = {"item": "lease-1", "field": "rent", **said}
    assert "give a `value`" in desk.refusal("POST", f"/runs/{twelve}/marks", json=mark)[1]
