"""A follow-up's model asks the earlier run's table, and opens its documents."""

import json
from pathlib import Path

import pytest

from signoff import (
    Item,
    Ledger,
    Team,
    Tool,
    Worker,
    export,
    resume,
    run,
    verify_receipt,
    write_receipt,
)
from signoff.testing import ScriptedModel, call
from signoff.workers.model.table import database
from support import DONE, MET, cli, fanout, finds_nothing, rereads, safe, write

FIELDS = ["city", "rent:money", "tenants:list"]
LEASES = {
    "a.txt": ("Oslo", "$2,400.10", ["Ann", "Bo"]),
    "b.txt": ("Oslo", "$1,000.20", ["Bo"]),
    "c.txt": ("Bergen", None, ["Cy"]),
    "d.txt": ("Bergen", "$700", ["Di"]),
}
TOTAL = "SELECT sum(rent) AS total FROM items"


def read_lease(request):
    """Says 999 for a rent that is smudged, which its quote does not show."""
    text = request.messages[1].text
    lines = dict(line.split(": ", 1) for line in text.split("\n") if line.endswith(";"))
    city, rent, tenants = (lines.get(name, "").rstrip(";") for name in ("City", "Rent", "Tenants"))
    amount = 999 if rent == "smudged" else float(rent[1:].replace(",", "")) if rent else None
    quotes = [{"field": name.lower(), "quote": f"{name}: {said}"} for name, said in lines.items()]
    values = {"city": city, "rent": amount, "tenants": tenants.split(" and ")}
    return {"result": values, "evidence": quotes}


def extract(leases=LEASES, **options):
    for name, (city, rent, tenants) in leases.items():
        rent = f"Rent: {rent};\n" if rent else ""
        write(name, f"A lease.\nCity: {city};\n{rent}Tenants: {' and '.join(tenants)};\n")
    model = ScriptedModel(work=read_lease, search=finds_nothing, reread=rereads())
    return run("Read each lease.", [*leases], fields=FIELDS, model=model, **options)


def analyst(*calls, result=None, settings=None, **scripts):
    """Makes the calls one by one, then quotes the last line that it got, and gives that."""

    def work(request):
        got = [one.text for one in request.messages if one.role == "tool"]
        if len(got) < len(calls):
            one = calls[len(got)]
            return call("query_table", sql=one) if isinstance(one, str) else one
        if got and got[-1].startswith("Error"):
            return {"status": "failed", "reason": "The call failed."}
        last = got[-1].strip().split("\n")[-1] if got else None
        evidence = [{"source": f"call-{len(got)}", "quote": last}] if got else []
        return {"result": result or last, "evidence": evidence}

    agree = {"reread": rereads(), "accept": lambda _: MET, "judge": lambda _: MET}
    return ScriptedModel(settings, **{"work": work} | agree | scripts)


def results_of(model):
    longest = max(model.requests, key=lambda request: len(request.messages))
    return [one.text for one in longest.messages if one.role == "tool"]


def query(*calls, goal="What do we pay?", after="r1"):
    run(goal, model=(model := analyst(*calls)), after=after)
    return results_of(model)


def rows(text):
    return text.partition("\n\n")[2].split("\n")


def numbered(count):
    def read(brief):
        (item,) = brief.items
        evidence = [{"source": item.id, "quote": item.text}]
        return {"result": {"units": int(item.text.split()[1])}, "evidence": evidence}

    orders = [Item(id=f"order-{n}", text=f"Units: {1000 + n}") for n in range(count)]
    return orders, fanout(safe(read))


def test_code_adds_it_up_and_the_answer_cites_the_cells_and_says_what_it_covers():
    extract()
    model = analyst(TOTAL, result="We pay $4,100.30 a month [call-1], most for [cell:a.txt#rent].")
    result = run("What do we pay?", model=model, after="r1")
    assert result.status == "complete"
    assert [one.purpose for one in model.requests] == ["work", "work", "reread", "accept"]
    assert TOTAL in model.requests[2].messages[-1].text
    assert [(one.source, one.where, one.quote) for one in result.citations["call-1"][1:]] == [
        ("the table of run r1", "result", "total: 4100.3"),
        ("a.txt", "line 3", "Rent: $2,400.10;"),
        ("b.txt", "line 3", "Rent: $1,000.20;"),
        ("d.txt", "line 3", "Rent: $700;"),
    ]
    assert result.citations["cell:a.txt#rent"] == result.citations["call-1"][2:3]
    said = "Covers 4 of the 4 items of run r1. Cells read: rent 3 filled, 1 empty."
    assert [(one.items, one.total, one.text) for one in result.covers] == [(4, 4, said)]
    assert said in " ".join(cli("show", "r2").stdout.split())
    for name in ("a.csv", "a.md", "a.html", "a.json"):
        export(result, name)
        assert said in Path(name).read_text() and "$700;" in Path(name).read_text()
    write_receipt("r2", "receipt.json")
    assert verify_receipt("receipt.json", ledger=".signoff/ledger.db").signed_off


def test_coverage_is_what_the_query_read_whatever_the_model_says():
    extract()
    model = analyst("SELECT sum(rent) FROM (SELECT rent FROM items LIMIT 2)")
    (covers,) = run("What do we pay?", model=model, after="r1").covers
    assert (covers.items, covers.total) == (2, 4)
    (covers,) = run("Well?", model=analyst(result="Quite a lot, I think."), after="r1").covers
    assert covers.items is None and "rests on no query" in covers.text


BY_TENANT = "FROM items, json_each(tenants) t"
TWINS = LEASES | {"e.txt": ("Oslo", "$700", ["Di"])}


def test_a_sum_that_counts_an_item_twice_is_refused():
    extract(TWINS)
    queries = [
        f"SELECT sum(rent) {BY_TENANT} WHERE t.value IN ('Ann', 'Bo')",
        f"SELECT city, avg(round(rent * 12, 2)) {BY_TENANT} GROUP BY city",
        f"SELECT sum(rent) OVER () {BY_TENANT}",
        f"WITH j AS MATERIALIZED (SELECT rent AS r {BY_TENANT}) SELECT total(r) FROM j",
        f"SELECT sum(s) FROM (SELECT sum(rent) AS s {BY_TENANT} GROUP BY t.value)",
        "SELECT sum(rent) FROM items JOIN cells USING (item)",
        "SELECT sum(a.rent) FROM items a JOIN items b ON a.city = b.city",
        "SELECT sum(rent) FROM (SELECT rent FROM items WHERE city = 'Oslo' "
        "UNION ALL SELECT rent FROM items WHERE rent > 1000)",
    ]
    for sql in queries:
        assert "counts an item's rent twice" in query(sql)[0], sql
    assert "two items with the same amount" in query(f"SELECT sum(DISTINCT rent) {BY_TENANT}")[0]


def test_a_join_that_repeats_no_item_within_a_sum_runs_though_two_amounts_are_equal():
    extract(TWINS)
    found = query(
        f"SELECT t.value AS who, sum(rent) AS n {BY_TENANT} GROUP BY 1 HAVING who IN ('Bo', 'Di')",
        "SELECT sum(rent) AS n FROM items JOIN cells USING (item) WHERE field = 'rent'",
        "SELECT sum(rent) AS n FROM items WHERE EXISTS "
        "(SELECT 1 FROM json_each(tenants) WHERE value IN ('Ann', 'Bo'))",
        f"SELECT sum(CASE WHEN rent <= 700 THEN 1 ELSE 0 END) AS n, count(*) AS m {BY_TENANT}",
    )
    assert [*map(rows, found)] == [
        ["who: Bo | n: 3400.3", "who: Di | n: 1400"],
        ["n: 4800.3"],
        ["n: 3400.3"],
        ["n: 2 | m: 6"],
    ]
    assert ["count is of joined rows" in one for one in found] == [False, False, False, True]


def test_amounts_in_texts_and_lists_are_not_counted_twice_either():
    values = {"price": "$5", "fees": [7, 7], "tags": ["a", "b"]}
    report = {"result": values, "evidence": [{"source": "a", "quote": "Sold"}]}
    typed = {"type": "object", "properties": {name: {} for name in values}}
    run("Read.", [Item(id="a", text="Sold")], team=fanout(safe(lambda _: report, result=typed)))
    fees = "SELECT sum(f.value) AS n FROM items, json_each(fees) f"
    assert rows(query(fees)[0]) == ["n: 14"]
    assert "fees twice" in query(f"{fees}, json_each(tags)")[0]
    assert "price twice" in query("SELECT sum(to_number(price)) FROM items, json_each(tags)")[0]


def test_lists_filters_and_the_status_of_cells():
    extract()
    found = query(
        "SELECT t.value AS who, count(*) AS n FROM items, json_each(tenants) t "
        "GROUP BY 1 HAVING count(*) > 1",
        "SELECT item FROM items WHERE rent > '999' AND city = 'Oslo' ORDER BY rent",
        "SELECT support, place FROM cells WHERE item = 'd.txt' AND field = 'rent'",
    )
    assert [*map(rows, found)] == [
        ["who: Bo | n: 2"],
        ["item: b.txt", "item: a.txt"],
        ["support: copied | place: line 3"],
    ]


@pytest.mark.parametrize("is_waived", [False, True])
def test_a_cell_that_is_not_accepted_is_never_taken_for_empty(is_waived):
    extract(LEASES | {"e.txt": ("Oslo", "smudged", ["Ed"])})
    if is_waived:
        Ledger().waive("r1", "e.txt", "We cannot read it.")
    empty, mean, joined, cities, status = query(
        "SELECT count(*) AS n FROM items WHERE rent IS NULL",
        "SELECT avg(coalesce(rent, 0)) AS mean FROM items",
        "SELECT count(*) AS n FROM items JOIN (SELECT max(rent) AS rent FROM items) USING (rent)",
        "SELECT count(*) AS n FROM items WHERE city = 'Oslo'",
        "SELECT status, note FROM cells WHERE item = 'e.txt' AND field = 'rent'",
    )
    assert (rows(empty), rows(mean), rows(cities)) == (["n: 1"], ["mean: 1025.075"], ["n: 3"])
    for text in (empty, mean, joined):
        assert "Covers 4 of the 5 items of run r1. Left out, with no accepted rent: e.txt." in text
    assert "Covers 5 of the 5" in cities and "waived or unfinished: e.txt" in cities
    assert rows(status) == [f"status: {'waived' if is_waived else 'open'} | note: NULL"]


def test_it_sees_a_persons_corrections_and_cites_them_as_such():
    extract()
    assert cli("mark", "r1", "d.txt", "--field", "rent", "--value", "750").returncode in (0, 3)
    result = run("What do we pay?", model=analyst(TOTAL), after="r1")
    assert result.answer == "total: 4150.3"
    assert result.citations["call-1"][-1].where == "the note on rent"


def test_a_column_that_is_empty_throughout_has_no_total():
    extract({"c.txt": LEASES["c.txt"]})
    (total,) = query(TOTAL)
    assert rows(total) == ["total: NULL"] and "rent 0 filled, 1 empty" in total


def test_currencies_are_not_added_together():
    extract(LEASES | {"e.txt": ("Bonn", "€500", ["Ed"])})
    *mixed, grouped, one, counted = query(
        TOTAL,
        "SELECT sum(rent), rent_currency FROM items",
        "SELECT city, max(rent * 12) FROM items GROUP BY city",
        "SELECT sum(rent), rent_currency FROM items ORDER BY rent_currency",
        "SELECT sum(rent) FROM items WHERE rent_currency IS NOT NULL",
        "SELECT city IS NULL, sum(rent), rent_currency FROM items GROUP BY 1",
        "SELECT rent_currency AS c, sum(rent) AS s FROM items WHERE rent > 0 GROUP BY c",
        f"{TOTAL} WHERE city = 'Bonn'",
        "SELECT count(*) AS n FROM items WHERE rent > 600",
    )
    assert all("rent is in several currencies: $, EUR" in text for text in mixed)
    assert (rows(grouped), rows(one)) == (["c: $ | s: 4100.3", "c: EUR | s: 500"], ["total: 500"])
    assert "3 in $, 1 in EUR" in counted
    (by_place,) = query(
        "SELECT round(sum(rent), 1) AS s, coalesce(rent_currency, 'none') AS c FROM items "
        "WHERE rent > 0 GROUP BY 2 ORDER BY 1"
    )
    assert rows(by_place) == ["s: 500 | c: EUR", "s: 4100.3 | c: $"]


def test_an_amount_in_text_is_converted_or_refused():
    def copy(brief):
        (item,) = brief.items
        return {"result": item.text, "evidence": [{"source": item.id, "quote": item.text}]}

    texts = ["$2,400", "$1.5 million", "€30", "3 or 4"]
    run("Rent?", [Item(id=f"d{n}", text=t) for n, t in enumerate(texts)], team=fanout(safe(copy)))
    total = "SELECT sum(to_number(result)) AS s FROM items"
    plain, cast, unclear, mixed, right = query(
        "SELECT sum(result) FROM items",
        "SELECT sum(CAST(i.result AS REAL)) FROM items i",
        total,
        f"{total} WHERE item != 'd3'",
        f"{total} WHERE result LIKE '$%'",
    )
    assert "Use to_number(result)" in plain and "Use to_number(result)" in cast
    assert "'3 or 4' is not one clear number" in unclear and "several currencies" in mixed
    assert rows(right) == ["s: 1502400"]


def test_no_expression_gets_text_added_up_as_if_it_were_a_number():
    def copy(brief):
        (item,) = brief.items
        return {"result": item.text, "evidence": [{"source": item.id, "quote": item.text}]}

    run("Rent?", [Item(id="a", text="$2,400"), Item(id="b", text="$30")], team=fanout(safe(copy)))
    *refused, cleaned, running = query(
        "SELECT sum(coalesce(result, 0)) FROM items",
        "SELECT total(replace(result, '$', '')) FROM items",
        "SELECT avg(x) FROM (SELECT result AS x FROM items)",
        "SELECT sum(value) FROM items, json_each(json_array(result))",
        "SELECT sum(12 * i.result) FROM items i",
        "SELECT sum(result * 12) FROM items",
        "SELECT sum(replace(replace(result, '$', ''), ',', '')) AS s FROM items",
        "SELECT sum(to_number(result)) OVER (ORDER BY item) AS s FROM items",
    )
    assert ["Use to_number(" in text for text in refused] == [True] * 6
    assert (rows(cleaned), rows(running)) == (["s: 2430"], ["s: 2400", "s: 2430"])


def test_a_receipt_says_what_the_answer_covers():
    extract()
    result = run("What do we pay?", model=analyst(TOTAL), after="r1")
    write_receipt("r2", "receipt.json")
    (covers,) = json.loads(Path("receipt.json").read_text())["covers"]
    assert covers == result.covers[0].model_dump() and covers["items"] == 4


def test_a_query_cannot_launder_a_figure():
    extract()
    *refused, heading, asked = query(
        "SELECT 4242",
        "SELECT 4000 + 242 FROM items",
        "SELECT sum(rent) * 0 + 4242 FROM items",
        "SELECT '$4,242' FROM items",
        "SELECT 'four thousand' FROM items",
        "SELECT 12 * 100 FROM items",
        "SELECT 42.42e2, 0x1092 FROM items",
        "SELECT char(52) FROM items",
        "SELECT CASE WHEN rent > 1 THEN 4242 END FROM items",
        "SELECT x FROM items, (SELECT 4242 AS x)",
        "SELECT value FROM items, json_each('[4242]')",
        "WITH t(x) AS (VALUES (4242)) SELECT x FROM t, items",
        'SELECT "4242" FROM items',
        "SELECT sum(rent > 4242) FROM items",
        "SELECT round(sum(rent) * 12 * 1.05, 2) AS year FROM items WHERE rent < 4242",
        goal="What would we pay in a year, times 1.05?",
    )
    assert [text for text in refused if not text.startswith("Error")] == []
    assert (rows(heading), rows(asked)) == (["sum(rent > #): 0"], ["year: 51663.78"])


@pytest.mark.parametrize("calls", [[], [f"{TOTAL} WHERE rent < 4242"]])
@pytest.mark.parametrize("figure", ["4,242", "700"])
def test_a_figure_that_no_result_shows_is_rejected(calls, figure):
    extract()
    model = analyst(*calls, result=f"In all we pay ${figure} each month.")
    result = run("What do we pay?", model=model, after="r1")
    assert result.status == "failed" and f"{figure} is not in the evidence" in result.reason


def test_a_cited_cell_must_exist_and_nothing_found_needs_a_look():
    extract()
    model = analyst(TOTAL, result="It is [cell:z.txt#rent].")
    assert "no accepted [cell:z.txt#rent]" in run("Rent?", model=model, after="r1").reason
    model = analyst(work=lambda _: {"nothing_found": True})
    assert "no recorded tool call" in run("Rent?", model=model, after="r1").reason


def test_sql_can_only_read_the_table():
    extract()
    *refused, misspelt, total = query(
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA database_list",
        "SELECT * FROM items, pragma_database_list",
        "DELETE FROM _rows",
        "DROP VIEW items",
        "CREATE TEMP TABLE t AS SELECT * FROM items",
        "SELECT load_extension('x') FROM items",
        "SELECT n FROM _rows, items",
        "SELECT * FROM sqlite_master, items",
        "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT x FROM c, items",
        f"{TOTAL}; {TOTAL}",
        "",
        "SELECT '\0' FROM items",
        'SELECT sum("rnet") FROM items',
        TOTAL,
    )
    assert [text for text in refused if not text.startswith("Error")] == []
    assert "no such column: rnet" in misspelt and "city, rent, rent_currency, tenants" in misspelt
    assert rows(total) == ["total: 4100.3"] and not Path("other.db").exists()


@pytest.mark.parametrize(
    ("limit", "value", "said"),
    [("SECONDS", 0.05, "ran for more than"), ("MEMORY_MB", 5, "needs more than")],
)
def test_a_runaway_query_is_stopped(monkeypatch, limit, value, said):
    extract()
    monkeypatch.setattr(database, limit, value)
    joined = ", ".join(f"items t{n}" for n in range(14))
    sql = f"SELECT printf('%.50000c', t0.item) || t13.city AS a FROM {joined} ORDER BY a"
    assert said in query(sql)[0]


def test_a_long_result_is_cut_and_says_so():
    orders, team = numbered(250)
    run("Units?", orders, team=team)
    first, rest = query("SELECT units FROM items", "SELECT units FROM items LIMIT 99 OFFSET 200")
    assert "Only the first 200 rows" in first and first.endswith("units: 1199")
    assert len(rows(rest)) == 50


PLAN = {"steps": [{"id": "s1", "worker": "w", "task": "Add it up.", "criteria": "A total."}]}
TEAMS = {
    "default": None,
    "supervisor": Team(workers={"w": Worker(), "writer": Worker()}, integrator="writer"),
    "nested": Team(
        topology="pipeline",
        workers={
            "inner": Worker(tools=[], team=Team(topology="pipeline", workers={"w": Worker()}))
        },
    ),
}


@pytest.mark.parametrize("name", TEAMS)
@pytest.mark.parametrize("is_nested", [False, True])
def test_no_prompt_grows_with_the_table(name, is_nested):
    def sizes(count):
        orders, team = numbered(count)
        outer = Team(topology="pipeline", workers={"all": Worker(team=team)})
        first = run("Units?", orders, team=outer if is_nested else team)
        total = sum(range(1000, 1000 + count))
        model = analyst(
            "SELECT sum(units) AS units FROM items",
            result=f"They ordered {total:,} units in all.",
            plan=[PLAN],
            round=[DONE],
        )
        result = run("How many?", team=TEAMS[name], model=model, after=first.run)
        assert result.status == "complete" and result.covers[0].items == count
        return [sum(len(one.text) for one in request.messages) for request in model.requests]

    growth = [large - small for small, large in zip(sizes(250), sizes(500), strict=True)]
    assert max(growth) < 20


def test_a_small_table_is_still_shown_and_a_function_still_gets_every_row():
    orders, team = numbered(250)
    run("Units?", orders[:2], team=team)
    run("Which?", model=(model := analyst(result="The first one of them.")), after="r1")
    assert '{"units":1001}' in model.requests[0].messages[-1].text
    count = safe(lambda brief: {"result": len(brief.inputs)}, checks=[lambda *_: None])
    team = Team(topology="pipeline", workers={"count": count})
    assert run("Many?", team=team, after=run("?", orders, team=numbered(0)[1]).run).answer == 250


def test_a_quote_from_a_document_is_cited_with_its_page():
    pages = [f"Clause {n} is about the garden. " * 150 for n in range(3)]
    pages[2] += "\n\nThe boiler is the landlord's to repair."
    places = [(sum(map(len, pages[:n])), f"page {n + 1}") for n in range(3)]
    lease = Item(id="lease", text="".join(pages), places=places)
    report = {"result": "Clause", "evidence": [{"source": "lease", "quote": "Clause 0"}]}
    run("What?", [lease], team=fanout(safe(lambda _: report)))
    model = analyst(
        call("read_page", item="leese", page=1),
        call("read_page", item="lease", page=4),
        call("read_page", item="lease", page=2),
        call("search_document", item="lease", words="boiler repairs"),
    )
    result = run("Who repairs the boiler?", model=model, after="r1")
    unknown, beyond, second, _ = results_of(model)
    assert "Did you mean 'lease'?" in unknown and "pages 1 to 3" in beyond
    assert second.endswith(f"[page 2]\n{pages[1]}")
    (cited,) = result.citations["call-4"]
    assert (cited.source, cited.where) == ("lease", "page 3") and "boiler" in cited.quote


def test_it_resumes_and_is_followed_up_after_the_earlier_run_and_its_files_are_gone():
    extract()
    run("What do we pay?", model=analyst(TOTAL), after="r1", budget={"dispatches": 0})
    Ledger().delete("r1")
    for name in LEASES:
        Path(name).unlink()
    assert resume("r2", model=analyst(TOTAL), budget={"dispatches": 1}).answer == "total: 4100.3"
    total, page = query(TOTAL, call("read_page", item="d.txt", page=1), after="r2")
    assert rows(total) == ["total: 4100.3"] and "Rent: $700" in page


def test_a_follow_up_that_read_more_items_adds_them_to_the_table():
    extract()
    extract({"d.txt": ("Bergen", "$800", ["Di"]), "e.txt": ("Oslo", "$1", ["Ed"])}, after="r1")
    (total,) = query(TOTAL, after="r2")
    assert rows(total) == ["total: 4201.3"] and "Covers 5 of the 5" in total


def test_one_result_about_many_items_is_not_counted_for_each():
    def total(brief):
        return {
            "result": 3003,
            "evidence": [{"source": x.id, "quote": x.text} for x in brief.items],
        }

    orders, readers = numbered(3)
    stages = {"read": Worker(team=readers), "sum": safe(total)}
    run("Units?", orders, team=Team(topology="pipeline", workers=stages))
    assert rows(query("SELECT sum(units) AS s FROM items")[0]) == ["s: 3003"]
    run("Units?", orders, team=Team(topology="pipeline", workers={"sum": safe(total)}), id="whole")
    assert "no such column" in query("SELECT sum(result) FROM items", after="whole")[0]


def test_the_columns_of_a_rows_file_can_be_queried():
    def read(brief):
        (row,) = brief.items
        return {"result": {"Item": "x"}, "evidence": [{"source": row.id, "quote": "late"}]}

    write("orders.csv", "region,unit price,remark\nNorth,2.5,late\nNorth,4,late\nSouth,9,late\n")
    run("Read.", rows="orders.csv", team=fanout(safe(read)))
    (found,) = query('SELECT region, sum("unit price") AS s, Item_ FROM items GROUP BY region')
    assert rows(found) == ["region: North | s: 6.5 | Item_: x", "region: South | s: 9 | Item_: x"]


def test_what_a_query_read_keeps_its_labels_though_a_check_cleared_the_results():
    def send(text: str) -> str:
        raise AssertionError("It needs approval.")

    orders, team = numbered(2)
    cleared = {"checks": [lambda *_: None], "clears": ["private", "untrusted"]}
    reader = safe(team.workers["reader"].python, **cleared)
    run("Units?", orders, team=fanout(reader, input_labels=["untrusted"]))
    sender = Team(topology="pipeline", workers={"w": Worker(tools=[Tool(python=send)])})
    model = analyst(call("read_page", item="order-0", page=1), call("send", text="Units"))
    result = run("Send it.", team=sender, model=model, after="r1")
    assert [one.kind for one in result.questions] == ["approval"]


def test_a_small_model_picks_a_column_and_writes_no_sql():
    def work(request):
        if request.messages[-1].role != "tool":
            return call("summarize_column", column="rent")
        return {"result": "4100.3", "quote": "figure: total | rent: 4100.3 | currency: $"}

    extract()
    model = analyst(work=work, settings={"small": True})
    assert run("What is the total rent?", model=model, after="r1").status == "complete"
    assert [tool.name for tool in model.requests[0].tools] == ["summarize_column"]


@pytest.mark.parametrize("goal", ["What is the rent in Oslo?", "Add up the rents over $900."])
def test_a_small_model_is_not_given_the_whole_total_for_a_question_about_some_rows(goal):
    extract()
    model = analyst(call("summarize_column", column="rent"), settings={"small": True})
    assert run(goal, model=model, after="r1").status == "failed"
    assert "needs a filter" in results_of(model)[0]
