"""The page says truly where a run stands, does no more than it says, and loses nothing."""

import json
import re

import pytest
from playwright.sync_api import expect
from server.dashboard.desks import BIG, LONG_PATH, apart, gated_team, team_file
from server.serving import TOKEN, message
from tools.sites import needs

from signoff.core import events as e
from signoff.evals import evaluate
from support import write

pytestmark = needs("chromium")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_a_taken_over_run_shows_its_note_and_is_not_resumed_by_a_denial(page, desk):
    run = apart(desk.run, named={"mail": "pay 40"}, team=gated_team(desk.folder))
    page.goto(f"/#/runs/{run}")
    expect(page.get_by_label("Resume after the last answer")).to_be_checked()
    press(page, "Note")
    page.get_by_label("Note", exact=False).last.fill("Wait for Monday.")
    press(page, "Leave the note")
    desk.ledger.takeover(run)
    expect(page.get_by_role("form")).to_contain_text("The run stays stopped until it is resumed.")
    press(page, "Deny")
    expect(page.locator(".question")).to_contain_class("settled")
    page.reload()
    expect(page.locator(".verdict")).to_contain_text("a person has taken it over")
    expect(page.locator(".card", has_text="Notes to the team")).to_contain_text("Wait for Monday.")
    assert "run_resumed" not in [one.event.type for one in desk.ledger.events(run)]


def test_a_callers_run_stays_stopped_if_the_box_is_cleared(page, desk):
    sent = {"message": message("ask Which year?")}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": sent}
    run = desk.http.post("/a2a/jsonrpc", json=call).json()["result"]["task"]["id"]
    page.goto(f"/#/runs/{run}")
    press(page, "Waive doc1")
    expect(page.get_by_role("dialog")).to_contain_text("it goes on at once")
    press(page, "Back")
    page.get_by_label("Resume after this answer").uncheck()
    page.get_by_label("Your answer").fill("2031")
    press(page, "Answer")
    expect(page.locator(".verdict")).to_contain_text("a person has taken it over")
    press(page, "Resume")
    press(page.get_by_role("dialog"), "Resume")
    expect(page.locator(".verdict strong")).to_have_text("Signed off")


def test_a_run_with_no_process_has_nothing_running_and_an_interrupted_one_has_not_failed(
    page, desk
):
    whole = apart(desk.run, "ends in 2031")
    begun = next(one.seq for one in desk.ledger.events(whole) if one.event.type == "step_started")
    dead = desk.ledger.fork(whole, at=begun)
    desk.append(dead, e.StepStarted(step="root/1#1", task="root/1", kind="attempt", name="reader"))
    for tab in ("", "/tasks", "/tasks/root%2F1", "/timeline"):
        page.goto(f"/#/runs/{dead}{tab}")
        expect(page.locator(".tab")).to_contain_text("Interrupted")
        expect(page.locator("[data-icon=spinner], .span.running")).to_have_count(0)
    desk.append(dead, e.RunStopped(stop_reason="canceled", interrupted=True, waits_for=()))
    expect(page.locator(".verdict")).to_contain_text("it was interrupted")
    expect(page.locator(".verdict")).not_to_contain_text(re.compile("failed|canceled"))
    page.goto(f"/#/?search={dead}&state=interrupted")
    expect(page.get_by_role("row").last).to_contain_text("Interruptedneeds a resume")


def test_a_spent_budget_is_explained_with_the_pages_own_controls(page, desk):
    run = apart(desk.run, "ends in 2031", "ends in 2032", budget={"dispatches": 1})
    page.goto(f"/#/runs/{run}")
    expect(page.locator(".finding")).to_contain_text("Press Resume, and give a total above 1")
    expect(page.locator("main")).not_to_contain_text("--")
    press(page, "Waive doc2")
    page.get_by_label("Why can the run").fill("It was sold.")
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("its budget of 1 dispatch must be raised")
    press(page, "Resume")
    expect(page.get_by_role("dialog")).to_contain_text("Its budget of 1 dispatch is spent.")


def test_trials_are_listed_apart_and_one_that_was_scored_wrong_says_so(page, desk, tmp_path):
    line = {"id": "a", "goal": "Tried?", "text": "ends in 2031", "expected": "2099"}
    tasks, ledger = write("tasks.jsonl", json.dumps(line)), desk.ledger.location
    apart(evaluate, tasks, team=team_file(tmp_path), ledger=ledger, k=1, id="wrong")
    page.goto("/#/?search=Tried")
    expect(page.locator("main")).to_contain_text("Trials of evals are listed apart.")
    page.get_by_role("button", name="Trials of evals").click()
    expect(page.get_by_role("row").last).to_contain_text("Signed off, but wrong")
    page.get_by_role("link", name="Tried?").click()
    expect(page.locator(".verdict")).to_contain_text("Signed off, but its eval scored it wrong")
    expect(page.locator(".verdict")).to_contain_text("2099")


def test_the_supervisors_own_spend_has_a_row(page, refund):
    page.goto(f"/#/runs/{refund}/tasks")
    page.locator(".spender").get_by_role("link", name="Supervisor").click()
    expect(page.locator(".call").first).to_contain_text("plan")
    page.keyboard.press("w")
    expect(page.get_by_role("row", name="Supervisor its own calls").first).to_contain_text("tokens")


@pytest.mark.parametrize("width", [1200, 360])
def test_a_long_path_keeps_its_file_name_and_a_reason_is_not_cut(page, desk, width):
    run = apart(desk.run, named={LONG_PATH: "invent it"})
    page.set_viewport_size({"width": width, "height": 800})
    for tab in ("", "/tasks"):
        page.goto(f"/#/runs/{run}{tab}")
        row = page.locator(".viewport").get_by_role("listitem")
        row.scroll_into_view_if_needed()
        name = row.get_by_text("/florist.txt", exact=True)
        expect(name).to_be_in_viewport(ratio=0.99)
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
        expect(row.locator(".clamp")).to_contain_text("reader gave a quote that is not in its")
        expect(row.locator(".clamp")).to_contain_text("is not in florist.txt")
        assert row.locator(".clamp").evaluate("one => one.scrollHeight <= one.clientHeight + 1")


def test_the_sixth_of_six_questions_is_answered_and_no_page_is_past_the_end(page, desk):
    run = apart(desk.run, *["ask Which year?"] * 6)
    page.goto(f"/#/runs/{run}")
    press(page, "Show more")
    sixth = page.get_by_role("form", name="q6")
    sixth.get_by_label("Your answer").fill("2031")
    press(sixth, "Answer")
    expect(page.get_by_role("heading", name="Questions")).to_contain_text("5 open")
    expect(page.get_by_role("form")).to_have_count(5)
    page.goto(f"/#/?search={run}&offset=50")
    expect(page.get_by_role("row").last).to_contain_text(run)


def test_back_returns_to_the_same_page_and_place_of_a_table(page, desk):
    apart(desk.run, *["ends in 2031"] * 25)
    page.set_viewport_size({"width": 1200, "height": 500})
    page.goto("/#/workers")
    costliest = page.locator(".region", has_text="Costliest tasks")
    press(costliest, "Next")
    expect(costliest).to_contain_text("11\u201320 of")
    link = costliest.get_by_role("link").last
    link.hover()
    place = link.bounding_box()
    link.click()
    expect(page.get_by_role("heading", name="Brief")).to_be_visible()
    page.go_back()
    expect(link).to_be_focused()
    expect(costliest).to_contain_text("11\u201320 of")
    assert link.bounding_box() == pytest.approx(place, abs=1)


@pytest.mark.parametrize("by", ["form", "link"])
def test_what_was_typed_is_put_away_for_a_login_and_then_comes_back(page, desk, by):
    run = apart(desk.run, "ask Which year?")
    page.goto(f"/#/runs/{run}")
    page.get_by_label("Your answer").fill("2031")
    press(page, "Note")
    note = page.get_by_role("dialog").get_by_role("textbox")
    note.fill("A long thought.")
    page.evaluate("sessionStorage.setItem('token', 'of-an-earlier-server')")
    page.evaluate("document.querySelector('dialog form').requestSubmit()")
    expect(page.get_by_label("Token")).to_be_focused()
    expect(page.get_by_role("dialog")).to_have_count(0)
    if by == "form":
        page.keyboard.type(f"{TOKEN}\n")
    else:
        page.goto(f"/#token={TOKEN}")
    expect(note).to_have_value("A long thought.")
    press(page, "Leave the note")
    expect(page.locator(".card", has_text="Notes to the team")).to_contain_text("A long thought.")
    expect(page.get_by_label("Your answer")).to_have_value("2031")
    assert page.url.endswith(run)


def test_the_history_is_in_words_with_each_step_on_request(page, desk):
    run = apart(desk.run, "slip in 2031")
    page.goto(f"/#/runs/{run}/history")
    events = page.get_by_role("list", name="Events")
    expect(events).to_contain_text("Not accepted: reader on doc1. The quote")
    expect(events).not_to_contain_text("attempt 2")
    press(page, "Every step")
    expect(events).to_contain_text("Began attempt 2 of reader on doc1")
    press(page, "Event 2 in full")
    expect(page.get_by_role("dialog")).to_contain_text('"type": "task_opened"')


def test_a_call_is_approved_with_changed_arguments_or_denied_with_a_reason(page, desk):
    changed, denied = apart(desk.refund), apart(desk.refund)
    page.goto(f"/#/runs/{changed}")
    page.get_by_label("Resume after the last answer").uncheck()
    press(page, "Change the arguments…")
    order = page.get_by_role("dialog").get_by_label(re.compile("^order"))
    order.fill('"many"')
    press(page, "Approve with changes")
    expect(page.get_by_role("alert")).to_contain_text("q1 is still open")
    order.fill(str(BIG + 1))
    press(page, "Approve with changes")
    expect(page.locator(".question")).to_contain_class("settled")
    (answer,) = desk.ledger.details(changed).answers
    assert (answer.arguments["order"], answer.arguments["note"][-1]) == (BIG + 1, "\u202e")

    page.goto(f"/#/runs/{denied}")
    page.get_by_label("Resume after the last answer").uncheck()
    press(page, "Say why not…")
    page.get_by_label("Reason").fill("It was paid in May.")
    press(page.get_by_role("dialog"), "Deny")
    expect(page.locator(".question")).to_contain_class("settled")
    page.locator(".question").get_by_role("link").click()
    expect(page.locator(".card", has_text="What people answered")).to_contain_text("paid in May")
    page.get_by_role("link", name="History").click()
    expect(page.locator(".tab")).to_contain_text("answered q1: deny: It was paid in May.")


def test_the_plan_shows_a_refused_done_and_an_added_step(page, winding):
    page.goto(f"/#/runs/{winding}/plan")
    expect(page.get_by_role("row", name="Round 1").locator(".badge.bad")).to_contain_text("refused")
    expect(page.get_by_role("row", name="Round 4").locator(".badge.good")).to_be_visible()
    expect(page.get_by_role("row", name="added in round 3")).to_contain_text("echo Accepted")
