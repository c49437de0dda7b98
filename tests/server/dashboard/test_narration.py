"""What the page is given to say: a run's history, and the fixes in its findings."""

import re

from server.dashboard.desks import LONG_PATH

from signoff.explain import patterns, rejections, stops, verification
from signoff.explain.findings import Problem


def test_the_history_names_workers_and_items_and_no_internal_key(desk, refund):
    run = desk.run("ask Which year?", named={LONG_PATH: "invent it"})
    desk.ledger.answer(run, {"q1": "2031"})
    said = [row["text"] for row in desk.rows(f"/runs/{run}/history")]
    assert "Given to reader: doc1" in said and said[-1] == "A person answered q1: 2031"
    assert any(re.match(r"Not accepted: reader on …\S*/florist.txt. The quote", x) for x in said)
    assert "The supervisor made a plan." in [
        x["text"] for x in desk.rows(f"/runs/{refund}/history")
    ]
    for one in (run, refund):
        rows = desk.rows(f"/runs/{one}/history", steps=True, limit=500)
        assert [row["seq"] for row in rows] == [entry.seq for entry in desk.ledger.events(one)]
        assert [row["text"] for row in rows if "root/" in row["text"]] == []


def test_an_event_that_is_not_listed_is_found_at_the_one_before_it(desk):
    run = desk.run("ends in 2031")
    step = next(one.seq for one in desk.ledger.events(run) if one.event.type == "step_started")
    found = desk.get(f"/runs/{run}/history", find=step)
    assert found["rows"][found["place"]]["text"] == "Given to reader: doc1"
    assert desk.get(f"/runs/{run}/history", find=step, steps=True)["place"] == step - 1


def test_a_fix_names_a_button_or_says_that_it_needs_a_terminal(desk):
    known = [
        one
        for module in (patterns, rejections, stops, verification)
        for one in vars(module).values()
        if isinstance(one, Problem)
    ]
    fixes = [one.on_page or one.change for one in known]
    for run in (desk.run("a", "b", budget={"dispatches": 1}), desk.run("ask Which?", "invent it")):
        found = desk.get(f"/runs/{run}/explanation", wording="page")
        fixes += [*(one["change"] for one in found["findings"]), found["next"] or ""]
    assert "Press Resume, and give a total above 1 for dispatches." in fixes
    assert [x for x in fixes if re.search("--|`signoff", x.partition("n a terminal")[0])] == []
